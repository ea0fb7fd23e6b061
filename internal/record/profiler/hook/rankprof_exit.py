"""Takes the profiler's exit handlers out of the C library's list, and leaves all others.

They cannot run in a forked child, or while a window is open. Kineto's wait for its own thread, for roctracer's and
for the GPU, and PyTorch's then reports the open window to a Kineto that is gone. No call withdraws a handler without
running it. But glibc notes the library that each belongs to, and passes over an entry that is marked as free.
"""

from __future__ import annotations

import ctypes
import os

import rankprof_process as process

# Kineto is usually linked into libtorch_cpu.
PROFILER_LIBRARIES = (b"libtorch_cpu", b"libkineto", b"libroctracer", b"librocprofiler-sdk.")
C_LIBRARIES = (b"libc.so", b"libc-")
FREE = 0
OF_A_LIBRARY = 4
BLOCK_LENGTH = 32


class Handler(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in ("kind", "function", "argument", "library"))


class Block(ctypes.Structure):
    _fields_ = (("next", ctypes.c_size_t), ("used", ctypes.c_size_t), ("handlers", Handler * BLOCK_LENGTH))


def mapped(libraries: tuple[bytes, ...], allowed: bytes = b"") -> list[range]:
    """Lists the addresses that some libraries take, or only those with certain rights."""
    found = []
    for line in process.read_own("maps").splitlines():
        addresses, access, *_, path = line.split(maxsplit=5)
        if access.startswith(allowed) and os.path.basename(path).startswith(libraries):
            start, end = addresses.split(b"-")
            found.append(range(int(start, 16), int(end, 16)))
    return found


def peek(address: int, pipe: tuple[int, int]) -> Block | None:
    """Reads through a pipe, so that an address which leads nowhere costs an error and not a crash."""
    size = process.libc.write(pipe[1], ctypes.c_void_p(address), ctypes.c_size_t(ctypes.sizeof(Block)))
    content = os.read(pipe[0], size) if size > 0 else b""
    return Block.from_buffer_copy(content) if size == ctypes.sizeof(Block) else None


def leads_to(library: int, address: int, pipe: tuple[int, int]) -> bool:
    """Reports whether a list starts at the address, and has a handler of the library."""
    seen = set()
    while address not in seen:
        seen.add(address)
        block = peek(address, pipe)
        if block is None or block.used > BLOCK_LENGTH:
            return False
        if any(handler.library == library for handler in block.handlers[: block.used]):
            return True
        address = block.next
    return False


class Handlers:
    def __init__(self) -> None:
        """glibc does not export the list's head. It is that word of its data which leads to a handler added here."""
        process.libc["__cxa_atexit"](process.libc["getpid"], None, ctypes.c_void_p(id(self)))
        size = ctypes.sizeof(ctypes.c_size_t)
        words = [ctypes.c_size_t.from_address(at) for data in mapped(C_LIBRARIES, b"rw") for at in data[::size]]
        pipe = os.pipe()
        try:
            heads = [word for word in words if leads_to(id(self), word.value, pipe)]
        finally:
            os.close(pipe[0])
            os.close(pipe[1])
        if len(heads) != 1:
            raise OSError("under this C library, its exit handlers would make forked children hang")
        self.head = heads[0]

    def drop_the_profilers(self) -> None:
        libraries = mapped(PROFILER_LIBRARIES)
        address = self.head.value
        while address:
            block = Block.from_address(address)
            for handler in block.handlers[: block.used]:
                if handler.kind == OF_A_LIBRARY and any(handler.library in addresses for addresses in libraries):
                    handler.kind = FREE
            address = block.next
