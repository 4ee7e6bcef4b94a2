/* Gives each operand of a generated kernel its place in a warp's shared memory. */
#include "core/numbers.h"
#include "fuse/gpu/source.h"

enum { LINE_BYTES = 128 };

int64_t twi_staged_bytes(const twi_plan *plan, int s) {
    const twi_step *step = &plan->program->steps[s];
    const int64_t bytes =
        twi_reals(step) * (int64_t)tw_dtype_size(step->is_index ? TW_I32 : plan->program->dtype);
    const bool is_padded = bytes % VECTOR_BYTES == 0 && bytes >= LINE_BYTES;
    return WARP * (is_padded ? bytes | VECTOR_BYTES : bytes);
}

/* For an input the last place in the code where it is read, and for an output the first. */
static void find_accesses(const twi_scalar_code *code, int *accesses) {
    for (int at = 0; at < code->length; ++at) {
        const twi_node *node = &code->nodes[code->order[at]];
        const twi_node *store = node->spilled_to ? &code->nodes[node->spilled_to] : node;
        if (store->kind == TWI_STORE && !accesses[store->operand])
            accesses[store->operand] = at + 1;
        for (int i = 0; i < node->count; ++i) {
            const twi_node *argument = &code->nodes[twi_arguments_of(code, code->order[at])[i]];
            if (argument->kind == TWI_LOAD)
                accesses[argument->operand] = at + 1;
        }
    }
}

twi_staging twi_plan_staging(const twi_plan *plan, const twi_stage *stage,
                             const twi_scalar_code *code) {
    twi_staging made = {.bytes = 0};
    int accesses[TWI_KERNEL_OPERANDS] = {0}, ends[TWI_KERNEL_OPERANDS] = {0};
    find_accesses(code, accesses);
    /* Inputs lie in the order in which they are freed. Then come the outputs, the largest first. */
    for (int placed = 0; placed < stage->operand_count; ++placed) {
        const bool is_input = placed < stage->inputs;
        int o = -1;
        for (int x = is_input ? 0 : stage->inputs;
             x < (is_input ? stage->inputs : stage->operand_count); ++x)
            if (!ends[x] && (o < 0 || (is_input ? accesses[x] < accesses[o]
                                                : twi_staged_bytes(plan, stage->operands[x]) >
                                                      twi_staged_bytes(plan, stage->operands[o]))))
                o = x;
        const int64_t all = twi_staged_bytes(plan, stage->operands[o]);
        const int bytes =
            (int)(twi_is_staged_once(plan, stage, o) ? twi_round_up(all / WARP, VECTOR_BYTES)
                                                     : all);
        int offset = 0;
        for (int x = 0; x < stage->operand_count; ++x)
            if (ends[x] > offset && made.offsets[x] < offset + bytes &&
                (is_input || x >= stage->inputs || accesses[x] >= accesses[o])) {
                offset = ends[x];
                x = -1;
            }
        made.offsets[o] = offset;
        ends[o] = offset + bytes;
        made.bytes = (int)twi_max(made.bytes, twi_round_up(ends[o], LINE_BYTES));
    }
    /* Small blocks pack shared memory tightly, but too small ones start too slowly. */
    made.warps = made.bytes <= 6 * 1024 ? 4 : made.bytes <= 12 * 1024 ? 2 : 1;
    return made;
}
