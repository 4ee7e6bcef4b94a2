/* Gives a place to each value that passes from one stage to another. Those of a round share the
 * workspace, by first fit. */
#include <stdlib.h>

#include "core/numbers.h"
#include "fuse/plan.h"

/* The lowest place where a value meets none of `held`, which is sorted by place and takes it. */
static void place_in_round(twi_plan *plan, int s, int *held, int *count) {
    const twi_step *steps = plan->program->steps;
    int64_t place = 0;
    int at = 0;
    for (; at < *count && plan->values[held[at]].place < place + twi_reals(&steps[s]); ++at)
        place = twi_round_up(plan->values[held[at]].place + twi_reals(&steps[held[at]]),
                             twi_step_parts(&steps[s]));
    memmove(held + at + 1, held + at, (size_t)((*count)++ - at) * sizeof *held);
    held[at] = s;
    plan->values[s].storage = TWI_IN_ROUND;
    plan->values[s].place = place;
    plan->round_reals = twi_max(plan->round_reals, place + twi_reals(&steps[s]));
}

static void place(twi_plan *plan, int s, int *held, int *count) {
    enum { ALIGNED_REALS = 16 };
    twi_value *value = &plan->values[s];
    if (value->storage)
        return;
    if (!value->is_shared) {
        place_in_round(plan, s, held, count);
        return;
    }
    value->storage = TWI_IN_SHARED;
    value->place = twi_round_up(plan->shared_reals, ALIGNED_REALS);
    plan->shared_reals = value->place + twi_reals(&plan->program->steps[s]);
}

static bool is_constant(const tw_program *program, int s) {
    return program->steps[twi_under_views(program, s)].kind == TW_STEP_CONSTANT;
}

/* Fused stages have their constants in their code. */
static bool stores_constants(const twi_plan *plan) {
    bool reads = is_constant(plan->program, plan->program->status);
    for (const twi_stage *stage = plan->stages; stage < plan->stages + plan->stage_count; ++stage)
        for (int i = 0; !stage->is_fused && i < TW_MAX_STEP_OPERANDS; ++i)
            reads |= is_constant(plan->program, twi_step_at(plan, stage->first)->operands[i]);
    return reads;
}

/* Whether the stage is a product that the next adds to a value, or subtracts from it, and nothing
 * else needs either of the two. */
static bool can_add_in_place(const twi_plan *plan, const twi_stage *stage) {
    const tw_program *program = plan->program;
    const int s = plan->order[stage->first];
    const twi_step *product = &program->steps[s], *sum = twi_step_at(plan, stage->last);
    const int other = sum->operands[sum->operands[0] == s];
    if (stage[0].is_fused || stage[1].is_fused || stage[1].last > stage->last + 1 ||
        product->kind != TW_STEP_PRODUCT || other == s ||
        !(sum->operands[1] == s ? sum->kind == TW_STEP_ADD || sum->kind == TW_STEP_SUBTRACT
                                : sum->operands[0] == s && sum->kind == TW_STEP_ADD))
        return false;
    for (int i = 0; i < 2; ++i) {
        const twi_value *term = &plan->values[sum->operands[i]];
        if (term->storage || term->is_shared || term->last_use != stage->last ||
            twi_entries(&program->steps[sum->operands[i]]) != twi_entries(sum) ||
            program->steps[sum->operands[i]].is_complex != sum->is_complex ||
            twi_under_views(program, product->operands[i]) == other)
            return false;
    }
    return true;
}

/* From the last, so that an output is handed back along a chain of them. */
static void join_sums(twi_plan *plan) {
    for (int i = plan->stage_count - 2; i >= plan->shared_stages; --i) {
        twi_stage *stage = &plan->stages[i];
        if (!can_add_in_place(plan, stage))
            continue;
        const twi_value *sum = &plan->values[plan->order[stage->last++]];
        twi_value *addend = &plan->values[twi_addend_of(plan, stage)];
        addend->is_added_to = true;
        addend->is_transposed = sum->is_transposed;
        addend->storage = sum->storage;
        addend->place = sum->place;
        memmove(stage + 1, stage + 2, (size_t)(--plan->stage_count - i - 1) * sizeof *stage);
    }
}

static void place_stage(twi_plan *plan, const twi_stage *stage, int *held, int *count) {
    const int s = plan->order[stage->last - 1], addend = twi_addend_of(plan, stage);
    const twi_step *step = &plan->program->steps[s];
    if (stage->is_fused) {
        for (int i = stage->inputs; i < stage->operand_count; ++i)
            place(plan, stage->operands[i], held, count);
    } else if (addend) {
        plan->values[s].storage = plan->values[addend].storage;
        plan->values[s].place = plan->values[addend].place;
        for (int i = 0; i < *count; ++i)
            held[i] = held[i] == addend ? s : held[i];
    } else if (step->kind == TW_STEP_CALL) {
        const tw_operand *outputs = step->operation->operands + step->operation->input_count;
        for (int i = 0; i < twi_results_of(step); ++i)
            if (plan->values[s + 1 + i].is_live || !outputs[i].is_optional)
                place(plan, s + 1 + i, held, count);
    } else {
        place(plan, s, held, count);
    }
}

bool twi_place_values(twi_plan *plan) {
    int *held = calloc((size_t)plan->program->count, sizeof *held), count = 0;
    if (!held)
        return false;
    join_sums(plan);
    plan->stores_constants = stores_constants(plan);
    plan->shared_reals = plan->stores_constants ? plan->program->constant_count : 0;
    for (const twi_stage *stage = plan->stages; stage < plan->stages + plan->stage_count; ++stage) {
        place_stage(plan, stage, held, &count);
        int kept = 0;
        for (int i = 0; i < count; ++i)
            if (plan->values[held[i]].last_use >= stage->last)
                held[kept++] = held[i];
        count = kept;
    }
    free(held);
    return true;
}
