"""Stands in for a ROCm build of PyTorch, as the __init__.py of a package torch in front of the real CPU build.

As in a real one, counting the GPUs starts HIP, which reads HIP_VISIBLE_DEVICES then and never again. Any profiler
counts them. torch.cuda.visible() is what HIP read, and the GPU is busy while torch.cuda.is_idle is not set.
"""

import os
import sysconfig
import threading
from collections.abc import Callable
from typing import Any

__path__ = [sysconfig.get_path("platlib") + "/torch"]
__file__ = __path__[0] + "/__init__.py"
with open(__file__) as real:
    exec(compile(real.read(), __file__, "exec"))  # noqa: S102


def _add_gpu() -> None:
    import torch

    seen: list[str] = []

    def start_hip() -> None:
        seen.append(os.environ.get("HIP_VISIBLE_DEVICES", "all"))

    def starting_hip(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, **kwargs: start_hip() or function(*args, **kwargs)

    def init() -> None:
        start_hip()
        for call, _ in torch.cuda._queued_calls:
            call()
        torch.cuda._initialized = True

    activities = {torch.autograd.ProfilerActivity.CPU, torch.autograd.ProfilerActivity.CUDA}
    torch._C._cuda_getDeviceCount = starting_hip(lambda: 0)
    torch.autograd._supported_activities = starting_hip(lambda: activities)
    torch.autograd.profiler._prepare_profiler = starting_hip(torch.autograd.profiler._prepare_profiler)
    torch.cuda.is_current_stream_capturing = starting_hip(lambda: False)
    torch.cuda.current_device = starting_hip(lambda: 0)
    torch.cuda.is_idle = threading.Event()
    torch.cuda.is_idle.set()
    torch.cuda.synchronize = starting_hip(lambda *_: torch.cuda.is_idle.wait())
    torch.cuda.init = init
    torch.cuda.visible = lambda: seen[0]
    torch.version.hip = "6.2.41133"


_add_gpu()
