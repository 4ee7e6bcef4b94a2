/* Tall matrices by TSQR, for QR, least squares and the SVD on either device.
 *
 * The rows are cut into chunks, which form a batch: A_i = Q_i R_i. The stack of the R_i has A's
 * singular values and right vectors, and takes its place in the same operation, with the Q_i^H B_i
 * for B. A result with A's height is then Q_i times its part of the stack's. For that, a chunk is
 * factored again, which is cheaper than storing its reflectors.
 *
 * At least n rows at the top go into the stack as they are. Householder's signs depend on those and
 * on inner products, so Q and R come out with LAPACK's.
 *
 * The stack is shrunk by a power of two, so that no column's norm overflows. */
#include "batched/ops.h"
#include "batched/qr/items.h"

typedef struct chunks {
    int64_t top, count, rows, stacked; /* the rows above them, in each, and in the stack */
} chunks;

static chunks chunks_of(const tw_context *context, const twi_run *run) {
    const int64_t most = twi_chunk_rows(context, run);
    chunks c = {.count = 1, .rows = run->m};
    if (run->m > most) {
        c.count = twi_divide_up(run->m - run->n, most);
        c.rows = (run->m - run->n) / c.count;
        c.top = run->m - c.count * c.rows;
    }
    c.stacked = c.top + c.count * run->n;
    return c;
}

static bool reduces_b(const twi_run *run) { return twi_solves(run) && !twi_transposes(run); }

/* The columns of B, or of the result that has A's height. */
static int64_t tall_columns(const twi_run *run) {
    return twi_solves(run) ? run->k : run->flags & (TWI_VALUES_ONLY | TWI_R_ALONE) ? 0 : run->n;
}

/* Runs every chunk of every matrix, with the longer of those two axes as the batch. */
static tw_status run_chunks(twi_composer *composer, const twi_run *run, chunks c, twi_run all) {
    const bool batches_chunks = c.count > run->count;
    all.task = TWI_SOLVE;
    all.flags |= TWI_KEEPS_COLUMNS;
    all.dtype = run->dtype;
    all.count = batches_chunks ? c.count : run->count;
    all.m = c.rows;
    all.n = run->n;
    for (int64_t i = 0; i < (composer->runs ? twi_min(c.count, run->count) : 1); ++i) {
        twi_run some = all;
        for (int slot = 0; slot < TWI_INFO; ++slot) {
            const bool is_tall = slot == TWI_A || slot == (twi_transposes(&all) ? TWI_OUT : TWI_B);
            const int64_t rows = is_tall ? c.rows : run->n;
            twi_operand *x = &some.operands[slot];
            *x = twi_from(*x, run->dtype, batches_chunks ? i : 0,
                          c.top + (batches_chunks ? 0 : i * rows), 0);
            x->batch_stride = batches_chunks ? rows * x->row_stride : x->batch_stride;
        }
        TWI_TRY(twi_compose_run(composer, &TWI_LSTSQ, &some));
    }
    return TW_OK;
}

static tw_status run_round(twi_composer *composer, const twi_run *run, const twi_family *family) {
    const chunks c = chunks_of(composer->context, run);
    const int64_t cols = tall_columns(run), count = run->count;
    const twi_operand stack = twi_take_array(composer, run->dtype, count, c.stacked, run->n),
                      y = twi_take_array(composer, run->dtype, count, c.stacked, cols);
    const double shrinking = twi_shrinking_for(run->dtype, c.rows),
                 of_y = twi_solves(run) ? shrinking : 1;
    twi_run reduction = {.flags = TWI_APPLIES_Q,
                         .tolerance = shrinking,
                         .a = run->a,
                         .aux[TWI_R] = stack},
            inner = *run;
    inner.m = c.stacked;
    inner.a = stack;
    TWI_TRY(
        twi_compose_scaling(composer, run->dtype, count, c.top, run->n, stack, shrinking, run->a));
    if (reduces_b(run)) {
        reduction.k = cols;
        reduction.b = run->b;
        reduction.out = inner.b = y;
        TWI_TRY(
            twi_compose_scaling(composer, run->dtype, count, c.top, cols, y, shrinking, run->b));
    } else if (run->out.data) {
        inner.out = y;
    }
    TWI_TRY(run_chunks(composer, run, c, reduction));
    TWI_TRY(twi_compose_run(composer, family, &inner));
    if (run->task == TWI_FACTOR) { /* R, or the singular values */
        const bool is_svd = family == &TWI_SVD;
        const twi_operand sized = run->aux[is_svd ? TWI_VALUES : TWI_R];
        TWI_TRY(twi_compose_scaling(composer, is_svd ? twi_real_type(run->dtype) : run->dtype,
                                    count, run->n, is_svd ? 1 : run->n, sized, 1 / shrinking,
                                    sized));
    }
    if (reduces_b(run) || cols == 0 || (composer->runs && !run->out.data))
        return TW_OK;
    const twi_run expansion = {.flags = TWI_APPLIES_Q | TW_OPTION_TRANSPOSE |
                                        (twi_solves(run) ? 0 : TW_OPTION_CONJUGATE),
                               .k = cols,
                               .tolerance = of_y,
                               .a = run->a,
                               .b = y,
                               .out = run->out};
    TWI_TRY(run_chunks(composer, run, c, expansion));
    return twi_compose_scaling(composer, run->dtype, count, c.top, cols, run->out, of_y, y);
}

static tw_status run_rounds(twi_composer *composer, const twi_run *run, twi_composition *steps) {
    const int64_t row_bytes = (run->n + tall_columns(run)) * (int64_t)tw_dtype_size(run->dtype);
    return twi_compose_rounds(composer, steps, run,
                              twi_product(chunks_of(composer->context, run).stacked, row_bytes));
}

static tw_status round_of_qr(twi_composer *composer, const twi_run *run) {
    return run_round(composer, run, run->flags & TWI_LEAST_SQUARES ? &TWI_LSTSQ : &TWI_QR);
}

static tw_status round_of_svd(twi_composer *composer, const twi_run *run) {
    return run_round(composer, run, &TWI_SVD);
}

static tw_status qr_steps(twi_composer *composer, const twi_run *run) {
    return run_rounds(composer, run, round_of_qr);
}

static tw_status svd_steps(twi_composer *composer, const twi_run *run) {
    return run_rounds(composer, run, round_of_svd);
}

/* The stack must be shorter than the matrix. */
static bool supports_svd(const twi_run *run) {
    return run->m >= 2 * run->n && run->m > 32 && !(run->flags & (TWI_FULL | TWI_APPLIES_Q));
}

static bool supports_qr(const twi_run *run) {
    return supports_svd(run) && run->m > twi_max(4 * run->n, TWI_TALLEST_IN_REGISTERS / 2);
}

static bool has_chunks(const tw_context *context, const twi_run *run) {
    return run->m > twi_chunk_rows(context, run);
}

/* On a GPU, the SVD's own kernel for up to 4 columns is faster while they fit in it. On a CPU, QR
 * is no faster than the first half of a bidiagonal reduction. */
static bool speeds_up_svd(const tw_context *context, const twi_run *run) {
    if (twi_on_gpu(context))
        return run->n <= 4 ? run->m > 2048 : run->n <= TWI_WIDEST_IN_REGISTERS;
    return run->n <= TWI_LARGEST_SMALL_QR &&
           (has_chunks(context, run) || (!twi_has_vectors(run) && run->m >= 4 * run->n));
}

TWI_DEFINE_COMPOSED(twi_qr_tsqr, qr_steps, supports_qr, has_chunks);
TWI_DEFINE_COMPOSED(twi_svd_tsqr, svd_steps, supports_svd, speeds_up_svd);
