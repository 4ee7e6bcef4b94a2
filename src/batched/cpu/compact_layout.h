/* The compact layout, as in MKL: a group of LANES matrices is an array of vectors, its slots, with
 * a matrix in each lane. A plan, made once for a run, lists the moves between an operand and the
 * slots, so one loop serves every size, triangle and layout. Entries move as their `parts` reals,
 * so the transposes that fill the lanes also separate real from imaginary parts. */
#ifndef TW_BATCHED_CPU_COMPACT_LAYOUT_H
#define TW_BATCHED_CPU_COMPACT_LAYOUT_H

#include "batched/cpu/operand.h"
#include "cpu/traffic.h"

/* Which slot holds entry (i, j). A lower triangle is packed by rows and followed by its spare slot,
 * which takes what is read of the other triangle and gives what is written there. */
typedef struct compact_shape {
    int rows, cols;
    bool triangle; /* otherwise column after column */
} compact_shape;

TWI_INLINE int triangle_slots(int n) { return (int)((unsigned)(n * (n + 1)) / 2); }

static inline int slot_of(compact_shape shape, int i, int j) {
    if (!shape.triangle)
        return j * shape.rows + i;
    return j <= i ? triangle_slots(i) + j : triangle_slots(shape.rows);
}

typedef struct compact_move {
    int64_t offset; /* entries, within a matrix */
    uint16_t slots[PIECE];
} compact_move;

typedef struct compact_plan {
    compact_move *moves;
    int count;
    int width; /* entries in a move: 16 bytes where they are adjacent in memory, else 1 */
    int64_t batch_stride;
} compact_plan;

/* `parts` is that of the operand's entries, and `moves` has room for rows * cols. A plan for
 * reading leaves out the other triangle. */
static inline compact_plan compact_plan_of(int parts, twi_operand operand, compact_shape shape,
                                           bool reads, compact_move *moves) {
    const bool by_columns =
        shape.cols == 1 || twi_abs(operand.row_stride) < twi_abs(operand.col_stride);
    const int lines = by_columns ? shape.cols : shape.rows;
    const int length = by_columns ? shape.rows : shape.cols;
    const int64_t line_stride = by_columns ? operand.col_stride : operand.row_stride;
    const int64_t stride = by_columns ? operand.row_stride : operand.col_stride;
    /* A segment is a row or column, or the whole matrix if these have no gaps between them. */
    const int segment = line_stride == length * stride ? lines * length : length;
    const int spare = shape.triangle ? triangle_slots(shape.rows) : -1;

    compact_plan plan = {moves, 0, stride == 1 && segment >= PIECE / parts ? PIECE / parts : 1,
                         operand.batch_stride};
    for (int start = 0; start < lines * length; start += segment)
        for (int at = start; at < start + segment; at += plan.width) {
            /* The last move of a segment overlaps the one before it. */
            const int first = (int)twi_min(at, start + segment - plan.width);
            int line = first / length, along = first % length;
            compact_move *move = &moves[plan.count];
            move->offset = line * line_stride + along * stride;
            bool needed = !reads;
            for (int w = 0; w < plan.width; ++w) {
                const int slot =
                    by_columns ? slot_of(shape, along, line) : slot_of(shape, line, along);
                move->slots[w] = (uint16_t)slot;
                needed |= slot != spare;
                if (++along == length) {
                    along = 0;
                    ++line;
                }
            }
            plan.count += needed;
        }
    return plan;
}

static inline compact_plan compact_plan_make(twi_operand operand, compact_shape shape, bool reads,
                                             compact_move *moves) {
    return compact_plan_of(PARTS, operand, shape, reads, moves);
}

/* A chunk: `matrices` matrices in groups of LANES, whose slots lie `pitch` apart. */
typedef struct compact_chunk {
    scalar_vec *slots;
    int pitch, matrices;
} compact_chunk;

static inline int groups_of(compact_chunk chunk) { return (chunk.matrices + LANES - 1) / LANES; }

/* info = 0 for a whole chunk. Failures are rare, and are written over it. */
static inline void compact_clear_info(const twi_run *run, compact_chunk chunk, int64_t first) {
    if (run->info.data && run->info.batch_stride == 1)
        memset((int32_t *)run->info.data + first, 0, (size_t)chunk.matrices * sizeof(int32_t));
    else
        report(run, first, chunk.matrices, 0);
}

/* The iterations of a short loop between calls of traffic_step. */
enum { BURST = 8 };

TWI_INLINE vec *group_vectors(compact_chunk chunk, int group) {
    return (vec *)(chunk.slots + group * chunk.pitch);
}

TWI_INLINE void move_transposed(bool packs, int parts, compact_move move, loose_real *first,
                                int64_t stride, compact_chunk chunk, int group) {
    loose_real *entries = first + parts * (stride * LANES * group + move.offset);
    vec *slots = group_vectors(chunk, group), columns[PIECE];
    if (packs)
        vec_load_transposed(entries, parts * stride, columns);
#pragma GCC unroll 4
    for (int p = 0; p < PIECE; ++p) {
        if (packs)
            slots[parts * move.slots[p / parts] + p % parts] = columns[p];
        else
            columns[p] = slots[parts * move.slots[p / parts] + p % parts];
    }
    if (!packs)
        vec_store_transposed(entries, parts * stride, columns);
}

/* The longer of the two loops, over groups and over moves, goes inside. */
TWI_INLINE void move_contiguous(bool packs, int parts, compact_plan plan, loose_real *first,
                                compact_chunk chunk, int groups, traffic *flow) {
    int group = 0;
    for (; plan.count < BURST && group + BURST <= groups; group += BURST)
        for (int k = 0; k < plan.count; ++k) {
            const compact_move move = plan.moves[k];
#pragma GCC unroll 1
            for (int g = group; g < group + BURST; ++g)
                move_transposed(packs, parts, move, first, plan.batch_stride, chunk, g);
            traffic_step(flow);
        }
    for (; group < groups; ++group)
        for (int k = 0; k < plan.count;) {
            for (const int pause = (int)twi_min(k + BURST, plan.count); k < pause; ++k)
                move_transposed(packs, parts, plan.moves[k], first, plan.batch_stride, chunk,
                                group);
            traffic_step(flow);
        }
}

/* An interleaved operand is one stream for each entry, too many for the hardware prefetcher. */
enum { PREFETCH_MOVES = 16 };

TWI_INLINE void move_interleaved(bool packs, int parts, compact_plan plan, loose_real *first,
                                 compact_chunk chunk, int groups, traffic *flow) {
    for (int k = 0; k < plan.count; ++k) {
        for (int m = 0; k + PREFETCH_MOVES < plan.count && m < parts * chunk.matrices;
             m += CACHE_LINE / (int)sizeof(real))
            __builtin_prefetch(first + parts * plan.moves[k + PREFETCH_MOVES].offset + m);
        loose_vec *entry = (loose_vec *)(first + parts * plan.moves[k].offset);
        vec *slot = group_vectors(chunk, 0) + parts * plan.moves[k].slots[0];
        for (int group = 0; group < groups; ++group, slot += PARTS * chunk.pitch) {
            if (parts == 1 && packs)
                *slot = entry[group];
            else if (parts == 1)
                entry[group] = *slot;
            else if (packs)
                *(scalar_vec *)slot = svec_load((loose_scalar *)entry + group * LANES);
            else
                svec_store((loose_scalar *)entry + group * LANES, *(scalar_vec *)slot);
        }
    }
    traffic_step(flow);
}

/* Lanes past the last matrix repeat it, so a tail runs through the same arithmetic. */
TWI_INLINE void move_elements(bool packs, int parts, compact_plan plan, loose_real *group,
                              vec *slots, int lanes) {
    const int64_t stride = parts * plan.batch_stride;
    for (int k = 0; k < plan.count; ++k)
        for (int p = 0; p < parts * plan.width; ++p) {
            loose_real *entry = group + parts * plan.moves[k].offset + p;
            vec *slot = &slots[parts * plan.moves[k].slots[p / parts] + p % parts];
            if (packs)
                *slot = vec_splat(entry[(lanes - 1) * stride]);
            for (int lane = 0; lane < lanes; ++lane, entry += stride) {
                if (packs)
                    ((loose_real *)slot)[lane] = *entry;
                else
                    *entry = ((loose_real *)slot)[lane];
            }
        }
}

TWI_INLINE void move_chunk(bool packs, int parts, compact_plan plan, loose_real *first,
                           compact_chunk chunk, traffic *flow) {
    int group = chunk.matrices / LANES;
    if (parts * plan.width == PIECE && (parts < PIECE || plan.batch_stride != 1))
        move_contiguous(packs, parts, plan, first, chunk, group, flow);
    else if (plan.batch_stride == 1)
        move_interleaved(packs, parts, plan, first, chunk, group, flow);
    else
        group = 0;
    for (; group < groups_of(chunk); ++group)
        move_elements(packs, parts, plan, first + parts * plan.batch_stride * LANES * group,
                      group_vectors(chunk, group),
                      (int)twi_min(LANES, chunk.matrices - group * LANES));
}

static inline void compact_pack(const compact_plan *plan, loose_scalar *first, compact_chunk chunk,
                                traffic *flow) {
    move_chunk(true, PARTS, *plan, (loose_real *)first, chunk, flow);
}

static inline void compact_unpack(const compact_plan *plan, loose_scalar *first,
                                  compact_chunk chunk, traffic *flow) {
    move_chunk(false, PARTS, *plan, (loose_real *)first, chunk, flow);
}

#endif
