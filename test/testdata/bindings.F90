! The same calls through each of MPI's three Fortran interfaces.
program bindings
#if defined(USE_F08)
  use mpi_f08
#elif defined(USE_MODULE)
  use mpi
#endif
  implicit none
#if defined(USE_F08)
  type(MPI_Comm) :: copy
  type(MPI_Request) :: request
#else
#if !defined(USE_MODULE)
  include 'mpif.h'
#endif
  integer :: copy, request
#endif
  integer :: error, rank, i
  double precision :: values(4), received(4)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
  do i = 1, 5
    values = 1
    call MPI_Allreduce(MPI_IN_PLACE, values, 4, MPI_DOUBLE_PRECISION, MPI_SUM, copy, error) ! line of sum
    if (nint(values(4)) /= 2) stop 1
  end do
  call MPI_Irecv(received, 3, MPI_DOUBLE_PRECISION, 1 - rank, 0, copy, request, error)
  call MPI_Send(values, 3, MPI_DOUBLE_PRECISION, 1 - rank, 0, copy, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Comm_free(copy, error)
  call MPI_Finalize(error)
end program
