/* Shares Y = A X out on the CPU. A thread takes ranges of rows with an equal share of the blocks
 * plus the rows. A long row is cut into pieces that all threads sum, and that are then added in
 * order; its length alone decides that, so the bits do not depend on the threads. */
#include "sparse/cpu/kernels.h"
#include "sparse/element.h"

static twi_spmm_kernel *const FLOAT_SPMM[][TWI_DTYPES] = TWI_REAL_VARIANT_TABLE(twi_spmm_floats);
static twi_spmm_kernel *const FLOAT_SCATTER[][TWI_DTYPES] =
    TWI_REAL_VARIANT_TABLE(twi_scatter_floats);
static twi_spmm_kernel *const INTEGER_SPMM[] = TWI_ISA_TABLE(twi_spmm_integers);

enum {
    FEWEST_LONG_VALUES = 1 << 16,
    MOST_LONG_ROWS = 128,
    PIECES = 32,
    PIECE_SUMS = 256, /* that each has at a time */
    RANGES_PER_THREAD = 16
};

typedef struct spmm_job {
    twi_spmm_operands operands;
    twi_spmm_kernel *kernel;
    int64_t range_work;
    int long_count;
    int64_t long_rows[MOST_LONG_ROWS];
} spmm_job;

/* A row of more than `length` blocks holds a multiple of it. */
static void find_long_rows(spmm_job *job) {
    const tw_bsr *a = &job->operands.a;
    const int64_t length = twi_max(FEWEST_LONG_VALUES / (a->block_size * a->block_size),
                                   a->blocks / MOST_LONG_ROWS + 1);
    job->long_count = 0;
    for (int64_t at = length; at < a->blocks && twi_block_cols(a) > length;) {
        const int64_t row = twi_row_from(a, at + 1, 0) - 1;
        if (a->indptr[row + 1] - a->indptr[row] > length)
            job->long_rows[job->long_count++] = row;
        at = twi_round_up(a->indptr[row + 1], length);
    }
}

static void multiply_ranges(const void *argument, int thread, int64_t range, int64_t end) {
    (void)thread;
    const spmm_job *job = argument;
    const tw_bsr *a = &job->operands.a;
    int64_t first = range ? twi_row_from(a, range * job->range_work, 1) : 0;
    const int64_t last = twi_row_from(a, end * job->range_work, 1);
    for (int i = 0; i < job->long_count; ++i)
        if (job->long_rows[i] >= first && job->long_rows[i] < last) {
            job->kernel(&job->operands, first, job->long_rows[i]);
            first = job->long_rows[i] + 1;
        }
    job->kernel(&job->operands, first, last);
}

typedef struct piece_job {
    twi_spmm_operands operands;
    twi_spmm_kernel *kernel;
} piece_job;

static void multiply_pieces(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const piece_job *job = argument;
    job->kernel(&job->operands, first, last);
}

/* The pieces are the block rows of a matrix of their own. */
static void multiply_long_row(const tw_context *context, int threads, const spmm_job *job,
                              int64_t row) {
    const tw_bsr *a = &job->operands.a;
    const twi_dense x = job->operands.x, y = job->operands.y;
    const tw_dtype dtype = twi_result_dtype(a->dtype);
    const int64_t m = a->block_size, length = a->indptr[row + 1] - a->indptr[row];
    int64_t starts[PIECES + 1];
    _Alignas(64) double sums[PIECES * PIECE_SUMS];
    for (int piece = 0; piece <= PIECES; ++piece)
        starts[piece] = a->indptr[row] + length * piece / PIECES;
    piece_job pieces = {job->operands, job->kernel};
    pieces.operands.a.indptr = starts;
    pieces.operands.a.rows = PIECES * m;
    for (int64_t left = 0, width; left < x.cols; left += width) {
        width = pieces.operands.x.cols = twi_min(PIECE_SUMS / m, x.cols - left);
        pieces.operands.x.data =
            (char *)x.data + left * x.col_stride * (int64_t)tw_dtype_size(a->dtype);
        pieces.operands.y = (twi_dense){sums, PIECES * m, width, width, 1};
        twi_parallel_for(context, threads, PIECES, 1, multiply_pieces, &pieces);
        for (int64_t at = 0; at < twi_min(m, y.rows - row * m) * width; ++at) {
            double sum = 0;
            for (int piece = 0; piece < PIECES; ++piece)
                sum += twi_element(sums, dtype, piece * m * width + at);
            twi_set_element(y.data, dtype,
                            (row * m + at / width) * y.row_stride +
                                (left + at % width) * y.col_stride,
                            dtype == TW_U32 ? fmin(sum, UINT32_MAX) : sum);
        }
    }
}

tw_status twi_spmm_on_cpu(tw_context *context, const twi_spmm_operands *operands) {
    const tw_bsr *a = &operands->a;
    const int threads =
        twi_threads_for_bytes(context, twi_product(twi_value_bytes(a) + a->rows, operands->x.cols));
    const int64_t ranges = threads > 1 ? RANGES_PER_THREAD * threads : 1;
    spmm_job job;
    job.operands = *operands;
    job.kernel =
        a->dtype == TW_U16 ? INTEGER_SPMM[context->isa] : FLOAT_SPMM[context->isa][a->dtype];
    job.range_work = (a->blocks + twi_block_rows(a)) / ranges + 1;
    find_long_rows(&job);
    /* One thread needs no transposed pattern for a vector, and gathers less without it. */
    if (threads == 1 && operands->source && a->block_size == 1 && a->dtype != TW_U16 &&
        operands->y.cols == 1 && operands->y.row_stride == 1)
        FLOAT_SCATTER[context->isa][a->dtype](operands, 0, a->cols);
    else
        twi_parallel_for(context, threads, ranges, 1, multiply_ranges, &job);
    for (int i = 0; i < job.long_count; ++i)
        multiply_long_row(context, threads, &job, job.long_rows[i]);
    return TW_OK;
}
