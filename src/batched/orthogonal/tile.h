/* A matrix by columns, and the steps on it that need no inner product. Rows past the last, up to a
 * whole vector, are zero. Every function leaves its writes visible to the whole group. */
#ifndef TW_BATCHED_ORTHOGONAL_TILE_H
#define TW_BATCHED_ORTHOGONAL_TILE_H

#include "batched/orthogonal/arithmetic.h"

typedef struct tile {
    element *data;
    int pitch, rows, cols;
} tile;

TWI_KERNEL_INLINE element *column_of(tile a, int j) { return a.data + (int64_t)j * a.pitch; }
TWI_KERNEL_INLINE vector *vectors_of(element *column) { return (vector *)column; }
TWI_KERNEL_INLINE element *elements_at(number *memory) { return (element *)memory; }
TWI_KERNEL_INLINE int vector_at(int row) { return (int)((unsigned)row / WIDTH); }
TWI_KERNEL_INLINE int vectors_in(int rows) { return vector_at(rows + WIDTH - 1); }

/* Column j becomes `diagonal` times e_j. */
TWI_KERNEL_INLINE void set_unit_column(thread_group group, tile a, int j, number diagonal) {
    element *column = column_of(a, j);
    TWI_ROLLED
    for (int p = group.thread; p < vectors_in(a.rows); p += group.threads) {
        vectors_of(column)[p] = zero_vector();
        if (p == vector_at(j))
            column[j] = from_real(diagonal);
    }
    barrier(group);
}

/* Makes the matrix Hermitian, from its lower triangle and its diagonal's real part. */
TWI_KERNEL_INLINE void mirror_lower(thread_group group, tile a) {
    TWI_ROLLED
    /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): a real build has no such loop */
    for (int j = group.thread; TWI_COMPLEX && j < a.cols; j += group.threads)
        column_of(a, j)[j] = from_real(real_part(column_of(a, j)[j]));
    for (int j = 1; j < a.cols; ++j) {
        TWI_ROLLED
        for (int i = group.thread; i < j; i += group.threads)
            column_of(a, j)[i] = conjugate(column_of(a, i)[j]);
    }
    barrier(group);
}

/* `unscale` undoes the scaling, and `fault` is 0, or NaN for a matrix that is not finite. */
typedef struct scaling {
    number unscale, fault;
} scaling;

/* The sum of every real and imaginary part. */
TWI_KERNEL_INLINE number sum_of_parts(vector x) {
    const element sum = sum_of(x);
    if (TWI_COMPLEX)
        return real_part(sum) + imaginary_part(sum);
    return real_part(sum);
}

/* Scales a matrix that was just loaded by a power of two, so that its largest entry is near 1. */
TWI_KERNEL_INLINE scaling normalize_tile(thread_group group, tile a) {
    const int vectors = vectors_in(a.rows);
    TWI_ROLLED
    for (int j = group.thread; j < a.cols; j += group.threads) {
        TWI_ROLLED
        for (int i = a.rows; i < vectors * WIDTH; ++i)
            column_of(a, j)[i] = from_real(constant(0));
    }
    barrier(group);
    vector largest = zero_vector(), faults = zero_vector();
    TWI_ROLLED
    for (int p = group.lane; p < vectors; p += group.lanes) {
        TWI_PIPELINED
        for (int j = 0; j < a.cols; ++j) {
            const vector x = vectors_of(column_of(a, j))[p];
            largest = larger_magnitudes(largest, x);
            faults = plus_times_real(faults, x, constant(0));
        }
    }
    const scaling found = {binade(largest_across(group.lanes, largest_of(largest))),
                           sum_across(group.lanes, sum_of_parts(faults))};
    /* NaN throughout ends the iteration at once. */
    const number scale = reciprocal(found.unscale) + found.fault;
    barrier(group);
    TWI_ROLLED
    for (int j = group.owner; j < a.cols; j += group.owners) {
        TWI_PIPELINED
        for (int p = group.part; p < vectors; p += group.parts)
            vectors_of(column_of(a, j))[p] = times_real(vectors_of(column_of(a, j))[p], scale);
    }
    barrier(group);
    return found;
}

TWI_KERNEL_INLINE void combine_vectors(int count, int step, tile a, int first,
                                       const element *weights, int p, vector *sums) {
    vector sum[VECTORS_AT_ONCE];
    TWI_UNROLL
    for (int q = 0; q < count; ++q)
        sum[q] = zero_vector();
    TWI_PIPELINED
    for (int j = first; j < a.cols; ++j) {
        const vector weight = broadcast(weights[j]), *column = vectors_of(column_of(a, j)) + p;
        TWI_UNROLL
        for (int q = 0; q < count; ++q)
            sum[q] = plus_product(sum[q], column[q * step], weight);
    }
    TWI_UNROLL
    for (int q = 0; q < count; ++q)
        sums[p + q * step] = sum[q];
}

/* y = A[first:, first:] weights[first:]. Rows that share a vector with row `first` get a sum too.
 */
TWI_KERNEL_INLINE void combine_columns(thread_group group, tile a, int first,
                                       const element *weights, element *y) {
    const int step = group.threads, end = vectors_in(a.rows);
    const int splits = splits_for(group, end - vector_at(first));
    int p = vector_at(first) + group.thread / splits;
    if (splits > 1) {
        vector sum = zero_vector();
        TWI_PIPELINED
        for (int j = first + group.thread % splits; p < end && j < a.cols; j += splits)
            sum = plus_product(sum, vectors_of(column_of(a, j))[p], broadcast(weights[j]));
        sum = sum_vectors_across(splits, sum);
        if (p < end && group.thread % splits == 0)
            vectors_of(y)[p] = sum;
        p = end;
    }
    TWI_ROLLED
    for (; p + (VECTORS_AT_ONCE - 1) * step < end; p += VECTORS_AT_ONCE * step)
        combine_vectors(VECTORS_AT_ONCE, step, a, first, weights, p, vectors_of(y));
    TWI_ROLLED
    for (; VECTORS_AT_ONCE > 1 && p < end; p += step)
        combine_vectors(1, step, a, first, weights, p, vectors_of(y));
    barrier(group);
}

/* column = factor column, by one thread. Adding +0 clears the sign of a zero, which depends on how
 * long the neighbouring matrices iterate. */
TWI_KERNEL_INLINE void finish_column(element *column, int rows, element factor) {
    TWI_PIPELINED
    for (int p = 0; p < vectors_in(rows); ++p)
        vectors_of(column)[p] =
            plus_product(zero_vector(), vectors_of(column)[p], broadcast(factor));
}

#endif
