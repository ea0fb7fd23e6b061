"""Ways to see what the program is doing, and to get a word in."""

from __future__ import annotations

import ctypes
import functools
import gc
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch

# Starting or stopping a profiler below these would meet half-made modules, or state that PyTorch restores afterwards.
DELICATE_CODE = (
    "importlib._bootstrap", "/torch/autograd/", "/torch/profiler/", "/torch/cuda/", "/torch/_ops.py", "/torch/jit/",
    "/torch/_dynamo/convert_frame", "/torch/_inductor/compile_fx",
)


def callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def is_in_delicate_code() -> bool:
    return any(part in frame.f_code.co_filename for frame in callers() for part in DELICATE_CODE)


def is_optimizer(value: Any) -> bool:
    """DeepSpeed's and Megatron's wrappers do not inherit from PyTorch's class."""
    kind = type(value)
    if "Optimizer" in kind.__name__ or hasattr(kind, "param_groups") or "param_groups" in getattr(value, "__dict__", ()):
        return True
    return hasattr(kind, "zero_grad") and not issubclass(kind, torch.nn.Module)


def counted(*_: Any) -> None:
    """Marks a call as its trace function. That does nothing, and unlike a reference does not keep the call's tensors alive."""


def outermost_stepper(innermost: Any) -> Any:
    """Returns the outermost optimizer whose step is under way, or None if that step has been counted."""
    stepper, call = innermost, None
    for frame in callers():
        # PyTorch runs its hooks from a function named wrapper.
        if frame.f_code.co_name in ("step", "wrapper") and "self" in frame.f_code.co_varnames and is_optimizer(frame.f_locals.get("self")):
            stepper, call = frame.f_locals["self"], frame
    if call is not None and call.f_trace is counted:
        return None
    if call is not None and call.f_trace is None:
        call.f_trace = counted
    return stepper


class MainThreadCall:
    """Runs a function between two of the main thread's instructions, as a signal would, but with no signal.

    The interpreter calls PyObject_IsTrue on this object. Unlike a ctypes callback, that lets through
    the exceptions of the program's signal handlers.
    """

    def __init__(self, function: Callable[[], None]) -> None:
        self.function = function
        self.pending = False

    def request(self) -> None:
        if not self.pending:
            self.pending = True
            if ctypes.pythonapi.Py_AddPendingCall(ctypes.pythonapi.PyObject_IsTrue, ctypes.py_object(self)) != 0:
                self.pending = False

    def __bool__(self) -> bool:
        self.pending = False
        self.function()
        return False


is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)


def end_open_ranges() -> None:
    """A range that began under one profiler and ends under the next writes to freed memory. Ending one twice does nothing."""
    kind = torch.autograd.profiler.record_function
    for holder in gc.get_referrers(kind):
        if type(holder) is kind and getattr(holder, "record", None) is not None:
            holder.__exit__(None, None, None)


def surround(owner: Any, name: str, before: Callable[..., None] | None = None, after: Callable[..., None] | None = None) -> None:
    original = getattr(owner, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def surrounded(*args: Any, **kwargs: Any) -> Any:
        if before:
            before(*args)
        result = original(*args, **kwargs)
        if after:
            after(*args, *kwargs.values())
        return result

    setattr(owner, name, surrounded)
