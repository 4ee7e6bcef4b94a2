/* One right-hand side on one thread. The lanes are rows of it, and each takes its products in the
 * order of a lane in blocks.c. Memory bounds the updates, and latency a diagonal block. */
#include "batched/triangular/cpu/one_column.h"

enum { VECTORS = BLOCK / LANES }; /* down a block */

/* Memory is fast only in long runs, at rising addresses. Short ones are prefetched. */
enum { SHORT_RUN = 2, LONGEST_RUN = 32 }; /* in blocks */
enum { ROW_VECTORS = LANES < 8 ? 8 / LANES : 1, ROWS_AT_ONCE = ROW_VECTORS * LANES };

TWI_INLINE void add_lane(scalar *to, const scalar_vec *sums, int64_t i) {
    *to = scalar_sum(*to, lane_load(lane_at(sums, i)));
}

/* Block column j of an A that is stored by columns. A few at a time are read from top to bottom. */
static void update_by_columns(const column_update *u, int64_t j) {
    enum { COLUMNS = 8 };
    const int64_t stride = u->a.first.col_stride, top = u->step > 0 ? 0 : 1 - u->down;
    const scalar *b = u->b + u->step * j * BLOCK * u->pitch;
    scalar_vec sums[TALLEST_BAND * VECTORS];
    memset(sums, 0, (size_t)u->down * VECTORS * sizeof(scalar_vec));
    for (int k = 0; k < BLOCK; k += COLUMNS) {
        scalar_vec known[COLUMNS];
        for (int p = 0; p < COLUMNS; ++p)
            known[p] = svec_splat(b[(k + p) * u->pitch]);
        for (int64_t i = 0; i < u->down; ++i) {
            const loose_scalar *a = block_at(u->a, top + i, u->step * j).data + k * stride;
#pragma GCC unroll 1
            for (int v = 0; v < VECTORS; ++v, a += LANES) {
                for (int p = 0;
                     u->down <= SHORT_RUN && v * LANES % LINE_ENTRIES == 0 && p < COLUMNS; ++p)
                    for (int at = 0; at < LANES; at += LINE_ENTRIES)
                        __builtin_prefetch(a + (COLUMNS + p) * stride + at, 0, 2);
                scalar_vec sum = sums[i * VECTORS + v];
#pragma GCC unroll 8
                for (int p = 0; p < COLUMNS; ++p)
                    sum = svec_minus_product(sum, svec_load(a + p * stride), known[p]);
                sums[i * VECTORS + v] = sum;
            }
        }
    }
    for (int64_t row = 0; row < u->down * BLOCK; ++row)
        add_lane(u->c + (top * BLOCK + row) * u->pitch, sums, row);
}

/* A few rows of `count` blocks that are stored by rows, with their part of B together at `b`. The
 * rows are transposed in registers, so that each sum keeps its order. */
static void update_by_rows(const column_update *u, scalar *c, const loose_scalar *a,
                           const scalar *b, int64_t count) {
    const int64_t stride = u->a.first.row_stride;
    scalar_vec sums[LONGEST_RUN][ROW_VECTORS], totals[ROW_VECTORS];
    for (int64_t j = 0; j < count; ++j, a += u->a.across, b += BLOCK) {
        scalar_vec sum[ROW_VECTORS] = {0};
#pragma GCC unroll 1
        for (int k = 0; k < BLOCK; k += PIECE) {
            for (int r = 0; count <= SHORT_RUN && k % LINE_ENTRIES == 0 && r < ROWS_AT_ONCE; ++r)
                __builtin_prefetch(a + (ROWS_AT_ONCE + r) * stride + k, 0, 2);
#pragma GCC unroll 4
            for (int v = 0; v < ROW_VECTORS; ++v) {
                scalar_vec columns[PIECE];
                svec_load_transposed(a + v * LANES * stride + k, stride, columns);
#pragma GCC unroll 4
                for (int p = 0; p < PIECE; ++p)
                    sum[v] = svec_minus_product(sum[v], columns[p], svec_splat(b[k + p]));
            }
        }
#pragma GCC unroll 4
        for (int v = 0; v < ROW_VECTORS; ++v)
            sums[j][v] = sum[v];
    }
    for (int r = 0; r < ROWS_AT_ONCE; ++r)
        lane_store(lane_at(totals, r), c[r * u->pitch]);
    for (int64_t j = 0; j < count; ++j)
        for (int v = 0; v < ROW_VECTORS; ++v)
            totals[v] = svec_sum(totals[v], sums[u->step > 0 ? j : count - 1 - j][v]);
    for (int r = 0; r < ROWS_AT_ONCE; ++r)
        c[r * u->pitch] = lane_load(lane_at(totals, r));
}

void twi_update_column(const column_update *u) {
    const bool by_rows = u->a.first.col_stride == 1;
    for (int64_t j = 0; !by_rows && j < u->across; ++j)
        update_by_columns(u, j);
    for (int64_t done = 0, count; by_rows && done < u->across; done += count) {
        count = twi_min(u->across - done, LONGEST_RUN);
        const int64_t left = u->step > 0 ? done : 1 - done - count;
        scalar b[LONGEST_RUN * BLOCK];
        for (int64_t k = 0; k < count * BLOCK; ++k)
            b[k] = u->b[(left * BLOCK + k) * u->pitch];
        for (int64_t i = 0; i != u->step * u->down; i += u->step)
            for (int row = 0; row < BLOCK; row += ROWS_AT_ONCE)
                update_by_rows(u, u->c + (i * BLOCK + row) * u->pitch,
                               strided_at(block_at(u->a, i, left), row, 0).data, b, count);
    }
}

void twi_update_packed_column(scalar *c, const scalar *a, const scalar *b, int64_t pitch,
                              int64_t rows, int64_t depth) {
    enum { AT_ONCE = WIDTH_MULTIPLE / LANES }; /* packing pads no further */
    for (int64_t top = 0; top < rows; top += WIDTH_MULTIPLE) {
        scalar_vec sums[AT_ONCE] = {0};
        for (int64_t k = 0; k < depth; ++k) {
            const scalar_vec known = svec_splat(b[k * pitch]);
#pragma GCC unroll 4
            for (int v = 0; v < AT_ONCE; ++v)
                sums[v] = svec_minus_product(
                    sums[v], svec_load_aligned(a + k * BLOCK + top + v * LANES), known);
        }
        for (int64_t i = 0; i < twi_min(rows - top, WIDTH_MULTIPLE); ++i)
            add_lane(c + (top + i) * pitch, sums, i);
    }
}

/* x_i -= t_ik x_k as soon as x_k is known. The lanes that are solved go on with values of no use.
 */
void twi_substitute_column(bool forward, diagonal_kind kind, const scalar *t, int64_t size,
                           scalar *x, int64_t pitch) {
    const int64_t step = forward ? 1 : -1, vectors = twi_divide_up(size, LANES),
                  end = forward ? vectors : -1;
    scalar_vec sums[VECTORS] = {0};
    for (int64_t i = 0; i < size; ++i)
        lane_store(lane_at(sums, i), x[i * pitch]);
    for (int64_t v = forward ? 0 : vectors - 1; v != end; v += step) {
        const int64_t count = twi_min(size - v * LANES, LANES);
        scalar_vec own = sums[v];
        for (int64_t done = 0; done < count; ++done) {
            const int64_t lane = forward ? done : count - 1 - done, k = v * LANES + lane;
            const scalar *column = t + k * BLOCK;
            const scalar pivot = t[k * (BLOCK + 1)];
            scalar_vec solved = svec_splat_lane(own, (int)lane);
            if (kind == DIVIDERS)
                solved = quotient_of(divider_of(svec_splat(pivot)), solved);
            else if (kind == RECIPROCALS)
                solved = svec_times(solved, svec_splat(reciprocal_of(pivot)));
            x[k * pitch] = svec_lane(solved, 0);
            own = svec_minus_product(own, svec_load_aligned(column + v * LANES), solved);
            for (int64_t later = v + step; later != end; later += step)
                sums[later] = svec_minus_product(sums[later],
                                                 svec_load_aligned(column + later * LANES), solved);
        }
    }
}
