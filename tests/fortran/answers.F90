! Checks every call with the intrinsic matmul, for the SCALAR and WP that the compiler is given.
! The argument names the layout: each operand is that section of a larger array.
program answers
  use, intrinsic :: iso_fortran_env
  use tilework
  implicit none

  integer, parameter :: wp = WP, n = 5, m = 7, k = 3, batch = 19, room = 23
  SCALAR, parameter :: filler = 77
  type(tw_context) :: c
  SCALAR, allocatable, target :: memory(:, :, :, :)
  logical, allocatable :: in_use(:, :, :, :)
  integer :: used, info_memory(2 * batch), pivot_memory(n + 2, 2 * batch)
  character(20) :: layout

  call get_command_argument(1, layout)
  call random_init(.true., .true.)
  allocate (memory(3 * m, 3 * m, 3 * batch, room), source=filler)
  allocate (in_use(3 * m, 3 * m, 3 * batch, room), source=.false.)
  used = 0
  call tw_context_create(c)
  call check_cholesky(info_memory(2 * batch:1:-2))
  call check_lu(pivot_memory(2:n + 1, ::2), pivot_memory(2:n + 1, 2 * batch:1:-2))
  call check_triangles_and_products()
  call check_decompositions()
  call tw_context_destroy(c)
  if (any(abs(memory - filler) > 0 .and. .not. in_use)) error stop 'wrote outside a section'
  print '(a)', 'right'

contains

  ! A batch of random matrices in the chosen layout.
  function new(rows, cols) result(x)
    integer, intent(in) :: rows, cols
    SCALAR, pointer :: x(:, :, :)
    real(WP) :: re(rows, cols, batch), im(rows, cols, batch)
    integer :: first(3), last(3), step(3)
    used = used + 1
    select case (layout)
    case ('block'); first = [2, 3, 2]; step = 1
    case ('strided'); first = [1, 2, 3]; step = [2, 3, 2]
    case ('reversed'); first = [3 * m, 2 * m, 3 * batch]; step = [-1, -2, -3]
    case default; error stop 'no such layout'
    end select
    last = first + step * ([rows, cols, batch] - 1)
    x => memory(first(1):last(1):step(1), first(2):last(2):step(2), first(3):last(3):step(3), used)
    in_use(first(1):last(1):step(1), first(2):last(2):step(2), &
           first(3):last(3):step(3), used) = .true.
    call random_number(re)
    call random_number(im)
    x = cmplx(re - 0.5, im - 0.5, WP)
  end function

  function times(a, b) result(p)
    SCALAR, intent(in) :: a(:, :, :), b(:, :, :)
    SCALAR :: p(size(a, 1), size(b, 2), batch)
    integer :: i
    do i = 1, batch
      p(:, :, i) = matmul(a(:, :, i), b(:, :, i))
    end do
  end function

  function transposed(a) result(t)
    SCALAR, intent(in) :: a(:, :, :)
    SCALAR :: t(size(a, 2), size(a, 1), batch)
    t = reshape(a, shape(t), order=[2, 1, 3])
  end function

  function adjoint(a) result(t)
    SCALAR, intent(in) :: a(:, :, :)
    SCALAR :: t(size(a, 2), size(a, 1), batch)
    t = conjg(cmplx(transposed(a), kind=WP))
  end function

  function diagonal(d) result(a)
    real(WP), intent(in) :: d(:, :)
    SCALAR :: a(size(d, 1), size(d, 1), batch)
    integer :: i
    a = 0
    do i = 1, size(d, 1)
      a(i, i, :) = d(i, :)
    end do
  end function

  function eye(order)
    integer, intent(in) :: order
    SCALAR :: eye(order, order, batch)
    eye = diagonal(reshape([1.0_wp], [order, batch], [1.0_wp]))
  end function

  function lower(a) result(l)
    SCALAR, intent(in) :: a(:, :, :)
    SCALAR :: l(n, n, batch)
    integer :: j
    l = a
    do j = 2, n
      l(:j - 1, j, :) = 0
    end do
  end function

  subroutine expect(what, got, wanted)
    character(*), intent(in) :: what
    SCALAR, intent(in) :: got(:, :, :), wanted(:, :, :)
    if (any(shape(got) /= shape(wanted))) error stop what
    if (.not. all(abs(got - wanted) <= 200 * epsilon(1.0_wp) * maxval(abs(wanted)))) error stop what
  end subroutine

  subroutine check_cholesky(info)
    integer, intent(inout) :: info(:)
    SCALAR, pointer, dimension(:, :, :) :: a, f, b, x
    integer :: i
    a => new(n, n); f => new(n, n); b => new(n, k); x => new(n, k)
    a = times(a, adjoint(a)) + eye(n)
    call tw_cholesky(c, lower(a), f)
    call expect('cholesky', times(f, adjoint(f)), a)
    call expect('a lower factor', f, lower(f))
    call tw_cholesky_solve_factored(c, f, b, x)
    call expect('cholesky_solve_factored', times(a, x), b)
    f = adjoint(lower(a))
    x = b
    call tw_cholesky_solve(c, f, x, uplo='Upper')
    call expect('cholesky_solve in place', times(a, x), b)
    call tw_cholesky(c, f, uplo='u')
    call expect('cholesky in place', times(adjoint(f), f), a)
    x = b
    do i = 1, k
      call tw_cholesky_solve_factored(c, f, x(:, i, :), uplo='U')
    end do
    call expect('vectors in place', times(a, x), b)
    call tw_cholesky_inverse(c, a, f)
    call expect('cholesky_inverse', times(a, f), eye(n))
    call tw_cholesky_inverse(c, f, uplo='U')
    call expect('cholesky_inverse in place', f, a)

    call tw_cholesky_solve(c, a(:, :, 2), b, x)
    call expect('one a for all', times(spread(a(:, :, 2), 3, batch), x), b)
    call tw_cholesky_solve(c, a, b(:, :, 2), x)
    call expect('one b for all', times(a, x), spread(b(:, :, 2), 3, batch))
    a(3, 3, 4) = -1
    info = 9
    call tw_cholesky_solve(c, a, b, x, info=info)
    if (info(4) /= 3 .or. count(info /= 0) /= 1) error stop 'info'
    if (any(abs(x(:, :, 4)) >= 0)) error stop 'a failed result is NaN'
  end subroutine

  ! Undoes the factorization as a user of getrf or getc2 would.
  function from_lu(f, ipiv, jpiv) result(a)
    SCALAR, intent(in) :: f(:, :, :)
    integer, intent(in) :: ipiv(:, :), jpiv(:, :)
    SCALAR :: a(n, n, batch)
    integer :: i, j
    a = times(lower(f) * (1 - eye(n)) + eye(n), transposed(lower(transposed(f))))
    do i = 1, batch
      do j = n, 1, -1
        if (ipiv(j, i) /= j) a([j, ipiv(j, i)], :, i) = a([ipiv(j, i), j], :, i)
        if (jpiv(j, i) /= j) a(:, [j, jpiv(j, i)], i) = a(:, [jpiv(j, i), j], i)
      end do
    end do
  end function

  subroutine check_lu(ipiv, jpiv)
    integer, intent(inout) :: ipiv(:, :), jpiv(:, :)
    SCALAR, pointer, dimension(:, :, :) :: a, f, b, x, d
    SCALAR :: det(1, 1, batch)
    real(WP) :: logs(batch)
    integer :: i, none(n, batch)
    a => new(n, n); f => new(n, n); b => new(n, k); x => new(n, k); d => new(1, 1)
    none = spread([(i, i = 1, n)], 2, batch)
    a = cshift(a + 3 * eye(n), 2)
    call tw_lu(c, a, ipiv, f)
    call expect('lu', from_lu(f, ipiv, none), a)
    if (any(ipiv(1, :) /= n - 1)) error stop 'the first pivot'
    call tw_lu_solve_factored(c, f, ipiv, b, x)
    call expect('lu_solve_factored', times(a, x), b)
    call tw_lu_solve_factored(c, f, ipiv, b, x, trans='T')
    call expect('lu_solve_factored T', times(transposed(a), x), b)

    det(1, 1, :) = (-1)**count(ipiv /= none, 1)
    do i = 1, n
      det(1, 1, :) = det(1, 1, :) * f(i, i, :)
    end do
    call tw_determinant(c, a, d(1, 1, :))
    call expect('determinant', d, det)
    call tw_log_determinant(c, a, d(1, 1, :), logs)
    call expect('log_determinant', d * reshape(exp(logs), shape(d)), det)

    f = a
    call tw_lu(c, f, ipiv, jpiv=jpiv, pivoting=TW_COMPLETE)
    call expect('complete pivoting', from_lu(f, ipiv, jpiv), a)
    if (all(jpiv == none)) error stop 'no column was exchanged'
    x = b
    call tw_lu_solve_factored(c, f, ipiv, x, jpiv=jpiv, trans='C')
    call expect('lu_solve_factored C', times(adjoint(a), x), b)
    call tw_lu(c, a, ipiv, f, pivoting=TW_UNPIVOTED)
    if (any(ipiv /= none)) error stop 'no pivoting'

    call tw_lu_solve(c, a, b, x, trans='C', pivoting=TW_COMPLETE)
    call expect('lu_solve C', times(adjoint(a), x), b)
    x = b
    call tw_lu_solve(c, a, x)
    call expect('lu_solve in place', times(a, x), b)
    call tw_lu_inverse(c, a, f)
    call expect('lu_inverse', times(a, f), eye(n))
    call tw_lu_inverse(c, f)
    call expect('lu_inverse in place', f, a)
  end subroutine

  subroutine check_triangles_and_products()
    SCALAR, pointer, dimension(:, :, :) :: a, b, x, g, y
    SCALAR :: alpha, beta, before(m, k, batch)
    a => new(n, n); b => new(n, k); x => new(n, k); g => new(m, n); y => new(m, k)
    a = a + 2 * eye(n)
    call tw_solve_triangular(c, a, b, x)
    call expect('solve_triangular', times(lower(a), x), b)
    x = b
    call tw_solve_triangular(c, a, x, uplo='U', trans='C', diag='U')
    call expect('its options', times(lower(adjoint(a)) * (1 - eye(n)) + eye(n), x), b)

    call tw_matmul(c, g, b, y)
    call expect('matmul', y, times(g, b))
    alpha = (2.0_wp, 1.0_wp)
    beta = (-1.0_wp, 3.0_wp)
    before = y
    call tw_matmul(c, adjoint(g), transposed(b), y, alpha, beta, 'C', 'T', TW_PRECISION_NATIVE)
    call expect('gemm T', y, alpha * times(g, b) + beta * before)
    call tw_matmul(c, transposed(g), adjoint(b), y, transa='T', transb='C')
    call expect('gemm C', y, times(g, b))
    call tw_matmul(c, g, b(:, 2, :), y(:, 1, :))
    call expect('products with vectors', y(:, 1:1, :), times(g, b(:, 2:2, :)))
    call tw_matmul(c, g, b(:, :, 1), y)
    call expect('products with one b', y, times(g, spread(b(:, :, 1), 3, batch)))
  end subroutine

  subroutine check_decompositions()
    SCALAR, pointer, dimension(:, :, :) :: a, v, p, g, u, r, b, x, h
    real(WP), target :: values(2 * n, batch, 2), numbers(batch)
    real(WP), pointer :: w(:, :), s(:, :)
    integer :: ranks(batch)
    a => new(n, n); v => new(n, n); p => new(n, n); g => new(m, n); u => new(m, m)
    r => new(m, n); b => new(m, k); x => new(n, k); h => new(n, m)
    w => values(::2, :, 1); s => values(n:1:-1, batch:1:-1, 2)

    call tw_polar(c, a, v, p)
    call expect('polar', times(v, p), a)
    call expect('a unitary factor', times(adjoint(v), v), eye(n))
    call tw_polar(c, a)
    call expect('polar in place', a, v)
    call tw_eigh(c, lower(p), w, v)
    call expect('eigh', times(times(v, diagonal(w)), adjoint(v)), p)
    v = adjoint(lower(p))
    call tw_eigvalsh(c, v, s, 'U')
    call expect('eigvalsh', diagonal(s), diagonal(w))
    call tw_eigh(c, v, w, uplo='U')
    call expect('eigh in place', times(times(v, diagonal(w)), adjoint(v)), p)

    call tw_svd(c, g, s, u(:, :n, :), v)
    call expect('svd', times(times(u(:, :n, :), diagonal(s)), v), g)
    call tw_svd(c, g, w)
    call expect('singular values', diagonal(w), diagonal(s))
    call tw_svd(c, g, s, u)
    call expect('a full U', times(adjoint(u), u), eye(m))
    call tw_svd(c, adjoint(g), s, v, u)
    call expect('a full Vh', times(times(v, diagonal(s)), u(:n, :, :)), adjoint(g))
    call tw_cond(c, g, numbers)
    if (.not. all(abs(numbers * s(n, :) / s(1, :) - 1) < 1e-4)) error stop 'cond'

    call tw_qr(c, g, u, r)
    call expect('a full qr', times(u, r), g)
    call tw_qr(c, g, u(:, :n, :), v)
    call expect('qr', times(u(:, :n, :), v), g)
    call tw_qr(c, g, r=p)
    call expect('r alone', p, v)

    g(:n, :, :) = g(:n, :, :) + 2 * eye(n)
    call tw_lstsq(c, g, b, x, ranks)
    call expect('lstsq', times(adjoint(g), times(g, x)), times(adjoint(g), b))
    if (any(ranks /= n)) error stop 'ranks'
    call tw_pinv(c, g, h)
    call expect('pinv', times(h, b), x)
    g(:, n, :) = g(:, n, :) / 1000
    call tw_lstsq(c, g, b(:, 1, :), x(:, 1, :), ranks, rtol=0.01_wp)
    if (any(ranks /= n - 1)) error stop 'rtol'
    call tw_pinv(c, g, h, rtol=0.01_wp)
    call expect('pinv with rtol', times(h, b(:, 1:1, :)), x(:, 1:1, :))
  end subroutine
end program
