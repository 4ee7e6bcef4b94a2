/* Sends each CPU kernel to its build for the context's instruction set. */
#include "lu/lu_cpu.h"

#include "lu/lu.h"

/* Above it, the selects that exchange rows in lanes cost more than waiting for each pivot. */
enum { LARGEST_IN_LANES = 32 };

static bool lanes_cover(const tw_context *context, tw_dtype dtype, int64_t n) {
    (void)context;
    (void)dtype;
    return n <= LARGEST_IN_LANES;
}

static size_t lanes_workspace(const tw_context *context, tw_dtype dtype, int64_t count, int64_t n) {
    static twi_cpu_workspace *const BUILDS[][2] = TWI_VARIANT_TABLE(twi_lu_lanes_workspace);
    return BUILDS[context->isa][dtype == TW_F64](context, count, n);
}

static tw_status lanes_run(tw_context *context, const twi_run *run, void *workspace) {
    static twi_cpu_run *const BUILDS[][2] = TWI_VARIANT_TABLE(twi_lu_lanes_run);
    BUILDS[context->isa][run->dtype == TW_F64](context, run, workspace);
    return TW_OK;
}

static size_t rows_workspace(const tw_context *context, tw_dtype dtype, int64_t count, int64_t n) {
    static twi_cpu_workspace *const BUILDS[][2] = TWI_VARIANT_TABLE(twi_lu_rows_workspace);
    return BUILDS[context->isa][dtype == TW_F64](context, count, n);
}

static tw_status rows_run(tw_context *context, const twi_run *run, void *workspace) {
    static twi_cpu_run *const BUILDS[][2] = TWI_VARIANT_TABLE(twi_lu_rows_run);
    BUILDS[context->isa][run->dtype == TW_F64](context, run, workspace);
    return TW_OK;
}

const twi_kernel twi_lu_lanes = {"lanes", lanes_cover, NULL, lanes_workspace, lanes_run, NULL};
const twi_kernel twi_lu_rows = {"rows", NULL, NULL, rows_workspace, rows_run, NULL};
