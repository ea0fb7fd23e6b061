"""Tells from a frame's bytecode whether it may hold a lock.

Python does not record which thread holds a lock, and reading a running frame's variables would keep their values alive.
But code takes a lock in two ways only, and both show in its instructions: `with` on an object that exists already, and
a call to acquire that no call to release has followed yet. `with f():` makes its object anew, as torch.no_grad() and
open() do, and is not counted. A wrong yes only delays the window. A wrong no does no harm either, since opening and
closing the profiler take no lock of Python's: see rankprof_trace.
"""

from __future__ import annotations

import dis
import functools
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any


def may_hold_lock(frame: FrameType) -> bool:
    code = frame.f_code
    # Here the lock may be taken while the caller is not yet, or no longer, in its block.
    if code.co_name in ("__enter__", "__exit__", "acquire", "release"):
        return True
    return any(
        frame.f_lasti in offsets and not is_known_scope(frame.f_globals.get(name))
        for name, offsets in guarded_blocks(code)
    )


def is_known_scope(value: Any) -> bool:
    """A script may do all its work in one `with ctx:`, where ctx is an autocast or does nothing."""
    return type(value).__module__.startswith("torch.") or type(value).__name__ == "nullcontext"


@functools.lru_cache(maxsize=1024)
def guarded_blocks(code: CodeType) -> list[tuple[str, set[int]]]:
    """Lists the offsets that each possible lock guards, with its name if it is a global."""
    bytecode = dis.Bytecode(code)
    instructions = [instruction for instruction in bytecode if instruction.opname != "EXTENDED_ARG"]
    handlers = {
        offset: entry.target
        for entry in getattr(bytecode, "exception_entries", ())
        for offset in range(entry.start, entry.end, 2)
    }
    blocks = [("", after_acquire(instructions))]
    for subject, setup, first in with_statements(instructions):
        if subject.opname.startswith("CALL"):
            continue
        if setup.opname == "SETUP_WITH":  # up to Python 3.10, it names the block's end
            body = set(range(first.offset, setup.argval))
        else:
            body = {offset for offset in handlers if handlers.get(first.offset) in handlers_around(offset, handlers)}
        name = subject.argval if subject.opname in ("LOAD_GLOBAL", "LOAD_NAME") else ""
        blocks.append((name, body | {setup.offset}))
    return blocks


def with_statements(instructions: list[dis.Instruction]) -> Iterator[tuple[dis.Instruction, ...]]:
    """Yields for each `with` the instructions that give its object, that enter it, and that begin its block."""
    for i, instruction in enumerate(instructions):
        if instruction.opname in ("SETUP_WITH", "BEFORE_WITH"):
            yield instructions[i - 1], instruction, instructions[i + 1]
        elif instruction.opname == "LOAD_SPECIAL" and instruction.argrepr == "__enter__":
            # From Python 3.14, four instructions fetch __exit__ first, and a plain call enters.
            yield instructions[i - 5], instructions[i + 1], instructions[i + 2]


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
        is_held = name.startswith("acquire") or is_held and not name.startswith("release")
    return offsets
