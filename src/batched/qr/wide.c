/* QR of very wide matrices. With A = [A1 A2] and A1 = Q R1 square, R = [R1 Q^H A2], and the columns
 * of A2 are shared out as right-hand sides are. One kernel of least squares gives all three, so
 * that they come from the same reflectors. */
#include "batched/composer.h"
#include "batched/ops.h"
#include "batched/qr/items.h"

/* R1 comes last, since R may be A. */
static tw_status run_round(twi_composer *composer, const twi_run *run) {
    const int64_t m = run->m;
    const twi_operand statuses = twi_take_array(composer, TW_I32, run->count, 1, 1);
    twi_run q = {TWI_SOLVE, TWI_APPLIES_Q,  run->dtype, .count = run->count, m,
                 m,         .tolerance = 1, .a = run->a},
            r1 = q, r2 = q;
    q.flags |= TW_OPTION_TRANSPOSE | TW_OPTION_CONJUGATE | TWI_B_IS_IDENTITY;
    q.k = m;
    q.out = run->out;
    r2.k = run->n - m;
    r2.b = twi_from(run->a, run->dtype, 0, 0, m);
    r2.out = twi_from(run->aux[TWI_R], run->dtype, 0, 0, m);
    r1.aux[TWI_R] = run->aux[TWI_R];
    r1.info = statuses;
    if (run->out.data || !composer->runs)
        TWI_TRY(twi_compose_run(composer, &TWI_LSTSQ, &q));
    TWI_TRY(twi_compose_run(composer, &TWI_LSTSQ, &r2));
    TWI_TRY(twi_compose_run(composer, &TWI_LSTSQ, &r1));
    for (twi_item_step step = TWI_FIND_FAILURES; step <= TWI_SPREAD_FAILURES; ++step)
        TWI_TRY(twi_compose_items(composer, &(twi_items){step, *run, .statuses = statuses}));
    return TW_OK;
}

static tw_status steps(twi_composer *composer, const twi_run *run) {
    return twi_compose_rounds(composer, run_round, run, sizeof(int32_t));
}

static bool supports_operation(const twi_run *run) {
    return run->m < run->n && run->m <= TWI_LARGEST_SMALL_QR;
}

static bool is_preferred(const tw_context *context, const twi_run *run) {
    (void)context;
    return run->n > TWI_LARGEST_SMALL_QR && run->n >= 4 * run->m &&
           run->m <= TWI_WIDEST_IN_REGISTERS;
}

TWI_DEFINE_COMPOSED(twi_qr_wide, steps, supports_operation, is_preferred);
