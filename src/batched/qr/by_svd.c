/* Least squares for large matrices, as in LAPACK's gelsd: with A = U S W^T, X = conj(W) S^+ U^H B,
 * and for the transpose U and W change places. The SVD and the products each spread over the
 * device, and a matrix that all systems share is decomposed once. */
#include "batched/qr/by_svd.h"

#include "batched/ops.h"
#include "batched/qr/items.h"
#include "core/memory.h"

/* Unless A is tiny, it is shrunk, and so is the factor that meets B, or S or U^H B could overflow.
 */
static tw_status decompose_shrunk(twi_composer *composer, const twi_run *run, const twi_run *svd,
                                  twi_operand left) {
    const int64_t count = svd->count, n = run->n;
    const double factor = twi_shrinking_for(run->dtype, run->m * n);
    const twi_operand marks = twi_take_array(composer, TW_I32, count, 1, 1);
    const twi_run of_a =
                      twi_rows_of(composer, run->dtype, count, run->m, n, svd->a, factor, run->a),
                  of_left = twi_rows_of(composer, run->dtype, count, twi_rows_of_b(run), n, left,
                                        factor, left);
    if (composer->runs)
        TWI_TRY(twi_zero(composer->context, marks.data, count * (int64_t)sizeof(int32_t)));
    TWI_TRY(twi_compose_items(composer, &(twi_items){TWI_MARK_SIZABLE, of_a, .statuses = marks}));
    TWI_TRY(twi_compose_items(composer, &(twi_items){TWI_SCALE, of_a, .statuses = marks}));
    TWI_TRY(twi_compose_run(composer, &TWI_SVD, svd));
    return twi_compose_items(composer, &(twi_items){TWI_SCALE, of_left, .statuses = marks});
}

static tw_status solve_round(twi_composer *composer, const twi_run *run) {
    const int64_t m = run->m, n = run->n, distinct = run->a.batch_stride ? run->count : 1;
    twi_run svd = {.task = TWI_FACTOR,
                   .dtype = run->dtype,
                   .real_slots = TWI_REAL_VALUES,
                   .count = distinct,
                   m,
                   n};
    svd.a = svd.out = twi_take_array(composer, run->dtype, distinct, m, n);
    svd.aux[TWI_VALUES] = twi_take_array(composer, twi_real_type(run->dtype), distinct, n, 1);
    svd.aux[TWI_RIGHT] = twi_take_array(composer, run->dtype, distinct, n, n);
    svd.info = twi_take_array(composer, TW_I32, distinct, 1, 1);
    for (int slot = TWI_OUT; slot < TWI_SLOTS && distinct == 1; ++slot)
        svd.operands[slot].batch_stride = 0;
    const twi_operand left = twi_transposes(run) ? svd.aux[TWI_RIGHT] : svd.out,
                      right = twi_transposes(run) ? svd.out : svd.aux[TWI_RIGHT],
                      y = twi_take_array(composer, run->dtype, run->count, n, run->k);
    const twi_run first = {.dtype = run->dtype, .count = run->count, n, run->k, twi_rows_of_b(run)},
                  second = {
                      .dtype = run->dtype, .count = run->count, twi_rows_of_x(run), run->k, n};
    TWI_TRY(decompose_shrunk(composer, run, &svd, left));
    TWI_TRY(twi_inverts(run)
                ? twi_compose_copy(composer, run->dtype, run->count, n, n, y, twi_transposed(left))
                : twi_compose_product(composer, &first, TWI_CONJUGATE_A, twi_transposed(left),
                                      run->b, y));
    TWI_TRY(twi_compose_items(composer,
                              &(twi_items){TWI_TRUNCATE, *run, svd.info, svd.aux[TWI_VALUES], y}));
    return twi_compose_product(composer, &second,
                               TWI_CONJUGATE_A | (twi_inverts(run) ? TWI_CONJUGATE_B : 0), right, y,
                               run->out);
}

tw_status twi_solve_by_svd(twi_composer *composer, const twi_run *run) {
    if (run->a.batch_stride == 0)
        return solve_round(composer, run);
    const int64_t entries = twi_product(run->n, run->m + run->n + run->k);
    return twi_compose_rounds(composer, solve_round, run,
                              twi_product(entries, (int64_t)tw_dtype_size(run->dtype)));
}

static bool supports_operation(const twi_run *run) { return !twi_only_applies_q(run); }

static bool is_preferred(const tw_context *context, const twi_run *run) {
    (void)context;
    return run->n > TWI_LARGEST_SMALL_QR;
}

TWI_DEFINE_COMPOSED(twi_lstsq_by_svd, twi_solve_by_svd, supports_operation, is_preferred);
