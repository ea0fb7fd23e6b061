"""Calls MPI from an extension module, which Python opens with RTLD_LOCAL."""

from array import array

from mpi4py import MPI

values = array("d", [1.0] * 8)
for _ in range(7):
    MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, values)
MPI.COMM_WORLD.Barrier()
