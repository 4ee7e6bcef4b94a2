/* Forward and back substitution on a column of vectors, for Cholesky, LU and triangular solves. The
 * lanes are different systems, each with a matrix of its own, or right-hand sides of one matrix. */
#ifndef TW_BATCHED_TRIANGULAR_CPU_SUBSTITUTION_H
#define TW_BATCHED_TRIANGULAR_CPU_SUBSTITUTION_H

#include "batched/cpu/compact_layout.h"
#include "batched/triangular/cpu/divider.h"

/* Sums at once: enough to hide the latency of a multiply-add. */
enum { SUBSTITUTE_ROWS = 8 / PARTS };

typedef enum storage {
    STRIDED_SCALARS,
    STRIDED_VECTORS,
    PACKED_VECTORS /* a lower triangle by rows, whose transpose is the upper one */
} storage;

/* What `diagonal` has for each row: nothing, a divider, or a vector to multiply by. */
typedef enum diagonal_kind { UNIT_DIAGONAL, DIVIDERS, RECIPROCALS } diagonal_kind;

/* Give the storage as a constant, so that inlining leaves one kind of access. */
typedef struct triangles {
    const void *data;
    storage stored;
    int64_t n, row_stride, col_stride;
    const void *diagonal;
} triangles;

TWI_INLINE int64_t index_of(bool is_lower, triangles t, int64_t i, int64_t j) {
    if (t.stored != PACKED_VECTORS)
        return i * t.row_stride + j * t.col_stride;
    return is_lower ? triangle_slots((int)i) + j : triangle_slots((int)j) + i;
}

TWI_INLINE scalar_vec entry_at(triangles t, const char *at) {
    return t.stored == STRIDED_SCALARS ? svec_splat(*(const loose_scalar *)at)
                                       : *(const scalar_vec *)at;
}

/* The entries from column k of a row to the next column that substitution visits. */
TWI_INLINE int64_t to_next_column(bool forward, triangles t, int64_t k) {
    return t.stored == PACKED_VECTORS ? (forward ? 1 : -k) : forward ? t.col_stride : -t.col_stride;
}

/* x[i] = (x[i] - sum of T[i][k] x[k] over solved k) / T[i][i], for the `height` unknowns after the
 * first `done`. A pointer walks along the first of these rows, and the others are at fixed
 * distances from it: working out each entry's index takes more instructions than the arithmetic. */
TWI_INLINE void substitute_rows(bool forward, triangles t, diagonal_kind kind, scalar_vec *x,
                                int64_t done, int height) {
    const int64_t step = forward ? 1 : -1, start = forward ? 0 : t.n - 1, top = start + step * done;
    const int64_t size = t.stored == STRIDED_SCALARS ? sizeof(scalar) : sizeof(scalar_vec);
    const int64_t first = index_of(forward, t, top, start);
    const char *at = (const char *)t.data + size * first;
    int64_t apart[SUBSTITUTE_ROWS];
    scalar_vec sum[SUBSTITUTE_ROWS];
#pragma GCC unroll 8
    for (int i = 0; i < height; ++i) {
        apart[i] = size * (index_of(forward, t, top + step * i, start) - first);
        sum[i] = x[top + step * i];
    }
    for (int64_t k = start; k != top; at += size * to_next_column(forward, t, k), k += step)
#pragma GCC unroll 8
        for (int i = 0; i < height; ++i)
            sum[i] = svec_minus_product(sum[i], entry_at(t, at + apart[i]), x[k]);
#pragma GCC unroll 8
    for (int k = 0; k < height; ++k) {
        const int64_t row = top + step * k;
        if (kind == DIVIDERS)
            sum[k] = quotient_of(((const divider *)t.diagonal)[row], sum[k]);
        else if (kind == RECIPROCALS)
            sum[k] = svec_times(sum[k], ((const scalar_vec *)t.diagonal)[row]);
        x[row] = sum[k];
#pragma GCC unroll 8
        for (int i = k + 1; i < height; ++i)
            sum[i] = svec_minus_product(sum[i], entry_at(t, at + apart[i]), sum[k]);
        at += size * to_next_column(forward, t, row);
    }
}

/* x = T^-1 x, where T is the lower triangle going forward, and otherwise the upper. The short
 * blocks go first, where there is least to subtract. */
TWI_INLINE void substitute(bool forward, triangles t, diagonal_kind kind, scalar_vec *x) {
    if (t.n & 1)
        substitute_rows(forward, t, kind, x, 0, 1);
    if (t.n & 2)
        substitute_rows(forward, t, kind, x, t.n & 1, 2);
    if (SUBSTITUTE_ROWS > 4 && t.n & 4)
        substitute_rows(forward, t, kind, x, t.n & 3, 4);
    for (int64_t done = t.n % SUBSTITUTE_ROWS; done < t.n; done += SUBSTITUTE_ROWS)
        substitute_rows(forward, t, kind, x, done, SUBSTITUTE_ROWS);
}

/* x = L^-H L^-1 x, given L and its transpose. L^H x = y is L^T conj(x) = conj(y). */
TWI_INLINE void substitute_cholesky(triangles lower, triangles transposed, scalar_vec *x) {
    substitute(true, lower, RECIPROCALS, x);
    conjugate_vectors(x, lower.n);
    substitute(false, transposed, RECIPROCALS, x);
    conjugate_vectors(x, lower.n);
}

/* x = U^-1 L^-1 x. The diagonal is U's, or in transposed factors L's. */
TWI_INLINE void substitute_lu(triangles t, bool transposed, scalar_vec *x) {
    substitute(true, t, transposed ? DIVIDERS : UNIT_DIAGONAL, x);
    substitute(false, t, transposed ? UNIT_DIAGONAL : DIVIDERS, x);
}

#endif
