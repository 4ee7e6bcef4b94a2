/* tilework: batched, dense, sparse and graph kernels for CPUs and GPUs. docs/c.md is the manual. */
#ifndef TILEWORK_H
#define TILEWORK_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define TW_API __attribute__((visibility("default")))
#else
#define TW_API
#endif

/* Stops GCC from warning that an output buffer is used before it is written. */
#if defined(__GNUC__) && __GNUC__ >= 11 && !defined(__CUDACC__)
#define TW_READS_NO_DATA __attribute__((access(none, 1)))
#else
#define TW_READS_NO_DATA
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define TW_VERSION "0.1.0"

/* The version of the library that is loaded. */
TW_API const char *tw_version(void);

/* ---- Statuses ---- */

typedef enum tw_status {
    TW_OK = 0,
    TW_ERROR_ARGUMENT = 1,  /* a shape, type, pointer or option is wrong; nothing was written */
    TW_ERROR_NO_DEVICE = 2, /* the GPU that was asked for is absent or unusable */
    TW_ERROR_MEMORY = 3,    /* an allocation failed, or the supplied workspace is too small */
    TW_ERROR_DEVICE = 4     /* the CUDA runtime reported a fault */
} tw_status;

TW_API const char *tw_status_name(tw_status status);

/* ---- Devices ---- */

/* A device is TW_CPU or the index of a GPU. */
enum { TW_CPU = -1 };

typedef struct tw_device_info {
    size_t size; /* set to sizeof(tw_device_info) before the call */
    char name[256];
    char
        architecture[32]; /* "sm_90", or the instruction set in use: "avx512", "avx2", "portable" */
    int64_t processors;   /* multiprocessors, or the threads that a CPU call uses by default */
    int64_t memory_bytes;
    int64_t shared_memory_bytes; /* the most that one block can have; 0 on the CPU */
    int64_t clock_khz;           /* 0 where unknown */
    int64_t memory_clock_khz;    /* 0 where unknown */
} tw_device_info;

/* The number of GPUs. Where that is 0 and `reason` is not NULL, it gets a static string. */
TW_API int tw_gpu_count(const char **reason);
TW_API tw_status tw_device_describe(int device, tw_device_info *info);

/* ---- Contexts ---- */

/* A device, a borrowed stream, a thread count and a workspace. One thread uses it at a time. */
typedef struct tw_context tw_context;

TW_API tw_status tw_context_create(int device, tw_context **context);
TW_API void tw_context_destroy(tw_context *context);
TW_API int tw_context_device(const tw_context *context);

/* The cause of the latest failed call on this context. */
TW_API const char *tw_context_message(const tw_context *context);

/* Later GPU calls run on this cudaStream_t. The default is NULL, the legacy default stream. */
TW_API tw_status tw_context_set_stream(tw_context *context, void *stream);

/* The most threads that a CPU call uses; 0, the default, means OMP_NUM_THREADS, or else one for
 * each processor within the container's quota. */
TW_API tw_status tw_context_set_threads(tw_context *context, int threads);

/* Waits for the work on the context's stream. */
TW_API tw_status tw_context_synchronize(tw_context *context);

/* Times the work between the two calls, with events on a GPU. Stopping waits for that work. */
TW_API tw_status tw_context_start_timer(tw_context *context);
TW_API tw_status tw_context_stop_timer(tw_context *context, double *seconds);

/* Workspace grows on demand until one of these fixes it; from then on no call allocates, and a
 * call that needs more fails. Supplied memory is on the context's device and aligned to 64 bytes.
 * Supplying NULL returns to growth on demand. */
TW_API tw_status tw_context_reserve_workspace(tw_context *context, size_t bytes);
TW_API tw_status tw_context_set_workspace(tw_context *context, void *memory, size_t bytes);

/* ---- Kernels ----
 *
 * These are for tests and profiles. The names may change from release to release. */

typedef struct tw_kernel {
    const char *family, *name; /* static strings, or NULL for no kernel */
} tw_kernel;

/* The kernels that the build has for that kind of device, from index 0 until there is none. */
TW_API tw_kernel tw_kernel_at(int device, int index);

/* The kernel that did the main work of the latest call that chose one. */
TW_API tw_kernel tw_context_last_kernel(const tw_context *context);

/* Makes that family use the kernel, in place of any that was forced before. One that is not listed
 * is an error. So is a later batched call or dense product whose size it does not support. Other
 * work may still go to another kernel, which tw_context_last_kernel shows. A NULL name returns to
 * the usual rule. */
TW_API tw_status tw_context_force_kernel(tw_context *context, const char *family, const char *name);

/* ---- Memory on the context's device ---- */

TW_API tw_status tw_allocate(tw_context *context, size_t bytes, void **memory);
TW_API void tw_free(tw_context *context, void *memory);

/* Copies in stream order, between the host and the device or within either. The bytes have
 * arrived once tw_context_synchronize returns. */
TW_API tw_status tw_copy(tw_context *context, void *to, const void *from, size_t bytes);

/* ---- Views ---- */

/* The unsigned types are for block-sparse matrices and their dense operands, and TW_I32 for
 * statuses and permutations. A Boolean is one byte: any but 0 is true, and results are 0 or 1.
 * A complex number is its real part and then its imaginary part, as in C, C++ and Fortran. */
typedef enum tw_dtype {
    TW_F32 = 1,
    TW_F64 = 2,
    TW_U16 = 3,
    TW_U32 = 4,
    TW_BOOL = 5,
    TW_I32 = 6,
    TW_C64 = 7, /* two f32 */
    TW_C128 = 8 /* two f64 */
} tw_dtype;

typedef struct tw_dtype_info {
    size_t size; /* of this struct */
    const char *name;
    char kind; /* as in NumPy: 'f', 'c', 'i', 'u' or 'b' */
    size_t bytes;
    tw_dtype real;  /* the type of a magnitude */
    double epsilon; /* 0 for an integer */
} tw_dtype_info;

/* A static row, which for an unknown type has 0 bytes. */
TW_API const tw_dtype_info *tw_dtype_describe(tw_dtype dtype);

/* The type of that kind and width, or 0. */
TW_API tw_dtype tw_dtype_find(char kind, size_t bytes);

enum { TW_MAX_RANK = 8 };

/* An array in the caller's memory. The last two axes are a matrix's rows and columns, and any
 * before them are the batch. Strides count elements and may be negative, or zero in an input. */
typedef struct tw_view {
    void *data;
    tw_dtype dtype;
    int32_t rank;
    int64_t shape[TW_MAX_RANK];
    int64_t strides[TW_MAX_RANK];
} tw_view;

/* The bytes of one element, or 0 for an unknown type. */
TW_API size_t tw_dtype_size(tw_dtype dtype);

/* Dense batches: matrix after matrix by rows, the same by columns, and batch index fastest. */
TW_API TW_READS_NO_DATA tw_view tw_row_major(const void *data, tw_dtype dtype, int64_t batch,
                                             int64_t rows, int64_t cols);
TW_API TW_READS_NO_DATA tw_view tw_column_major(const void *data, tw_dtype dtype, int64_t batch,
                                                int64_t rows, int64_t cols);
TW_API TW_READS_NO_DATA tw_view tw_interleaved(const void *data, tw_dtype dtype, int64_t batch,
                                               int64_t rows, int64_t cols);

/* By columns, with a leading dimension and a stride between matrices, as cuBLAS takes them. */
TW_API TW_READS_NO_DATA tw_view tw_strided_batch(const void *data, tw_dtype dtype, int64_t batch,
                                                 int64_t rows, int64_t cols, int64_t leading,
                                                 int64_t batch_stride);

/* ---- Batched calls ----
 *
 * The batch axes of inputs broadcast to those of the output, as in NumPy. An output may be exactly
 * one of the inputs, but may not otherwise overlap one. `info` is NULL, or has one entry for each
 * matrix of the output, in row-major order. A failed matrix has a non-zero entry and an output of
 * NaN, and is no error of the call. GPU calls are asynchronous.
 *
 * Matrices are f32, f64, c64 or c128. For complex ones, symmetric means Hermitian, orthogonal means
 * unitary, and a factor's ^T is its conjugate transpose. The imaginary part of a Hermitian matrix's
 * diagonal is ignored. */

typedef enum tw_triangle { TW_LOWER = 0, TW_UPPER = 1 } tw_triangle;

/* A = L L^T, or U^T U. Reads one triangle of `a`; the other triangle of `factor` becomes zero.
 * info is the 1-based index of the first pivot that is not positive. */
TW_API tw_status tw_cholesky(tw_context *context, tw_view a, tw_view factor, tw_triangle triangle,
                             int32_t *info);

/* Solves A X = B for positive definite A without storing the factor. info is as above. */
TW_API tw_status tw_cholesky_solve(tw_context *context, tw_view a, tw_view b, tw_view x,
                                   tw_triangle triangle, int32_t *info);

/* Solves A X = B from the factor of A. info is the 1-based index of the first diagonal entry that
 * is zero or NaN. */
TW_API tw_status tw_cholesky_solve_factored(tw_context *context, tw_view factor, tw_view b,
                                            tw_view x, tw_triangle triangle, int32_t *info);

/* The inverse of positive definite A. info is as in tw_cholesky. */
TW_API tw_status tw_cholesky_inverse(tw_context *context, tw_view a, tw_view inverse,
                                     tw_triangle triangle, int32_t *info);

/* Workspace that is enough for any of the four on up to `batch` matrices of size n, with the
 * context's present thread count. On a GPU it is 0 for n <= 128, or 96 in c128. */
TW_API tw_status tw_cholesky_workspace(tw_context *context, tw_dtype dtype, int64_t batch,
                                       int64_t n, size_t *bytes);

/* In every LU call, info is the 1-based index of the first pivot that is zero or not finite. */

/* TW_UNPIVOTED exchanges nothing, and is only accurate for matrices that need no exchanges, such as
 * diagonally dominant ones. After a zero pivot, its factors and determinant mean nothing. */
typedef enum tw_pivoting { TW_PARTIAL = 0, TW_COMPLETE = 1, TW_UNPIVOTED = 2 } tw_pivoting;
typedef enum tw_transpose {
    TW_NO_TRANSPOSE = 0,
    TW_TRANSPOSE = 1,
    TW_CONJUGATE_TRANSPOSE = 2
} tw_transpose;

/* A[rows][:, cols] = L U, both in `factors` with the unit diagonal of L implied. With pivoting, a
 * singular matrix has complete factors too. `rows` and `cols` are NULL, or have n entries for each
 * matrix: 0-based permutations, not swaps. Under partial pivoting `cols` is the identity, and
 * without pivoting both are. */
TW_API tw_status tw_lu(tw_context *context, tw_view a, tw_view factors, tw_pivoting pivoting,
                       int32_t *rows, int32_t *cols, int32_t *info);

/* Solves A X = B without storing the factors. */
TW_API tw_status tw_lu_solve(tw_context *context, tw_view a, tw_view b, tw_view x,
                             tw_pivoting pivoting, int32_t *info);

/* Solves A X = B, A^T X = B or A^H X = B from the results of tw_lu. `rows` and `cols` have n
 * entries for each matrix of `factors`, and NULL is the identity. info is -1 where one is no
 * permutation. */
TW_API tw_status tw_lu_solve_factored(tw_context *context, tw_view factors, const int32_t *rows,
                                      const int32_t *cols, tw_view b, tw_view x,
                                      tw_transpose transpose, int32_t *info);

TW_API tw_status tw_lu_inverse(tw_context *context, tw_view a, tw_view inverse,
                               tw_pivoting pivoting, int32_t *info);

/* Each of these outputs has one entry for each matrix, in the order of `info`: of a's type, but the
 * logarithms are real. A singular matrix has the determinant 0, the sign 0 and the logarithm -Inf.
 */
TW_API tw_status tw_determinant(tw_context *context, tw_view a, void *determinants,
                                tw_pivoting pivoting, int32_t *info);
TW_API tw_status tw_log_determinant(tw_context *context, tw_view a, void *signs, void *logarithms,
                                    tw_pivoting pivoting, int32_t *info);

/* The numerical rank of each matrix, from its factors under complete pivoting: the number of pivots
 * larger than `tolerance` in magnitude, or -1 if one is not finite. TW_DEFAULT_TOLERANCE, or any
 * negative value, stands for n times the machine epsilon times the largest pivot. */
#define TW_DEFAULT_TOLERANCE (-1.0)
TW_API tw_status tw_lu_rank(tw_context *context, tw_view factors, double tolerance, int32_t *ranks);

/* LAPACK's pivots from the `rows` of partial pivoting: step k exchanges row k with row swaps[k],
 * counted from `base`, which is 0 or 1. Both arrays have n entries for each matrix of `factors`.
 * info is LAPACK's, the 1-based index of the first pivot that is exactly zero. Where `rows` is no
 * permutation, it is -1 and so are the swaps. */
TW_API tw_status tw_lu_swaps(tw_context *context, tw_view factors, const int32_t *rows,
                             int32_t *swaps, int base, int32_t *info);

/* The reverse, for which `factors` gives only the shape. Where a swap is out of range, info is -1
 * and so are the rows. */
TW_API tw_status tw_lu_from_swaps(tw_context *context, tw_view factors, const int32_t *swaps,
                                  int32_t *rows, int base, int32_t *info);

/* Workspace that is enough for any LU call on up to `batch` matrices of size n, with the context's
 * present thread count. */
TW_API tw_status tw_lu_workspace(tw_context *context, tw_dtype dtype, int64_t batch, int64_t n,
                                 size_t *bytes);

typedef enum tw_diagonal { TW_NON_UNIT = 0, TW_UNIT = 1 } tw_diagonal;

/* Solves A X = B, A^T X = B or A^H X = B for triangular A. Only that triangle is read, and with
 * TW_UNIT not its diagonal. info is the 1-based index of the first diagonal entry that is zero or
 * not finite. tw_workspace gives its workspace. */
TW_API tw_status tw_solve_triangular(tw_context *context, tw_view a, tw_view b, tw_view x,
                                     tw_triangle triangle, tw_transpose transpose,
                                     tw_diagonal diagonal, int32_t *info);

/* In the next six calls, info is TW_NOT_FINITE or TW_NOT_CONVERGED for a matrix that fails. Values
 * have the real type of a's, and are dense: those of one matrix after another, in the order of
 * `info`. tw_workspace gives the workspace, which on a GPU is 0 while m and n are at most 32. */
enum { TW_NOT_FINITE = 1, TW_NOT_CONVERGED = 2 };

/* A = V diag(values) V^T, for symmetric A, of which one triangle is read. The values rise, and the
 * eigenvectors are the columns of `vectors`. */
TW_API tw_status tw_eigh(tw_context *context, tw_view a, void *values, tw_view vectors,
                         tw_triangle triangle, int32_t *info);
TW_API tw_status tw_eigvalsh(tw_context *context, tw_view a, void *values, tw_triangle triangle,
                             int32_t *info);

typedef enum tw_extent { TW_THIN = 0, TW_FULL = 1 } tw_extent;

/* A = U diag(values) Vh, for A of m by n. The p = min(m, n) values fall, and none is negative. Thin
 * factors are m by p and p by n, and full ones are square. Pass (tw_view){0} for a factor that is
 * not wanted. */
TW_API tw_status tw_svd(tw_context *context, tw_view a, tw_view u, void *values, tw_view vh,
                        tw_extent extent, int32_t *info);
TW_API tw_status tw_svdvals(tw_context *context, tw_view a, void *values, int32_t *info);

/* The largest singular value over the smallest: Inf if that is 0, and 1 for an empty matrix. */
TW_API tw_status tw_cond(tw_context *context, tw_view a, void *numbers, int32_t *info);

typedef enum tw_orientation { TW_ORTHOGONAL = 0, TW_PROPER = 1 } tw_orientation;

/* A = U P for square A, where U is the nearest orthogonal matrix and P is symmetric. With
 * TW_PROPER, U is the nearest with determinant +1, and P may then have one negative eigenvalue. `p`
 * may be (tw_view){0}. */
TW_API tw_status tw_polar(tw_context *context, tw_view a, tw_view u, tw_view p,
                          tw_orientation orientation, int32_t *info);

/* In the next three calls, info is TW_NOT_FINITE for an A that is not finite, or TW_NOT_CONVERGED
 * if its SVD was needed and failed. tw_workspace gives the workspace. */

/* A = Q R by Householder reflectors, with LAPACK's signs, for A of m by n. With p = min(m, n), thin
 * factors are m by p and p by n, and full ones m by m and m by n. `q` may be (tw_view){0}. */
TW_API tw_status tw_qr(tw_context *context, tw_view a, tw_view q, tw_view r, tw_extent extent,
                       int32_t *info);

/* The X of least norm among those that minimize |A X - B|, for A of m by n and any rank. Singular
 * values of at most `tolerance` times the largest count as zero, and TW_DEFAULT_TOLERANCE, or any
 * negative value, stands for max(m, n) times the machine epsilon. `ranks` is NULL, or counts the
 * others, in the order of `info`; a matrix that fails gets -1. */
TW_API tw_status tw_lstsq(tw_context *context, tw_view a, tw_view b, tw_view x, double tolerance,
                          int32_t *ranks, int32_t *info);

/* The pseudoinverse, of n by m, with the same tolerance. */
TW_API tw_status tw_pinv(tw_context *context, tw_view a, tw_view inverse, double tolerance,
                         int32_t *info);

/* Waits for the stream and counts the non-zero entries of `info`, which is on the device. */
TW_API tw_status tw_count_failures(tw_context *context, const int32_t *info, int64_t count,
                                   int64_t *failures);

/* ---- The table of batched operations ----
 *
 * Each call above is a row, named as its function is without tw_. The full SVD and QR are svd_full
 * and qr_full, and R alone is qr_r. A binding can read the rows, and make every call through the
 * three functions at the end of this section. */

enum {
    TW_OPTION_UPPER = 1,
    TW_OPTION_TRANSPOSE = 2,
    TW_OPTION_UNIT_DIAGONAL = 4,
    TW_OPTION_COMPLETE = 8, /* pivoting */
    TW_OPTION_VECTORS = 16, /* k is 1, and no operand has an axis for it */
    /* If one matrix serves all systems, its factors stay in the workspace. The next batched call
     * uses them if it has the same options and view of A, so A must not change between the two. */
    TW_OPTION_SAME_MATRIX = 32,
    TW_OPTION_ONE_BASED = 64, /* swaps */
    TW_OPTION_PROPER = 128,
    TW_OPTION_UNPIVOTED = 256, /* not with TW_OPTION_COMPLETE */
    TW_OPTION_CONJUGATE = 512  /* a solve takes the conjugate of A, so with a transpose A^H */
};

typedef struct tw_options {
    size_t size; /* set to sizeof(tw_options) */
    unsigned flags;
    double tolerance; /* of lu_rank, lstsq and pinv */
} tw_options;

/* An operand's type: that of the first operand, the real part of that, or TW_I32. */
typedef enum tw_element { TW_SCALAR = 0, TW_REAL = 1, TW_INDEX = 2 } tw_element;

typedef struct tw_operand {
    const char *name;
    const char *axes; /* after the batch: up to two of m, n, k and p = min(m, n), as in "nk" */
    tw_element element;
    int is_optional;
} tw_operand;

/* What the first operand holds. */
typedef enum tw_structure {
    TW_GENERAL = 0,
    TW_DEFINITE = 1,
    TW_TRIANGULAR = 2,
    TW_SYMMETRIC = 3
} tw_structure;

enum { TW_MAX_OPERANDS = 8 };

typedef struct tw_operation {
    size_t size; /* of this struct */
    const char *name;
    const char *failure; /* what a matrix with a non-zero status is, or NULL if none fails */
    unsigned flags;      /* the options that it takes */
    tw_structure structure;
    double cubes; /* the real or complex operations for a matrix over n^3, besides 2 n^2 k */
    /* The inputs come first. The last output is an int32 for each matrix: its status or rank. */
    const tw_operand *operands;
    int input_count, operand_count;
} tw_operation;

/* Static rows, from index 0 on. Both give NULL where there is none. */
TW_API const tw_operation *tw_operation_at(int index);
TW_API const tw_operation *tw_operation_named(const char *name);

/* `options` may be NULL, and `operands` has a view for each of the row's, in the row's
 * order, which need not be the function's. An optional one is
 * absent if it is all zeros. For one with fewer than two axes, a view with nothing but `data` means
 * a dense array, with the batch axes of the first input if it is an input too. */

/* Gives each output its type, its shape and dense strides. It reads no data. */
TW_API tw_status tw_result_shapes(tw_context *context, const tw_operation *operation,
                                  const tw_options *options, tw_view *operands);

/* The workspace of that call, and of any with the same shapes, strides and thread count. It reads
 * no data, and needs no addresses unless the output is exactly the first input. */
TW_API tw_status tw_workspace(tw_context *context, const tw_operation *operation,
                              const tw_options *options, const tw_view *operands, size_t *bytes);

TW_API tw_status tw_run(tw_context *context, const tw_operation *operation,
                        const tw_options *options, const tw_view *operands);

/* ---- Dense products ---- */

/* How a GPU multiplies f32 and c64. For f64 and c128, and on the CPU, all three mean
 * TW_PRECISION_NATIVE. */
typedef enum tw_precision {
    TW_PRECISION_AUTO = 0,   /* the fastest way that is as accurate as f32 arithmetic */
    TW_PRECISION_NATIVE = 1, /* the operands' own arithmetic, in which integer sums are exact */
    TW_PRECISION_TF32 = 2    /* the operands may be rounded to 11 significant bits */
} tw_precision;

/* C = alpha A B + beta C, in f32, f64, c64 or c128. The batch axes of A and B broadcast to those of
 * C, which may overlap neither. With a beta of 0, C is not read. On a GPU it is asynchronous. */
TW_API tw_status tw_matmul(tw_context *context, double alpha, tw_view a, tw_view b, double beta,
                           tw_view c, tw_precision precision);

/* The workspace of that call, and of any with the same shapes, strides and thread count. */
TW_API tw_status tw_matmul_workspace(tw_context *context, tw_view a, tw_view b, tw_view c,
                                     tw_precision precision, size_t *bytes);

typedef struct tw_gemm_options {
    size_t size;              /* set to sizeof(tw_gemm_options) */
    double alpha[2], beta[2]; /* real and imaginary parts; for real matrices the second is 0 */
    int conjugate_a, conjugate_b;
    tw_precision precision;
} tw_gemm_options;

/* The same two calls with complex factors, and with A or B standing for its conjugate. A transpose
 * is a view with two axes exchanged, so A^H costs no copy. */
TW_API tw_status tw_gemm(tw_context *context, const tw_gemm_options *options, tw_view a, tw_view b,
                         tw_view c);
TW_API tw_status tw_gemm_workspace(tw_context *context, const tw_gemm_options *options, tw_view a,
                                   tw_view b, tw_view c, size_t *bytes);

/* ---- Arrays of pointers, and mixed sizes ----
 *
 * These run on the CPU. A matrix gets the same bits as in an ordinary batch. An output may be
 * exactly an input, except in a product; after any other overlap the results are undefined. */

/* A plan for a size for each matrix, sorted by size. It copies `sizes`, and any number of calls
 * may then use it at once. */
typedef struct tw_sizes tw_sizes;

TW_API tw_status tw_sizes_create(tw_context *context, const int32_t *sizes, int64_t count,
                                 tw_sizes **plan);
TW_API void tw_sizes_destroy(tw_sizes *plan);

typedef enum tw_order { TW_BY_COLUMNS = 0, TW_BY_ROWS = 1 } tw_order;

/* As `rows` or `cols`, it stands for each matrix's size in the plan. */
enum { TW_OWN_SIZE = -1 };

typedef struct tw_matrices {
    void *const *pointers; /* the address of each matrix, or NULL */
    void *data;            /* without pointers: the matrices one after another, with no gaps */
    tw_dtype dtype;
    tw_order order;
    int64_t count, rows, cols;
    int64_t leading;         /* the leading dimension, or 0 for no gaps */
    const int32_t *leadings; /* or one for each matrix */
    const tw_sizes *sizes;   /* or NULL; the operands of a call have the same plan, or none */
} tw_matrices;

/* By columns, with one size as in cuBLAS, and with mixed sizes as in MAGMA. `pointers` is an array
 * such as a double **, and `leadings` may be NULL. */
TW_API TW_READS_NO_DATA tw_matrices tw_pointer_array(const void *pointers, tw_dtype dtype,
                                                     int64_t count, int64_t rows, int64_t cols,
                                                     int64_t leading);
TW_API TW_READS_NO_DATA tw_matrices tw_mixed_array(const void *pointers, tw_dtype dtype,
                                                   const tw_sizes *sizes, int64_t rows,
                                                   int64_t cols, const int32_t *leadings);

/* By rows, one after another. */
TW_API TW_READS_NO_DATA tw_matrices tw_ragged(const void *data, tw_dtype dtype,
                                              const tw_sizes *sizes, int64_t rows, int64_t cols);

/* The transposes, in the same memory. */
TW_API tw_matrices tw_transposed_matrices(tw_matrices matrices);

/* More values of info. Such a matrix's other outputs become NaN, or -1, where they can be reached.
 */
enum {
    TW_BAD_SIZE = -2,   /* its size is negative or over 2^20, or its leading dimension too small */
    TW_BAD_POINTER = -3 /* NULL or unaligned, where the matrix is not empty */
};

/* Each is the call of that name. Permutations are dense: those of one matrix after another. */
TW_API tw_status tw_cholesky_pointers(tw_context *context, tw_matrices a, tw_matrices factor,
                                      tw_triangle triangle, int32_t *info);
TW_API tw_status tw_cholesky_solve_pointers(tw_context *context, tw_matrices a, tw_matrices b,
                                            tw_matrices x, tw_triangle triangle, int32_t *info);
TW_API tw_status tw_cholesky_solve_factored_pointers(tw_context *context, tw_matrices factor,
                                                     tw_matrices b, tw_matrices x,
                                                     tw_triangle triangle, int32_t *info);
TW_API tw_status tw_cholesky_inverse_pointers(tw_context *context, tw_matrices a,
                                              tw_matrices inverse, tw_triangle triangle,
                                              int32_t *info);
TW_API tw_status tw_lu_pointers(tw_context *context, tw_matrices a, tw_matrices factors,
                                tw_pivoting pivoting, int32_t *rows, int32_t *cols, int32_t *info);
TW_API tw_status tw_lu_solve_pointers(tw_context *context, tw_matrices a, tw_matrices b,
                                      tw_matrices x, tw_pivoting pivoting, int32_t *info);
TW_API tw_status tw_lu_solve_factored_pointers(tw_context *context, tw_matrices factors,
                                               const int32_t *rows, const int32_t *cols,
                                               tw_matrices b, tw_matrices x, tw_transpose transpose,
                                               int32_t *info);
TW_API tw_status tw_lu_inverse_pointers(tw_context *context, tw_matrices a, tw_matrices inverse,
                                        tw_pivoting pivoting, int32_t *info);
TW_API tw_status tw_lu_swaps_pointers(tw_context *context, tw_matrices factors, const int32_t *rows,
                                      int32_t *swaps, int base, int32_t *info);
TW_API tw_status tw_lu_from_swaps_pointers(tw_context *context, tw_matrices factors,
                                           const int32_t *swaps, int32_t *rows, int base,
                                           int32_t *info);
TW_API tw_status tw_solve_triangular_pointers(tw_context *context, tw_matrices a, tw_matrices b,
                                              tw_matrices x, tw_triangle triangle,
                                              tw_transpose transpose, tw_diagonal diagonal,
                                              int32_t *info);
TW_API tw_status tw_matmul_pointers(tw_context *context, double alpha, tw_matrices a, tw_matrices b,
                                    double beta, tw_matrices c, int32_t *info);
TW_API tw_status tw_gemm_pointers(tw_context *context, const tw_gemm_options *options,
                                  tw_matrices a, tw_matrices b, tw_matrices c, int32_t *info);

/* Any row of the table. With mixed sizes, its first operand is square. Of an operand with fewer
 * than two axes only `data` counts, and is dense. TW_OPTION_VECTORS and TW_OPTION_SAME_MATRIX are
 * refused.
 */
TW_API tw_status tw_run_pointers(tw_context *context, const tw_operation *operation,
                                 const tw_options *options, const tw_matrices *operands);

/* The workspace of those calls, with the present thread count. They read no matrices or pointers.
 */
TW_API tw_status tw_pointers_workspace(tw_context *context, const tw_operation *operation,
                                       const tw_options *options, const tw_matrices *operands,
                                       size_t *bytes);
TW_API tw_status tw_gemm_pointers_workspace(tw_context *context, const tw_gemm_options *options,
                                            tw_matrices a, tw_matrices b, tw_matrices c,
                                            size_t *bytes);

/* ---- Fused programs ----
 *
 * A program is a list of steps on one item's matrices, whose shapes are fixed. It runs over a batch
 * without storing the values between its steps. All values have one float type, so a comparison
 * gives 0 or 1, and an index is a whole number.
 *
 * In a c64 or c128 program each value is complex or real, in that precision. An input or a constant
 * is complex unless its `flags` is TW_REAL. Another step is complex if an operand is, but for
 * absolute values, comparisons, parts, and the results that a call gives as reals or indices. Each
 * operand of tw_program_run has the type of its value. Complex values have no order, and cannot be
 * checked, rounded or the condition of a choice. */

typedef struct tw_program tw_program;

/* a, b and c stand for a step's operands. */
typedef enum tw_step_kind {
    TW_STEP_INPUT = 0,    /* the next input, of `rows` by `cols` */
    TW_STEP_OUTPUT = 1,   /* a is the next output */
    TW_STEP_CHECK = 2,    /* the item fails unless a, of 1 by 1, is 0 */
    TW_STEP_CONSTANT = 3, /* `rows` by `cols` of `values`, by rows; a complex one takes two */
    TW_STEP_PRODUCT = 4,  /* a b; `flags` is a tw_precision */
    TW_STEP_CALL = 5,     /* of `operation` on its inputs, with `flags` and `tolerance` */
    TW_STEP_RESULT = 6,   /* output `index` of the call a; one axis is a row, and none is 1 by 1 */
    TW_STEP_SLICE = 7,    /* `rows` by `cols` of a, from `first` on by `strides`, which may be 0 */
    TW_STEP_TRANSPOSE = 8,
    TW_STEP_DIAGONAL = 9,     /* as a row */
    TW_STEP_CONCAT_ROWS = 10, /* the operands one under another */
    TW_STEP_CONCAT_COLS = 11, /* or side by side */
    TW_STEP_REAL = 12,
    TW_STEP_IMAG = 13, /* of a complex a */

    /* Entry by entry. An operand with one row or one column is repeated to fit the others. */
    TW_STEP_NEGATIVE = 32,
    TW_STEP_ABS = 33,
    TW_STEP_SQRT = 34,
    TW_STEP_EXP = 35,
    TW_STEP_LOG = 36,
    TW_STEP_SIN = 37,
    TW_STEP_COS = 38,
    TW_STEP_FLOOR = 39,
    TW_STEP_CONJUGATE = 40,
    TW_STEP_ADD = 64,
    TW_STEP_SUBTRACT = 65,
    TW_STEP_MULTIPLY = 66,
    TW_STEP_DIVIDE = 67,
    TW_STEP_POWER = 68,
    TW_STEP_MINIMUM = 69, /* this and the next are NaN if a or b is */
    TW_STEP_MAXIMUM = 70,
    TW_STEP_LESS = 71,
    TW_STEP_LESS_EQUAL = 72,
    TW_STEP_EQUAL = 73,
    TW_STEP_COMPLEX = 74, /* a + i b, for real a and b */
    TW_STEP_WHERE = 96    /* b where a is not 0, and elsewhere c */
} tw_step_kind;

enum { TW_MAX_STEP_OPERANDS = 4 };

/* Fields that a kind does not name are ignored. */
typedef struct tw_step {
    size_t size; /* set to sizeof(tw_step) */
    tw_step_kind kind;
    int32_t operands[TW_MAX_STEP_OPERANDS]; /* the numbers of earlier steps, and then 0 */
    int32_t rows, cols, first[2], strides[2], index;
    const double *values;
    const tw_operation *operation;
    unsigned flags;
    double tolerance;
} tw_step;

/* A program belongs to no device or context. The context here only takes the message. */
TW_API tw_status tw_program_create(tw_context *context, tw_dtype dtype, tw_program **program);
TW_API void tw_program_destroy(tw_program *program);

/* Checks a step and appends it. Its number, from 1, is that of an earlier step if it repeats one.
 * `number` may be NULL. After its first use below a program takes no more steps, and any threads
 * may share it. */
TW_API tw_status tw_program_add(tw_context *context, tw_program *program, const tw_step *step,
                                int32_t *number);

/* `operands` has the inputs and then the outputs. The inputs' batch axes broadcast to those that
 * all outputs have, and no output overlaps another operand. `info` is NULL, or has an entry for
 * each item: the first checked value that is not 0, and then the item's outputs are NaN.
 *
 * On a GPU the call is asynchronous. The first one compiles kernels, or finds them on disk. */
TW_API tw_status tw_program_run(tw_context *context, tw_program *program, const tw_view *operands,
                                int32_t *info);

/* These two read no data and need no addresses, but they too compile. The first gives the workspace
 * of that call, and of any with the same shapes, strides and thread count. The second says how the
 * call would run and why, in a text that lasts as long as the program. */
TW_API tw_status tw_program_workspace(tw_context *context, tw_program *program,
                                      const tw_view *operands, size_t *bytes);
TW_API tw_status tw_program_explain(tw_context *context, tw_program *program,
                                    const tw_view *operands, const char **text);

/* ---- Block-sparse matrices ----
 *
 * A matrix lives on the device of the context that made it, and may outlive that context. A call
 * that makes one waits for the stream, and leaves NULL if it fails. */

typedef struct tw_sparse tw_sparse;

/* Where a call takes a block size, these ask for the one that needs the least memory: of all, or
 * of those that store no added zero. */
enum { TW_MAX_BLOCK_SIZE = 32, TW_DETECT_BLOCKS = 0, TW_DETECT_FULL_BLOCKS = -1 };

/* Block compressed rows. Block row i has the blocks from indptr[i] up to indptr[i + 1]. Where the
 * block size does not divide the shape, the last blocks have padding. That must be zero in the
 * arrays that a matrix is made from. It may be written afterwards: no result depends on it. */
typedef struct tw_bsr {
    tw_dtype dtype;
    int32_t block_size;
    int64_t rows, cols; /* in entries */
    int64_t blocks;
    int64_t *indptr;
    int32_t *indices; /* each block's block column */
    void *values;     /* block after block, each by rows */
} tw_bsr;

/* Copies the arrays. A row's blocks may be in any order, but none may be repeated. */
TW_API tw_status tw_sparse_from_bsr(tw_context *context, tw_bsr arrays, tw_sparse **matrix);

/* Uses the arrays in place. Each row's columns must rise, and only the values may change later. */
TW_API tw_status tw_sparse_borrow(tw_context *context, tw_bsr arrays, tw_sparse **matrix);

/* Entries may be in any order, and repeated ones add up. Listed zeros are stored. */
TW_API tw_status tw_sparse_from_coordinates(tw_context *context, tw_dtype dtype, int64_t rows,
                                            int64_t cols, int64_t count, const int64_t *row_indices,
                                            const int64_t *col_indices, const void *values,
                                            int block_size, tw_sparse **matrix);
TW_API tw_status tw_sparse_from_csr(tw_context *context, tw_dtype dtype, int64_t rows, int64_t cols,
                                    const int64_t *indptr, const int32_t *indices,
                                    const void *values, int block_size, tw_sparse **matrix);

/* Stores the blocks of one dense matrix that are not all zero. */
TW_API tw_status tw_sparse_from_dense(tw_context *context, tw_view dense, int block_size,
                                      tw_sparse **matrix);

/* Copies a matrix from any device to the context's, with the given type and block size. A block
 * size of 1 gives CSR. A value that an integer type cannot hold exactly is an error. */
TW_API tw_status tw_sparse_convert(tw_context *context, const tw_sparse *matrix, tw_dtype dtype,
                                   int block_size, tw_sparse **converted);
TW_API tw_status tw_sparse_transpose(tw_context *context, const tw_sparse *matrix,
                                     tw_sparse **transposed);

/* On a GPU this waits for the device, as cudaFree does. */
TW_API void tw_sparse_destroy(tw_sparse *matrix);

TW_API int tw_sparse_device(const tw_sparse *matrix);

/* The matrix's own arrays, in which each row's columns rise. The values may be written. */
TW_API tw_bsr tw_sparse_arrays(const tw_sparse *matrix);

/* Lists the stored entries, less padding, by rows. Each array has room for blocks * block_size^2
 * entries, and `count`, on the host, gets the number used. */
TW_API tw_status tw_sparse_to_coordinates(tw_context *context, const tw_sparse *matrix,
                                          int64_t *row_indices, int64_t *col_indices, void *values,
                                          int64_t *count);

/* These outputs have the matrix's type. `blocks` is (count, m, m) for any m, and gets the diagonal
 * blocks of a square matrix, the last one padded with the identity. */
TW_API tw_status tw_sparse_to_dense(tw_context *context, const tw_sparse *matrix, tw_view dense);
TW_API tw_status tw_sparse_diagonal_blocks(tw_context *context, const tw_sparse *matrix,
                                           tw_view blocks);

/* On the CPU: the diagonal blocks of these sizes, which add up to the rows, laid out as by
 * tw_ragged. */
TW_API tw_status tw_sparse_ragged_blocks(tw_context *context, const tw_sparse *matrix,
                                         const tw_sizes *sizes, void *blocks);

/* `diagonal` is one column of min(rows, cols) entries. */
TW_API tw_status tw_sparse_diagonal(tw_context *context, const tw_sparse *matrix, tw_view diagonal);

/* C = alpha A + beta B, and C = alpha A, in f32 or f64. A and B have one type, shape and block
 * size. C has every block that either has, even if it comes out as zeros. */
TW_API tw_status tw_sparse_add(tw_context *context, double alpha, const tw_sparse *a, double beta,
                               const tw_sparse *b, tw_sparse **c);
TW_API tw_status tw_sparse_scale(tw_context *context, double alpha, const tw_sparse *a,
                                 tw_sparse **c);

/* ---- Block-sparse products ----
 *
 * The operands have one type and one block size. TW_U16 gives TW_U32, and each entry is the exact
 * sum or 2^32 - 1, whichever is less. TW_U32 is no operand. */

/* The dense path is for TW_U16. Both paths give the same bytes. */
typedef enum tw_sparse_path {
    TW_PATH_AUTO = 0,
    TW_PATH_SPARSE = 1,
    TW_PATH_DENSE = 2
} tw_sparse_path;

/* NULL in place of these options, like zeros after the size, gives the defaults. */
typedef struct tw_sparse_options {
    size_t size; /* sizeof(tw_sparse_options) */
    tw_sparse_path path;
    int64_t first_block_row, block_rows; /* use only these rows of A; 0 rows means all the rest */
} tw_sparse_options;

typedef struct tw_sparse_work {
    size_t size;            /* set to sizeof(tw_sparse_work) before the call */
    int64_t products;       /* of one block by another */
    int64_t blocks;         /* in the result's structural pattern */
    size_t workspace_bytes; /* that the product needs */
    tw_sparse_path path;    /* that it takes */
    char rule[256];         /* why, in words */
} tw_sparse_work;

/* C = A B. A float result has the structural pattern; an integer one leaves out blocks of zeros. */
TW_API tw_status tw_sparse_multiply(tw_context *context, const tw_sparse *a, const tw_sparse *b,
                                    const tw_sparse_options *options, tw_sparse **c);

/* Counts a product without making it. `indptr` is NULL, or gets that of its structural pattern. */
TW_API tw_status tw_sparse_count(tw_context *context, const tw_sparse *a, const tw_sparse *b,
                                 const tw_sparse_options *options, int64_t *indptr,
                                 tw_sparse_work *work);

/* The patterns of A, B and their product. It holds its own copies, so A and B may be destroyed. */
typedef struct tw_sparse_plan tw_sparse_plan;

TW_API tw_status tw_sparse_plan_create(tw_context *context, const tw_sparse *a, const tw_sparse *b,
                                       const tw_sparse_options *options, tw_sparse_plan **plan);
TW_API void tw_sparse_plan_destroy(tw_sparse_plan *plan);

/* A new matrix of zeros with the product's structural pattern, whose values a run can write. */
TW_API tw_status tw_sparse_plan_result(tw_context *context, const tw_sparse_plan *plan,
                                       tw_sparse **c);

/* Multiplies values that are laid out like those of A and B. On the context that made the plan it
 * allocates nothing; on a GPU it is asynchronous, and can be captured in a graph. */
TW_API tw_status tw_sparse_plan_run(tw_context *context, const tw_sparse_plan *plan,
                                    const void *a_values, const void *b_values, void *c_values);

/* Y = A X for one dense matrix X, of which a vector is one column. On a GPU it is asynchronous. */
TW_API tw_status tw_sparse_multiply_dense(tw_context *context, const tw_sparse *a, tw_view x,
                                          tw_view y);

/* The pattern of A's transpose, and where each of its blocks lies in A, which has fewer than 2^32.
 * It holds no values, and serves any matrix with A's pattern. */
typedef struct tw_transposed_pattern tw_transposed_pattern;

TW_API tw_status tw_transposed_pattern_create(tw_context *context, const tw_sparse *a,
                                              tw_transposed_pattern **pattern);
TW_API void tw_transposed_pattern_destroy(tw_transposed_pattern *pattern);

/* Y = A^T X, from the values that A has now. On a GPU it is asynchronous. Only the pattern's shape,
 * block size and number of blocks are checked against A. */
TW_API tw_status tw_sparse_multiply_transposed(tw_context *context, const tw_sparse *a,
                                               const tw_transposed_pattern *pattern, tw_view x,
                                               tw_view y);

/* Workspace that is enough for either product with that many columns. A GPU uses it to share long
 * rows out. Where the workspace is fixed at less, the calls do without, and such rows are slow. */
TW_API tw_status tw_sparse_multiply_dense_workspace(tw_context *context, const tw_sparse *a,
                                                    int64_t columns, size_t *bytes);

/* ---- Boolean matrices ----
 *
 * Products are an OR of ANDs, and their results may not overlap an operand. On a GPU these calls
 * are asynchronous. */

/* Entry (i, j) is bit j % 64 of words[i * stride + j / 64]. The bits of a row's last word that are
 * past its end are ignored in an input, and cleared in an output. */
typedef struct tw_bits {
    uint64_t *words;
    int64_t rows, cols, stride;
} tw_bits;

/* Rows of (cols + 63) / 64 words, without gaps. */
TW_API TW_READS_NO_DATA tw_bits tw_bit_rows(const uint64_t *words, int64_t rows, int64_t cols);

/* Packing takes one matrix of any type, and marks what is not zero. Unpacking gives TW_BOOL. */
TW_API tw_status tw_bits_pack(tw_context *context, tw_view dense, tw_bits bits);
TW_API tw_status tw_bits_unpack(tw_context *context, tw_bits bits, tw_view dense);

/* C = A B, on packed matrices and on views of TW_BOOL, whose batch axes broadcast. */
TW_API tw_status tw_bits_multiply(tw_context *context, tw_bits a, tw_bits b, tw_bits c);
TW_API tw_status tw_boolean_multiply(tw_context *context, tw_view a, tw_view b, tw_view c);

/* Workspace that is enough for either product of m by k and k by n. */
TW_API tw_status tw_boolean_workspace(tw_context *context, int64_t m, int64_t n, int64_t k,
                                      size_t *bytes);

/* ---- Directed graphs ----
 *
 * Graphs and closures live on the device of the context that made them, and may outlive it. Arrays
 * are on that device, and single numbers on the host. Every call here waits for the stream, and one
 * that makes an object leaves NULL if it fails. */

typedef struct tw_graph tw_graph;

/* Node v has an edge to each of indices[indptr[v]] up to indices[indptr[v + 1]]. There may be
 * 2^31 - 1 nodes and 2^32 - 1 edges. */
typedef struct tw_csr {
    int64_t nodes, edges;
    int64_t *indptr;
    int32_t *indices;
} tw_csr;

/* These copy. Edges may be in any order and repeated; the graph has each once, in rising order. */
TW_API tw_status tw_graph_from_csr(tw_context *context, tw_csr arrays, tw_graph **graph);
TW_API tw_status tw_graph_from_edges(tw_context *context, int64_t nodes, int64_t count,
                                     const int32_t *tails, const int32_t *heads, tw_graph **graph);

/* Each entry (i, j) of a square matrix that is not zero is an edge from i to j. */
TW_API tw_status tw_graph_from_sparse(tw_context *context, const tw_sparse *matrix,
                                      tw_graph **graph);
TW_API tw_status tw_graph_from_dense(tw_context *context, tw_view dense, tw_graph **graph);

/* Checks the arrays and uses them in place, with their order and repeats. They must not change. */
TW_API tw_status tw_graph_borrow(tw_context *context, tw_csr arrays, tw_graph **graph);

/* Copies a graph from any device to the context's. */
TW_API tw_status tw_graph_copy(tw_context *context, const tw_graph *graph, tw_graph **copy);

/* It does not wait: any work of the caller's on the graph's arrays must have finished. */
TW_API void tw_graph_destroy(tw_graph *graph);

TW_API int tw_graph_device(const tw_graph *graph);
TW_API tw_csr tw_graph_arrays(const tw_graph *graph);

/* Gives each node the least node of its strongly connected component. */
TW_API tw_status tw_strong_components(tw_context *context, const tw_graph *graph, int32_t *labels);

/* The graph of the components, without loops. They are numbered by the longest path that leads to
 * them, and then by their least nodes, so every edge rises. `components` is NULL, or gets each
 * node's. */
TW_API tw_status tw_condensation(tw_context *context, const tw_graph *graph, int32_t *components,
                                 tw_graph **condensed);

/* Where a call takes the most edges of a path, this lifts the bound. */
enum { TW_ANY_STEPS = -1 };

/* Marks, in a square view of TW_BOOL, the pairs that reach each other by 0 to `steps` edges. */
TW_API tw_status tw_mutual_reach(tw_context *context, const tw_graph *graph, int64_t steps,
                                 tw_view dense);

/* The pairs (u, v) for which a path of 1 to `steps` edges leads from u to v. It needs its graph no
 * longer. One thread uses it at a time. */
typedef struct tw_closure tw_closure;

/* NULL in place of these options, like zeros after the size, gives the defaults. */
typedef struct tw_closure_options {
    size_t size;         /* sizeof(tw_closure_options) */
    int reflexive;       /* not 0 adds every (u, u) */
    tw_sparse_path path; /* along the edges, or by Boolean products; the pairs are the same */
    size_t memory_bytes; /* for bits; a closure that needs more is worked out in parts */
} tw_closure_options;

TW_API tw_status tw_closure_create(tw_context *context, const tw_graph *graph, int64_t steps,
                                   const tw_closure_options *options, tw_closure **closure);
TW_API void tw_closure_destroy(tw_closure *closure);

/* 1 if it is held whole, and 0 if each question has to work a part of it out. */
TW_API int tw_closure_is_whole(const tw_closure *closure);

/* About the memory that it keeps. */
TW_API int64_t tw_closure_bytes(const tw_closure *closure);

/* Counts the pairs with first <= u < end. */
TW_API tw_status tw_closure_count(tw_context *context, tw_closure *closure, int64_t first,
                                  int64_t end, int64_t *pairs);

/* Sets answers[i] to whether (from[i], to[i]) is a pair. */
TW_API tw_status tw_closure_reaches(tw_context *context, tw_closure *closure, int64_t count,
                                    const int32_t *from, const int32_t *to, uint8_t *answers);

/* Lists `room` pairs, or all that are left, after the first `skipped` in order of u and then v. A
 * call that goes on where the last one ended repeats no work. */
TW_API tw_status tw_closure_pairs(tw_context *context, tw_closure *closure, int64_t skipped,
                                  int64_t room, int32_t *from, int32_t *to, int64_t *listed);

/* Fill their outputs with the rows of the closure's matrix, from row `first` on. */
TW_API tw_status tw_closure_to_bits(tw_context *context, tw_closure *closure, int64_t first,
                                    tw_bits rows);
TW_API tw_status tw_closure_to_dense(tw_context *context, tw_closure *closure, int64_t first,
                                     tw_view rows);

#ifdef __cplusplus
}
#endif

#endif
