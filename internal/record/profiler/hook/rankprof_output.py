"""The files that the hook leaves for the rank's recorder, in a temporary folder that may fill up or vanish."""

from __future__ import annotations

import contextlib
import errno
import json
import os
from collections.abc import Callable

# A job that starts one Python after another must not leave a trace for each.
MAX_PROCESSES = 16


class Output:
    def __init__(self, folder: str, scratch: str) -> None:
        self.scratch = scratch
        self.own = os.path.join(scratch, str(os.getpid()))
        self.trace = os.path.join(folder, f"{os.getpid()}.pt.trace.json")
        self.has_slot = False
        self.kept_bytes = 0  # the recorder takes the file away

    def claim_slot(self) -> bool:
        for slot in range(MAX_PROCESSES):
            if not self.has_slot:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(os.path.join(self.scratch, f"slot-{slot}"))
                    self.has_slot = True
        return self.has_slot

    def keep(self, write: Callable[[str], object], expected_bytes: int, only_if_larger: bool = False) -> int:
        """Hands over the trace that write makes, once it is whole. Returns its size, or 0 if an earlier one stays."""
        disk = os.statvfs(self.scratch)
        # The program may need this disk too.
        if disk.f_bavail * disk.f_frsize < 2 * expected_bytes:
            raise OSError(errno.ENOSPC, "no room for the trace", self.scratch)
        partial = self.own + ".partial"
        try:
            write(partial)
            size = os.path.getsize(partial)
            if only_if_larger and size <= self.kept_bytes:
                return 0
            os.replace(partial, self.trace)
            self.kept_bytes = size
            return size
        finally:
            with contextlib.suppress(OSError):
                os.remove(partial)

    def write_status(self, window: str, reason: str, progress: int) -> None:
        # The recorder sees for itself that the folder is full or gone.
        with contextlib.suppress(OSError):
            with open(self.own + ".next", "wb") as file:
                file.write(json.dumps({"window": window, "reason": reason, "progress": progress}).encode())
            os.replace(self.own + ".next", self.own + ".status")


def check_whole(path: str) -> None:
    """PyTorch does not report that it failed to write."""
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - 16))
        if not file.read().rstrip().endswith((b"}", b"]")):
            raise OSError(errno.ENOSPC, "the trace was cut off by a full disk or a limit on file size", path)
