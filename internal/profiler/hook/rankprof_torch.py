"""Turns PyTorch's profiler on for some optimizer steps or, while none comes, for some seconds.

A profiler belongs to the thread that started it, and two at once crash the process.
So ours starts and stops on the program's own thread, and gives way to the program's.
"""

from __future__ import annotations

import _thread
import atexit
import json
import os
import shutil
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import rankprof_frames as frames
import torch


class Recorder:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.first, self.last = settings["first_step"], settings["last_step"]
        self.periods = settings["periods"]
        self.has_gpu = torch.profiler.ProfilerActivity.CUDA in torch.profiler.supported_activities()
        self.call = frames.MainThreadCall(self.advance)
        self.begin()

    def begin(self) -> None:
        self.counts: dict[int, int] = {}
        self.step = 0  # the highest count, so that optimizers which take turns make one step
        self.stepper = 0  # its thread
        self.has_optimizer = False
        self.first_use: float | None = None
        self.profiler: Any = None
        self.owner = self.busy = 0  # the threads that opened the window, and that is opening or closing it
        self.opened_after = 0
        self.opened_at = 0.0
        self.for_steps = self.finished = self.theirs = self.had_theirs = False
        self.window = self.fault = ""
        self.trace = os.path.join(self.settings["folder"], f"{os.getpid()}.pt.trace.json")

    def guarded(self, action: Callable[[], None]) -> None:
        if self.busy:
            return
        self.busy = _thread.get_ident()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                action()
        except (RuntimeError, OSError, AssertionError, AttributeError, TypeError, ImportError) as error:
            # Any other exception is from one of the program's signal handlers.
            if isinstance(error, TimeoutError):
                raise
            self.finished, self.fault = True, f"PyTorch's profiler failed: {error!r}"
            sys.stderr.write("rankprof: " + self.fault + "\n")
            self.write_status()
        finally:
            self.busy = 0

    def seconds(self) -> float:
        if self.first_use is None and (not self.has_gpu or torch.cuda.is_initialized()):
            self.first_use = time.monotonic()
        return -1 if self.first_use is None else time.monotonic() - self.first_use

    def wants_steps(self) -> bool:
        return self.first > 0 and (self.step > 0 or self.first == 1 and self.has_optimizer)

    def is_due(self) -> bool:
        if self.profiler is not None and self.for_steps:
            return self.theirs or self.step - self.opened_after > self.last - self.first
        if self.profiler is not None:
            return self.theirs or self.wants_steps() or self.seconds() - self.opened_at >= self.periods[0][1] - self.periods[0][0]
        if self.finished or self.theirs:
            return False
        if self.wants_steps():
            return self.step >= self.first - 1
        # A script that profiles itself knows better than our default periods what matters.
        return bool(self.periods) and not (self.had_theirs and self.first > 0) and self.seconds() >= self.periods[0][0]

    def advance(self) -> None:
        thread = self.owner if self.profiler is not None else self.stepper
        if self.busy or not self.is_due() or thread not in (0, _thread.get_ident()) or frames.is_in_delicate_code():
            return
        if not (torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()):
            self.guarded(self.close)
            self.guarded(self.open)

    def open(self) -> None:
        if self.profiler is not None or not self.is_due():
            return
        activities = [torch.profiler.ProfilerActivity.CPU]
        # Asking for the GPU before the program has chosen one would make a context on the first.
        if self.has_gpu and torch.cuda.is_initialized():
            activities.append(torch.profiler.ProfilerActivity.CUDA)
        profiler = torch.profiler.profile(activities=activities, **self.settings["options"])
        if self.had_theirs:
            frames.end_open_ranges()
        profiler.start()
        self.profiler, self.owner, self.for_steps = profiler, _thread.get_ident(), self.wants_steps()
        self.opened_after, self.opened_at = self.step, self.seconds()
        self.write_status()

    def close(self) -> None:
        if self.profiler is None:
            return
        profiler, self.profiler, now = self.profiler, None, self.seconds()
        frames.end_open_ranges()
        profiler.stop()
        if self.for_steps and self.step > self.opened_after:
            self.finished = True
            first = self.opened_after + 1
            self.keep(profiler.export_chrome_trace, f"steps {first}-{self.step}" if first < self.step else f"step {first}")
        elif not self.for_steps and not self.is_window_superseded():
            self.periods = self.periods[1:]
            self.keep(profiler.export_chrome_trace, f"seconds {self.opened_at:.1f}-{now:.1f}", only_if_larger=True)
        self.write_status()

    def is_window_superseded(self) -> bool:
        """Steps on another thread, while this one was blocked, have passed within the period."""
        return self.first > 0 and (self.theirs or self.wants_steps() and self.step <= self.first)

    def keep(self, write: Callable[[str], Any], window: str, only_if_larger: bool = False) -> None:
        """Writes beside the folder first, so that a kill leaves the earlier trace whole."""
        partial = os.path.join(self.settings["scratch"], f"{os.getpid()}.partial")
        write(partial)
        if only_if_larger and self.window and os.path.getsize(partial) <= os.path.getsize(self.trace):
            os.remove(partial)
        else:
            os.replace(partial, self.trace)
            self.window = window

    def write_status(self) -> None:
        if self.theirs or self.had_theirs and not self.wants_steps():
            reason = "the script's own profiler ran instead, and exported no trace"
        elif self.profiler is not None:
            reason = "the process ended abruptly while it was being recorded"
        elif self.wants_steps() and self.step >= self.first:
            reason = "no step could be recorded by itself"
        elif self.wants_steps():
            reason = f"the script ended before step {self.first}; --steps chooses earlier ones"
        elif self.first_use is None:
            reason = "PyTorch never used a GPU"
        else:
            reason = "the script ended before the time to record; --seconds chooses an earlier one"
        window = self.window
        if window.startswith("seconds") and self.step:
            window += ", since " + reason
        if window and torch.version.hip and not self.has_gpu:
            window += " on the host, since this PyTorch is built without GPU tracing"
        progress = 4 * bool(self.window) + 2 * self.wants_steps() + (self.first_use is not None)
        try:
            with open(os.path.join(self.settings["scratch"], f"{os.getpid()}.status"), "w") as file:
                json.dump({"window": window, "reason": self.fault or reason, "progress": progress}, file)
        except OSError:
            pass  # the rank's supervisor has ended, or has already said that the disk is full

    def after_step(self, optimizer: Any, *_: Any) -> None:
        # torch.compile would trace this function, and break its graph here.
        if frames.is_compiling() or self.finished:
            return
        stepper = frames.outermost_stepper(optimizer)
        if stepper is not None:
            count = self.counts[id(stepper)] = self.counts.get(id(stepper), 0) + 1
            self.step = max(self.step, count)
            if not frames.is_in_delicate_code():
                self.stepper = _thread.get_ident()
            self.advance()

    def after_new_optimizer(self, *_: Any) -> None:
        self.has_optimizer = True
        self.advance()

    def before_their_start(self, *_: Any) -> None:
        if self.busy == _thread.get_ident():
            return
        self.theirs = self.had_theirs = True
        if self.owner == _thread.get_ident():
            self.guarded(self.close)
        deadline = time.monotonic() + 10
        while (self.profiler is not None or self.busy) and time.monotonic() < deadline:
            self.call.request()
            time.sleep(0.01)

    def after_their_stop(self, *_: Any) -> None:
        if self.busy != _thread.get_ident():
            self.theirs = False

    def after_their_export(self, _: Any, path: str = "", *__: Any) -> None:
        if not self.finished and path:
            self.guarded(lambda: self.keep(lambda to: shutil.copyfile(path, to), "what the script's own profiler recorded"))
            self.write_status()

    def watch_the_clock(self) -> None:
        while not self.finished:
            # Between steps, only a step may open the window.
            if self.is_due() and (self.profiler is not None or not self.stepper):
                self.call.request()
            time.sleep(0.02)

    def at_exit(self) -> None:
        if self.owner == _thread.get_ident():
            self.guarded(self.close)
        self.finished = True
        self.write_status()

    def after_fork(self) -> None:
        """A child cannot stop its parent's profiler, and would collect events for ever. Other children may train."""
        inherited = self.profiler
        if inherited is not None and self.owner == _thread.get_ident():
            torch.autograd._enable_record_function(False)
        had_finished, self.periods = self.finished, []
        self.begin()
        self.finished, self.inherited = had_finished or inherited is not None, inherited


def attach() -> None:
    recorder = Recorder(json.loads(os.environ["RANKPROF_TORCH"]))
    for module in (torch.autograd.profiler, sys.modules.get("torch.autograd.profiler_legacy")):
        for name in ("_prepare_profiler", "_enable_profiler", "_enable_profiler_legacy"):
            frames.surround(module, name, before=recorder.before_their_start)
        for name in ("_disable_profiler", "_disable_profiler_legacy"):
            frames.surround(module, name, after=recorder.after_their_stop)
    frames.surround(torch.autograd.profiler.profile, "export_chrome_trace", after=recorder.after_their_export)
    register = getattr(sys.modules["torch.optim.optimizer"], "register_optimizer_step_post_hook", None)
    if register and recorder.first > 0:
        register(recorder.after_step)
    if register and recorder.first == 1:
        frames.surround(torch.optim.Optimizer, "__init__", after=recorder.after_new_optimizer)
    atexit.register(recorder.at_exit)
    os.register_at_fork(after_in_child=recorder.after_fork)
    recorder.write_status()
    _thread.start_new_thread(recorder.watch_the_clock, ())
