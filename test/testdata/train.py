"""Sums the ranks with gloo, and prints what each rank was started with."""

import os
import sys

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank()])
dist.all_reduce(total)
sys.stdout.write(f"rank {dist.get_rank()} sum {int(total)} args {sys.argv[1:]} {__name__} {os.path.basename(sys.prefix)}\n")
dist.destroy_process_group()
