! Projects a function onto the cubics of each element of a mesh, as a discontinuous Galerkin code
! does. The elements are rings about an axis, so each has a mass matrix of its own.
!
!     gfortran include/tilework.F90 examples/elements.f90 -Lbuild -ltilework -o elements
program projection
  use, intrinsic :: iso_fortran_env, only: real64
  use tilework
  implicit none

  integer, parameter :: n = 4, elements = 10000
  ! Gauss's rule of four points on (-1, 1) is exact for these integrals.
  real(real64), parameter :: sides(n) = [-1, -1, 1, 1], ends(n) = [1, -1, -1, 1]
  real(real64), parameter :: points(n) = sides * sqrt((3 + 2 * ends * sqrt(1.2_real64)) / 7)
  real(real64), parameter :: weights(n) = (18 - ends * sqrt(30.0_real64)) / 36

  type(tw_context) :: context
  real(real64), allocatable :: systems(:, :, :), radii(:, :), values(:, :)
  real(real64) :: basis(n, n), error
  integer :: info(elements), e, j

  allocate (systems(n, n + 1, elements), radii(n, elements), values(n, elements))
  do j = 1, n
    basis(:, j) = points**(j - 1)
  end do

  ! Each system is the augmented matrix [M | b].
  do e = 1, elements
    radii(:, e) = (e - 0.5_real64 + points / 2) / elements
    do j = 1, n
      systems(j, :n, e) = matmul(weights * radii(:, e) * basis(:, j), basis)
      systems(j, n + 1, e) = sum(weights * radii(:, e) * basis(:, j) * f(radii(:, e)))
    end do
  end do

  ! Neither section is copied, and the coefficients take the place of b.
  call tw_context_create(context)
  call tw_cholesky_solve(context, systems(:, :n, :), systems(:, n + 1, :), info=info)
  call tw_matmul(context, basis, systems(:, n + 1, :), values)
  call tw_context_destroy(context)

  error = maxval(abs(values - f(radii)))
  print '(a, i0, a, es8.1)', 'projected onto ', count(info == 0), ' elements, with error', error
  if (any(info /= 0) .or. .not. error < 1e-12_real64) error stop 'a cubic should be unchanged'

contains

  elemental real(real64) function f(r)
    real(real64), intent(in) :: r
    f = 1 - 3 * r + 2 * r**3
  end function
end program
