"""Trains a small transformer for some seconds, and prints the memory that rankprof uses."""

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


def print_own_memory() -> None:
    """Sums the supervisor and its other children, which are the recorder and the witness."""
    parent = os.getppid()
    children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    private = resident = 0
    for pid in {parent, *map(int, children)} - {os.getpid()}:
        proc = Path(f"/proc/{pid}")
        lines = (proc / "smaps_rollup").read_text().splitlines()[1:]
        sizes = {name: int(size) * 1024 for name, size, _ in map(str.split, lines)}
        private += sizes["Pss_Anon:"]
        resident += sizes["Rss:"]
    os.write(1, f"own {private} {resident}\n".encode())


train(float(sys.argv[1]))
print_own_memory()
