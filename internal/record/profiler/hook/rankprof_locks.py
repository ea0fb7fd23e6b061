"""Tells from a frame's bytecode whether it may hold a lock.

Python does not record which thread holds a lock. But code takes one in two ways only, and both show in its
instructions: `with` on a lock that exists already, and a call to acquire that no call to release has followed yet.
`with f():` makes its object anew, as torch.no_grad() and open() do, and is not counted. An object that cannot be
looked up without running the program's code counts as a lock. A wrong yes only delays the window. A wrong no does no
harm either, since opening and closing the profiler take no lock of Python's: see rankprof_trace.
"""

from __future__ import annotations

import ctypes
import dis
import functools
import inspect
import sys
from collections.abc import Iterator
from types import CodeType, FrameType, MemberDescriptorType
from typing import Any

UNKNOWN = object()
GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")


def may_hold_lock(frame: FrameType) -> bool:
    code = frame.f_code
    # Here the lock may be taken while the caller is not yet, or no longer, in its block.
    if code.co_name in ("__enter__", "__exit__", "acquire", "release"):
        return True
    return any(
        frame.f_lasti in offsets and may_be_lock(look_up(frame, loads)) for loads, offsets in guarded_blocks(code)
    )


def may_be_lock(value: Any) -> bool:
    kind = type(value)
    if value is UNKNOWN or "Lock" in kind.__name__ or attribute(value, "acquire") is not UNKNOWN:
        return True
    # A lock's wrapper takes it on entry, or before it yields.
    entry = getattr(attribute(value, "gen"), "gi_frame", None)
    if entry is not None:
        return may_hold_lock(entry)
    names = getattr(getattr(attribute(value, "__enter__"), "__code__", None), "co_names", ())
    return any(is_acquire(name) for name in names)


def is_acquire(name: str) -> bool:
    return name.lstrip("_").startswith("acquire")


def attribute(owner: Any, name: str) -> Any:
    value = inspect.getattr_static(owner, name, UNKNOWN)
    if type(value) is MemberDescriptorType:  # a slot
        try:
            return value.__get__(owner)
        except (AttributeError, TypeError):
            return UNKNOWN
    return value


def look_up(frame: FrameType, loads: list[dis.Instruction]) -> Any:
    """Finds the object of `with a.b.c:`, given the instructions that load it."""
    if not loads:
        return UNKNOWN
    first = loads[0]
    # From Python 3.13, one instruction may store or load another variable first.
    name = first.argval[-1] if isinstance(first.argval, tuple) else first.argval
    if first.opname in GLOBAL_LOADS:
        value = frame.f_globals.get(name, UNKNOWN)
    elif "LOAD_FAST" in first.opname or first.opname == "LOAD_DEREF":
        value = local_variable(frame, name)
    else:
        return UNKNOWN
    for load in loads[1:]:
        value = attribute(value, load.argval)
    # What a property would return is not known.
    return UNKNOWN if attribute(value, "__enter__") is UNKNOWN else value


def local_variable(frame: FrameType, name: str) -> Any:
    if sys.version_info >= (3, 12):
        read = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.py_object)
        try:
            return read(("PyFrame_GetVar", ctypes.pythonapi))(frame, name)
        except NameError:
            return UNKNOWN
    # Here the only way is a copy of all variables, which stays with the frame and is the one that locals() gives.
    code = frame.f_code
    if "locals" in code.co_names:
        return UNKNOWN
    copy = frame.f_locals
    value = copy.get(name, UNKNOWN)
    # It would keep tensors alive. But a debugger or a profiler writes it back, and the program may hold it.
    is_unshared = sys.getrefcount(copy) <= 3
    if is_unshared and code.co_flags & inspect.CO_OPTIMIZED and not is_traced():
        for variable in code.co_varnames + code.co_cellvars + code.co_freevars:
            copy.pop(variable, None)
    return value


def is_traced() -> bool:
    hooks = (sys.gettrace(), sys.getprofile())
    return any(hook is not None and not type(hook).__module__.startswith("rankprof_") for hook in hooks)


@functools.lru_cache(maxsize=1024)
def guarded_blocks(code: CodeType) -> list[tuple[list[dis.Instruction], set[int]]]:
    """Lists the offsets that each possible lock guards, with the instructions that load it."""
    bytecode = dis.Bytecode(code)
    instructions = [instruction for instruction in bytecode if instruction.opname != "EXTENDED_ARG"]
    handlers = {
        offset: entry.target
        for entry in getattr(bytecode, "exception_entries", ())
        for offset in range(entry.start, entry.end, 2)
    }
    blocks: list[tuple[list[dis.Instruction], set[int]]] = [([], after_acquire(instructions))]
    for subject, setup, first in with_statements(instructions):
        if instructions[subject].opname.startswith("CALL"):
            continue
        if setup.opname == "SETUP_WITH":  # up to Python 3.10, it names the block's end
            body = set(range(first.offset, setup.argval))
        else:
            body = {offset for offset in handlers if handlers.get(first.offset) in handlers_around(offset, handlers)}
        start = subject
        while instructions[start].opname == "LOAD_ATTR":
            start -= 1
        blocks.append((instructions[start : subject + 1], body | {setup.offset}))
    return blocks


def with_statements(instructions: list[dis.Instruction]) -> Iterator[tuple[int, dis.Instruction, dis.Instruction]]:
    """Yields for each `with` the index of what gives its object, and the instructions that enter and begin it."""
    for i, instruction in enumerate(instructions):
        if instruction.opname in ("SETUP_WITH", "BEFORE_WITH"):
            yield i - 1, instruction, instructions[i + 1]
        elif instruction.opname == "LOAD_SPECIAL" and instruction.argrepr == "__enter__":
            # From Python 3.14, four instructions fetch __exit__ first, and a plain call enters.
            yield i - 5, instructions[i + 1], instructions[i + 2]


def handlers_around(offset: int, handlers: dict[int, int]) -> list[int]:
    """The table names only the innermost handler. That one's own code is guarded by the next outer one."""
    chain: list[int] = []
    while offset in handlers and handlers[offset] not in chain:
        offset = handlers[offset]
        chain.append(offset)
    return chain


def after_acquire(instructions: list[dis.Instruction]) -> set[int]:
    offsets: set[int] = set()
    is_held = False
    for i, instruction in enumerate(instructions[:-1]):
        name = instruction.argval.lstrip("_") if instruction.opcode in dis.hasname else ""
        if is_held:
            # During a call, a frame may stand in the inline cache behind its instruction.
            offsets.update(range(instruction.offset, instructions[i + 1].offset))
        is_held = is_acquire(name) or is_held and not name.startswith("release")
    return offsets
