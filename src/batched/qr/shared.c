/* Least squares in which a matrix has many columns, or serves many systems. The columns are cut
 * into just enough ranges to fill the device, and those form a batch with one matrix. So a thread
 * or a group factors once for its whole range, and the bits are those of a single system. */
#include "batched/composer.h"
#include "batched/ops.h"
#include "batched/qr/operands.h"
#include "cpu/processor.h"

static int64_t ranges_for(const tw_context *context, const twi_run *run) {
    enum { GPU_ENTRIES = 1 << 23, MOST_ON_GPU = 1 << 17, MOST_LANES = 16 };
    if (twi_on_gpu(context))
        return twi_min(twi_divide_up(GPU_ENTRIES, run->m * run->n), MOST_ON_GPU);
    return twi_divide_up((int64_t)twi_thread_limit(context) *
                             (twi_suits_lanes(run) ? MOST_LANES : 1),
                         twi_divide_up(run->m, twi_chunk_rows(context, run)));
}

/* Systems with one matrix and few columns are joined: column j of them all makes one wide B. */
static bool joins_systems(const twi_run *run) {
    return run->a.batch_stride == 0 && run->count > run->k && run->k <= run->n;
}

/* For a run with one matrix. All its ranges report in the same place. */
static tw_status share_columns(twi_composer *composer, twi_run run) {
    enum { SET = 8 }; /* of columns that a kernel moves together */
    const int64_t ranges = ranges_for(composer->context, &run);
    run.flags |= TWI_KEEPS_COLUMNS;
    run.a.batch_stride = run.info.batch_stride = run.aux[TWI_RANKS].batch_stride = 0;
    for (int64_t left = run.k; left > 0; left -= run.count * run.k) {
        run.k = twi_max(left / ranges, 1);
        run.k -= run.k > SET ? run.k % SET : 0;
        run.count = twi_on_gpu(composer->context) ? left / run.k : twi_min(left / run.k, ranges);
        run.b.batch_stride = run.k * run.b.col_stride;
        run.out.batch_stride = run.k * run.out.col_stride;
        TWI_TRY(twi_compose_run(composer, &TWI_LSTSQ, &run));
        run.b = twi_from(run.b, run.dtype, run.count, 0, 0);
        run.out = twi_from(run.out, run.dtype, run.count, 0, 0);
    }
    return TW_OK;
}

static tw_status steps(twi_composer *composer, const twi_run *run) {
    if (!joins_systems(run)) {
        for (int64_t i = 0; i < (composer->runs ? run->count : 1); ++i)
            TWI_TRY(share_columns(composer, twi_round_of(run, i, 1, true)));
        return TW_OK;
    }
    for (int64_t j = 0; j < run->k; ++j) {
        twi_run joined = *run;
        joined.k = run->count;
        joined.b = twi_from(run->b, run->dtype, 0, 0, j);
        joined.out = twi_from(run->out, run->dtype, 0, 0, j);
        joined.b.col_stride = run->b.batch_stride;
        joined.out.col_stride = run->out.batch_stride;
        TWI_TRY(share_columns(composer, joined));
    }
    for (int is_info = 0; is_info < 2; ++is_info) {
        const twi_operand all = is_info ? run->info : run->aux[TWI_RANKS];
        TWI_TRY(twi_compose_copy(composer, TW_I32, run->count - 1, 1, 1,
                                 twi_from(all, TW_I32, 1, 0, 0), (twi_operand){.data = all.data}));
    }
    return TW_OK;
}

static bool supports_operation(const twi_run *run) {
    return run->k > 0 && run->n > 0 && !twi_overwrites_a(run) &&
           !(run->flags & (TWI_B_IS_IDENTITY | TWI_KEEPS_COLUMNS));
}

static bool is_preferred(const tw_context *context, const twi_run *run) {
    enum { FEWEST_COLUMNS = 16 }; /* for each launch */
    const int64_t ranges = ranges_for(context, run);
    return joins_systems(run) ? run->count >= 2 * ranges
                              : run->count < ranges && run->k / FEWEST_COLUMNS > run->count;
}

TWI_DEFINE_COMPOSED(twi_lstsq_shared, steps, supports_operation, is_preferred);
