"""Trains on gloo with DistributedDataParallel. Rank 1 is slow, or lets a collective time out."""

import datetime
import os
import sys
import time

import torch
import torch.distributed as dist


def augment(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


def read_input():
    time.sleep(3600)


def train(model, rank):
    for _ in range(12):
        if rank == 1:
            augment(0.15)
        model(torch.ones(4, 8)).sum().backward()


def main(scenario):
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    if scenario == "slow":
        train(torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 8)), rank)
    else:
        group = dist.new_group(timeout=datetime.timedelta(seconds=5))
        if rank == 1:
            read_input()
        dist.all_reduce(torch.ones(1), group=group)
    dist.destroy_process_group()
    # A thread of gloo's that still holds a tensor aborts the process if the interpreter shuts down first.
    os._exit(0)


main(sys.argv[1])
