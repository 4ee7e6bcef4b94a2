/* A thread owns a block row of some right-hand sides, and packs the triangle's blocks one at a
 * time. Bound by multiply-adds. One column reads them in place, and is bound by memory. */
#include "batched/triangular/cpu/block_substitution.h"

/* The triangle of `height` rows whose first unknown has its diagonal entry at t and its row at x.
 * `step` is 1 going forward, and otherwise -1. */
TWI_INLINE void substitute_group(diagonal_kind kind, const scalar *t, int64_t step, int64_t height,
                                 scalar *x, int64_t pitch, int64_t cols) {
    divider by[ROW_GROUP];
    scalar_vec reciprocals[ROW_GROUP];
    for (int i = 0; kind != UNIT_DIAGONAL && i < height; ++i) {
        const scalar pivot = t[step * i * (BLOCK + 1)];
        if (kind == DIVIDERS)
            by[i] = divider_of(svec_splat(pivot));
        else
            reciprocals[i] = svec_splat(reciprocal_of(pivot));
    }
    for (int64_t col = 0; col < cols; col += LANES) {
        scalar_vec solved[ROW_GROUP];
#pragma GCC unroll 8
        for (int i = 0; i < ROW_GROUP; ++i) {
            if (i >= height)
                break;
            scalar *entries = x + step * i * pitch + col;
            scalar_vec sum = svec_load_aligned(entries);
#pragma GCC unroll 8
            for (int k = 0; k < i; ++k)
                sum = svec_minus_product(sum, svec_splat(t[step * (i * BLOCK + k)]), solved[k]);
            if (kind == DIVIDERS)
                sum = quotient_of(by[i], sum);
            else if (kind == RECIPROCALS)
                sum = svec_times(sum, reciprocals[i]);
            svec_store_aligned(entries, solved[i] = sum);
        }
    }
}

void twi_substitute_block(block_triangle shape, const scalar *t, int64_t size, scalar *x,
                          int64_t pitch, int64_t cols) {
    const int64_t last = (size - 1) / ROW_GROUP * ROW_GROUP;
    block_update update = {
        .pitch = pitch, .cols = cols, .one_by_one = UINT64_MAX, .descends = !shape.forward};
    for (int64_t done = 0; done <= last; done += ROW_GROUP) {
        const int64_t top = shape.forward ? done : last - done,
                      end = twi_min(top + ROW_GROUP, size);
        const int64_t solved = shape.forward ? 0 : size - 1;
        update.c = x + top * pitch;
        update.a = t + top * BLOCK + solved;
        update.b = x + solved * pitch;
        update.rows = end - top;
        update.depth = shape.forward ? top : size - end;
        if (done > 0)
            twi_update_block(&update);
        if (shape.forward)
            substitute_group(shape.diagonal, t + top * (BLOCK + 1), 1, end - top, update.c, pitch,
                             cols);
        else
            substitute_group(shape.diagonal, t + (end - 1) * (BLOCK + 1), -1, end - top,
                             x + (end - 1) * pitch, pitch, cols);
    }
}

/* Whether neighbouring numbers are the same column of different systems. */
static bool runs_across(const twi_run *run) {
    return twi_has_one_matrix(run) && run->k < twi_min(run->count, LANES);
}

/* Moves rows `perm` of an operand. A few columns at a time keep a transposition in the cache. */
static void move_permuted(bool packs, scalar *x, int64_t pitch, strided operand,
                          const int32_t *perm, int64_t rows, int64_t cols) {
    enum { FEW = 8 };
    if (operand.col_stride == 1 && cols >= FEW) {
        for (int64_t i = 0; i < rows; ++i) {
            void *inner = x + i * pitch, *outer = strided_at(operand, perm[i], 0).data;
            memcpy(packs ? inner : outer, packs ? outer : inner, (size_t)cols * sizeof(scalar));
        }
        return;
    }
    for (int64_t left = 0; left < cols; left += FEW)
        for (int64_t i = 0; i < rows; ++i)
            for (int64_t j = left; j < twi_min(left + FEW, cols); ++j)
                move_scalar(packs, x + i * pitch + j, strided_at(operand, perm[i], j).data);
}

/* Conjugates rows `perm` of X, or if that is NULL those from `top` on. The packed ones have to stay
 * as they are, since other threads may still read them. */
static void conjugate_stored(strided x, const int32_t *perm, int64_t top, int64_t rows,
                             int64_t cols) {
    for (int64_t i = top; i < top + rows; ++i)
        for (int64_t j = 0; j < cols; ++j) {
            loose_scalar *entry = strided_at(x, perm ? perm[i] : i, j).data;
            *entry = scalar_of(scalar_real(*entry), 0 - scalar_imag(*entry));
        }
}

/* Loads block row i from B, or stores it in X. conj(T) X = B is solved as T conj(X) = conj(B). */
static void move_block_row(bool packs, const twi_run *run, const block_system *s, column_range r,
                           int64_t i) {
    const twi_operand operand = packs ? run->b : run->out;
    const int32_t *perm = packs ? s->rows : s->cols;
    const bool across = runs_across(run);
    const int64_t top = i * BLOCK, rows = block_size(run->n, i),
                  period = across ? run->count : run->k;
    if (packs)
        memset(r.x + top * r.pitch, 0,
               (size_t)(twi_round_up(rows, ROW_GROUP) * r.pitch) * sizeof(scalar));
    for (int64_t done = 0, cols; done < r.count; done += cols) {
        const int64_t major = (r.first + done) / period, minor = (r.first + done) % period;
        const int64_t column = across ? major : minor;
        scalar *x = r.x + top * r.pitch + done;
        cols = twi_min(period - minor, r.count - done);
        if (packs && twi_inverts(run)) {
            for (int64_t row = 0; row < rows; ++row) {
                const int64_t unit = (perm ? perm[top + row] : top + row) - column;
                for (int64_t j = 0; across && unit == 0 && j < cols; ++j)
                    x[row * r.pitch + j] = scalar_of(1, 0);
                if (!across && unit >= 0 && unit < cols)
                    x[row * r.pitch + unit] = scalar_of(1, 0);
            }
            continue;
        }
        strided given = strided_of(operand, s->index + (across ? minor : major), column);
        given.col_stride = across ? operand.batch_stride : operand.col_stride;
        if (perm)
            move_permuted(packs, x, r.pitch, given, perm + top, rows, cols);
        else if (packs)
            pack_rows(x, r.pitch, strided_at(given, top, 0), rows, cols);
        else
            twi_unpack_block(x, r.pitch, strided_at(given, top, 0), rows, cols);
        if (TWI_COMPLEX && !packs && twi_conjugates(run) != s->triangles[s->passes - 1].conjugated)
            conjugate_stored(given, perm, top, rows, cols);
    }
    if (packs && twi_conjugates(run))
        conjugate_block(r.x + top * r.pitch, r.pitch, rows, r.count);
}

/* The first block row that is not all zeros: some of the identity's are, also after L^-1. */
static int64_t first_nonzero(const twi_run *run, const block_system *s, column_range r) {
    const int64_t column = r.first % run->k;
    const bool is_known = twi_inverts(run) && !s->rows && s->triangles[0].diagonal == RECIPROCALS &&
                          column + r.count <= run->k && !runs_across(run);
    return is_known ? column / BLOCK : 0;
}

/* A triangle whose block row number p in the order of solving is start + step * p. */
typedef struct ordered_triangle {
    block_matrix t;
    int64_t n, start, step;
} ordered_triangle;

static int64_t block_row(const ordered_triangle *o, int64_t p) { return o->start + o->step * p; }
static scalar *rows_of(column_range r, int64_t i) { return r.x + i * BLOCK * r.pitch; }

/* X_i -= T_ij X_j, for i in `rows` and j in `solved`. */
static void subtract_packed(const ordered_triangle *o, band rows, band solved, column_range r,
                            scalar *packed) {
    const bool by_rows = o->t.first.col_stride == 1;
    for (int64_t p = rows.begin; p < rows.end; ++p)
        for (int64_t q = solved.begin; q < solved.end; ++q) {
            const int64_t i = block_row(o, p), j = block_row(o, q);
            const int64_t height = block_size(o->n, i), depth = block_size(o->n, j);
            const strided t = block_at(o->t, i, j), next = block_at(o->t, i, j + o->step);
            if (r.count == 1) {
                twi_pack_block(packed, BLOCK, strided_transpose(t), depth, height);
                twi_update_packed_column(rows_of(r, i), packed, rows_of(r, j), r.pitch, height,
                                         depth);
                continue;
            }
            const bool is_packed = height == BLOCK && by_rows && t.row_stride == BLOCK;
            if (!is_packed)
                twi_pack_block(packed, BLOCK, t, height, depth);
            twi_update_block(&(block_update){rows_of(r, i), is_packed ? t.data : packed,
                                             rows_of(r, j), r.pitch, height, r.count, depth,
                                             .ahead = {{rows_of(r, j + o->step), r.pitch, 1},
                                                       by_rows ? next : strided_transpose(next)}});
        }
}

/* The same. One column packs only the short blocks, which come first going back and last going
 * forward. */
static void subtract_solved(const ordered_triangle *o, band rows, band solved, column_range r,
                            scalar *packed) {
    if (rows.begin >= rows.end || solved.begin >= solved.end)
        return;
    if (r.count > 1 || (o->t.first.row_stride != 1 && o->t.first.col_stride != 1)) {
        subtract_packed(o, rows, solved, r, packed);
        return;
    }
    if (block_size(o->n, block_row(o, solved.begin)) < BLOCK) {
        subtract_packed(o, rows, (band){solved.begin, solved.begin + 1}, r, packed);
        ++solved.begin;
    }
    if (block_size(o->n, block_row(o, rows.end - 1)) < BLOCK) {
        subtract_packed(o, (band){rows.end - 1, rows.end}, solved, r, packed);
        --rows.end;
    }
    const int64_t i = block_row(o, rows.begin), j = block_row(o, solved.begin);
    twi_update_column(&(column_update){rows_of(r, i),
                                       {block_at(o->t, i, j), o->t.down, o->t.across},
                                       rows_of(r, j),
                                       r.pitch,
                                       o->step,
                                       rows.end - rows.begin,
                                       solved.end - solved.begin});
}

/* By columns for one right-hand side, and otherwise by rows. */
static void pack_diagonal(const ordered_triangle *o, int64_t p, column_range r, scalar *packed) {
    const int64_t i = block_row(o, p), size = block_size(o->n, i);
    const strided t = block_at(o->t, i, i);
    twi_pack_block(packed, BLOCK, r.count == 1 ? strided_transpose(t) : t, size, size);
}

/* `before` block rows belong to an earlier triangle, and the first `zeros` of this one are zero. */
static void solve_band(const ordered_triangle *o, block_triangle shape, column_range r, band rows,
                       int64_t before, int64_t zeros, scalar *packed) {
    scalar *diagonal = packed + BLOCK_ENTRIES;
    const bool looks_right = r.count == 1 && o->t.first.col_stride != 1; /* down the columns */
    pack_diagonal(o, rows.begin, r, diagonal);                           /* while there is time */
    wait_for(r.solved, before);
    /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): a real build has no such loop */
    for (int64_t p = rows.begin; TWI_COMPLEX && shape.conjugated && p < rows.end; ++p)
        conjugate_block(rows_of(r, block_row(o, p)), r.pitch, block_size(o->n, block_row(o, p)),
                        r.count);
    for (int64_t done = zeros, ready; done < rows.begin; done = ready) {
        ready = twi_min(wait_for(r.solved, before + done + 1) - before, rows.begin);
        subtract_solved(o, rows, (band){done, ready}, r, packed);
    }
    wait_for(r.solved, before + rows.begin);
    for (int64_t p = rows.begin; p < rows.end; ++p) {
        const int64_t i = block_row(o, p), size = block_size(o->n, i);
        if (p > rows.begin)
            pack_diagonal(o, p, r, diagonal);
        if (!looks_right)
            subtract_solved(o, (band){p, p + 1}, (band){rows.begin, p}, r, packed);
        if (r.count == 1)
            twi_substitute_column(shape.forward, shape.diagonal, diagonal, size, rows_of(r, i),
                                  r.pitch);
        else
            twi_substitute_block(shape, diagonal, size, rows_of(r, i), r.pitch, r.count);
        publish(r.solved, before + p + 1);
        if (looks_right)
            subtract_solved(o, (band){p + 1, rows.end}, (band){p, p + 1}, r, packed);
    }
}

void twi_substitute_band(const twi_run *run, const block_system *s, column_range r, int64_t pass,
                         band rows, scalar *packed) {
    const int64_t blocks = twi_divide_up(run->n, BLOCK), before = pass * blocks;
    const block_triangle shape = s->triangles[pass];
    const ordered_triangle o = {shape.transposed ? transposed_blocks(s->matrix) : s->matrix, run->n,
                                shape.forward ? 0 : blocks - 1, shape.forward ? 1 : -1};
    const int64_t zeros = pass == 0 ? first_nonzero(run, s, r) : 0;
    for (int64_t p = rows.begin; pass == 0 && p < rows.end; ++p)
        move_block_row(true, run, s, r, block_row(&o, p));
    if (s->info == 0 && rows.end > zeros) {
        solve_band(&o, shape, r, rows, before, zeros, packed);
    } else {
        wait_for(r.solved, before + rows.begin);
        publish(r.solved, before + rows.end);
    }
    for (int64_t p = rows.begin; pass + 1 == s->passes && p < rows.end; ++p) {
        const int64_t i = block_row(&o, p);
        for (int64_t entry = 0; s->info != 0 && entry < block_size(run->n, i) * r.pitch; ++entry)
            rows_of(r, i)[entry] = scalar_of(NAN, NAN);
        move_block_row(false, run, s, r, i);
    }
}
