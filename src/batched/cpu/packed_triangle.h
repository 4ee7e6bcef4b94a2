/* A lower triangle packed in row blocks, for CPU kernels that take one matrix at a time. A block
 * has LANES rows and is stored by columns, so that a vector runs down a column. The matrix sits in
 * the last rows and columns, after `padding` unused ones. Those, and the entries above the
 * diagonal, hold junk that never reaches a result. */
#ifndef TW_BATCHED_CPU_PACKED_TRIANGLE_H
#define TW_BATCHED_CPU_PACKED_TRIANGLE_H

#include "batched/cpu/operand.h"
#include "cpu/scalar_lanes.h"
#include "cpu/traffic.h"

typedef struct packed_triangle {
    scalar_vec *data;
    int64_t size, padding;
} packed_triangle;

/* The row block that starts at row `top`, indexed by column. */
TWI_INLINE scalar_vec *row_block_at(packed_triangle s, int64_t top) {
    return s.data + (uint64_t)(top * (top + LANES)) / (2 * LANES);
}

/* For lane_load and lane_store. The next column is SVEC_REALS further on. */
TWI_INLINE loose_real *packed_entry(packed_triangle s, int64_t i, int64_t j) {
    return (loose_real *)(row_block_at(s, i & -LANES) + j) + (i & (LANES - 1));
}

/* A row block in the operand's indices: LANES rows from `row` on, and the columns before `end`. The
 * first window starts at the operand's row 0 and so overlaps the second block, which is moved after
 * it and overwrites those rows. */
typedef struct block_window {
    int64_t row, end;
    loose_scalar_vec *columns;
} block_window;

TWI_INLINE block_window window_at(packed_triangle s, int64_t top) {
    const int64_t row = twi_max(top - s.padding, 0);
    return (block_window){row, top + LANES - s.padding,
                          (loose_scalar_vec *)packed_entry(s, row + s.padding, s.padding)};
}

TWI_INLINE scalar_vec lower_part(block_window w, int64_t j) {
    const scalar_vec column = svec_read(w.columns + j);
    return j <= w.row ? column : svec_from_lane(column, (int)(j - w.row));
}

static inline void pack_triangle(packed_triangle s, const loose_scalar *a, twi_operand layout,
                                 traffic *flow) {
    const int64_t n = s.size - s.padding, stride = layout.row_stride;
    if (n < LANES || (layout.col_stride != 1 && layout.row_stride != 1)) {
        memset(s.data, 0, (size_t)(row_block_at(s, s.size) - s.data) * sizeof(scalar_vec));
        for (int64_t i = 0; i < n; ++i)
            for (int64_t j = 0; j <= i; ++j)
                lane_store(packed_entry(s, i + s.padding, j + s.padding),
                           a[i * stride + j * layout.col_stride]);
        return;
    }
    for (int64_t top = 0; top < s.size; top += LANES) {
        const block_window w = window_at(s, top);
        for (int64_t j = 0; stride == 1 && j < w.end; ++j)
            svec_write(w.columns + j, svec_load(a + w.row + j * layout.col_stride));
        for (int64_t next = 0; stride != 1 && next < w.end; next += PIECE) {
            const int64_t j = twi_min(next, n - PIECE);
            scalar_vec square[PIECE];
            svec_load_transposed(a + w.row * stride + j, stride, square);
#pragma GCC unroll 4
            for (int p = 0; p < PIECE; ++p)
                svec_write(w.columns + j + p, square[p]);
            if (next % (4 * PIECE) == 0)
                traffic_step(flow);
        }
    }
}

TWI_INLINE void unpack_by_rows(block_window w, loose_scalar *out, int64_t stride, int64_t n,
                               traffic *flow) {
    for (int64_t next = 0; next < w.end; next += PIECE) {
        const int64_t j = twi_min(next, n - PIECE);
        scalar_vec square[PIECE];
#pragma GCC unroll 4
        for (int p = 0; p < PIECE; ++p)
            square[p] = lower_part(w, j + p);
        svec_store_transposed(out + w.row * stride + j, stride, square);
        if (next % (4 * PIECE) == 0)
            traffic_step(flow);
    }
    for (int64_t j = w.end; j < n; j += LANES) {
        for (int64_t i = w.row; i < w.end; ++i)
            svec_write((loose_scalar_vec *)(out + i * stride + j), (scalar_vec){0});
        traffic_step(flow);
    }
}

/* Writes the triangle with zeros in the other, or NaN everywhere. */
static inline void unpack_triangle(packed_triangle s, loose_scalar *out, twi_operand layout,
                                   bool failed, traffic *flow) {
    const int64_t n = s.size - s.padding;
    if (failed || n < LANES || (layout.col_stride != 1 && layout.row_stride != 1)) {
        for (int64_t i = 0; i < n; ++i)
            for (int64_t j = 0; j < n; ++j)
                out[i * layout.row_stride + j * layout.col_stride] =
                    failed  ? scalar_of(NAN, NAN)
                    : j > i ? scalar_of(0, 0)
                            : lane_load(packed_entry(s, i + s.padding, j + s.padding));
        return;
    }
    for (int64_t top = 0; top < s.size; top += LANES) {
        const block_window w = window_at(s, top);
        if (layout.row_stride != 1) {
            unpack_by_rows(w, out, layout.row_stride, n, flow);
            continue;
        }
        for (int64_t j = 0; j < n; ++j) {
            svec_store(out + w.row + j * layout.col_stride,
                       j < w.end ? lower_part(w, j) : (scalar_vec){0});
            if (j % LANES == 0)
                traffic_step(flow);
        }
    }
}

#endif
