! 32 FLOPs and 16 bytes a cell: a polynomial of degree 16 replaces each value.
subroutine react(cells, w) bind(C)
  use, intrinsic :: iso_c_binding, only: c_double, c_long
  implicit none
  integer(c_long), value :: cells
  real(c_double), intent(inout) :: w(cells)
  integer(c_long) :: i
  integer :: k
  real(c_double) :: p
  real(c_double), parameter :: c(0:16) = [(0.3d0 / (k + 1)**2, k = 0, 16)]

  !$omp parallel do schedule(static) private(p, k)
  do i = 1, cells
    p = c(16)
    !GCC$ unroll 16
    do k = 15, 0, -1
      p = p * w(i) + c(k)
    end do
    w(i) = p
  end do
end subroutine react
