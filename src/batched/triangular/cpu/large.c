/* CPU triangular solves for large n, by blocks. A thread owns a system, some of its columns, or a
 * block row of those. Bound by memory for few columns, and otherwise by multiply-adds. */
#include "batched/triangular/cpu/large_driver.h"

static void examine(const twi_run *run, large_matrix *m) {
    block_system *s = &m->system;
    const bool is_unit = run->flags & TW_OPTION_UNIT_DIAGONAL;
    s->passes = 1;
    s->triangles[0] = (block_triangle){!twi_transposes(run), twi_transposes(run),
                                       is_unit ? UNIT_DIAGONAL : DIVIDERS, false};
    s->info = is_unit ? 0 : first_unusable(s->matrix, run->n);
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    return twi_large_run(context, run, workspace, &(large_method){.examine = examine});
}

static size_t workspace_of(const tw_context *context, const twi_run *run) {
    return twi_large_workspace(context, run, "triangular");
}

const twi_kernel TWI_VARIANT(twi_triangular_large) = {
    run_kernel, .is_preferred = large_is_preferred, .workspace = workspace_of,
    .shares_columns = true, .spreads = true};
