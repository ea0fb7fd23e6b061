! Two phases, each with another slow thread.
module solver
  use omp_lib
  implicit none
contains
  subroutine assemble(total)
    integer, intent(inout) :: total
    integer :: i
    interface
      subroutine usleep(microseconds) bind(c)
        use iso_c_binding
        integer(c_int), value :: microseconds
      end subroutine
    end interface
    !$omp parallel num_threads(4) private(i)
    !$omp do reduction(+:total)
    do i = 1, 4
      if (i <= 2) call usleep(200000)
      total = total + i
    end do
    if (omp_get_thread_num() >= 2) call usleep(200000)
    !$omp end parallel
  end subroutine
end module

program regions
  use solver
  integer :: total = 0
  call assemble(total)
  print *, total
end program
