"""The stretch of the run that is being recorded: its thread, its bounds, and how a report names it."""

from __future__ import annotations

import _thread

import rankprof_frames as frames
import rankprof_trace as tracing


class Window:
    def __init__(self, trace: tracing.Trace, for_steps: bool, after_step: int, start: float) -> None:
        self.trace = trace
        self.thread = _thread.get_native_id()
        self.call: frames.MainThreadCall | frames.ThreadCall | None = None  # set once the profiler has started
        self.for_steps = for_steps
        self.after_step = after_step
        self.start = start
        self.last_step: int | None = None  # set once it records no more
        self.base_bytes: int | None = None  # set once the profiler has started
        self.cut = ""  # names the limit that it has reached

    def is_this_threads(self) -> bool:
        return self.thread == _thread.get_native_id()

    def interrupt(self) -> None:
        if self.call is not None:
            self.call.request()

    def stop(self) -> None:
        frames.remove_thread_call()
        self.trace.stop()

    def end_recording(self, step: int) -> None:
        if self.last_step is None:
            self.last_step = step
        self.trace.pause()

    def describe(self, now: float) -> str:
        first = self.after_step + 1
        if not self.for_steps:
            text = f"seconds {self.start:.1f}-{now:.1f}"
        elif self.last_step == self.after_step:
            text = f"what followed step {self.after_step}" if self.after_step else "a part of step 1"
        else:
            text = f"step {first}" if self.last_step == first else f"steps {first}-{self.last_step}"
            text += " and what followed" if self.cut else ""
        return f"{text}, cut short {self.cut}" if self.cut else text
