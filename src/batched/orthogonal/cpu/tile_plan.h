/* The plan that packs an operand into a tile of the compact layout, or unpacks it. */
#ifndef TW_BATCHED_ORTHOGONAL_CPU_TILE_PLAN_H
#define TW_BATCHED_ORTHOGONAL_CPU_TILE_PLAN_H

#include "batched/cpu/compact_layout.h"
#include "batched/orthogonal/storage.h"

/* For entries of `parts` numbers. It takes its moves from *moves on. */
static inline compact_plan plan_of_parts(int parts, twi_operand operand, region r,
                                         compact_move **moves) {
    if (!operand.data || r.cols == 0)
        return (compact_plan){0};
    const compact_plan plan =
        compact_plan_of(parts, operand, (compact_shape){r.rows, r.cols, false}, false, *moves);
    for (int k = 0; k < plan.count; ++k)
        for (uint16_t *slot = plan.moves[k].slots; slot < plan.moves[k].slots + plan.width; ++slot)
            *slot =
                (uint16_t)(r.offset / parts + (int64_t)(*slot / r.rows) * r.pitch + *slot % r.rows);
    *moves += plan.count;
    return plan;
}

static inline compact_plan plan_for(twi_operand operand, region r, compact_move **moves) {
    return plan_of_parts(ELEMENT_NUMBERS, operand, r, moves);
}

#endif
