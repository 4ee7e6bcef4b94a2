/* Which values of a program are needed, for how long, and where they are stored. */
#include <stdlib.h>

#include "core/numbers.h"
#include "fuse/plan.h"

static bool computes(const twi_step *step) {
    return step->kind != TW_STEP_INPUT && step->kind != TW_STEP_CONSTANT &&
           step->kind != TW_STEP_RESULT && !twi_is_view(step);
}

static void mark_shared(twi_plan *plan, bool hoists) {
    const tw_program *program = plan->program;
    for (int s = 1; s < program->count; ++s) {
        const twi_step *step = &program->steps[s];
        twi_value *value = &plan->values[s];
        *value = (twi_value){.position = -1, .last_use = -1};
        value->is_shared = step->kind != TW_STEP_OUTPUT && (hoists || !computes(step));
        for (int i = 0; i < TW_MAX_STEP_OPERANDS && step->operands[i]; ++i)
            value->is_shared &= plan->values[step->operands[i]].is_shared;
        if (step->kind == TW_STEP_INPUT)
            value->is_shared = plan->shared_inputs[step->index];
        if (step->kind == TW_STEP_INPUT || step->kind == TW_STEP_CONSTANT) {
            value->storage = step->kind == TW_STEP_INPUT ? TWI_IN_OPERAND : TWI_IN_SHARED;
            value->place = step->index;
        }
    }
}

/* A value is computed straight into its output where it can be. Otherwise the output is a copy. */
static void place_output(twi_plan *plan, int s) {
    const twi_step *steps = plan->program->steps;
    int source = steps[s].operands[0];
    const bool is_transposed = steps[source].kind == TW_STEP_TRANSPOSE;
    source = is_transposed ? steps[source].operands[0] : source;
    twi_value *value = &plan->values[source];
    if (value->storage || value->is_shared || twi_is_view(&steps[source]))
        value = &plan->values[s];
    else
        value->is_transposed = is_transposed;
    value->is_live = true;
    value->storage = TWI_IN_OPERAND;
    value->place = plan->program->inputs + steps[s].index;
}

void twi_order_steps(twi_plan *plan, bool hoists) {
    const tw_program *program = plan->program;
    twi_value *values = plan->values;
    mark_shared(plan, hoists);
    values[program->status].is_live = true;
    for (int s = program->count - 1; s > 0; --s) {
        const twi_step *step = &program->steps[s];
        if (step->kind == TW_STEP_OUTPUT)
            place_output(plan, s);
        for (int i = 0; values[s].is_live && i < TW_MAX_STEP_OPERANDS; ++i)
            values[step->operands[i]].is_live = true;
    }
    plan->positions = 0;
    for (int is_shared = 1; is_shared >= 0; --is_shared) {
        plan->shared_positions = plan->positions;
        for (int s = 1; s < program->count; ++s) {
            const twi_step *step = &program->steps[s];
            if (!values[s].is_live || !computes(step) || values[s].is_shared != is_shared)
                continue;
            for (int result = 0; result <= twi_results_of(step); ++result)
                values[s + result].position = plan->positions;
            for (int i = 0; i < TW_MAX_STEP_OPERANDS && step->operands[i]; ++i)
                values[twi_under_views(program, step->operands[i])].last_use = plan->positions;
            plan->order[plan->positions++] = s;
        }
    }
    values[twi_under_views(program, program->status)].last_use = plan->positions;
}

/* A stage reads a value whole, even through a view, unless that takes a small part of much. */
static int read_through(const tw_program *program, int s) {
    enum { MUCH = 64, SMALL_PART = 4 };
    const int whole = twi_under_views(program, s);
    const int64_t entries = twi_entries(&program->steps[whole]);
    return entries > MUCH && entries > SMALL_PART * twi_entries(&program->steps[s]) ? s : whole;
}

static void add_input(const twi_plan *plan, twi_stage *stage, int s) {
    const int whole = twi_under_views(plan->program, s), input = read_through(plan->program, s);
    if (plan->program->steps[whole].kind == TW_STEP_CONSTANT ||
        plan->values[whole].position >= stage->first)
        return;
    for (int i = 0; i < stage->inputs; ++i)
        if (stage->operands[i] == input || stage->operands[i] == whole)
            return;
    stage->operands[stage->inputs++] = input;
}

bool twi_find_operands(const twi_plan *plan, twi_stage *stage) {
    const tw_program *program = plan->program;
    stage->operands = malloc((size_t)program->count * sizeof *stage->operands);
    if (!stage->operands)
        return false;
    stage->inputs = 0;
    for (int at = stage->first; at < stage->last; ++at)
        for (int i = 0; i < TW_MAX_STEP_OPERANDS && twi_step_at(plan, at)->operands[i]; ++i)
            add_input(plan, stage, twi_step_at(plan, at)->operands[i]);
    if (stage->reports)
        add_input(plan, stage, program->status);
    stage->operand_count = stage->inputs;
    for (int at = stage->first; at < stage->last; ++at)
        for (int s = plan->order[at], last = s + twi_results_of(twi_step_at(plan, at)); s <= last;
             ++s)
            if (plan->values[s].storage ||
                (plan->values[s].last_use >= stage->last && !stage->reports))
                stage->operands[stage->operand_count++] = s;
    return true;
}

/* The lowest place where a value meets none of `held`, which is sorted by place and takes it. */
static void place_in_round(twi_plan *plan, int s, int *held, int *count) {
    const twi_step *steps = plan->program->steps;
    int64_t place = 0;
    int at = 0;
    for (; at < *count && plan->values[held[at]].place < place + twi_entries(&steps[s]); ++at)
        place = plan->values[held[at]].place + twi_entries(&steps[held[at]]);
    memmove(held + at + 1, held + at, (size_t)((*count)++ - at) * sizeof *held);
    held[at] = s;
    plan->values[s].storage = TWI_IN_ROUND;
    plan->values[s].place = place;
    plan->round_entries = twi_max(plan->round_entries, place + twi_entries(&steps[s]));
}

static void place(twi_plan *plan, int s, int *held, int *count) {
    enum { ALIGNED_ENTRIES = 16 };
    twi_value *value = &plan->values[s];
    if (value->storage)
        return;
    if (!value->is_shared) {
        place_in_round(plan, s, held, count);
        return;
    }
    value->storage = TWI_IN_SHARED;
    value->place = twi_round_up(plan->shared_entries, ALIGNED_ENTRIES);
    plan->shared_entries = value->place + twi_entries(&plan->program->steps[s]);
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

bool twi_place_values(twi_plan *plan) {
    int *held = calloc((size_t)plan->program->count, sizeof *held), count = 0;
    if (!held)
        return false;
    plan->stores_constants = stores_constants(plan);
    plan->shared_entries = plan->stores_constants ? plan->program->constant_count : 0;
    for (const twi_stage *stage = plan->stages; stage < plan->stages + plan->stage_count; ++stage) {
        const int s = plan->order[stage->first],
                  results = twi_results_of(twi_step_at(plan, stage->first));
        for (int i = stage->inputs; i < stage->operand_count; ++i)
            place(plan, stage->operands[i], held, &count);
        if (!stage->is_fused && !results)
            place(plan, s, held, &count);
        for (int i = 0; !stage->is_fused && i < results; ++i) {
            const tw_operation *operation = plan->program->steps[s].operation;
            if (plan->values[s + 1 + i].is_live ||
                !operation->operands[operation->input_count + i].is_optional)
                place(plan, s + 1 + i, held, &count);
        }
        int kept = 0;
        for (int i = 0; i < count; ++i)
            if (plan->values[held[i]].last_use >= stage->last)
                held[kept++] = held[i];
        count = kept;
    }
    free(held);
    return true;
}
