! Unusual arrays, and errors. The argument names a case, which prints "right" unless it stops.
program edges
  use, intrinsic :: iso_c_binding
  use tilework
  implicit none

  type(tw_context) :: c
  real(c_double) :: a(2, 2, 3), b(2, 3)
  integer :: stat, info(3), ipiv(2, 3)
  character(20) :: name

  a = spread(reshape([4, 2, 2, 5], [2, 2]), 3, 3)
  b = spread([8, 12], 2, 3) ! every solution is (1, 2)
  call get_command_argument(1, name)
  call tw_context_create(c)
  select case (name)
  case ('bounds'); call check_bounds()
  case ('components'); call check_components()
  case ('batch_axes'); call check_batch_axes()
  case ('empty'); call check_empty()
  case ('arguments'); call check_arguments()
  case ('failures'); call check_failures()
  case ('contexts'); call check_contexts()
  case ('threads'); call check_threads()
  case ('bad_shape'); call tw_lu_solve(c, a, b(:1, :))
  case ('bad_matrix'); call tw_cholesky(c, -a, a, uplo='L')
  case default; error stop 'no such case'
  end select
  call tw_context_destroy(c)
  print '(a)', 'right'

contains

  subroutine expect_solved(x)
    real(c_double), intent(in) :: x(:, :)
    if (.not. all(abs(x - spread([1, 2], 2, size(x, 2))) < 1e-14)) error stop 'not solved'
  end subroutine

  subroutine expect(status, text)
    integer, intent(in) :: status
    character(*), intent(in) :: text
    if (stat /= status .or. index(tw_context_message(c), text) == 0) &
      error stop 'wanted "' // text // '", got "' // tw_context_message(c) // '"'
  end subroutine

  subroutine check_bounds()
    real(c_double), allocatable, target :: shifted(:, :, :), x(:, :), never(:, :)
    real(c_double), pointer :: p(:, :)
    allocate (shifted(0:1, -4:-3, 7:9), source=a)
    allocate (x(-1:2, 0:2), source=0.0_c_double)
    p(5:, 9:) => x(::2, :)
    call tw_lu_solve(c, shifted, b, p)
    call expect_solved(x(::2, :))
    call tw_lu_solve(c, 2 * a(:, :, [3, 1, 1]), b + b, x(1:, :))
    call expect_solved(x(1:, :))
    a(:, :, 1) = reshape([2, 3, 0, 6], [2, 2])
    call tw_lu_solve(c, transpose(a(:, :, 1)), b, never) ! which counts as absent
    call expect_solved(b)
  end subroutine

  subroutine check_components()
    type :: cell
      real(c_double) :: before = -1, det = 0
      integer :: info = 9
    end type
    type(cell), target :: cells(3)
    real(c_double), pointer :: dets(:)
    a(:, :, 2) = 0
    call tw_determinant(c, a, cells%det, info=cells%info)
    if (any(nint(cells%det) /= [16, 0, 16]) .or. any(cells%info /= [0, 1, 0])) error stop 'sections'
    dets => cells%det
    call tw_determinant(c, 2 * a, dets)
    if (any(nint(cells%det) /= [64, 0, 64]) .or. any(nint(cells%before) /= -1)) error stop 'pointer'
  end subroutine

  subroutine check_batch_axes()
    real(c_double) :: grid(2, 2, 3, 4, 2), x(2, 3, 4, 2), det
    integer :: statuses(3, 4, 2), pivots(2, 3, 4, 2), i
    do i = 1, 3
      a(:, :, i) = i * a(:, :, i)
      b(:, i) = i * b(:, i)
    end do
    grid = reshape(a, shape(grid), a)
    x = reshape(b, shape(x), b)
    grid(:, :, 2, 3, 1) = 0
    call tw_lu(c, grid, pivots)
    call tw_lu_solve_factored(c, grid, pivots, x, info=statuses)
    if (statuses(2, 3, 1) /= 1 .or. count(statuses /= 0) /= 1) error stop 'statuses'
    call expect_solved(reshape(x(:, :, :, 2), [2, 12]))
    grid(:, 1, :, :, :) = reshape(b, shape(x), b)
    call tw_cholesky_solve(c, a, grid(:, 1:1, :, :, :)) ! a is repeated along the last two axes
    call expect_solved(reshape(grid(:, 1, :, :, :), [2, 24]))
    call tw_determinant(c, a(:, :, 1), det, info=i)
    if (nint(det) /= 16 .or. i /= 0) error stop 'one matrix'
    call tw_lu(c, a(:, :, 1), ipiv(:, 1))
    call tw_lu_solve_factored(c, a(:, :, 1), ipiv(:, 1), b(:, 1))
    call expect_solved(b(:, 1:1))
  end subroutine

  subroutine check_empty()
    real(c_double) :: det(3), product(2, 2, 3)
    real(c_double), allocatable :: none(:, :, :)
    integer :: last
    do last = 2, -2, -2 ! gfortran describes 3:1 as it does an assumed size
      call tw_cholesky_solve(c, a(:, :, 3:last), b(:, 3:last), info=info(3:last))
      call tw_lu(c, a(:, :, 3:last), ipiv(:, 3:last))
      call tw_lu_solve_factored(c, a(:, :, 3:last), ipiv(:, 3:last), b(:, 3:last))
      call tw_lu(c, a(3:last, 3:last, :), ipiv(3:last, :))
      det = 0
      call tw_determinant(c, a(3:last, 3:last, :), det)
      if (any(nint(det) /= 1)) error stop 'the determinant of nothing'
      product = 1
      call tw_matmul(c, a(:, 3:last, :), a(3:last, :, :), product)
      if (any(abs(product) > 0)) error stop 'the sum of nothing'
      allocate (none(2, 2, 3:last))
      call tw_lu_inverse(c, none)
      deallocate (none)
    end do
    call tw_lu_solve(c, a, b)
    call expect_solved(b)
  end subroutine

  subroutine check_arguments()
    real(c_double) :: six_axes(1, 1, 1, 1, 1, 1), x(2, 3)
    integer :: wide(4, 3)
    call tw_cholesky(c, a, info=info(:2), stat=stat)
    call expect(TW_ERROR_ARGUMENT, 'info has shape (2,)')
    call tw_cholesky(c, a, info=info(1), stat=stat)
    call expect(TW_ERROR_ARGUMENT, 'info has shape ()')
    call tw_lu(c, a, ipiv, info=wide(:, 1), stat=stat)
    call expect(TW_ERROR_ARGUMENT, 'info has shape (4,)')
    call tw_cholesky(c, a, uplo='X', stat=stat)
    call expect(TW_ERROR_ARGUMENT, 'tw_cholesky: uplo must start with one of the letters LU')
    call tw_lu_solve(c, a, b, trans='', stat=stat)
    call expect(TW_ERROR_ARGUMENT, 'trans must')
    call tw_lu_inverse(c, a, pivoting=7, stat=stat)
    call expect(TW_ERROR_ARGUMENT, 'pivoting must')
    call tw_lu(c, a, ipiv, pivoting=TW_COMPLETE, stat=stat)
    call expect(TW_ERROR_ARGUMENT, 'needs jpiv')
    call tw_lu(c, a, ipiv(:, :2), stat=stat)
    call expect(TW_ERROR_ARGUMENT, 'ipiv must be (n, batch)')
    call tw_lu(c, a, wide(::2, :), stat=stat)
    call expect(TW_ERROR_ARGUMENT, 'ipiv must be contiguous')
    call tw_lu_solve(c, a, a(:, 1, :), stat=stat) ! a copy of the section would not overlap
    call expect(TW_ERROR_ARGUMENT, 'overlaps')
    call tw_matmul(c, a, b, x, transb='T', stat=stat)
    call expect(TW_ERROR_ARGUMENT, 'vectors cannot be transposed')
    call tw_matmul(c, a, b(:1, :), x, stat=stat)
    call expect(TW_ERROR_ARGUMENT, 'a row for each column')
    call tw_cholesky(c, b(:, 1), stat=stat)
    call expect(TW_ERROR_ARGUMENT, 'square matrices')
    call tw_cholesky(c, six_axes, stat=stat)
    call expect(TW_ERROR_ARGUMENT, 'at most 5 axes')
    call factor_assumed_size(a)
    call expect(TW_ERROR_ARGUMENT, 'a must have a known shape')
    call tw_lu_solve(c, a, b, stat=stat) ! none of those wrote to a or b
    if (stat /= TW_OK) error stop 'an error outlived its call'
    call expect_solved(b)
  end subroutine

  subroutine factor_assumed_size(x)
    real(c_double), intent(inout) :: x(2, 2, *)
    call tw_cholesky(c, x, stat=stat)
  end subroutine

  subroutine check_failures()
    real(c_double) :: x(2, 3), u(2, 2, 3), det(3)
    call tw_polar(c, a(:, 2:1:-1, :), u, proper=.true.)
    call tw_determinant(c, u, det)
    if (any(nint(det) /= 1)) error stop 'proper'
    a(:, :, 2) = 1
    call tw_cholesky_solve(c, a, b, x, stat=stat)
    call expect(TW_ERROR_MATRIX, '1 of 3 matrices failed (not positive definite)')
    call expect_solved(x(:, ::2))
    call tw_lu(c, a, ipiv, info=info, stat=stat)
    if (stat /= TW_OK .or. any(info /= [0, 2, 0])) error stop 'a singular matrix'
    call tw_lu_solve_factored(c, a, ipiv, b, x, stat=stat)
    call expect(TW_ERROR_MATRIX, 'singular')
    ipiv(1, 3) = 0
    call tw_lu_solve_factored(c, a, ipiv, b, x, info=info)
    if (any(info /= [0, 2, -1])) error stop 'a pivot out of range'
  end subroutine

  subroutine check_contexts()
    call tw_context_create(c, stat=stat)
    call expect(TW_ERROR_ARGUMENT, 'exists already')
    call tw_context_set_threads(c, -1, stat)
    call expect(TW_ERROR_ARGUMENT, 'thread count')
    call tw_context_set_stream(c, tw_context_handle(c), stat)
    call expect(TW_ERROR_ARGUMENT, 'a CPU context takes no stream')
    call tw_context_set_threads(c, 2)
    call tw_context_set_stream(c, c_null_ptr)
    call tw_context_synchronize(c)
    call tw_context_destroy(c)
    call tw_context_destroy(c)
    call tw_lu(c, a, ipiv, stat=stat)
    call expect(TW_ERROR_ARGUMENT, 'has not been created')
    call tw_context_create(c, tw_gpu_count(), stat)
    call expect(TW_ERROR_NO_DEVICE, 'is absent or unusable')
    call tw_context_create(c, TW_CPU)
    call tw_lu_solve(c, a, b)
    call expect_solved(b)
  end subroutine

  subroutine check_threads()
    integer :: i
    !$omp parallel do num_threads(3)
    do i = 1, 3
      call solve_often(b(:, i))
    end do
    call expect_solved(b)
  end subroutine

  subroutine solve_often(x)
    real(c_double), intent(inout) :: x(2)
    type(tw_context) :: own
    integer :: i
    call tw_context_create(own)
    do i = 1, 2000
      x = [8, 12]
      call tw_cholesky_solve(own, a(:, :, 1), x)
    end do
    call tw_context_destroy(own)
  end subroutine
end program
