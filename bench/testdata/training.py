"""Trains a small transformer for some seconds, and prints what its parent process has used."""

import os
import random
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist


def load_batch() -> torch.Tensor:
    time.sleep(random.uniform(0, 0.01))
    return torch.tensor([[sum(random.randrange(10) for _ in range(9)) for _ in range(64)] for _ in range(8)])


def train(seconds: float) -> None:
    layer = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
    model: torch.nn.Module = torch.nn.Sequential(torch.nn.Embedding(100, 64), torch.nn.TransformerEncoder(layer, 2))
    if "RANK" in os.environ:
        dist.init_process_group("gloo")
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.Adam(model.parameters())
    start, elapsed = time.monotonic(), torch.zeros(1)
    while elapsed < seconds:
        optimizer.zero_grad()
        model(load_batch()).square().mean().backward()
        optimizer.step()
        elapsed[0] = time.monotonic() - start
        if dist.is_initialized():
            dist.broadcast(elapsed, 0)
    if dist.is_initialized():
        dist.destroy_process_group()


def print_parent() -> None:
    proc = Path(f"/proc/{os.getppid()}")
    status = dict(line.split(":", 1) for line in (proc / "status").read_text().splitlines())
    private, peak = (int(status[key].split()[0]) * 1024 for key in ("RssAnon", "VmHWM"))
    cpu_ns = sum(int(path.read_text().split()[0]) for path in proc.glob("task/*/schedstat"))
    os.write(1, f"parent {private} {peak} {cpu_ns / 1e9 / time.process_time()}\n".encode())


train(float(sys.argv[1]))
print_parent()
