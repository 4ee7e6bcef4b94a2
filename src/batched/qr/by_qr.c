/* Least squares for large matrices on the CPU: X = R^-1 Q^H B, or for the transpose conj(Q) R^-T B.
 * Each step spreads over the threads. The rank is tested as in algorithm.h, and a matrix that fails
 * goes to by_svd.c. A GPU would have to wait for that test. */
#include "batched/composer.h"
#include "batched/ops.h"
#include "batched/qr/by_svd.h"
#include "batched/qr/items.h"

/* Y = R^-1 B, or with `transposes` R^-T B. */
static tw_status substitute(twi_composer *composer, const twi_run *run, bool transposes,
                            twi_operand r, twi_operand b, twi_operand y) {
    twi_run solve = {TWI_SUBSTITUTE, TW_OPTION_UPPER | (transposes ? TW_OPTION_TRANSPOSE : 0),
                     run->dtype,     .count = run->count,
                     .n = run->n,    .k = run->k,
                     .a = r,         .b = b,
                     .out = y};
    TWI_TRIANGULAR.normalize(&solve);
    return run->k > 0 ? twi_compose_run(composer, &TWI_TRIANGULAR, &solve) : TW_OK;
}

static double squares_of(const twi_run *run, twi_operand dense) {
    double sum = 0;
    for (int64_t at = 0; at < twi_parts_of(run->dtype) * run->n * run->n; ++at) {
        const double entry = twi_entry(twi_real_type(run->dtype), &dense, 0, 0, at);
        sum += entry * entry;
    }
    return sum;
}

/* Substitution does not scale, so an R of extreme size fails too. */
static bool shows_full_rank(const twi_run *run, twi_operand r, twi_operand inverse) {
    const double squares = squares_of(run, r),
                 most = twi_real_type(run->dtype) == TW_F32 ? 0x1p120 : 0x1p960;
    return squares < most && squares > 1 / most &&
           squares * squares_of(run, inverse) * run->tolerance * run->tolerance < 0.25;
}

static tw_status solve_from(twi_composer *composer, const twi_run *run, twi_operand q,
                            twi_operand r, twi_operand inverse) {
    const twi_run sizes = {
        .dtype = run->dtype, .count = run->count, twi_rows_of_x(run), run->k, twi_rows_of_b(run)};
    if (twi_inverts(run))
        return twi_compose_product(composer, &sizes, TWI_CONJUGATE_A, q, twi_transposed(inverse),
                                   run->out);
    const twi_operand y = twi_take_array(composer, run->dtype, run->count, run->n, run->k);
    if (twi_transposes(run)) {
        TWI_TRY(substitute(composer, run, true, r, run->b, y));
        return twi_compose_product(composer, &sizes, TWI_CONJUGATE_A, q, y, run->out);
    }
    /* Q^H B could overflow. */
    const double shrinking = twi_shrinking_for(run->dtype, run->m * run->n);
    TWI_TRY(twi_compose_scaling(composer, run->dtype, 1, run->m, run->n, q, shrinking, q));
    TWI_TRY(twi_compose_scaling(composer, run->dtype, 1, run->n, run->n, r, shrinking, r));
    TWI_TRY(twi_compose_product(composer, &sizes, TWI_CONJUGATE_A, twi_transposed(q), run->b, y));
    return substitute(composer, run, false, r, y, run->out);
}

/* For a run with one matrix. While nothing runs, it lists the steps of both outcomes. */
static tw_status solve_one(twi_composer *composer, const twi_run *run) {
    const int64_t n = run->n, parts = twi_parts_of(run->dtype), taken = composer->taken;
    twi_run qr = {TWI_FACTOR, 0, run->dtype, .count = 1, run->m, n, .a = run->a};
    twi_operand q = qr.out = twi_take_array(composer, run->dtype, 1, run->m, n),
                r = qr.aux[TWI_R] = twi_take_array(composer, run->dtype, 1, n, n);
    twi_operand inverse = twi_take_array(composer, run->dtype, 1, n, n);
    q.batch_stride = r.batch_stride = inverse.batch_stride = 0;
    TWI_TRY(twi_compose_run(composer, &TWI_QR, &qr));
    for (int64_t at = 0; inverse.data && at < parts * n * n; ++at)
        twi_set_entry(twi_real_type(run->dtype), &inverse, 0, 0, at, at % (parts * (n + 1)) == 0);
    TWI_TRY(substitute(composer, &(twi_run){.dtype = run->dtype, .count = 1, n, n, n}, false, r,
                       inverse, inverse));
    const bool has_full_rank = r.data && inverse.data && shows_full_rank(run, r, inverse);
    for (int64_t i = 0; has_full_rank && i < run->count; ++i)
        twi_report_outcome(run, i, 0, (int32_t)n);
    if (has_full_rank || !composer->runs)
        TWI_TRY(solve_from(composer, run, q, r, inverse));
    composer->taken = taken;
    return has_full_rank ? TW_OK : twi_solve_by_svd(composer, run);
}

static tw_status steps(twi_composer *composer, const twi_run *run) {
    if (run->a.batch_stride == 0)
        return solve_one(composer, run);
    for (int64_t i = 0; i < (composer->runs ? run->count : 1); ++i) {
        const twi_run one = twi_round_of(run, i, 1, true);
        TWI_TRY(solve_one(composer, &one));
    }
    return TW_OK;
}

static bool supports_operation(const twi_run *run) { return !twi_only_applies_q(run); }

static bool is_preferred(const tw_context *context, const twi_run *run) {
    enum { LARGEST_FOR_A_THREAD = 384 };
    (void)context;
    return run->n > LARGEST_FOR_A_THREAD;
}

TWI_DEFINE_COMPOSED(twi_lstsq_by_qr, steps, supports_operation, is_preferred);
