/* A plan keeps the symbolic phase. Reusing its result also saves the page faults of a new one. */
#include <stdlib.h>

#include "core/memory.h"
#include "sparse/product.h"

struct tw_sparse_plan {
    tw_sparse *a, *b, *c; /* without values */
    twi_factors job;
    tw_sparse_path path;
};

static tw_status copy_pattern(tw_context *context, const tw_sparse *matrix, tw_sparse **copy) {
    tw_sparse pattern = *matrix;
    pattern.arrays.values = NULL;
    return twi_sparse_copy(context, &pattern, context->device, copy);
}

static tw_status make_plan(tw_context *context, const tw_sparse *a, const tw_sparse *b,
                           const tw_sparse_options *options, tw_sparse_plan *plan) {
    TWI_TRY(copy_pattern(context, a, &plan->a));
    TWI_TRY(copy_pattern(context, b, &plan->b));
    TWI_TRY(twi_factors_of(context, plan->a, plan->b, options, &plan->job));
    TWI_TRY(twi_run_symbolic_phase(context, &plan->job, options, false, &plan->path, &plan->c));
    return tw_context_synchronize(context);
}

tw_status tw_sparse_plan_create(tw_context *context, const tw_sparse *a, const tw_sparse *b,
                                const tw_sparse_options *options, tw_sparse_plan **plan) {
    if (plan)
        *plan = NULL;
    TWI_TRY(twi_check_matrix(context, a, "a"));
    TWI_TRY(twi_check_matrix(context, b, "b"));
    if (!plan)
        return twi_fail(context, TW_ERROR_ARGUMENT, "plan is NULL");
    tw_sparse_plan *made = calloc(1, sizeof *made);
    if (!made)
        return twi_fail(context, TW_ERROR_MEMORY, "cannot allocate a plan");
    const tw_status status = make_plan(context, a, b, options, made);
    if (status == TW_OK)
        *plan = made;
    else
        tw_sparse_plan_destroy(made);
    return status;
}

void tw_sparse_plan_destroy(tw_sparse_plan *plan) {
    if (!plan)
        return;
    tw_sparse_destroy(plan->a);
    tw_sparse_destroy(plan->b);
    tw_sparse_destroy(plan->c);
    free(plan);
}

static tw_status check_plan(tw_context *context, const tw_sparse_plan *plan) {
    return twi_check_matrix(context, plan ? plan->c : NULL, "plan");
}

static tw_status add_zeros(tw_context *context, tw_bsr *c) {
    TWI_TRY(twi_allocate_on(context, context->device, twi_value_bytes(c), &c->values));
    TWI_TRY(twi_zero(context, c->values, twi_value_bytes(c)));
    return tw_context_synchronize(context);
}

tw_status tw_sparse_plan_result(tw_context *context, const tw_sparse_plan *plan, tw_sparse **c) {
    TWI_TRY(twi_check_result(context, c));
    TWI_TRY(check_plan(context, plan));
    tw_sparse *made = NULL;
    tw_status status = copy_pattern(context, plan->c, &made);
    if (status == TW_OK)
        status = add_zeros(context, &made->arrays);
    return twi_sparse_deliver(status, made, c);
}

static tw_status set_values(tw_context *context, tw_bsr *matrix, const void *values,
                            const char *name) {
    matrix->values = (void *)values;
    return twi_check_array(context, values, matrix->blocks, tw_dtype_size(matrix->dtype), name);
}

tw_status tw_sparse_plan_run(tw_context *context, const tw_sparse_plan *plan, const void *a_values,
                             const void *b_values, void *c_values) {
    TWI_TRY(check_plan(context, plan));
    twi_factors job = plan->job;
    TWI_TRY(set_values(context, &job.a, a_values, "a_values"));
    TWI_TRY(set_values(context, &job.b, b_values, "b_values"));
    TWI_TRY(set_values(context, &job.c, c_values, "c_values"));
    return tw_internal_sparse_values(context, job, plan->path, NULL);
}
