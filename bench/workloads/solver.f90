! Heat flow on a plate, by alternating-direction implicit steps, in the style of old codes: every array is static and is
! zeroed by a loop, and every other sweep runs along the rows, against the order of storage.
program solver
  implicit none
  integer, parameter :: n = 3500, steps = 4
  real(8), parameter :: rate = 0.4d0
  real(8), save :: heat(n, n), source(n, n), upper(n, n), right(n, n)
  integer :: i, j, step

  do j = 1, n
    do i = 1, n
      heat(i, j) = 0
      source(i, j) = 0
      upper(i, j) = 0
      right(i, j) = 0
    end do
  end do
  heat = 1
  source(2:n - 1:7, 2:n - 1:5) = 1

  do step = 1, steps
    do j = 2, n - 1
      call solve_line(heat(:, j), source(:, j), upper(:, j), right(:, j))
    end do
    do i = 2, n - 1
      call solve_line(heat(i, :), source(i, :), upper(i, :), right(i, :))
    end do
  end do
  print *, sum(heat)

contains

  ! Eliminates forwards and substitutes backwards along one line of the plate.
  subroutine solve_line(line, added, factor, partial)
    real(8), intent(inout) :: line(:), factor(:), partial(:)
    real(8), intent(in) :: added(:)
    real(8) :: pivot
    integer :: k

    do k = 2, n - 1
      pivot = 1 + 2 * rate - rate * factor(k - 1)
      factor(k) = rate / pivot
      partial(k) = (line(k) + added(k) + rate * partial(k - 1)) / pivot
    end do
    do k = n - 1, 2, -1
      line(k) = partial(k) + factor(k) * line(k + 1)
    end do
  end subroutine
end program
