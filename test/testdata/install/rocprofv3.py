#!/usr/bin/env python3
"""Stands in for rocprofv3, which finds its libraries from its own real path."""

import ctypes
from pathlib import Path

lib = Path(__file__).resolve().parent.parent / "lib"
ctypes.CDLL(str(lib / "librocprofiler-sdk-roctx.so.0"))
tool = ctypes.CDLL(str(lib / "rocprofiler-sdk/librocprofiler-sdk-tool.so"))
tool.tool_runtime.restype = ctypes.c_char_p
print("rocprofv3 on ROCm", tool.tool_runtime().decode())
