/* Triangular solves for matrices that outgrow shared memory; see large_substitution.h. */
#include "batched/triangular/gpu/large_rounds.h"

static int64_t bytes_of_copy(int64_t n) {
    return twi_round_up(n * n * TWI_SCALAR_BYTES, TWI_AREA_ALIGNMENT);
}

static twi_triangles triangles_of(const twi_run *run) {
    const twi_division division =
        run->flags & TW_OPTION_UNIT_DIAGONAL ? TWI_UNIT_DIAGONAL : TWI_BY_DIVISION;
    return twi_transposes(run)
               ? (twi_triangles){.upper = twi_transposed(run->a), .of_upper = division}
               : (twi_triangles){.lower = run->a, .of_lower = division};
}

static const twi_large_method METHOD = {bytes_of_copy, NULL, triangles_of};

static size_t workspace_of(const tw_context *context, const twi_run *run) {
    (void)context;
    return TWI_VARIANT(twi_large_workspace)(&METHOD, run);
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    return TWI_VARIANT(twi_large_run)(context, &METHOD, run, workspace);
}

const twi_kernel TWI_VARIANT(twi_triangular_large) = {run_kernel, .is_preferred = twi_prefers_large,
                                                      .workspace = workspace_of,
                                                      .shares_columns = true, .spreads = true};
