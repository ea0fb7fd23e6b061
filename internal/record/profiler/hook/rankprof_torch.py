"""Turns PyTorch's profiler on for some optimizer steps or, while none comes, for some seconds.

A profiler belongs to the thread that started it, two at once crash the process, and so does one that is still on at
exit. So ours runs on the thread that steps, or else on the main one, and gives way to the program's.
A window opens and closes at the end of a step. For all else, a clock thread interrupts the window's thread. If a window
is due to close at a place that is not safe, it stops recording there, and closes at the next place that is.
If its thread is blocked, another one may cancel it. It is then a leftover, which its own thread stops when it can.
"""

from __future__ import annotations

import _thread
import atexit
import functools
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Callable
from typing import Any

import rankprof_exit as exiting
import rankprof_frames as frames
import rankprof_output as output
import rankprof_process as process
import rankprof_trace as tracing
import torch
from rankprof_window import Window

MEGABYTE = 1 << 20
# How often a window is tried again after the program's own growth, or the end of its thread, has cut it short.
RETRIES = 3
MAX_COPIED_BYTES = 1 << 30


def guarded(method: Callable[..., None]) -> Callable[..., None]:
    """Keeps our failures from the program. What its signal handlers raise meanwhile goes through."""

    @functools.wraps(method)
    @frames.never_compiled
    def guard(recorder: Recorder, *args: Any) -> None:
        compiler = frames.set_compiler(None)
        try:
            method(recorder, *args)
        except Exception as error:
            if frames.is_from_program(error):
                raise
            recorder.give_up(f"PyTorch's profiler failed: {error}")
        finally:
            frames.set_compiler(compiler)

    return guard


class Recorder:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.first = settings["first_step"]
        self.last = settings["last_step"]
        self.periods = settings["periods"]
        self.max_bytes = int(settings["max_megabytes"] * MEGABYTE)
        self.rivals = re.compile(settings["rivals"].encode())
        self.call = frames.MainThreadCall(self.on_interruption)
        self.exit_handlers: exiting.Handlers | None = None  # set once a profiler has been started
        self.inherited: Window | None = None  # the parent's, in a forked child
        self.begin()

    def begin(self) -> None:
        self.output = output.Output(self.settings["folder"], self.settings["scratch"])
        self.counts: dict[int, int] = {}
        self.step = 0  # the highest count, so that optimizers which take turns make one step
        self.steps_are_safe = False  # they end where the window can open
        self.has_optimizer = False
        self.has_clock = False
        self.first_use: float | None = None
        self.window: Window | None = None
        self.leftovers: dict[int, Window] = {}  # by thread
        self.peak_bytes = 0  # within the last step
        self.step_sizes: list[int] = []  # the process's bytes at the end of the last steps before the window
        self.retries = RETRIES
        self.busy = 0  # the thread that is opening, closing or cancelling the window
        self.finished = False
        self.theirs = False
        self.had_theirs = False
        self.has_copy = False
        self.kept = ""
        self.fault = ""

    def give_up(self, reason: str) -> None:
        self.finished = True
        self.fault = self.fault or reason
        self.write_status()

    def seconds(self) -> float:
        if self.first_use is None and tracing.may_start():
            self.first_use = time.monotonic()
        return -1 if self.first_use is None else time.monotonic() - self.first_use

    def wants_steps(self) -> bool:
        return self.first > 0 and (self.step > 0 or self.first == 1 and self.has_optimizer)

    def is_due_to_open(self) -> bool:
        if self.window is not None or self.finished or self.theirs or self.seconds() < 0:
            return False
        if self.wants_steps():
            return self.step >= self.first - 1
        # A script that profiles itself knows better than our default periods what matters.
        return bool(self.periods) and not (self.had_theirs and self.first > 0) and self.seconds() >= self.periods[0][0]

    def is_due_to_close(self, window: Window) -> bool:
        if self.theirs or self.finished or window.cut or window.last_step is not None:
            return True
        if window.for_steps:
            return self.step - window.after_step > self.last - self.first
        start, end = self.periods[0]
        return self.wants_steps() or self.seconds() - window.start >= end - start

    def alone(self, action: Callable[[], None]) -> None:
        """Does nothing if this thread or another is at the profiler already."""
        thread = _thread.get_ident()
        if self.busy:
            return
        try:
            self.busy = thread
            action()
        finally:
            self.busy = 0

    def is_our_turn(self) -> bool:
        return self.busy in (0, _thread.get_ident())

    def in_turn(self, action: Callable[[], None]) -> None:
        while not self.is_our_turn():
            time.sleep(process.TICK_SECONDS)
        self.alone(action)

    def advance(self, is_interruption: bool) -> None:
        def can_stop(window: Window) -> bool:
            return frames.is_safe_point(is_interruption) and window.trace.wait_for_gpu()

        window = self.window
        if window is not None and window.is_this_threads() and self.is_due_to_close(window):
            window.end_recording(self.step)
            if can_stop(window):
                self.close(window)
        elif window is not None and not is_interruption and self.is_in_the_way(window) and can_stop(window):
            self.cancel()
        leftover = self.leftovers.get(_thread.get_native_id())
        if leftover is not None:
            leftover.trace.pause()
            # Stopping it would end any other session.
            if self.window is not None or self.theirs or not can_stop(leftover):
                return
            self.stop_leftover()
        may_open = not is_interruption or process.is_main_thread() and not self.steps_are_safe
        if may_open and self.is_due_to_open() and frames.is_safe_point(is_interruption):
            self.open()

    def is_in_the_way(self, window: Window) -> bool:
        """A window that another thread has opened before any step would miss the operators of this thread's steps."""
        is_before_steps = not window.for_steps or window.after_step == 0
        is_time = self.wants_steps() and self.step >= max(1, self.first - 1)
        return is_before_steps and is_time and not window.is_this_threads()

    def open(self) -> None:
        rival = self.rivals.search(process.read_own("maps"))
        if rival:
            self.give_up(f"the process has loaded another profiler, {rival[0].decode()}")
            return
        if not self.output.claim_slot():
            self.give_up(f"{output.MAX_PROCESSES} other processes of the rank were recorded")
            return
        self.exit_handlers = self.exit_handlers or exiting.Handlers()
        self.start_clock()
        if self.had_theirs:
            tracing.end_open_ranges()
        window = Window(tracing.Trace(self.settings["options"]), self.wants_steps(), self.step, self.seconds())
        self.window = window
        try:
            window.trace.start()
        finally:
            window.start = self.seconds()
            window.base_bytes = max(self.peak_bytes, process.private_bytes())
            window.call = self.reach_this_thread()
        self.write_status()

    def reach_this_thread(self) -> frames.MainThreadCall | frames.ThreadCall:
        if process.is_main_thread():
            return self.call
        process.at_thread_end(self.on_thread_end)
        call = frames.ThreadCall(self.on_interruption)
        call.install()
        return call

    def cancel(self) -> None:
        window = self.window
        if window is None:
            return
        try:
            window.trace.cancel()
        finally:
            self.leftovers[window.thread] = window
            self.window = None
        self.write_status()

    def stop_leftover(self) -> None:
        leftover = self.leftovers.pop(_thread.get_native_id(), None)
        if leftover is not None:
            leftover.stop()

    def clear_the_way(self) -> None:
        """Leaves no session of ours in the process, and no profiler of ours on this thread."""
        if self.window is not None and self.window.is_this_threads():
            self.close(self.window)
        self.cancel()
        self.stop_leftover()

    def let_other_thread_close(self) -> None:
        process.wait_briefly(lambda: (window := self.window) is None or window.is_this_threads())

    def close(self, window: Window) -> None:
        now = self.seconds()
        window.end_recording(self.step)
        try:
            window.stop()
        finally:
            self.window = None
            self.peak_bytes = 0
        try:
            if not window.trace.is_void:
                self.keep(window, now)
        finally:
            del window.trace.profile
            process.return_free_memory()
            self.write_status()

    def keep(self, window: Window, now: float) -> None:
        if window.for_steps and (window.last_step != window.after_step or window.cut):
            self.finished = True
            self.output.keep(window.trace.write, self.max_bytes)
            self.kept = window.describe(now)
        elif not window.for_steps and not self.is_period_superseded():
            size = self.output.keep(window.trace.write, self.max_bytes, only_if_larger=True)
            if size:
                self.kept = window.describe(now)
            # A trace is about as large as the memory that it took. If not, the program has grown, as by loading data.
            if window.cut and size < self.max_bytes / 4 and self.retries > 0:
                self.retries -= 1
            else:
                self.periods = self.periods[1:]

    def is_period_superseded(self) -> bool:
        """Steps on another thread, while this one was blocked, have passed within the period."""
        return self.first > 0 and (self.had_theirs or self.wants_steps() and self.step <= self.first)

    def why_nothing(self) -> str:
        if self.fault:
            return self.fault
        if self.theirs or self.had_theirs and not self.wants_steps():
            return "the script's own profiler ran instead, and exported no trace"
        if self.window is not None:
            return "the process ended abruptly while it was being recorded"
        if self.first_use is None:
            return "PyTorch never used a GPU"
        if self.wants_steps() and self.step >= self.first:
            return "no step could be recorded by itself"
        if self.wants_steps():
            return f"the script ended before step {self.first}; --steps chooses earlier ones"
        if self.periods and self.seconds() > self.periods[0][1]:
            return "the main thread was blocked, held a lock or was importing a library all through the time to record"
        return "the script ended before the time to record; --seconds chooses an earlier one"

    def write_status(self) -> None:
        kept = self.kept
        if kept.startswith("seconds") and self.step:
            kept += ", since " + self.why_nothing()
        if kept and torch.version.hip and not self.has_copy and not tracing.can_trace_gpu():
            kept += " on the host, since this PyTorch is built without GPU tracing"
        progress = 8 * bool(kept) + 4 * (self.first_use is not None) + 2 * self.wants_steps() + bool(self.fault)
        self.output.write_status(kept, self.why_nothing(), progress)

    def start_clock(self) -> None:
        if not self.has_clock:
            process.start_thread(self.watch_the_clock)
            self.has_clock = True

    def watch_the_clock(self) -> None:
        while not self.finished or self.window is not None or self.leftovers:
            self.on_tick()
            time.sleep(process.TICK_SECONDS)

    @guarded
    def on_tick(self) -> None:
        for leftover in list(self.leftovers.values()):
            leftover.interrupt()
        window = self.window
        if window is None:
            if self.step > 0:
                self.peak_bytes = max(self.peak_bytes, process.private_bytes())
            if not self.steps_are_safe and self.is_due_to_open():
                self.call.request()
            return
        if self.is_due_to_close(window):
            window.interrupt()
        self.check_limits(window)

    def own_growth(self, window: Window) -> int:
        """A program that grew with each step before the window is taken to go on so."""
        sizes = self.step_sizes
        gains = sorted(sizes[i] - sizes[i - 1] for i in range(1, len(sizes)))
        usual = max(0, gains[(len(gains) - 1) // 2]) if gains else 0
        steps_begun = min(self.step - window.after_step, self.last - self.first) + 1
        return usual * steps_begun

    def check_limits(self, window: Window) -> None:
        """PyTorch does not tell how much it has recorded, so the process's growth stands for that."""
        if window.base_bytes is None:
            return
        grown_bytes = process.private_bytes() - window.base_bytes - self.own_growth(window)
        is_overtime = self.seconds() - window.start > self.settings["max_seconds"]
        if self.is_due_to_close(window):
            # Other threads may feed the GPU while the window's is blocked, or never comes to a safe point.
            piles_up = window.trace.has_gpu and grown_bytes > 4 * self.max_bytes
            if piles_up and is_overtime and not self.busy and window.trace.wait_for_gpu():
                self.give_up("the window grew too large before its thread could close it")
                self.in_turn(self.cancel)
        elif grown_bytes > self.max_bytes:
            window.cut = f"when the process had grown by {self.settings['max_megabytes']:g} MB"
        elif window.for_steps and is_overtime:
            window.cut = f"after {self.settings['max_seconds']:g} s"

    @guarded
    def on_first_use(self) -> None:
        self.start_clock()

    @guarded
    def on_interruption(self) -> None:
        self.alone(lambda: self.advance(is_interruption=True))

    def on_step(self, optimizer: Any, *_: Any) -> None:
        # torch.compile would trace this function, and break its graph here.
        if not frames.is_compiling() and not self.finished:
            self.count_step(optimizer)

    @guarded
    def count_step(self, optimizer: Any) -> None:
        stepper = frames.outermost_stepper(optimizer)
        if stepper is None:
            return
        self.counts[id(stepper)] = self.counts.get(id(stepper), 0) + 1
        if self.counts[id(stepper)] > self.step and self.window is None:
            self.step_sizes = [*self.step_sizes[-3:], process.private_bytes()]
        self.step = max(self.step, self.counts[id(stepper)])
        self.steps_are_safe = frames.is_safe_point(is_interruption=False)
        if tracing.may_start():
            self.start_clock()
        # Short steps would all pass while another thread opens or closes its window.
        process.wait_briefly(self.is_our_turn)
        self.alone(lambda: self.advance(is_interruption=False))
        self.peak_bytes = 0

    @guarded
    def on_new_optimizer(self, *_: Any) -> None:
        self.has_optimizer = True
        self.alone(lambda: self.advance(is_interruption=False))

    def is_our_call(self) -> bool:
        return self.busy == _thread.get_ident()

    @guarded
    def before_their_start(self, *_: Any) -> None:
        if self.is_our_call():
            return
        self.had_theirs = True
        self.theirs = True
        if self.inherited is not None and process.is_main_thread():
            inherited = self.inherited
            self.inherited = None
            self.alone(inherited.stop)
        self.let_other_thread_close()
        self.in_turn(self.clear_the_way)

    def after_their_stop(self, *_: Any) -> None:
        if not self.is_our_call():
            self.theirs = False

    @guarded
    def after_their_export(self, _: Any, path: str = "", *__: Any) -> None:
        if self.is_our_call() or self.finished or self.has_copy or not os.path.isfile(path):
            return
        size = os.path.getsize(path)
        if size <= MAX_COPIED_BYTES and self.output.claim_slot():
            self.output.keep(lambda to: shutil.copyfile(path, to), size)
            self.has_copy = True
            self.kept = "what the script's own profiler recorded"
            self.write_status()

    def leave(self, what: str) -> None:
        """Ends our sessions before this thread ends, unless that would block or end the program's session."""
        window = self.window or self.leftovers.get(_thread.get_native_id())
        if window is None or self.theirs:
            return
        if window.trace.wait_for_gpu(is_last_chance=True):
            self.clear_the_way()
        else:
            self.give_up(f"the {what} ended while its GPU was still busy")

    @guarded
    def on_thread_end(self) -> None:
        window = self.window
        if window is None or window.is_this_threads():
            self.in_turn(lambda: self.leave("thread"))
        if window is not None and window.is_this_threads() and not self.finished:
            self.retries -= 1
            if self.retries < 0:
                self.give_up("each step runs on a thread of its own, which ends before the next")

    @guarded
    def on_exit(self) -> None:
        self.finished = True
        try:
            self.let_other_thread_close()
            self.in_turn(lambda: self.leave("process"))
        finally:
            if self.exit_handlers and (self.window is not None or self.leftovers):
                self.exit_handlers.drop_the_profilers()
        self.write_status()

    @guarded
    def on_fork(self) -> None:
        """A child cannot stop its parent's profiler, and would collect events for ever. Other children may train."""
        if self.exit_handlers:
            self.exit_handlers.drop_the_profilers()
        window = self.window or next(iter(self.leftovers.values()), None)
        had_finished = self.finished
        self.periods = []
        self.begin()
        self.finished = had_finished or window is not None
        if window is not None and torch.autograd._profiler_enabled():
            window.trace.pause()
            self.inherited = window


def attach() -> None:
    recorder = Recorder(json.loads(os.environ["RANKPROF_TORCH"]))
    atexit.register(recorder.on_exit)
    os.register_at_fork(after_in_child=recorder.on_fork)
    for module in (torch.autograd.profiler, sys.modules.get("torch.autograd.profiler_legacy")):
        for name in ("_prepare_profiler", "_enable_profiler", "_enable_profiler_legacy"):
            frames.surround(module, name, before=recorder.before_their_start)
        for name in ("_disable_profiler", "_disable_profiler_legacy"):
            frames.surround(module, name, after=recorder.after_their_stop)
    frames.surround(torch.autograd.profiler.profile, "export_chrome_trace", after=recorder.after_their_export)
    register = getattr(sys.modules["torch.optim.optimizer"], "register_optimizer_step_post_hook", None)
    if register and recorder.first > 0:
        register(recorder.on_step)
    if register and recorder.first == 1:
        frames.surround(torch.optim.Optimizer, "__init__", after=recorder.on_new_optimizer)
    # A process that never uses a GPU gets no thread of ours.
    if tracing.may_start():
        recorder.on_first_use()
    else:
        torch.cuda._lazy_call(recorder.on_first_use)
    recorder.write_status()
