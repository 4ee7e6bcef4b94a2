#include "batched/factor_once.h"

#include "core/memory.h"
#include "cpu/processor.h"

enum {
    FEWEST_SHARING = 16,   /* systems; for fewer, a second launch costs more than it saves */
    FEWEST_CPU_ROWS = 256, /* of all systems; a CPU has no launch to pay for */
    FEWEST_COLUMNS = 256,  /* of each matrix: with fewer, there is little to share out */
    FEWEST_CPU_PRODUCTS = 1 << 19, /* or n^2 k, where threads would be idle */
    MOST_FACTOR_BYTES = 1 << 24,   /* more matrices than this holds fill a device by themselves */
    ALIGNMENT = 64
};

/* The factors of `count` matrices, and room for two permutations of each. */
static int64_t factor_bytes(tw_dtype dtype, int64_t count, int64_t n) {
    return twi_product(twi_product(count, n),
                       n * (int64_t)tw_dtype_size(dtype) + 2 * (int64_t)sizeof(int32_t));
}

static bool keeps_factors(const twi_run *run) {
    return run->flags & TW_OPTION_SAME_MATRIX && twi_has_one_matrix(run);
}

static bool has_many_columns(const tw_context *context, const twi_run *run) {
    return run->k >= FEWEST_COLUMNS || (!twi_on_gpu(context) && run->k >= FEWEST_SHARING &&
                                        run->count < twi_thread_limit(context) &&
                                        run->n * run->n * run->k >= FEWEST_CPU_PRODUCTS);
}

static bool pays(const tw_context *context, const twi_run *run, const twi_kernel *plain) {
    if (run->n == 0 || run->k == 0 || (twi_has_factors(run) && twi_overwrites_a(run)))
        return false;
    if (plain->spreads)
        return keeps_factors(run) && !twi_has_factors(run);
    const bool repeats_much = !twi_on_gpu(context) && !twi_has_factors(run) && run->count > 1 &&
                              run->count * run->n >= FEWEST_CPU_ROWS;
    if (twi_has_one_matrix(run))
        return run->count >= FEWEST_SHARING || repeats_much || has_many_columns(context, run) ||
               keeps_factors(run);
    return has_many_columns(context, run) &&
           factor_bytes(run->dtype, run->count, run->n) <= MOST_FACTOR_BYTES;
}

/* The factorization of the run's distinct matrices into `memory`, which may still be NULL. */
static twi_run factoring_of(const twi_family *family, const twi_run *run, char *memory) {
    const int64_t count = twi_has_one_matrix(run) ? 1 : run->count, n = run->n, step = count > 1;
    twi_run factoring = {.task = TWI_FACTOR,
                         .flags = run->flags & (TW_OPTION_COMPLETE | TW_OPTION_UNPIVOTED),
                         .dtype = run->dtype,
                         .count = count,
                         .n = n,
                         .a = run->a,
                         .out = {memory, step * n * n, n, 1}};
    if (!memory)
        return factoring;
    int32_t *integers = (int32_t *)(memory + count * n * n * (int64_t)tw_dtype_size(run->dtype));
    if (!family->pivots)
        factoring.info = (twi_operand){integers, step, 1, 1};
    const int permutations = !family->pivots ? 0 : run->flags & TW_OPTION_COMPLETE ? 2 : 1;
    for (int i = 0; i < permutations; ++i)
        factoring.aux[i] = (twi_operand){integers + i * count * n, step * n, 1, 1};
    return factoring;
}

twi_two_steps twi_plan_factor_once(const tw_context *context, const twi_family *family,
                                   const twi_run *run, const twi_choice *plain) {
    twi_two_steps steps = {.plain_bytes = plain->bytes};
    if (!pays(context, run, plain->kernel))
        return steps;
    twi_run shared = *run;
    shared.task = TWI_SUBSTITUTE_SHARED;
    steps.substitute = twi_choose(context, family, &shared);
    if (steps.substitute.kernel && !twi_has_factors(run)) {
        const twi_run factoring = factoring_of(family, run, NULL);
        steps.factor = twi_choose(context, family, &factoring);
        steps.factor_bytes =
            (size_t)twi_round_up(factor_bytes(run->dtype, factoring.count, run->n), ALIGNMENT);
    }
    steps.bytes = steps.factor_bytes +
                  (size_t)twi_max((int64_t)steps.factor.bytes, (int64_t)steps.substitute.bytes);
    return steps;
}

/* Where one GPU kernel needs no workspace, callers may capture a Cholesky or triangular solve
 * without reserving any, and run it on several streams at once. Two steps then take their memory
 * from the pool, in stream order, unless the caller has fixed the workspace or asked to keep
 * factors. */
static bool uses_pool(const tw_context *context, const twi_family *family, const twi_run *run,
                      const twi_two_steps *steps) {
    return twi_on_gpu(context) && !family->pivots && steps->bytes > 0 && steps->plain_bytes == 0 &&
           !context->workspace.fixed && !keeps_factors(run);
}

bool twi_can_factor_once(tw_context *context, const twi_family *family, const twi_run *run,
                         const twi_two_steps *steps) {
    if (!steps->substitute.kernel)
        return false;
    if (uses_pool(context, family, run, steps))
        return twi_can_pool(context);
    return !context->workspace.fixed || steps->bytes <= context->workspace.bytes;
}

static tw_status run_steps(tw_context *context, const twi_family *family, const twi_batch *batch,
                           const twi_two_steps *steps, char *memory, bool has_kept_factors) {
    void *workspace = memory ? memory + steps->factor_bytes : NULL;
    for (int64_t index = 0; index < batch->runs; ++index) {
        twi_run run = twi_family_run(family, batch, index);
        if (steps->factor.kernel) {
            const twi_run factoring = factoring_of(family, &run, memory);
            if (!has_kept_factors)
                TWI_TRY(steps->factor.kernel->run(context, &factoring, workspace));
            run.aux[0] = family->pivots ? factoring.aux[0] : run.a;
            run.aux[1] = family->pivots ? factoring.aux[1] : factoring.info;
            run.a = factoring.out;
        }
        run.task = TWI_SUBSTITUTE_SHARED;
        TWI_TRY(steps->substitute.kernel->run(context, &run, workspace));
    }
    twi_note_kernel(context, family->name, steps->substitute.name);
    return TW_OK;
}

tw_status twi_factor_once(tw_context *context, const twi_family *family, const twi_batch *batch,
                          const twi_two_steps *steps) {
    const twi_run *run = &batch->first;
    void *memory;
    if (uses_pool(context, family, run, steps)) {
        context->workspace.factors.family = NULL;
        TWI_TRY(twi_allocate_on(context, context->device, (int64_t)steps->bytes, &memory));
        const tw_status status = run_steps(context, family, batch, steps, memory, false);
        twi_free_async(context, context->device, memory);
        return status;
    }
    const twi_kept_factors before = context->workspace.factors;
    TWI_TRY(twi_workspace_get(context, steps->bytes, &memory));
    const twi_kept_factors after = {
        family,     memory,    run->a.data, run->n, run->a.row_stride, run->a.col_stride,
        run->dtype, run->flags};
    const bool keeps = keeps_factors(run) && batch->runs == 1 && steps->factor.kernel;
    TWI_TRY(run_steps(context, family, batch, steps, memory,
                      keeps && memcmp(&before, &after, sizeof after) == 0));
    if (keeps)
        context->workspace.factors = after;
    return TW_OK;
}

tw_status twi_factor_once_workspace(tw_context *context, const twi_family *family, tw_dtype dtype,
                                    int64_t count, int64_t n, size_t *bytes) {
    size_t solving;
    if (count == 0 || n == 0)
        return TW_OK;
    TWI_TRY(twi_family_workspace(context, family, dtype, INT32_MAX, n, true, &solving));
    const int64_t kept = twi_max(twi_min(factor_bytes(dtype, count, n), MOST_FACTOR_BYTES),
                                 factor_bytes(dtype, 1, n));
    *bytes = (size_t)(twi_round_up(kept, ALIGNMENT) + twi_max((int64_t)*bytes, (int64_t)solving));
    return TW_OK;
}
