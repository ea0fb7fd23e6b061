"""Averages a tensor with Horovod, whose background thread makes the MPI calls."""

import horovod.torch as hvd
import torch

hvd.init()
print("mean", float(hvd.allreduce(torch.tensor([float(hvd.rank())]))), flush=True)
hvd.shutdown()
