"""train_steps.py STYLE: fourteen steps of training with gloo. Each pass over data is marked `batch N`, N being its step."""

import os
import sys
import time

import torch
import torch.distributed as dist
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.profiler import ProfilerActivity, profile, record_function

STYLES = sys.argv[1].split(",")
RANK = int(os.environ.get("RANK", "0"))
style = STYLES[RANK % len(STYLES)]


class GroupByGroup:
    """Like DeepSpeed's ZeRO: no subclass of PyTorch's optimizer, and one inner step for each group."""

    def __init__(self, inner):
        self.inner, self.groups = inner, inner.param_groups

    def step(self):
        for group in self.groups:
            self.inner.param_groups = [group]
            self.inner.step()
        self.inner.param_groups = self.groups

    def zero_grad(self):
        self.inner.zero_grad()


def step(number, model, optimizers):
    for _ in range(3 if style == "accumulating" else 1):
        with record_function(f"batch {number}"):
            model(torch.ones(4, 8)).sum().backward()
    for optimizer in optimizers:
        optimizer.step()
        optimizer.zero_grad()


def optimizers_for(model):
    weight, bias = model.parameters()
    alone = [dist.new_group([rank]) for rank in range(dist.get_world_size())][RANK]
    if style == "two":
        return [torch.optim.SGD([weight], lr=0.1), torch.optim.Adam([bias])]
    if style == "wrapped":
        return [GroupByGroup(torch.optim.SGD([{"params": [weight]}, {"params": [bias]}], lr=0.1))]
    if style == "nested":
        return [ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, process_group=alone, lr=0.1)]
    return [torch.optim.SGD(model.parameters(), lr=0.1)]


def main():
    dist.init_process_group("gloo")
    model = torch.nn.Linear(8, 2)
    optimizers = optimizers_for(model)
    own = {"profiling-within": (8, 9), "profiling-across": (3, 6), "profiling-around": (1, 14)}.get(style, (0, 0))
    for number in range(1, 15):
        if number == own[0]:
            profiler = profile(activities=[ProfilerActivity.CPU])
            profiler.start()
        step(number, model, optimizers)
        dist.all_reduce(torch.ones(1))
        if number == own[1]:
            profiler.stop()
        if number == 6:
            spanning = record_function("spanning").__enter__()
        if number == 8:
            spanning.__exit__(None, None, None)
    if own[0]:
        profiler.export_chrome_trace(f"own-{RANK}.json")
    os.write(1, f"rank {RANK} {sys.argv[1:]} {__name__} {getattr(sys, 'site_was_customized', False)}\n".encode())
    dist.barrier()
    dist.destroy_process_group()
    if "killed" in sys.argv:
        os.kill(os.getpid(), 9)
        time.sleep(1)


main()
