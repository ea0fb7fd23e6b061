! Spends its time in a module's procedure, called from an external one.
module ocean
contains
  subroutine advect(total)
    real(8), volatile :: total
    integer :: i
    do i = 1, 500000; total = total + i; end do ! line of advect
  end subroutine
end module

subroutine time_step(total)
  use ocean
  real(8) :: total
  call advect(total)
  total = total / 2
end subroutine

program model
  real(8) :: total = 0, seconds = 0
  do while (seconds < 0.2)
    call time_step(total)
    call cpu_time(seconds)
  end do
end program
