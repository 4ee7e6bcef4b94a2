/* Which values of a program are needed, by which steps, and for how long. */
#include <stdlib.h>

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
