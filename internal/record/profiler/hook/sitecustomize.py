"""Waits for the program to import torch, and then hands over to rankprof_torch.

Any Python of the rank runs this at start-up, before the script's folder is on sys.path. A module imported here would
take the place of the script's own module of that name, so this imports only what Python has loaded already.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
# Each comes after those that it imports.
MODULES = ("locks", "frames", "process", "exit", "output", "trace", "window", "torch")


def load(name: str) -> None:
    import importlib.util

    spec: Any = importlib.util.spec_from_file_location(name, os.path.join(HERE, name + ".py"))
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


def attach() -> None:
    try:
        for name in MODULES:
            load("rankprof_" + name)
        sys.modules["rankprof_torch"].attach()
    except Exception as error:
        frames = sys.modules.get("rankprof_frames")
        if frames is not None and hasattr(frames, "is_from_program") and frames.is_from_program(error):
            raise
        try:
            with open(os.path.join(HERE, "fault"), "w", errors="replace") as file:
                file.write(f"PyTorch's profiler cannot be turned on: {error!r}")
        except OSError:
            pass  # the recorder sees for itself that the folder is full or gone


class TorchWatcher:
    """Stays until torch has really been run, since libraries also look for it without importing it."""

    searching = False

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name != "torch" or self.searching:
            return None
        self.searching = True  # another such watcher may ask all finders in its turn
        try:
            specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec: Any = next(filter(None, specs), None)
        finally:
            self.searching = False
        if spec is None or not hasattr(spec.loader, "exec_module"):
            return None
        run = spec.loader.exec_module

        def run_and_attach(module: "Any") -> None:
            run(module)
            if module.__name__ == "torch" and self in sys.meta_path:
                # Another thread may be going through the list, and would skip a finder if it shrank.
                sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
                attach()

        spec.loader.exec_module = run_and_attach
        return spec


def run_displaced_sitecustomize() -> None:
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != HERE]
if "RANKPROF_TORCH" in os.environ:
    sys.meta_path.insert(0, TorchWatcher())
run_displaced_sitecustomize()
