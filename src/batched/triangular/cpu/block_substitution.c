/* A thread owns a block row of some right-hand sides, and packs the triangle's blocks one at a
 * time. Bound by multiply-adds. One column reads the blocks where they lie, and is bound by memory.
 */
#include "batched/triangular/cpu/block_substitution.h"

/* The triangle of `height` rows whose first unknown has its diagonal entry at t and its row at x.
 * `step` is 1 going forward, and otherwise -1. */
TWI_INLINE void substitute_group(diagonal_kind kind, const real *t, int64_t step, int64_t height,
                                 real *x, int64_t pitch, int64_t cols) {
    divider by[ROW_GROUP];
    for (int i = 0; kind != UNIT_DIAGONAL && i < height; ++i) {
        const real pivot = t[step * i * (BLOCK + 1)];
        by[i] = kind == DIVIDERS ? divider_of(vec_splat(pivot))
                                 : (divider){.inverse = vec_splat(1 / pivot)};
    }
    for (int64_t col = 0; col < cols; col += LANES) {
        vec solved[ROW_GROUP];
#pragma GCC unroll 8
        for (int i = 0; i < ROW_GROUP; ++i) {
            if (i >= height)
                break;
            vec *entries = (vec *)(x + step * i * pitch + col), sum = *entries;
#pragma GCC unroll 8
            for (int k = 0; k < i; ++k)
                sum = vec_minus_product(sum, vec_splat(t[step * (i * BLOCK + k)]), solved[k]);
            if (kind == DIVIDERS)
                sum = quotient_of(by[i], sum);
            else if (kind == RECIPROCALS)
                sum *= by[i].inverse;
            *entries = solved[i] = sum;
        }
    }
}

void twi_substitute_block(block_triangle shape, const real *t, int64_t size, real *x, int64_t pitch,
                          int64_t cols) {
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
static void move_permuted(bool packs, real *x, int64_t pitch, strided operand, const int32_t *perm,
                          int64_t rows, int64_t cols) {
    enum { FEW = 8 };
    if (operand.col_stride == 1 && cols >= FEW) {
        for (int64_t i = 0; i < rows; ++i) {
            void *inner = x + i * pitch, *outer = strided_at(operand, perm[i], 0).data;
            memcpy(packs ? inner : outer, packs ? outer : inner, (size_t)cols * sizeof(real));
        }
        return;
    }
    for (int64_t left = 0; left < cols; left += FEW)
        for (int64_t i = 0; i < rows; ++i)
            for (int64_t j = left; j < twi_min(left + FEW, cols); ++j)
                move_real(packs, x + i * pitch + j, strided_at(operand, perm[i], j).data);
}

/* Loads block row i from B, or stores it in X. */
static void move_block_row(bool packs, const twi_run *run, const block_system *s, column_range r,
                           int64_t i) {
    const twi_operand operand = packs ? run->b : run->out;
    const int32_t *perm = packs ? s->rows : s->cols;
    const bool across = runs_across(run);
    const int64_t top = i * BLOCK, rows = block_size(run->n, i),
                  period = across ? run->count : run->k;
    if (packs)
        memset(r.x + top * r.pitch, 0,
               (size_t)(twi_round_up(rows, ROW_GROUP) * r.pitch) * sizeof(real));
    for (int64_t done = 0, cols; done < r.count; done += cols) {
        const int64_t major = (r.first + done) / period, minor = (r.first + done) % period;
        const int64_t column = across ? major : minor;
        real *x = r.x + top * r.pitch + done;
        cols = twi_min(period - minor, r.count - done);
        if (packs && twi_inverts(run)) {
            for (int64_t row = 0; row < rows; ++row) {
                const int64_t unit = (perm ? perm[top + row] : top + row) - column;
                for (int64_t j = 0; across && unit == 0 && j < cols; ++j)
                    x[row * r.pitch + j] = 1;
                if (!across && unit >= 0 && unit < cols)
                    x[row * r.pitch + unit] = 1;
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
    }
}

/* The first block row that is not all zeros: some of the identity's are, also after L^-1. */
static int64_t first_nonzero(const twi_run *run, const block_system *s, column_range r) {
    const int64_t column = r.first % run->k;
    const bool is_known = twi_inverts(run) && !s->rows && s->triangles[0].diagonal == RECIPROCALS &&
                          column + r.count <= run->k && !runs_across(run);
    return is_known ? column / BLOCK : 0;
}

/* X_i -= T_ij X_j. The next j is `step` further on. */
static void subtract_solved(block_matrix t, int64_t n, int64_t i, int64_t j, int64_t step,
                            column_range r, real *packed) {
    const strided block = block_at(t, i, j);
    const int64_t rows = block_size(n, i), depth = block_size(n, j), ahead = step * t.across;
    real *c = r.x + i * BLOCK * r.pitch, *b = r.x + j * BLOCK * r.pitch;
    const bool is_whole = rows == BLOCK && depth == BLOCK, by_rows = block.col_stride == 1;
    if (r.count == 1 && is_whole && (by_rows || block.row_stride == 1)) {
        twi_update_column(c, block, b, r.pitch, ahead);
        return;
    }
    const bool is_packed = is_whole && by_rows && block.row_stride == BLOCK;
    if (!is_packed)
        twi_pack_block(packed, BLOCK, block, rows, depth);
    twi_update_block(&(block_update){
        c, is_packed ? block.data : packed, b, r.pitch, rows, r.count, depth,
        .ahead = {{b + step * BLOCK * r.pitch, r.pitch, 1},
                  {block.data + ahead, by_rows ? block.row_stride : block.col_stride, 1}}});
}

void twi_substitute_step(const twi_run *run, const block_system *s, column_range r, int64_t step,
                         real *packed) {
    const int64_t n = run->n, blocks = twi_divide_up(n, BLOCK), pass = step / blocks;
    const block_triangle shape = s->triangles[pass];
    const block_matrix t = shape.transposed ? transposed_blocks(s->matrix) : s->matrix;
    const int64_t start = shape.forward ? 0 : blocks - 1, direction = shape.forward ? 1 : -1;
    const int64_t before = step % blocks, i = start + direction * before, size = block_size(n, i);
    const int64_t zeros = pass == 0 ? first_nonzero(run, s, r) : 0;
    real *x = r.x + i * BLOCK * r.pitch, *diagonal = packed + BLOCK_ENTRIES;

    if (pass == 0)
        move_block_row(true, run, s, r, i);
    if (s->info == 0 && before >= zeros) {
        twi_pack_block(diagonal, BLOCK, block_at(t, i, i), size, size);
        wait_for(r.steps, pass * blocks);
        for (int64_t done = zeros; done < before; ++done) {
            wait_for(r.steps, pass * blocks + done + 1);
            subtract_solved(t, n, i, start + direction * done, direction, r, packed);
        }
        twi_substitute_block(shape, diagonal, size, x, r.pitch, r.count);
    }
    wait_for(r.steps, step);
    publish(r.steps, step + 1);
    if (pass + 1 < s->passes)
        return;
    for (int64_t entry = 0; s->info != 0 && entry < size * r.pitch; ++entry)
        x[entry] = NAN;
    move_block_row(false, run, s, r, i);
}
