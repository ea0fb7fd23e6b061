"""The process's threads and memory, handled so that the program does not notice."""

from __future__ import annotations

import _thread
import ctypes
import os
import signal
import time
from collections.abc import Callable

libc = ctypes.CDLL(None)
TICK_SECONDS = 0.02
thread_data = _thread._local()
FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT}


def is_main_thread() -> bool:
    return _thread.get_native_id() == os.getpid()


def without_signals(action: Callable[[], object]) -> None:
    """Threads that begin in action inherit a full mask. They would else take signals that the program waits for."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - FAULTS)
        action()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def start_thread(function: Callable[[], None]) -> None:
    """The threading module neither lists this thread nor waits for it."""
    without_signals(lambda: _thread.start_new_thread(function, ()))


class ThreadEnd:
    """Python drops a thread's data on that thread as it ends, and on another after a fork or at exit."""

    def __init__(self, function: Callable[[], None]) -> None:
        self.function = function
        self.thread = _thread.get_native_id()

    def __del__(self, this_thread: Callable[[], int] = _thread.get_native_id) -> None:
        if this_thread() == self.thread:
            self.function()


def at_thread_end(function: Callable[[], None]) -> None:
    if not hasattr(thread_data, "end"):
        thread_data.end = ThreadEnd(function)


def wait_briefly(is_over: Callable[[], bool]) -> None:
    """Waits for another thread, but not for long, since that one may be waiting for this one."""
    deadline = time.monotonic() + 1
    while not is_over() and time.monotonic() < deadline:
        time.sleep(TICK_SECONDS)


def read_own(name: str) -> bytes:
    with open("/proc/self/" + name, "rb", buffering=0) as file:
        return file.read()


def private_bytes() -> int:
    resident, shared = read_own("statm").split()[1:3]
    return (int(resident) - int(shared)) * os.sysconf("SC_PAGE_SIZE")


def return_free_memory() -> None:
    """Converting a trace takes some hundred megabytes in small pieces, which malloc would keep for good."""
    libc.malloc_trim(0)
