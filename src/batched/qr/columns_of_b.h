/* How tiles reach the algorithms of this folder, and the right-hand sides a set at a time. */
#ifndef TW_BATCHED_QR_COLUMNS_OF_B_H
#define TW_BATCHED_QR_COLUMNS_OF_B_H

#include "batched/orthogonal/storage.h"
#include "batched/qr/operands.h"

#ifdef __CUDACC__
enum { COLUMN_SET = 32 };
#else
enum { COLUMN_SET = 8 };
#endif

/* A kernel's file defines these. A mover knows which matrix of the run a group has, or each lane.
 */
typedef struct mover mover;

/* Between a tile and the operand in that slot, from its column `first` on. */
TWI_KERNEL_INLINE void load_tile(thread_group group, const mover *moves, int slot, tile to,
                                 int64_t first);
TWI_KERNEL_INLINE void store_tile(thread_group group, const mover *moves, int slot, tile from,
                                  int64_t first);

TWI_KERNEL_INLINE void report_outcome(thread_group group, const mover *moves, number status,
                                      number rank);

/* Notes the other matrices for later, and stores nothing more for them. Returns false if the
 * group may stop. */
TWI_KERNEL_INLINE bool defer_unless(thread_group group, mover *moves, truth keeps);

TWI_KERNEL_INLINE void conjugate_tile(thread_group group, tile a) {
    TWI_ROLLED
    /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): a real build has no such loop */
    for (int j = group.owner; TWI_COMPLEX && j < a.cols; j += group.owners) {
        vector *column = vectors_of(column_of(a, j));
        TWI_PIPELINED
        for (int p = group.part; p < vectors_in(a.rows); p += group.parts)
            column[p] = conjugates(column[p]);
    }
    if (TWI_COMPLEX)
        barrier(group);
}

/* The columns of diagonal I, from `first` on. */
TWI_KERNEL_INLINE void set_identity(thread_group group, tile y, int first, number diagonal) {
    TWI_ROLLED
    for (int j = group.owner; j < y.cols; j += group.owners) {
        element *column = column_of(y, j);
        TWI_ROLLED
        for (int p = group.part; p < vectors_in(y.rows); p += group.parts) {
            vectors_of(column)[p] = zero_vector();
            if (p == vector_at(first + j))
                column[first + j] = from_real(diagonal);
        }
    }
    barrier(group);
}

/* Zeroes all but the first `rows`, and scales each column by a power of two so that its largest
 * entry is near 1. `scales` undo that, and are NaN for a column that is not finite. */
TWI_KERNEL_INLINE void normalize_columns(thread_group group, tile a, int rows, number *scales) {
    const vector zeros = zero_vector();
    TWI_ROLLED
    for (int first = 0; first < a.cols; first += group.owners) {
        const int j = first + group.owner, end = j < a.cols ? vectors_in(a.rows) : 0;
        vector largest = zeros, faults = zeros, *column = vectors_of(column_of(a, j));
        for (int i = rows; end && group.part == 0 && i < vectors_in(rows) * WIDTH; ++i)
            column_of(a, j)[i] = from_real(constant(0));
        TWI_ROLLED
        for (int p = vectors_in(rows) + group.part; p < end; p += group.parts)
            column[p] = zeros;
        warp_barrier();
        TWI_PIPELINED
        for (int p = group.part; p < end; p += group.parts) {
            largest = larger_magnitudes(largest, column[p]);
            faults = plus_times_real(faults, column[p], constant(0));
        }
        const number unscale = binade(largest_across(group.parts, largest_of(largest))) +
                               sum_across(group.parts, sum_of_parts(faults));
        const number scale = reciprocal(unscale);
        TWI_PIPELINED
        for (int p = group.part; p < end; p += group.parts)
            column[p] = times_real(column[p], scale);
        if (end && group.part == 0)
            scales[j] = unscale;
    }
    barrier(group);
}

/* A = scale A diag(scales) + fault. That also clears the sign of a
 * zero. Two powers of two are joined first unless their product is out of range. Then they lie on
 * one side of 1, and an entry passes nothing beyond its result. */
TWI_KERNEL_INLINE void unscale_columns(thread_group group, tile a, const number *scales,
                                       number scale, number fault) {
    TWI_ROLLED
    for (int j = group.owner; j < a.cols; j += group.owners) {
        const number own = scales[j];
        const truth joins = is_zero(binade(own * scale) - own * scale);
        const number first = choose(joins, constant(1), own),
                     second = choose(joins, own * scale, scale);
        vector *column = vectors_of(column_of(a, j));
        TWI_PIPELINED
        for (int p = group.part; p < vectors_in(a.rows); p += group.parts)
            column[p] = plus_times_real(broadcast(element_of(fault, fault)),
                                        times_real(column[p], first), second);
    }
    barrier(group);
}

/* Fills `b` with the columns from `first` on, normalized, and returns the part that they take. */
TWI_KERNEL_INLINE tile load_columns(thread_group group, const twi_run *run, const mover *moves,
                                    tile b, int64_t first, number *scales) {
    b.cols = (int)twi_min(b.cols, run->k - first);
    const tile given = {b.data, b.pitch, (int)twi_rows_of_b(run), b.cols};
    if (twi_inverts(run))
        set_identity(group, given, (int)first, constant(1));
    else
        load_tile(group, moves, TWI_B, given, first);
    normalize_columns(group, b, given.rows, scales);
    return b;
}

TWI_KERNEL_INLINE void store_columns(thread_group group, const twi_run *run, const mover *moves,
                                     tile x, int64_t first, const number *scales, number scale,
                                     number fault) {
    x.rows = (int)twi_rows_of_x(run);
    unscale_columns(group, x, scales, scale, fault);
    store_tile(group, moves, TWI_OUT, x, first);
}

#endif
