/* Sends each CPU kernel to its build for the context's instruction set. */
#include "cholesky/cholesky_cpu.h"

#include "cholesky/cholesky.h"

/* Above it, a group of triangles no longer fits in a level 2 cache. */
enum { LARGEST_IN_LANES = 128 };

static bool lanes_cover(const tw_context *context, tw_dtype dtype, int64_t n) {
    (void)context;
    (void)dtype;
    return n <= LARGEST_IN_LANES;
}

static size_t lanes_workspace(const tw_context *context, tw_dtype dtype, int64_t count, int64_t n) {
    static twi_cpu_workspace *const BUILDS[][2] = TWI_VARIANT_TABLE(twi_cholesky_lanes_workspace);
    return BUILDS[context->isa][dtype == TW_F64](context, count, n);
}

static tw_status lanes_run(tw_context *context, const twi_run *run, void *workspace) {
    static twi_cpu_run *const BUILDS[][2] = TWI_VARIANT_TABLE(twi_cholesky_lanes_run);
    BUILDS[context->isa][run->dtype == TW_F64](context, run, workspace);
    return TW_OK;
}

static size_t strips_workspace(const tw_context *context, tw_dtype dtype, int64_t count,
                               int64_t n) {
    static twi_cpu_workspace *const BUILDS[][2] = TWI_VARIANT_TABLE(twi_cholesky_strips_workspace);
    return BUILDS[context->isa][dtype == TW_F64](context, count, n);
}

static tw_status strips_run(tw_context *context, const twi_run *run, void *workspace) {
    static twi_cpu_run *const BUILDS[][2] = TWI_VARIANT_TABLE(twi_cholesky_strips_run);
    BUILDS[context->isa][run->dtype == TW_F64](context, run, workspace);
    return TW_OK;
}

const twi_cholesky_kernel twi_cholesky_lanes = {"lanes", lanes_cover, lanes_workspace, lanes_run};
const twi_cholesky_kernel twi_cholesky_strips = {"strips", NULL, strips_workspace, strips_run};
