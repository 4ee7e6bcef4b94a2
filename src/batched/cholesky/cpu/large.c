/* Left-looking CPU Cholesky, A = L L^H, for large n. A thread owns a block column, and applies
 * those before it block by block as their owners finish them. Bound by multiply-adds. */
#include "batched/cholesky/cpu/blocked.h"
#include "batched/triangular/cpu/large_driver.h"

static const block_triangle LOWER = {true, false, RECIPROCALS, false},
                            UPPER = {false, true, RECIPROCALS, true};

static strided transpose_of(scalar *block) { return (strided){block, 1, BLOCK}; }

/* L_jj = chol(A_jj), or below it L_ij^H = L_jj^-1 A_ij^H. A failure spreads NaN to the later
 * blocks. */
static void factor_block(large_matrix *m, int64_t n, int64_t i, int64_t j, scalar *scratch) {
    scalar *block = packed_block(m, i, j);
    const int64_t rows = block_size(n, i);
    if (i == j) {
        const int32_t info = twi_cholesky_in_place(block, BLOCK, rows, (scalar_vec *)scratch);
        if (info != 0 && m->system.info == 0)
            m->system.info = (int32_t)(j * BLOCK) + info;
    } else {
        twi_pack_block(scratch, BLOCK, transpose_of(block), BLOCK, rows);
        conjugate_block(scratch, BLOCK, BLOCK, rows);
        twi_substitute_block(LOWER, packed_block(m, j, j), BLOCK, scratch, BLOCK, rows);
        conjugate_block(scratch, BLOCK, BLOCK, rows);
        twi_unpack_block(scratch, BLOCK, transpose_of(block), BLOCK, rows);
    }
    publish(&m->columns[j], i + 1);
}

static void factor(const twi_run *run, large_matrix *m, int64_t j, large_scratch scratch) {
    const int64_t n = run->n, cols = block_size(n, j);
    scalar *transposed = scratch.blocks, *spare = transposed + BLOCK_ENTRIES;
    load_block_column(run, m, j, j);
    for (int64_t i = 0; j == 0 && i * BLOCK < n; ++i)
        factor_block(m, n, i, 0, spare);
    for (int64_t k = 0; k < j; ++k)
        for (int64_t i = j; i * BLOCK < n; ++i) { /* A_ij -= L_ik L_jk^H */
            scalar *c = packed_block(m, i, j), *a = packed_block(m, i, k);
            wait_for(&m->columns[k], i + 1);
            if (i == j) {
                twi_pack_block(transposed, BLOCK, transpose_of(a), BLOCK, cols);
                conjugate_block(transposed, BLOCK, BLOCK, cols);
            }
            twi_update_block(&(block_update){
                c, a, transposed, BLOCK, block_size(n, i), cols, BLOCK, .is_lower = i == j,
                .ahead = {{c + BLOCK_ENTRIES, BLOCK, 1}, {a + BLOCK_ENTRIES, BLOCK, 1}}});
            if (k == j - 1)
                factor_block(m, n, i, j, spare);
        }
}

static void examine(const twi_run *run, large_matrix *m) {
    block_system *s = &m->system;
    s->passes = 2;
    s->triangles[0] = LOWER;
    s->triangles[1] = UPPER;
    for (int64_t k = run->n - 1; twi_has_factors(run) && k >= 0; --k)
        s->info = scalar_abs1(diagonal_at(s->matrix, k)) > 0 ? s->info : (int32_t)k + 1;
    if (run->aux[1].data) /* a failed factor is all NaN, and does not show which pivot failed */
        s->info = *(int32_t *)twi_matrix_at(&run->aux[1], s->index, sizeof s->info);
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    return twi_large_run(context, run, workspace, &(large_method){factor, NULL, examine, true});
}

static size_t workspace_of(const tw_context *context, const twi_run *run) {
    return twi_large_workspace(context, run, "cholesky");
}

static bool is_preferred(const tw_context *context, const twi_run *run) {
    return !fits_one_thread(context, run->n);
}

const twi_kernel TWI_VARIANT(twi_cholesky_large) = {run_kernel, .is_preferred = is_preferred,
                                                    .workspace = workspace_of,
                                                    .shares_columns = true, .spreads = true};
