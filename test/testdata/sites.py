"""Calls MPI from known lines, also from a thread."""

import threading

from mpi4py import MPI  # line of import

comm = MPI.COMM_WORLD


def step() -> None:
    comm.Barrier()  # line of first
    comm.Barrier()  # line of second


def helper() -> None:
    comm.Bcast(bytearray(4))  # line of thread


for _ in range(3):
    step()
thread = threading.Thread(target=helper)
thread.start()
thread.join()
