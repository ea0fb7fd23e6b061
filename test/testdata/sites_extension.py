"""Calls an extension from known lines. With an argument, it ends while a daemon thread goes on making calls."""

import contextlib
import sys
import threading

import extension


def 计算() -> None:
    extension.synchronize()  # line of first
    extension.synchronize()  # line of second


class Stream:
    def __init__(self) -> None:
        stack = contextlib.ExitStack()
        stack.callback(extension.synchronize)
        stack.close()  # line of package


def helper(count: int) -> None:
    extension.barriers(count)  # line of thread


for _ in range(100):
    计算()
    Stream()
thread = threading.Thread(target=helper, args=[2])
thread.start()
thread.join()
for name in ["first", "second"]:
    exec(compile("extension.synchronize()", name + ".py", "exec"))  # noqa: S102
if sys.argv[1:]:
    threading.Thread(target=helper, args=[-1], daemon=True).start()
    threading.Event().wait(0.05)
