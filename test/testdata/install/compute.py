#!/usr/bin/env python3
"""Stands in for rocprof-compute and omniperf, which do not start without their Python packages."""

import os
import shutil

import standin_tables

print("tables", standin_tables.VERSION)
print("ROCM_PATH", os.environ.get("ROCM_PATH"))
print("the program's python3", shutil.which("python3"))
