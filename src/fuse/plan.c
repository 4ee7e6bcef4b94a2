/* Divides a program into stages, each as long as its device can fuse, and keeps the plans. */
#include "fuse/plan.h"

#include <stdlib.h>

const char TWI_NO_MEMORY[] = "there is no memory";
static const char IS_ALONE[] = "one step alone gains nothing by fusion";

static void free_stage(twi_stage *stage) {
    free(stage->operands);
    free(stage->code);
}

static void free_plan(twi_plan *plan) {
    for (int i = 0; i < plan->stage_count; ++i)
        free_stage(&plan->stages[i]);
    free(plan->stages);
    free(plan->order);
    free(plan->values);
    free(plan->shared_inputs);
    free(plan->text);
    free(plan);
}

void tw_program_destroy(tw_program *program) {
    if (!program)
        return;
    while (program->plans) {
        twi_plan *plan = program->plans;
        program->plans = plan->next;
        free_plan(plan);
    }
    pthread_mutex_destroy(&program->lock);
    free(program->constants);
    free(program->steps);
    free(program);
}

/* Appends those positions as a fused stage, or gives the reason why they cannot be one. Without a
 * context it appends nothing. */
static const char *try_to_fuse(tw_context *context, twi_plan *plan, int first, int last) {
    if (!plan->target.fuses)
        return "they were asked for";
    if (*plan->fault)
        return plan->fault;
    if (plan->target.has_short_axes)
        return "no batch axis is long enough to fill a vector";
    if (last - first < 2)
        return IS_ALONE;
    twi_stage stage = {first, last, true,
                       .reports = plan->program->status && first == plan->shared_positions &&
                                  last == plan->positions};
    const char *reason = TWI_NO_MEMORY;
    if (twi_find_operands(plan, &stage) && !plan->target.capability)
        reason = twi_fuse_for_cpu(plan, &stage);
#ifdef TW_WITH_CUDA
    else if (stage.operands)
        reason = twi_fuse_for_gpu(context, plan, &stage);
#endif
    if (reason || !context)
        free_stage(&stage);
    else
        plan->stages[plan->stage_count++] = stage;
    return reason;
}

/* The reals that would pass through memory if a stage ended before that position. */
static int64_t reals_across(const twi_plan *plan, int position) {
    int64_t reals = 0;
    for (int s = 1; s < plan->program->count; ++s) {
        const twi_value *value = &plan->values[s];
        if (value->position >= plan->shared_positions && value->position < position &&
            value->last_use >= position)
            reals += twi_reals(&plan->program->steps[s]);
    }
    return reals;
}

/* The end of the longest stage that seems to fit, or of one at least half as long after which far
 * less is live, as between the turns of a loop. The ends that it tries thin out with the length. */
static int find_end(twi_plan *plan, int first, int limit, const char **reason) {
    enum { EVERY_LENGTH = 32, FAR_LESS = 4 };
    int last = limit;
    *reason = try_to_fuse(NULL, plan, first, last);
    while (*reason && *reason != TWI_NO_MEMORY && last > first + 2) {
        last -= 1 + (last - first) / EVERY_LENGTH;
        *reason = try_to_fuse(NULL, plan, first, last);
    }
    int best = last;
    int64_t least = reals_across(plan, last) / FAR_LESS;
    for (int end = last - 1; !*reason && least > 0 && end - first > (last - first) / 2; --end) {
        const int64_t reals = reals_across(plan, end);
        if (reals < least && !try_to_fuse(NULL, plan, first, end)) {
            best = end;
            least = reals;
        }
    }
    return best;
}

/* Where the compiler spills after all, the next try is half as long. */
static const char *fuse_from(tw_context *context, twi_plan *plan, int first, int limit) {
    const char *reason;
    do {
        const int last = find_end(plan, first, limit, &reason);
        if (reason)
            return reason;
        reason = try_to_fuse(context, plan, first, last);
        limit = first + (last - first) / 2;
    } while (reason && reason != TWI_NO_MEMORY && limit > first + 1);
    return reason;
}

/* A GPU splits what is too much for one kernel. A CPU fuses all or nothing, since its ordinary
 * calls stay in the cache too. */
static bool divide(tw_context *context, twi_plan *plan, int first, int end, const char *refusal) {
    const bool splits = plan->target.capability;
    while (first < end) {
        const char *reason =
            refusal ? refusal : (splits ? fuse_from : try_to_fuse)(context, plan, first, end);
        if (reason == TWI_NO_MEMORY)
            return false;
        if (reason)
            plan->stages[plan->stage_count++] = (twi_stage){first, first + 1, .reason = reason};
        first = plan->stages[plan->stage_count - 1].last;
        refusal = splits ? NULL : reason;
    }
    return true;
}

/* Whether the shared steps are too costly to repeat for each item. */
static bool shares_work(const twi_plan *plan) {
    enum { FEW_TERMS = 64 };
    int64_t terms = 0;
    for (int at = 0; at < plan->shared_positions && terms <= FEW_TERMS; ++at) {
        const twi_step *step = twi_step_at(plan, at), *a = &plan->program->steps[step->operands[0]];
        if (step->kind == TW_STEP_CALL)
            return true;
        terms += step->kind == TW_STEP_PRODUCT ? twi_reals(step) * a->cols : 0;
    }
    return terms > FEW_TERMS;
}

static bool make_stages(tw_context *context, twi_plan *plan) {
    twi_order_steps(plan, true);
    if (plan->shared_positions && !shares_work(plan)) {
        twi_order_steps(plan, false);
        const char *reason = try_to_fuse(context, plan, 0, plan->positions);
        if (!reason || reason == TWI_NO_MEMORY)
            return !reason;
        twi_order_steps(plan, true);
    }
    if (!divide(context, plan, 0, plan->shared_positions,
                plan->target.capability ? NULL : "one item fills no vector"))
        return false;
    plan->shared_stages = plan->stage_count;
    return divide(context, plan, plan->shared_positions, plan->positions, NULL);
}

static twi_plan *make_plan(tw_context *context, const tw_program *program, twi_target target,
                           const bool *shared_inputs) {
    const size_t steps = (size_t)program->count, inputs = (size_t)program->inputs;
    twi_plan *plan = malloc(sizeof *plan);
    if (!plan)
        return NULL;
    *plan = (twi_plan){program->plans,
                       program,
                       target,
                       .shared_inputs = calloc(inputs + 1, sizeof *plan->shared_inputs),
                       .values = calloc(steps, sizeof *plan->values),
                       .order = calloc(steps, sizeof *plan->order),
                       .stages = calloc(steps, sizeof *plan->stages)};
    if (plan->shared_inputs && plan->values && plan->order && plan->stages) {
        memcpy(plan->shared_inputs, shared_inputs, inputs * sizeof *shared_inputs);
        if (make_stages(context, plan) && twi_place_values(plan) && twi_describe_plan(plan))
            return plan;
    }
    free_plan(plan);
    return NULL;
}

static bool suits(const twi_plan *plan, twi_target target, const bool *shared_inputs) {
    const twi_target own = plan->target;
    return own.device == target.device && own.capability == target.capability &&
           own.shared_bytes == target.shared_bytes && own.fuses == target.fuses &&
           own.has_short_axes == target.has_short_axes &&
           memcmp(plan->shared_inputs, shared_inputs,
                  (size_t)plan->program->inputs * sizeof *shared_inputs) == 0;
}

tw_status twi_plan_for(tw_context *context, tw_program *program, twi_target target,
                       const bool *shared_inputs, const twi_plan **plan) {
    pthread_mutex_lock(&program->lock);
    twi_plan *found = program->plans;
    while (found && !suits(found, target, shared_inputs))
        found = found->next;
    if (!found) {
        found = make_plan(context, program, target, shared_inputs);
        program->plans = found ? found : program->plans;
    }
    pthread_mutex_unlock(&program->lock);
    *plan = found;
    return found ? TW_OK : twi_fail(context, TW_ERROR_MEMORY, "cannot allocate a program's plan");
}
