#!/usr/bin/env python3
"""Stands in for rocprof-compute and omniperf, which do not start without their Python packages."""

import locale
import os
import shutil
import sys

import pip  # noqa: F401 - Omniperf 2.0 imports it, and does not list it
import standin_tables

if "profile" in sys.argv:
    locale.setlocale(locale.LC_ALL, "en_US.UTF-8")
print("tables", standin_tables.VERSION)
print("ROCM_PATH", os.environ.get("ROCM_PATH"))
print("the program's python3", shutil.which("python3"))
