/* Staging for CPU kernels that put a matrix in each vector lane. A group of LANES matrices becomes
 * an array of vectors, its slots. A plan, made once for a run, lists the moves between an operand
 * and the slots, so one loop serves every size, triangle and layout. */
#ifndef TW_BATCHED_LANE_PLAN_H
#define TW_BATCHED_LANE_PLAN_H

#include "batched/batch.h"
#include "cpu/traffic.h"

/* Which slot holds entry (i, j). A lower triangle is packed by rows and followed by its spare slot,
 * which takes what is read of the other triangle and gives what is written there. */
typedef struct lane_shape {
    int rows, cols;
    bool triangle; /* otherwise column after column */
} lane_shape;

TWI_INLINE int triangle_slots(int n) { return (int)((unsigned)(n * (n + 1)) / 2); }

static inline int slot_of(lane_shape shape, int i, int j) {
    if (!shape.triangle)
        return j * shape.rows + i;
    return j <= i ? triangle_slots(i) + j : triangle_slots(shape.rows);
}

typedef struct lane_move {
    int64_t offset; /* within a matrix */
    uint16_t slots[PIECE];
} lane_move;

typedef struct lane_plan {
    lane_move *moves;
    int count;
    int width; /* elements in a move: PIECE where they are adjacent in memory, else 1 */
    int64_t batch_stride;
} lane_plan;

/* `moves` has room for rows * cols. A plan for reading leaves out the other triangle. */
static inline lane_plan lane_plan_make(twi_operand operand, lane_shape shape, bool reads,
                                       lane_move *moves) {
    const bool by_columns =
        shape.cols == 1 || twi_abs(operand.row_stride) < twi_abs(operand.col_stride);
    const int lines = by_columns ? shape.cols : shape.rows;
    const int length = by_columns ? shape.rows : shape.cols;
    const int64_t line_stride = by_columns ? operand.col_stride : operand.row_stride;
    const int64_t stride = by_columns ? operand.row_stride : operand.col_stride;
    /* A stretch is a line, or the whole matrix if its lines follow each other without gaps. */
    const int stretch = line_stride == length * stride ? lines * length : length;
    const int spare = shape.triangle ? triangle_slots(shape.rows) : -1;

    lane_plan plan = {moves, 0, stride == 1 && stretch >= PIECE ? PIECE : 1, operand.batch_stride};
    for (int start = 0; start < lines * length; start += stretch)
        for (int at = start; at < start + stretch; at += plan.width) {
            /* The last piece of a stretch steps back over the one before it. */
            const int first = (int)twi_min(at, start + stretch - plan.width);
            int line = first / length, along = first % length;
            lane_move *move = &moves[plan.count];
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

/* Moves happen in bursts of this many between steps of the memory traffic. */
enum { MOVES_PER_STEP = 8 };

TWI_INLINE void gather_pieces(const lane_plan *plan, const loose_real *group, vec *slots,
                              traffic *flow) {
    const int64_t stride = plan->batch_stride;
    for (const lane_move *move = plan->moves, *end = move + plan->count; move < end;) {
        for (const lane_move *pause = move + twi_min(MOVES_PER_STEP, end - move); move < pause;
             ++move) {
            vec square[PIECE];
#pragma GCC unroll 4
            for (int w = 0; w < PIECE; ++w)
                square[w] = vec_load_pieces(group + move->offset + w * stride, PIECE * stride);
            vec_transpose_pieces(square);
#pragma GCC unroll 4
            for (int w = 0; w < PIECE; ++w)
                slots[move->slots[w]] = square[w];
        }
        traffic_step(flow);
    }
}

TWI_INLINE void scatter_pieces(const lane_plan *plan, loose_real *group, const vec *slots,
                               traffic *flow) {
    const int64_t stride = plan->batch_stride;
    for (const lane_move *move = plan->moves, *end = move + plan->count; move < end;) {
        for (const lane_move *pause = move + twi_min(MOVES_PER_STEP, end - move); move < pause;
             ++move) {
            loose_real *to = group + move->offset;
            vec square[PIECE];
#pragma GCC unroll 4
            for (int w = 0; w < PIECE; ++w)
                square[w] = slots[move->slots[w]];
            vec_transpose_pieces(square);
#pragma GCC unroll 4
            for (int w = 0; w < PIECE; ++w)
                vec_store_pieces(to + w * stride, PIECE * stride, square[w]);
        }
        traffic_step(flow);
    }
}

/* A chunk: `matrices` matrices in groups of LANES, whose slots lie `pitch` apart. */
typedef struct lane_chunk {
    vec *slots;
    int pitch, matrices;
} lane_chunk;

static inline int groups_of(lane_chunk chunk) { return (chunk.matrices + LANES - 1) / LANES; }

/* An interleaved operand is one stream for each entry, too many for the hardware to follow. */
enum { MOVES_AHEAD = 8 };

TWI_INLINE void prefetch_interleaved(const lane_plan *plan, int k, const loose_real *first,
                                     int matrices) {
    const int later = k + MOVES_AHEAD;
    if (later < plan->count)
        for (int m = 0; m < matrices; m += CACHE_LINE / (int)sizeof(real))
            __builtin_prefetch(first + plan->moves[later].offset + m);
}

/* Lanes past the last matrix repeat it, so a tail runs through the same arithmetic. */
static inline void lane_gather(const lane_plan *plan, const loose_real *first, lane_chunk chunk,
                               traffic *flow) {
    const int full = chunk.matrices / LANES;
    int group = 0;
    if (plan->width == PIECE) {
        for (; group < full; ++group)
            gather_pieces(plan, first + plan->batch_stride * LANES * group,
                          chunk.slots + group * chunk.pitch, flow);
    } else if (plan->batch_stride == 1) {
        for (int k = 0; k < plan->count; ++k) {
            const loose_vec *from = (const loose_vec *)(first + plan->moves[k].offset);
            vec *to = chunk.slots + plan->moves[k].slots[0];
            prefetch_interleaved(plan, k, first, chunk.matrices);
            for (group = 0; group < full; ++group)
                to[group * chunk.pitch] = from[group];
        }
    }
    for (; group < groups_of(chunk); ++group) {
        const int lanes = (int)twi_min(LANES, chunk.matrices - group * LANES);
        vec *slots = chunk.slots + group * chunk.pitch;
        for (const lane_move *move = plan->moves; move < plan->moves + plan->count; ++move)
            for (int w = 0; w < plan->width; ++w) {
                const loose_real *from = first + plan->batch_stride * LANES * group + move->offset + w;
                vec *slot = &slots[move->slots[w]];
                *slot = vec_splat(from[(lanes - 1) * plan->batch_stride]);
                for (int lane = 0; lane < lanes - 1; ++lane)
                    ((real *)slot)[lane] = from[lane * plan->batch_stride];
            }
    }
}

static inline void lane_scatter(const lane_plan *plan, loose_real *first, lane_chunk chunk,
                                traffic *flow) {
    const int full = chunk.matrices / LANES;
    int group = 0;
    if (plan->width == PIECE) {
        for (; group < full; ++group)
            scatter_pieces(plan, first + plan->batch_stride * LANES * group,
                           chunk.slots + group * chunk.pitch, flow);
    } else if (plan->batch_stride == 1) {
        for (int k = 0; k < plan->count; ++k) {
            loose_vec *to = (loose_vec *)(first + plan->moves[k].offset);
            const vec *from = chunk.slots + plan->moves[k].slots[0];
            prefetch_interleaved(plan, k, first, chunk.matrices);
            for (group = 0; group < full; ++group)
                to[group] = from[group * chunk.pitch];
        }
    }
    for (; group < groups_of(chunk); ++group) {
        const int lanes = (int)twi_min(LANES, chunk.matrices - group * LANES);
        const vec *slots = chunk.slots + group * chunk.pitch;
        for (const lane_move *move = plan->moves; move < plan->moves + plan->count; ++move)
            for (int w = 0; w < plan->width; ++w) {
                loose_real *to = first + plan->batch_stride * LANES * group + move->offset + w;
                for (int lane = 0; lane < lanes; ++lane)
                    to[lane * plan->batch_stride] = ((const real *)&slots[move->slots[w]])[lane];
            }
    }
}

#endif
