! tilework's batched calls on Fortran arrays. docs/fortran.md is the manual.
!
! Only the module `tilework` is public. The file includes itself to make its last two parts once for
! each type. class(*) would need no preprocessor, but it checks no types at compile time, and
! gfortran 12 passes it the wrong elements of a section such as cells%density.
#if !defined(SCALAR)

! What is needed of tilework.h, under the same names.
module tilework_c
  use, intrinsic :: iso_c_binding
  implicit none

  integer, parameter :: TW_OK = 0, TW_ERROR_ARGUMENT = 1, TW_ERROR_NO_DEVICE = 2
  integer, parameter :: TW_ERROR_MEMORY = 3, TW_ERROR_DEVICE = 4
  integer, parameter :: TW_CPU = -1, TW_MAX_RANK = 8, TW_MAX_OPERANDS = 8
  integer, parameter :: TW_F32 = 1, TW_F64 = 2, TW_I32 = 6, TW_C64 = 7, TW_C128 = 8
  integer, parameter :: TW_PARTIAL = 0, TW_COMPLETE = 1, TW_UNPIVOTED = 2
  integer, parameter :: TW_NOT_FINITE = 1, TW_NOT_CONVERGED = 2
  integer, parameter :: TW_PRECISION_AUTO = 0, TW_PRECISION_NATIVE = 1, TW_PRECISION_TF32 = 2
  integer, parameter :: TW_OPTION_UPPER = 1, TW_OPTION_TRANSPOSE = 2, TW_OPTION_UNIT_DIAGONAL = 4
  integer, parameter :: TW_OPTION_COMPLETE = 8, TW_OPTION_VECTORS = 16, TW_OPTION_ONE_BASED = 64
  integer, parameter :: TW_OPTION_PROPER = 128, TW_OPTION_UNPIVOTED = 256, TW_OPTION_CONJUGATE = 512
  real(c_double), parameter :: TW_DEFAULT_TOLERANCE = -1

  type, bind(c) :: tw_view
    type(c_ptr) :: data = c_null_ptr
    integer(c_int) :: dtype = 0
    integer(c_int32_t) :: rank = 0
    integer(c_int64_t) :: shape(TW_MAX_RANK) = 0
    integer(c_int64_t) :: strides(TW_MAX_RANK) = 0
  end type

  type, bind(c) :: tw_options
    integer(c_size_t) :: size = 0
    integer(c_int) :: flags = 0
    real(c_double) :: tolerance = TW_DEFAULT_TOLERANCE
  end type

  type, bind(c) :: tw_gemm_options
    integer(c_size_t) :: size = 0
    real(c_double) :: alpha(2) = [1, 0]
    real(c_double) :: beta(2) = 0
    integer(c_int) :: conjugate_a = 0
    integer(c_int) :: conjugate_b = 0
    integer(c_int) :: precision = TW_PRECISION_AUTO
  end type

  type, bind(c) :: tw_operand
    type(c_ptr) :: name
    type(c_ptr) :: axes
    integer(c_int) :: element
    integer(c_int) :: is_optional
  end type

  type, bind(c) :: tw_operation
    integer(c_size_t) :: size
    type(c_ptr) :: name
    type(c_ptr) :: failure
    integer(c_int) :: flags
    integer(c_int) :: structure
    real(c_double) :: cubes
    type(c_ptr) :: operands
    integer(c_int) :: input_count
    integer(c_int) :: operand_count
  end type

  interface
    integer(c_int) function c_gpu_count(reason) bind(c, name='tw_gpu_count')
      import
      type(c_ptr), intent(inout) :: reason
    end function

    integer(c_int) function c_create(device, context) bind(c, name='tw_context_create')
      import
      integer(c_int), value :: device
      type(c_ptr), intent(out) :: context
    end function

    subroutine c_destroy(context) bind(c, name='tw_context_destroy')
      import
      type(c_ptr), value :: context
    end subroutine

    type(c_ptr) function c_message(context) bind(c, name='tw_context_message')
      import
      type(c_ptr), value :: context
    end function

    integer(c_int) function c_set_stream(context, stream) bind(c, name='tw_context_set_stream')
      import
      type(c_ptr), value :: context, stream
    end function

    integer(c_int) function c_set_threads(context, threads) bind(c, name='tw_context_set_threads')
      import
      type(c_ptr), value :: context
      integer(c_int), value :: threads
    end function

    integer(c_int) function c_synchronize(context) bind(c, name='tw_context_synchronize')
      import
      type(c_ptr), value :: context
    end function

    integer(c_int) function c_allocate(context, bytes, memory) bind(c, name='tw_allocate')
      import
      type(c_ptr), value :: context
      integer(c_size_t), value :: bytes
      type(c_ptr), intent(out) :: memory
    end function

    subroutine c_free(context, memory) bind(c, name='tw_free')
      import
      type(c_ptr), value :: context, memory
    end subroutine

    integer(c_int) function c_count_failures(context, info, count, failures) &
        bind(c, name='tw_count_failures')
      import
      type(c_ptr), value :: context, info
      integer(c_int64_t), value :: count
      integer(c_int64_t), intent(out) :: failures
    end function

    type(c_ptr) function c_operation_named(name) bind(c, name='tw_operation_named')
      import
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_run(context, operation, options, operands) bind(c, name='tw_run')
      import
      type(c_ptr), value :: context
      type(tw_operation), intent(in) :: operation
      type(tw_options), intent(in) :: options
      type(tw_view), intent(in) :: operands(*)
    end function

    integer(c_int) function c_gemm(context, options, a, b, c) bind(c, name='tw_gemm')
      import
      type(c_ptr), value :: context
      type(tw_gemm_options), intent(in) :: options
      type(tw_view), value :: a, b, c
    end function
  end interface
end module

! All that does not depend on the type. A view here has its axes in Fortran's order until it is
! handed to C. Once a step of a call has failed, the later ones do nothing, and `finish` reports it.
module tilework_core
  use tilework_c
  implicit none

  integer, parameter :: TW_ERROR_MATRIX = -1 ! C's statuses are not negative
  integer, parameter :: MOST_AXES = 5, MESSAGE_LENGTH = 640
  ! In place of a view's rank, these say why an array has no view.
  integer, parameter :: UNKNOWN_SHAPE = -1, FRACTIONAL_STRIDE = -2
  type(tw_view), parameter :: NO_ARRAY = tw_view()

  type :: tw_context
    private
    type(c_ptr) :: handle = c_null_ptr
    integer :: status = TW_OK
    character(MESSAGE_LENGTH) :: message = ''
  end type

contains

  ! ---- Errors ----

  ! The length is fixed, since gfortran keeps a deferred one in a variable that threads share.
  character(MESSAGE_LENGTH) function text_at(address) result(text)
    type(c_ptr), intent(in) :: address
    character(kind=c_char), pointer :: letters(:)
    integer :: i
    call c_f_pointer(address, letters, [len(text)])
    text = ''
    do i = 1, len(text)
      if (letters(i) == c_null_char) exit
      text(i:i) = letters(i)
    end do
  end function

  subroutine fail(context, message, status)
    type(tw_context), intent(inout) :: context
    character(*), intent(in) :: message
    integer, intent(in), optional :: status
    if (context%status /= TW_OK) return
    context%message = message
    context%status = TW_ERROR_ARGUMENT
    if (present(status)) context%status = status
  end subroutine

  subroutine check(context, status)
    type(tw_context), intent(inout) :: context
    integer(c_int), intent(in) :: status
    character(MESSAGE_LENGTH) :: message
    if (status == TW_OK) return
    message = text_at(c_message(context%handle))
    if (index(message, ' shape (') > 0) message = trim(message) // ' (batch axes are listed first)'
    if (.not. c_associated(context%handle)) message = 'the context has not been created'
    call fail(context, message, status)
  end subroutine

  subroutine finish(context, name, stat)
    type(tw_context), intent(inout) :: context
    character(*), intent(in) :: name
    integer, intent(out), optional :: stat
    if (present(stat)) stat = context%status
    if (context%status == TW_OK) return
    context%status = TW_OK
    context%message = 'tw_' // name // ': ' // context%message
    if (.not. present(stat)) error stop trim(context%message)
  end subroutine

  ! ---- Contexts ----

  integer function tw_gpu_count()
    type(c_ptr) :: reason
    reason = c_null_ptr
    tw_gpu_count = c_gpu_count(reason)
  end function

  subroutine tw_context_create(context, device, stat)
    type(tw_context), intent(inout) :: context
    integer, intent(in), optional :: device
    integer, intent(out), optional :: stat
    character(MESSAGE_LENGTH) :: message
    type(c_ptr) :: reason
    integer :: chosen, status
    chosen = TW_CPU
    if (present(device)) chosen = device
    if (c_associated(context%handle)) then
      call fail(context, 'the context exists already')
    else
      status = c_create(chosen, context%handle)
      if (status == TW_ERROR_NO_DEVICE) then
        write (message, '(a, i0, a)') 'device ', chosen, ' is absent or unusable'
        reason = c_null_ptr
        if (c_gpu_count(reason) == 0 .and. chosen >= 0) &
          message = trim(message) // ': ' // text_at(reason)
        call fail(context, message, status)
      else if (status /= TW_OK) then
        call fail(context, 'there is no memory for a context', status)
      end if
    end if
    call finish(context, 'context_create', stat)
  end subroutine

  subroutine tw_context_destroy(context)
    type(tw_context), intent(inout) :: context
    call c_destroy(context%handle)
    context%handle = c_null_ptr
  end subroutine

  pure integer function length_of_message(context)
    type(tw_context), intent(in) :: context
    length_of_message = len_trim(context%message)
  end function

  pure function tw_context_message(context) result(message)
    type(tw_context), intent(in) :: context
    character(length_of_message(context)) :: message
    message = context%message
  end function

  type(c_ptr) function tw_context_handle(context)
    type(tw_context), intent(in) :: context
    tw_context_handle = context%handle
  end function

  subroutine tw_context_set_threads(context, threads, stat)
    type(tw_context), intent(inout) :: context
    integer, intent(in) :: threads
    integer, intent(out), optional :: stat
    call check(context, c_set_threads(context%handle, threads))
    call finish(context, 'context_set_threads', stat)
  end subroutine

  subroutine tw_context_set_stream(context, stream, stat)
    type(tw_context), intent(inout) :: context
    type(c_ptr), intent(in) :: stream
    integer, intent(out), optional :: stat
    call check(context, c_set_stream(context%handle, stream))
    call finish(context, 'context_set_stream', stat)
  end subroutine

  subroutine tw_context_synchronize(context, stat)
    type(tw_context), intent(inout) :: context
    integer, intent(out), optional :: stat
    call check(context, c_synchronize(context%handle))
    call finish(context, 'context_synchronize', stat)
  end subroutine

  ! ---- Views ----

  ! A result that is absent takes the place of an input.
  type(tw_view) function either(output, input)
    type(tw_view), intent(in) :: output, input
    either = merge(output, input, output%dtype /= 0)
  end function

  subroutine check_view(context, x, name)
    type(tw_context), intent(inout) :: context
    type(tw_view), intent(in) :: x
    character(*), intent(in) :: name
    if (x%rank == UNKNOWN_SHAPE) &
      call fail(context, trim(name) // ' must have a known shape, of at most 5 axes')
    if (x%rank == FRACTIONAL_STRIDE) &
      call fail(context, trim(name) // ' has a stride that is no multiple of its element''s size')
  end subroutine

  ! (rows, cols, i, j) becomes (j, i, rows, cols), where the first `axes` axes are one item.
  subroutine put_batch_first(x, axes)
    type(tw_view), intent(inout) :: x
    integer, intent(in) :: axes
    if (x%rank <= axes) return
    x%shape(:x%rank) = [x%shape(x%rank:axes + 1:-1), x%shape(:axes)]
    x%strides(:x%rank) = [x%strides(x%rank:axes + 1:-1), x%strides(:axes)]
  end subroutine

  ! A contiguous int32 array on the context's device, which the caller frees.
  subroutine allocate_indices(context, extents, x)
    type(tw_context), intent(inout) :: context
    integer(c_int64_t), intent(in) :: extents(:)
    type(tw_view), intent(out) :: x
    integer :: axis
    if (context%status /= TW_OK) return
    x%dtype = TW_I32
    x%rank = size(extents)
    x%shape(:x%rank) = extents
    x%strides(:x%rank) = [(product(extents(:axis - 1)), axis = 1, x%rank)]
    call check(context, c_allocate(context%handle, int(4 * product(extents), c_size_t), x%data))
  end subroutine

  ! ---- Calls ----

  ! Adds the flags for one of LAPACK's options, of which only the first letter counts.
  subroutine add_option(context, flags, name, given, letters, choices)
    type(tw_context), intent(inout) :: context
    integer(c_int), intent(inout) :: flags
    character(*), intent(in) :: name, letters ! in upper case, and then in lower
    character(*), intent(in), optional :: given
    integer, intent(in) :: choices(0:)
    integer :: found
    if (.not. present(given)) return
    found = 0
    if (len(given) > 0) found = index(letters, given(1:1))
    if (found > 0) then
      flags = ior(flags, choices(mod(found - 1, size(choices))))
    else
      call fail(context, name // ' must start with one of the letters ' // &
                letters(:size(choices)) // ', but is "' // given // '"')
    end if
  end subroutine

  subroutine add_transpose(context, flags, name, given)
    type(tw_context), intent(inout) :: context
    integer(c_int), intent(inout) :: flags
    character(*), intent(in) :: name
    character(*), intent(in), optional :: given
    call add_option(context, flags, name, given, 'NTCntc', &
                    [0, TW_OPTION_TRANSPOSE, TW_OPTION_TRANSPOSE + TW_OPTION_CONJUGATE])
  end subroutine

  ! Runs a row of the library's table of operations. `arrays` has its operands, and info is last.
  subroutine run(context, name, arrays, flags, uplo, trans, diag, pivoting, rtol)
    type(tw_context), intent(inout) :: context
    character(*), intent(in) :: name
    type(tw_view), intent(in) :: arrays(:)
    integer, intent(in), optional :: flags, pivoting
    character(*), intent(in), optional :: uplo, trans, diag
    real(c_double), intent(in), optional :: rtol
    type(tw_operation), pointer :: operation
    type(tw_operand), pointer :: operands(:)
    type(tw_options) :: options
    type(tw_view) :: views(TW_MAX_OPERANDS), batch, info
    character(MESSAGE_LENGTH) :: text
    integer(c_int64_t) :: matrices, failures
    integer :: i, axes
    logical :: vectors

    options%size = c_sizeof(options)
    if (present(flags)) options%flags = flags
    if (present(rtol)) options%tolerance = rtol
    call add_option(context, options%flags, 'uplo', uplo, 'LUlu', [0, TW_OPTION_UPPER])
    call add_option(context, options%flags, 'diag', diag, 'NUnu', [0, TW_OPTION_UNIT_DIAGONAL])
    call add_transpose(context, options%flags, 'trans', trans)
    if (present(pivoting)) then
      if (pivoting == TW_COMPLETE) options%flags = ior(options%flags, TW_OPTION_COMPLETE)
      if (pivoting == TW_UNPIVOTED) options%flags = ior(options%flags, TW_OPTION_UNPIVOTED)
      if (all(pivoting /= [TW_PARTIAL, TW_COMPLETE, TW_UNPIVOTED])) &
        call fail(context, 'pivoting must be TW_PARTIAL, TW_COMPLETE or TW_UNPIVOTED')
    end if

    call c_f_pointer(c_operation_named(name // c_null_char), operation)
    call c_f_pointer(operation%operands, operands, [operation%operand_count])
    vectors = iand(operation%flags, TW_OPTION_VECTORS) /= 0 .and. &
              arrays(operation%input_count + 1)%rank < arrays(1)%rank
    if (vectors) options%flags = ior(options%flags, TW_OPTION_VECTORS)
    do i = 1, size(arrays)
      views(i) = arrays(i)
      if (views(i)%rank < 0) call check_view(context, views(i), text_at(operands(i)%name))
      text = text_at(operands(i)%axes)
      axes = len_trim(text(:2)) - merge(1, 0, vectors .and. text(2:2) == 'k')
      call put_batch_first(views(i), axes)
      if (i > operation%input_count .and. views(i)%dtype /= 0 .and. batch%dtype == 0) then
        batch = views(i)
        batch%rank = max(0, batch%rank - axes)
      end if
    end do
    if (context%status /= TW_OK) return

    if (arrays(size(arrays))%dtype /= 0 .or. .not. c_associated(operation%failure)) then
      call check(context, c_run(context%handle, operation, options, views))
      return
    end if

    ! The caller has no info in which to see a failed matrix, so that becomes an error.
    call allocate_indices(context, batch%shape(:batch%rank), info)
    views(size(arrays))%data = info%data
    matrices = product(batch%shape(:batch%rank))
    failures = 0
    if (context%status == TW_OK) &
      call check(context, c_run(context%handle, operation, options, views))
    if (context%status == TW_OK) &
      call check(context, c_count_failures(context%handle, info%data, matrices, failures))
    call c_free(context%handle, info%data)
    if (failures == 0) return
    write (text, '(i0, a, i0, 3a)') failures, ' of ', matrices, ' matrices failed (', &
      trim(text_at(operation%failure)), '); pass info to see which'
    call fail(context, text, TW_ERROR_MATRIX)
  end subroutine

  ! C has permutations where LAPACK has swaps, so each array of swaps needs room for one.
  subroutine allocate_permutation(context, factors, swaps, name, permutation)
    type(tw_context), intent(inout) :: context
    type(tw_view), intent(in) :: factors, swaps
    character(*), intent(in) :: name
    type(tw_view), intent(out) :: permutation
    call check_view(context, factors, 'the array of factors')
    call check_view(context, swaps, name)
    if (swaps%dtype == 0 .or. context%status /= TW_OK) return
    if (swaps%rank /= factors%rank - 1 .or. &
        any(swaps%shape(:swaps%rank) /= factors%shape(2:swaps%rank + 1))) &
      call fail(context, name // ' must be (n, batch) for factors of (n, n, batch)')
    if (swaps%shape(1) > 1 .and. swaps%strides(1) /= 1 .and. c_associated(swaps%data)) &
      call fail(context, name // ' must be contiguous along its first axis')
    call allocate_indices(context, swaps%shape(:swaps%rank), permutation)
  end subroutine

  subroutine run_lu(context, a, factors, ipiv, jpiv, info, pivoting)
    type(tw_context), intent(inout) :: context
    type(tw_view), intent(in) :: a, factors, ipiv, jpiv, info
    integer, intent(in), optional :: pivoting
    type(tw_view) :: rows, cols
    if (present(pivoting)) then
      if (pivoting == TW_COMPLETE .and. jpiv%dtype == 0) &
        call fail(context, 'TW_COMPLETE needs jpiv')
    end if
    call allocate_permutation(context, factors, ipiv, 'ipiv', rows)
    call allocate_permutation(context, factors, jpiv, 'jpiv', cols)
    call run(context, 'lu', [a, factors, rows, cols, info], pivoting=pivoting)
    call run(context, 'lu_swaps', [factors, rows, ipiv, NO_ARRAY], TW_OPTION_ONE_BASED)
    if (jpiv%dtype /= 0) &
      call run(context, 'lu_swaps', [factors, cols, jpiv, NO_ARRAY], TW_OPTION_ONE_BASED)
    call c_free(context%handle, rows%data)
    call c_free(context%handle, cols%data)
  end subroutine

  subroutine run_lu_solve_factored(context, factors, ipiv, jpiv, b, x, info, trans)
    type(tw_context), intent(inout) :: context
    type(tw_view), intent(in) :: factors, ipiv, jpiv, b, x, info
    character(*), intent(in), optional :: trans
    type(tw_view) :: rows, cols
    call allocate_permutation(context, factors, ipiv, 'ipiv', rows)
    call allocate_permutation(context, factors, jpiv, 'jpiv', cols)
    call run(context, 'lu_from_swaps', [factors, ipiv, rows, NO_ARRAY], TW_OPTION_ONE_BASED)
    if (jpiv%dtype /= 0) &
      call run(context, 'lu_from_swaps', [factors, jpiv, cols, NO_ARRAY], TW_OPTION_ONE_BASED)
    call run(context, 'lu_solve_factored', [factors, b, rows, cols, x, info], trans=trans)
    call c_free(context%handle, rows%data)
    call c_free(context%handle, cols%data)
  end subroutine

  ! Makes x an operand of a product, in C's order. A vector becomes a column.
  subroutine make_operand(context, x, name, is_vector, trans, conjugate)
    type(tw_context), intent(inout) :: context
    type(tw_view), intent(inout) :: x
    character(*), intent(in) :: name
    logical, intent(in) :: is_vector
    character(*), intent(in), optional :: trans
    integer(c_int), intent(out), optional :: conjugate
    integer(c_int) :: flags
    flags = 0
    call check_view(context, x, name)
    call add_transpose(context, flags, 'trans' // name, trans)
    if (is_vector .and. flags /= 0) call fail(context, 'vectors cannot be transposed')
    if (present(conjugate)) conjugate = merge(1, 0, iand(flags, TW_OPTION_CONJUGATE) /= 0)
    if (flags /= 0) then
      x%shape(:2) = x%shape([2, 1])
      x%strides(:2) = x%strides([2, 1])
    end if
    call put_batch_first(x, merge(1, 2, is_vector))
    if (is_vector .and. x%rank > 0) then
      x%rank = x%rank + 1
      x%shape(x%rank) = 1
    end if
  end subroutine

  subroutine run_gemm(context, arrays, alpha, beta, transa, transb, precision)
    type(tw_context), intent(inout) :: context
    type(tw_view), intent(in) :: arrays(3)
    complex(c_double), intent(in) :: alpha, beta
    character(*), intent(in), optional :: transa, transb
    integer, intent(in), optional :: precision
    type(tw_gemm_options) :: options
    type(tw_view) :: x(3)
    logical :: vectors
    options%size = c_sizeof(options)
    options%alpha = [real(alpha), aimag(alpha)]
    options%beta = [real(beta), aimag(beta)]
    if (present(precision)) options%precision = precision
    x = arrays
    vectors = x(3)%rank < x(1)%rank
    call make_operand(context, x(1), 'a', .false., transa, options%conjugate_a)
    call make_operand(context, x(2), 'b', vectors, transb, options%conjugate_b)
    call make_operand(context, x(3), 'c', vectors)
    if (context%status == TW_OK) &
      call check(context, c_gemm(context%handle, options, x(1), x(2), x(3)))
  end subroutine
end module

#define VIEWS
#define SCALAR integer(c_int32_t)
#define DTYPE TW_I32
module tilework_view_i32
#include "tilework.F90"
end module
#define SCALAR real(c_float)
#define DTYPE TW_F32
module tilework_view_f32
#include "tilework.F90"
end module
#define SCALAR real(c_double)
#define DTYPE TW_F64
module tilework_view_f64
#include "tilework.F90"
end module
#define SCALAR complex(c_float)
#define DTYPE TW_C64
module tilework_view_c64
#include "tilework.F90"
end module
#define SCALAR complex(c_double)
#define DTYPE TW_C128
module tilework_view_c128
#include "tilework.F90"
end module
#undef VIEWS

#define WP c_float
#define SCALAR real(WP)
module tilework_f32
  use tilework_view_f32, only: view, real_view => view
#include "tilework.F90"
end module
#define SCALAR complex(WP)
module tilework_c64
  use tilework_view_c64, only: view
  use tilework_view_f32, only: real_view => view
#include "tilework.F90"
end module
#undef WP
#define WP c_double
#define SCALAR real(WP)
module tilework_f64
  use tilework_view_f64, only: view, real_view => view
#include "tilework.F90"
end module
#define SCALAR complex(WP)
module tilework_c128
  use tilework_view_c128, only: view
  use tilework_view_f64, only: real_view => view
#include "tilework.F90"
end module

module tilework
  use tilework_core
  use tilework_f32
  use tilework_f64
  use tilework_c64
  use tilework_c128
  implicit none
  private
  public :: TW_OK, TW_ERROR_ARGUMENT, TW_ERROR_NO_DEVICE, TW_ERROR_MEMORY, TW_ERROR_DEVICE
  public :: TW_ERROR_MATRIX, TW_NOT_FINITE, TW_NOT_CONVERGED, TW_CPU
  public :: TW_PARTIAL, TW_COMPLETE, TW_UNPIVOTED
  public :: TW_PRECISION_AUTO, TW_PRECISION_NATIVE, TW_PRECISION_TF32
  public :: tw_context, tw_context_create, tw_context_destroy, tw_context_message, tw_context_handle
  public :: tw_context_set_threads, tw_context_set_stream, tw_context_synchronize, tw_gpu_count
  public :: tw_cholesky, tw_cholesky_solve, tw_cholesky_solve_factored, tw_cholesky_inverse
  public :: tw_lu, tw_lu_solve, tw_lu_solve_factored, tw_lu_inverse
  public :: tw_determinant, tw_log_determinant, tw_solve_triangular, tw_matmul
  public :: tw_eigh, tw_eigvalsh, tw_svd, tw_cond, tw_polar, tw_qr, tw_lstsq, tw_pinv
end module

#elif defined(VIEWS)
! ---- The view of an array of one type ----

  use tilework_core
  implicit none
  private
  public :: view

contains

  ! The address of the element one step along that axis from the first, or NULL for a rank that is
  ! not served. The lower bounds should be 1, but gfortran gives an expression 0.
  type(c_ptr) function address_of(x, axis) result(p)
    SCALAR, intent(in), target :: x(..)
    integer, intent(in) :: axis
    integer(c_int64_t) :: i(0:MOST_AXES)
    i = 0
    i(axis) = 1
    p = c_null_ptr
    select rank (x)
    rank (0); p = c_loc(x)
    rank (1); i(1:1) = i(1:1) + lbound(x); p = c_loc(x(i(1)))
    rank (2); i(1:2) = i(1:2) + lbound(x); p = c_loc(x(i(1), i(2)))
    rank (3); i(1:3) = i(1:3) + lbound(x); p = c_loc(x(i(1), i(2), i(3)))
    rank (4); i(1:4) = i(1:4) + lbound(x); p = c_loc(x(i(1), i(2), i(3), i(4)))
    rank (5); i(1:5) = i(1:5) + lbound(x); p = c_loc(x(i(1), i(2), i(3), i(4), i(5)))
    end select
  end function

  ! Fortran has no inquiry for strides, so they come from addresses. No element is read.
  type(tw_view) function view(x) result(v)
    SCALAR, intent(in), target, optional :: x(..)
    integer(c_intptr_t) :: bytes, step
    integer :: axis
    v = NO_ARRAY
    if (.not. present(x)) return
    v%dtype = DTYPE
    v%rank = UNKNOWN_SHAPE
    if (rank(x) > MOST_AXES) return
    do axis = 1, rank(x)
      v%shape(axis) = size(x, axis, c_int64_t)
    end do
    ! An assumed size is -1. gfortran also gives an empty section such as 5:1 a negative size.
    if (v%shape(max(1, rank(x))) == -1) return
    v%shape = max(0_c_int64_t, v%shape)
    v%rank = rank(x)
    v%strides(1) = 1
    if (any(v%shape(:v%rank) == 0)) return
    v%data = address_of(x, 0)
    bytes = storage_size(x) / 8
    do axis = 1, rank(x)
      if (v%shape(axis) == 1) cycle
      step = transfer(address_of(x, axis), step) - transfer(v%data, step)
      v%strides(axis) = step / bytes
      if (mod(step, bytes) /= 0) v%rank = FRACTIONAL_STRIDE
    end do
  end function
#undef SCALAR
#undef DTYPE

#else
! ---- The calls for one type ----
!
! An input that a result may overwrite has no intent, so that it can be a constant when it is kept.

  use tilework_core
  use tilework_view_i32, only: int_view => view
  implicit none
  private
  public :: tw_cholesky, tw_cholesky_solve, tw_cholesky_solve_factored, tw_cholesky_inverse, tw_lu
  public :: tw_lu_solve, tw_lu_solve_factored, tw_lu_inverse, tw_determinant, tw_log_determinant
  public :: tw_solve_triangular, tw_matmul, tw_eigh, tw_eigvalsh, tw_svd, tw_cond, tw_polar, tw_qr
  public :: tw_lstsq, tw_pinv

  interface tw_cholesky; module procedure cholesky; end interface
  interface tw_cholesky_solve; module procedure cholesky_solve; end interface
  interface tw_cholesky_solve_factored; module procedure cholesky_solve_factored; end interface
  interface tw_cholesky_inverse; module procedure cholesky_inverse; end interface
  interface tw_lu; module procedure lu; end interface
  interface tw_lu_solve; module procedure lu_solve; end interface
  interface tw_lu_solve_factored; module procedure lu_solve_factored; end interface
  interface tw_lu_inverse; module procedure lu_inverse; end interface
  interface tw_determinant; module procedure determinant; end interface
  interface tw_log_determinant; module procedure log_determinant; end interface
  interface tw_solve_triangular; module procedure solve_triangular; end interface
  interface tw_matmul; module procedure multiply; end interface
  interface tw_eigh; module procedure eigh; end interface
  interface tw_eigvalsh; module procedure eigvalsh; end interface
  interface tw_svd; module procedure svd; end interface
  interface tw_cond; module procedure cond; end interface
  interface tw_polar; module procedure polar; end interface
  interface tw_qr; module procedure qr; end interface
  interface tw_lstsq; module procedure lstsq; end interface
  interface tw_pinv; module procedure pinv; end interface

contains

  real(c_double) function tolerance(rtol)
    real(WP), intent(in), optional :: rtol
    tolerance = TW_DEFAULT_TOLERANCE
    if (present(rtol)) tolerance = rtol
  end function

  subroutine cholesky(context, a, factor, uplo, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, target :: a(..)
    SCALAR, intent(inout), target, optional :: factor(..)
    character(*), intent(in), optional :: uplo
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    call run(context, 'cholesky', &
             [view(a), either(view(factor), view(a)), int_view(info)], uplo=uplo)
    call finish(context, 'cholesky', stat)
  end subroutine

  subroutine cholesky_solve(context, a, b, x, uplo, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, intent(in), target :: a(..)
    SCALAR, target :: b(..)
    SCALAR, intent(inout), target, optional :: x(..)
    character(*), intent(in), optional :: uplo
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    call run(context, 'cholesky_solve', &
             [view(a), view(b), either(view(x), view(b)), int_view(info)], uplo=uplo)
    call finish(context, 'cholesky_solve', stat)
  end subroutine

  subroutine cholesky_solve_factored(context, factor, b, x, uplo, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, intent(in), target :: factor(..)
    SCALAR, target :: b(..)
    SCALAR, intent(inout), target, optional :: x(..)
    character(*), intent(in), optional :: uplo
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    call run(context, 'cholesky_solve_factored', &
             [view(factor), view(b), either(view(x), view(b)), int_view(info)], uplo=uplo)
    call finish(context, 'cholesky_solve_factored', stat)
  end subroutine

  subroutine cholesky_inverse(context, a, inverse, uplo, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, target :: a(..)
    SCALAR, intent(inout), target, optional :: inverse(..)
    character(*), intent(in), optional :: uplo
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    call run(context, 'cholesky_inverse', &
             [view(a), either(view(inverse), view(a)), int_view(info)], uplo=uplo)
    call finish(context, 'cholesky_inverse', stat)
  end subroutine

  subroutine lu(context, a, ipiv, factors, jpiv, pivoting, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, target :: a(..)
    SCALAR, intent(inout), target, optional :: factors(..)
    integer(c_int32_t), intent(inout), target :: ipiv(..)
    integer(c_int32_t), intent(inout), target, optional :: jpiv(..)
    integer, intent(in), optional :: pivoting
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    call run_lu(context, view(a), either(view(factors), view(a)), int_view(ipiv), &
                int_view(jpiv), int_view(info), pivoting)
    call finish(context, 'lu', stat)
  end subroutine

  subroutine lu_solve(context, a, b, x, trans, pivoting, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, intent(in), target :: a(..)
    SCALAR, target :: b(..)
    SCALAR, intent(inout), target, optional :: x(..)
    character(*), intent(in), optional :: trans
    integer, intent(in), optional :: pivoting
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    call run(context, 'lu_solve', &
             [view(a), view(b), either(view(x), view(b)), int_view(info)], &
             trans=trans, pivoting=pivoting)
    call finish(context, 'lu_solve', stat)
  end subroutine

  subroutine lu_solve_factored(context, factors, ipiv, b, x, jpiv, trans, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, intent(in), target :: factors(..)
    SCALAR, target :: b(..)
    SCALAR, intent(inout), target, optional :: x(..)
    integer(c_int32_t), intent(in), target :: ipiv(..)
    integer(c_int32_t), intent(in), target, optional :: jpiv(..)
    character(*), intent(in), optional :: trans
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    call run_lu_solve_factored(context, view(factors), int_view(ipiv), int_view(jpiv), &
                               view(b), either(view(x), view(b)), int_view(info), trans)
    call finish(context, 'lu_solve_factored', stat)
  end subroutine

  subroutine lu_inverse(context, a, inverse, pivoting, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, target :: a(..)
    SCALAR, intent(inout), target, optional :: inverse(..)
    integer, intent(in), optional :: pivoting
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    call run(context, 'lu_inverse', &
             [view(a), either(view(inverse), view(a)), int_view(info)], pivoting=pivoting)
    call finish(context, 'lu_inverse', stat)
  end subroutine

  subroutine determinant(context, a, det, pivoting, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, intent(in), target :: a(..)
    SCALAR, intent(inout), target :: det(..)
    integer, intent(in), optional :: pivoting
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    call run(context, 'determinant', [view(a), view(det), int_view(info)], pivoting=pivoting)
    call finish(context, 'determinant', stat)
  end subroutine

  subroutine log_determinant(context, a, signs, logs, pivoting, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, intent(in), target :: a(..)
    SCALAR, intent(inout), target :: signs(..)
    real(WP), intent(inout), target :: logs(..)
    integer, intent(in), optional :: pivoting
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    call run(context, 'log_determinant', &
             [view(a), real_view(logs), view(signs), int_view(info)], pivoting=pivoting)
    call finish(context, 'log_determinant', stat)
  end subroutine

  subroutine solve_triangular(context, a, b, x, uplo, trans, diag, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, intent(in), target :: a(..)
    SCALAR, target :: b(..)
    SCALAR, intent(inout), target, optional :: x(..)
    character(*), intent(in), optional :: uplo, trans, diag
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    call run(context, 'solve_triangular', &
             [view(a), view(b), either(view(x), view(b)), int_view(info)], &
             uplo=uplo, trans=trans, diag=diag)
    call finish(context, 'solve_triangular', stat)
  end subroutine

  subroutine multiply(context, a, b, c, alpha, beta, transa, transb, precision, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, intent(in), target :: a(..), b(..)
    SCALAR, intent(inout), target :: c(..)
    SCALAR, intent(in), optional :: alpha, beta
    character(*), intent(in), optional :: transa, transb
    integer, intent(in), optional :: precision
    integer, intent(out), optional :: stat
    complex(c_double) :: scales(2)
    scales = [1, 0]
    if (present(alpha)) scales(1) = alpha
    if (present(beta)) scales(2) = beta
    call run_gemm(context, [view(a), view(b), view(c)], scales(1), scales(2), transa, transb, &
                  precision)
    call finish(context, 'matmul', stat)
  end subroutine

  subroutine eigh(context, a, w, v, uplo, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, target :: a(..)
    SCALAR, intent(inout), target, optional :: v(..)
    real(WP), intent(inout), target :: w(..)
    character(*), intent(in), optional :: uplo
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    call run(context, 'eigh', &
             [view(a), real_view(w), either(view(v), view(a)), int_view(info)], uplo=uplo)
    call finish(context, 'eigh', stat)
  end subroutine

  subroutine eigvalsh(context, a, w, uplo, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, intent(in), target :: a(..)
    real(WP), intent(inout), target :: w(..)
    character(*), intent(in), optional :: uplo
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    call run(context, 'eigvalsh', [view(a), real_view(w), int_view(info)], uplo=uplo)
    call finish(context, 'eigvalsh', stat)
  end subroutine

  subroutine svd(context, a, s, u, vh, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, intent(in), target :: a(..)
    SCALAR, intent(inout), target, optional :: u(..), vh(..)
    real(WP), intent(inout), target :: s(..)
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    type(tw_view) :: x(5)
    x = [view(a), view(u), real_view(s), view(vh), int_view(info)]
    if (.not. (present(u) .or. present(vh))) then
      call run(context, 'svdvals', x(::2))
    else if (max(x(2)%shape(2), x(4)%shape(1)) > minval(x(1)%shape(:2))) then
      call run(context, 'svd_full', x)
    else
      call run(context, 'svd', x)
    end if
    call finish(context, 'svd', stat)
  end subroutine

  subroutine cond(context, a, numbers, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, intent(in), target :: a(..)
    real(WP), intent(inout), target :: numbers(..)
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    call run(context, 'cond', [view(a), real_view(numbers), int_view(info)])
    call finish(context, 'cond', stat)
  end subroutine

  subroutine polar(context, a, u, p, proper, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, target :: a(..)
    SCALAR, intent(inout), target, optional :: u(..), p(..)
    logical, intent(in), optional :: proper
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    integer :: flags
    flags = 0
    if (present(proper)) flags = merge(TW_OPTION_PROPER, 0, proper)
    call run(context, 'polar', [view(a), either(view(u), view(a)), view(p), int_view(info)], flags)
    call finish(context, 'polar', stat)
  end subroutine

  subroutine qr(context, a, q, r, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, intent(in), target :: a(..)
    SCALAR, intent(inout), target :: r(..)
    SCALAR, intent(inout), target, optional :: q(..)
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    type(tw_view) :: x(4)
    x = [view(a), view(q), view(r), int_view(info)]
    if (x(3)%shape(1) > minval(x(1)%shape(:2))) then
      call run(context, 'qr_full', x)
    else if (present(q)) then
      call run(context, 'qr', x)
    else
      call run(context, 'qr_r', x([1, 3, 4]))
    end if
    call finish(context, 'qr', stat)
  end subroutine

  subroutine lstsq(context, a, b, x, ranks, rtol, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, intent(in), target :: a(..), b(..)
    SCALAR, intent(inout), target :: x(..)
    integer(c_int32_t), intent(inout), target, optional :: ranks(..)
    real(WP), intent(in), optional :: rtol
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    call run(context, 'lstsq', &
             [view(a), view(b), view(x), int_view(ranks), int_view(info)], rtol=tolerance(rtol))
    call finish(context, 'lstsq', stat)
  end subroutine

  subroutine pinv(context, a, inverse, rtol, info, stat)
    type(tw_context), intent(inout) :: context
    SCALAR, intent(in), target :: a(..)
    SCALAR, intent(inout), target :: inverse(..)
    real(WP), intent(in), optional :: rtol
    integer(c_int32_t), intent(inout), target, optional :: info(..)
    integer, intent(out), optional :: stat
    call run(context, 'pinv', [view(a), view(inverse), int_view(info)], rtol=tolerance(rtol))
    call finish(context, 'pinv', stat)
  end subroutine
#undef SCALAR
#endif
