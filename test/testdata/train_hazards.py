"""train_hazards.py SCENARIO: correct programs that a careless hook would harm. Status 3 means that all is well."""

import ctypes
import glob
import os
import random
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable

import torch

is_profiled = torch.autograd._profiler_enabled
model = torch.nn.Linear(8, 2)
lock = threading.Lock()


def forward() -> torch.Tensor:
    return model(torch.ones(4, 8))


class Idle(torch.optim.Optimizer):
    """PyTorch's own optimizers import its compiler, which takes seconds."""

    def add_param_group(self, group: dict) -> None:
        self.param_groups.append(group)

    def step(self) -> None:
        pass


optimizer = Idle(model.parameters(), {})


def train(steps: int) -> None:
    for _ in range(steps):
        forward().sum().backward()
        optimizer.step()


def until(holds: Callable[[], object], work: Callable[[], object] = forward, pause: float = 0.005) -> None:
    deadline = time.monotonic() + 100
    while not holds():
        assert time.monotonic() < deadline
        work()
        time.sleep(pause)


def has_trace() -> bool:
    return bool(glob.glob("R/rank-0.profile/*.json"))


def chooses_gpu() -> None:
    """The steps on the host pass the one at which the window would open."""
    train(6)
    assert len(sys._current_frames()) == 1
    os.environ["HIP_VISIBLE_DEVICES"] = "2"
    torch.cuda.init()
    assert torch.cuda.visible() == "2", torch.cuda.visible()
    train(8)


def fails_with_busy_gpu() -> None:
    results = ctypes.CDLL(os.environ["RESULTS_LIBRARY"])
    torch.cuda.init()
    train(6)
    assert is_profiled()
    results.note(b"results")
    torch.cuda.is_idle.clear()


def write_module(folder: str, name: str, call: str) -> None:
    os.mkdir(folder)
    with open(f"{folder}/{name}.py", "w") as file:
        file.write(f"from __main__ import *\n{call}\n")
    sys.path.append(os.path.abspath(folder))


def trains_in_import() -> None:
    write_module("own", "training", "train(12)")
    __import__("training")


def infers_in_import() -> None:
    write_module("own", "serving", "until(has_trace)")
    __import__("serving")


def infers_in_scope() -> None:
    scope = torch.autocast("cpu")
    with scope:
        until(has_trace)


def grows() -> None:
    kept = []
    for _ in range(11):
        kept.append(b"x" * (24 << 20))
        time.sleep(0.05)  # for the hook's clock to see it
        train(1)


def holds_locks() -> None:
    """Nearly all the time goes by under a lock or in a library's import, while the window is due to open and close."""
    write_module("site-packages", "slow", "stays_the_same()")

    def hold_each() -> None:
        with lock:
            stays_the_same()
        lock.acquire()
        stays_the_same()
        lock.release()
        with tempfile._once_lock:
            stays_the_same()
        __import__("slow")
        del sys.modules["slow"]

    until(has_trace, hold_each, pause=0.03)


def stays_the_same() -> None:
    before = is_profiled()
    for _ in range(20):
        time.sleep(0.005)
        assert is_profiled() == before


def watches_itself() -> None:
    def state() -> object:
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
        generators = (random.getstate(), torch.get_rng_state().tolist())
        return set(sys.modules), dict(os.environ), generators, mask, sys.getprofile(), threading.enumerate()

    def warn_once() -> None:
        warnings.warn("once", stacklevel=1)

    train(2)
    sys.setprofile(lambda *_: None)
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("default")
        before = state()
        warn_once()
        train(10)
        warn_once()
        assert state() == before
        assert [str(warning.message) for warning in shown] == ["once"], shown
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    os.kill(os.getpid(), signal.SIGTERM)
    signal.sigwait([signal.SIGTERM])


def raises_in_handler() -> None:
    """The signal comes while the window closes, as the hook looks for open ranges."""

    def handler(*_: object) -> None:
        signal.signal(signal.SIGUSR1, signal.SIG_DFL)
        raise RuntimeError("time is up")

    def signal_once(event: str, _: object) -> None:
        if event == "gc.get_referrers" and signal.getsignal(signal.SIGUSR1) is handler:
            signal.raise_signal(signal.SIGUSR1)

    train(6)
    signal.signal(signal.SIGUSR1, handler)
    sys.addaudithook(signal_once)
    try:
        train(6)
    except RuntimeError:
        assert not is_profiled()
    else:
        raise AssertionError("the handler's exception is lost")


def forks() -> None:
    """A library that was loaded before the window must write each child's results at exit."""
    results = ctypes.CDLL(os.environ["RESULTS_LIBRARY"])

    def fork(name: str, profiles: bool = False, leave: Callable[[int], object] = sys.exit) -> None:
        if os.fork() == 0:
            signal.alarm(60)
            if profiles:
                with torch.profiler.profile() as own:
                    forward()
                assert own.events()
            results.note(name.encode())
            leave(4)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 4
        with open(name) as file:
            assert sorted(file.read().split()) == ["atexit", "destructor", "on_exit"]

    train(6)
    assert is_profiled()
    fork("within")
    fork("profiling", profiles=True)
    train(6)
    fork("after")
    fork("in C", leave=ctypes.CDLL(None).exit)


def compiles() -> None:
    """Nearly all the time goes by within a compiled function, where any new frame would be compiled too."""
    from torch._dynamo.utils import counters

    @torch.compile(backend="eager")
    def infer() -> torch.Tensor:
        result = forward()
        time.sleep(0.05)
        return result * 2

    infer()
    compiled = dict(counters["frames"])
    train(6)
    until(lambda: not is_profiled(), infer, pause=0)
    assert counters["frames"] == compiled, counters["frames"]


def in_thread(work: Callable[[], object]) -> None:
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def profiles_in_thread() -> None:
    counts = []

    def profile() -> None:
        with torch.profiler.profile() as own:
            forward()
        counts.append(len(own.events()))

    train(6)
    in_thread(profile)
    train(8)
    assert counts[0] > 0


def blocks_while_a_thread_works() -> None:
    events = []  # as the GPU's would pile up

    def work() -> None:
        time.sleep(2)  # until the main thread has blocked
        events.append(b"x" * (32 << 20))
        until(lambda: not torch.autograd.profiler._is_profiler_enabled)

    torch.cuda.init()
    train(6)
    in_thread(work)


def trains_in_thread(work: Callable[[], object] = lambda: train(12)) -> None:
    """The main thread blocks with a window of seconds open, and within a range."""
    until(is_profiled)
    with torch.profiler.record_function("waiting"):
        in_thread(work)
    with torch.profiler.profile() as own:
        forward()
    assert own.events()


def thread_ends_in_window() -> None:
    trains_in_thread(lambda: train(7))


def thread_evaluates() -> None:
    trains_in_thread(evaluates)


def steps_in_many_threads() -> None:
    for _ in range(12):
        in_thread(lambda: train(1))


def exits_beside_thread() -> None:
    """The window's thread is blocked for good."""
    trained = threading.Event()

    def work() -> None:
        train(6)
        trained.set()
        threading.Event().wait()

    threading.Thread(target=work, daemon=True).start()
    trained.wait()


def evaluates(pause: float = 0) -> None:
    train(6)
    with torch.no_grad():
        until(lambda: not is_profiled(), pause=pause)


def evaluates_slowly() -> None:
    evaluates(pause=0.01)


def is_killed() -> None:
    train(10)
    until(has_trace)
    os.killpg(0, signal.SIGKILL)


def waits_for_test() -> None:
    """The test does something to the folders between the import and the window."""
    with open("pid", "w") as file:
        print(os.getpid(), file=file)
    until(lambda: os.path.exists("go"))
    train(12)
    with open("trained", "w"):
        pass


globals()[sys.argv[1]]()
sys.exit(3)
