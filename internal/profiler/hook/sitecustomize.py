"""Waits for the program to import torch, and then hands over to rankprof_torch.

Any Python of the rank runs this at start-up, so it imports little and leaves sys.path as it would have been.
"""

import importlib.util
import os
import sys
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))


def load(name: str) -> None:
    spec: Any = importlib.util.spec_from_file_location(name, os.path.join(HERE, name + ".py"))
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


def attach() -> None:
    try:
        load("rankprof_frames")
        load("rankprof_torch")
        sys.modules["rankprof_torch"].attach()
    except Exception as error:  # noqa: BLE001 - whatever it is, the import of torch must succeed
        sys.stderr.write(f"rankprof: PyTorch's profiler cannot be turned on: {error!r}\n")


class TorchWatcher:
    """Stays until torch has really been run, since libraries also look for it without importing it."""

    searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "torch" or self.searching:
            return None
        self.searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is None or not hasattr(spec.loader, "exec_module"):
            return None
        run = spec.loader.exec_module

        def run_and_attach(module: Any) -> None:
            run(module)
            if module.__name__ == "torch" and self in sys.meta_path:
                sys.meta_path.remove(self)
                attach()

        spec.loader.exec_module = run_and_attach
        return spec


def run_displaced_sitecustomize() -> None:
    ours = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != HERE]
if "RANKPROF_TORCH" in os.environ:
    sys.meta_path.insert(0, TorchWatcher())
run_displaced_sitecustomize()
