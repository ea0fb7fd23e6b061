#!/usr/bin/env python3
"""Stands in for rocprofv3, which finds its library from its own real path."""

import ctypes
from pathlib import Path

tool = ctypes.CDLL(str(Path(__file__).resolve().parent.parent / "lib/rocprofiler-sdk/librocprofiler-sdk-tool.so"))
tool.tool_runtime.restype = ctypes.c_char_p
print("rocprofv3 on ROCm", tool.tool_runtime().decode())
