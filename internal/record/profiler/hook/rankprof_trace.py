"""One run of PyTorch's profiler.

This runs in the middle of the program's own code, so it imports nothing, warns of nothing and takes no lock of
Python's. torch.profiler.profile would: it imports the compiler's settings, which use tempfile and logging.
The class below it, torch.autograd.profiler.profile, only calls into C++.
"""

from __future__ import annotations

import _thread
import contextlib
import gc
import json
import sys
import time
from typing import Any

import rankprof_output as output
import rankprof_process as process
import torch

# Whether the build has GPU code at all. Asking whether there is a GPU would start the runtime.
IS_GPU_BUILD = hasattr(torch._C, "_cuda_getDeviceCount")
GPU = torch.autograd.ProfilerActivity.CUDA
GPU_PATIENCE_SECONDS = 10


def may_start() -> bool:
    """Even a profile of the host counts the GPUs, which fixes HIP_VISIBLE_DEVICES and forbids them to forks."""
    return not IS_GPU_BUILD or torch.cuda.is_initialized()


def can_trace_gpu() -> bool:
    return torch.cuda.is_initialized() and GPU in torch.autograd._supported_activities()


def end_open_ranges() -> None:
    """A range that began under one profiler and ends under the next writes to freed memory. Ending twice is safe."""
    kind = torch.autograd.profiler.record_function
    for holder in gc.get_referrers(kind):
        if type(holder) is kind and getattr(holder, "record", None) is not None:
            holder.__exit__(None, None, None)


def describe_groups() -> None:
    """Adds the rank and its process groups, as torch.profiler.profile does."""
    describe = getattr(torch.profiler.profile, "_get_distributed_info", None)
    groups = describe(None) if describe and "torch.distributed" in sys.modules else None
    if groups and torch.autograd.kineto_available():
        torch.autograd._add_metadata_json("distributedInfo", json.dumps(groups, default=int))


class Trace:
    def __init__(self, options: dict[str, bool]) -> None:
        if sys.getprofile() is not None:  # PyTorch would replace it with its own
            options = dict(options, with_stack=False, with_modules=False)
        self.profile = torch.autograd.profiler.profile(use_kineto=True, **options)
        self.has_gpu = can_trace_gpu()
        if self.has_gpu:
            self.profile.kineto_activities.add(GPU)
        self.is_paused = False
        self.is_prepared = False  # Kineto, the part that traces the whole process, has a session for it
        self.is_void = False  # its events are lost
        self.gpu_pause_seconds = GPU_PATIENCE_SECONDS
        self.gpu_retry_at = 0.0

    def start(self) -> None:
        process.without_signals(self.enable)
        describe_groups()

    def enable(self) -> None:
        if not self.is_prepared:
            self.profile._prepare_trace()
            self.is_prepared = True
        if not torch.autograd._profiler_enabled():
            self.profile._start_trace()

    def cancel(self) -> None:
        """Ends Kineto's session from another thread, which takes joining it first. Its own thread must still stop."""
        self.is_void = True
        self.enable()
        self.is_prepared = False
        self.disable()

    def pause(self) -> None:
        """Records no further operator. This only sets a flag of the thread, and so may be done anywhere."""
        self.is_paused = True
        torch.autograd._enable_record_function(False)

    def wait_for_gpu(self, is_last_chance: bool = False) -> bool:
        """Reports whether the GPU has finished its work, so that stopping will not block.

        Stopping waits for all of the GPU's streams. One of them may hold a receive or a collective that ends only
        after this thread has gone on, or never, if a peer has failed. So another thread waits, and this one gives up
        after a while. The pauses between attempts double, which bounds the time that the program loses.
        """
        if not self.has_gpu:
            return True
        if time.monotonic() < self.gpu_retry_at and not is_last_chance:
            return False
        device = torch.cuda.current_device()
        done = _thread.allocate_lock()

        def synchronize() -> None:
            with contextlib.suppress(Exception):  # the program's next call gets the same error
                torch.cuda.synchronize(device)
            done.release()

        done.acquire()
        process.start_thread(synchronize)
        if done.acquire(timeout=GPU_PATIENCE_SECONDS):
            return True
        self.gpu_retry_at = time.monotonic() + self.gpu_pause_seconds
        self.gpu_pause_seconds *= 2
        return False

    def stop(self) -> None:
        try:
            end_open_ranges()
        finally:
            if self.is_paused:
                torch.autograd._enable_record_function(True)
            # Stopping crashes unless both halves run. One may have been cancelled, or its start interrupted.
            self.is_void = self.is_void or not torch.autograd._profiler_enabled()
            process.without_signals(self.enable)
            self.disable()

    def disable(self) -> None:
        if not torch.autograd.kineto_available():
            self.profile.__exit__(None, None, None)
            return
        # Up to PyTorch 2.3, __exit__ also makes a Python object of each event, which only builds without Kineto need.
        clear_flag: Any = getattr(torch.autograd.profiler, "_run_on_profiler_stop", lambda: None)
        clear_flag()
        self.profile.kineto_results = torch.autograd._disable_profiler()

    def write(self, path: str) -> None:
        self.profile.export_chrome_trace(path)
        output.check_whole(path)
