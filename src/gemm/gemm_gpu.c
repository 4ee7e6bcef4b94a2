/* Picks the GPU kernel, its tiles and its slices by estimating the time of each, and runs it. */
#include "gemm/gemm_gpu.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef enum method { SMALL, DOTS, NATIVE, SPLIT } method;

typedef struct gemm_kernel {
    const char *name;
    method how;
    twi_tile tile;
    int rows, cols, step; /* of a tile, and the terms that it takes at a time */
    int fill;             /* tiles that a multiprocessor needs at once for its full rate */
    double rates[2];      /* its multiply-adds in a nanosecond on an H100, for f32 and f64 */
} gemm_kernel;

static const gemm_kernel KERNELS[] = {
    {"small", SMALL, TWI_LITTLE, 0, 0, 0, 0, {0, 0}},
    {"dots", DOTS, TWI_LITTLE, 1, 1, 256, 48, {5, 2.7}},
    {"large", NATIVE, TWI_LARGE, 128, 128, 16, 2, {180, 210}},
    {"medium", NATIVE, TWI_MEDIUM, 64, 64, 16, 3, {140, 160}},
    {"little", NATIVE, TWI_LITTLE, 32, 32, 16, 6, {90, 80}},
    {"thin", NATIVE, TWI_THIN, 128, 16, 32, 3, {80, 45}},
    {"large split", SPLIT, TWI_LARGE, 128, 128, TWI_PANEL_TERMS, 1, {750, 0}},
    {"medium split", SPLIT, TWI_MEDIUM, 64, 64, TWI_PANEL_TERMS, 1, {400, 0}},
    {"mma", SPLIT, TWI_MEDIUM, 64, 64, TWI_PANEL_TERMS, 2, {300, 0}}};

static const double LAUNCH_NS = 2500, BYTES_PER_NS = 2500;
static const double TILE_START_TERMS = 48; /* a tile's first reads and its writes, as terms */

/* A batch is taken in rounds that need no more workspace than this, unless one product does. */
static const int64_t ROUND_BYTES = INT64_C(1) << 28;
static const int64_t MOST_SLICE_TERMS = INT64_C(1) << 30; /* kernels count them in an int */
static const int64_t MOST_SLICES = 8192, MOST_ROUND_TILES = INT64_C(1) << 30;

typedef struct plan {
    const gemm_kernel *kernel;
    twi_sliced_gemm work;
    double nanoseconds;
} plan;

static bool covers(const tw_context *context, const gemm_kernel *kernel, const twi_gemm *p) {
    if (kernel->how == SMALL)
        return twi_max(p->m, p->n) <= TWI_MOST_SMALL_ENTRIES && p->k > 0 &&
               (p->m + p->n) * twi_min(p->k, INT32_MAX) + p->m * p->n <= TWI_MOST_SMALL_ENTRIES;
    if (kernel->how != SPLIT)
        return true;
    return p->dtype == TW_F32 && p->precision != TW_PRECISION_NATIVE && p->k > 0 &&
           twi_has_wgmma(context) != (strcmp(kernel->name, "mma") == 0);
}

static int64_t tiles_of(const gemm_kernel *kernel, const twi_gemm *p) {
    return twi_divide_up(p->m, kernel->rows) * twi_divide_up(p->n, kernel->cols);
}

static double estimate(const tw_context *context, const gemm_kernel *kernel,
                       const twi_sliced_gemm *work) {
    const twi_gemm *p = &work->product;
    const double count = (double)p->count, parts = count * (double)work->slices,
                 entry = (double)twi_gemm_entry_bytes(p);
    const double terms = (double)twi_round_up(work->slice_terms, kernel->step);
    const double turns = ceil(parts * (double)tiles_of(kernel, p) / context->gpu.multiprocessors);
    /* Few tiles at a time run at a lower rate, which levels off towards `fill` of them. */
    const double busy = turns >= kernel->fill ? turns : sqrt(turns * kernel->fill);
    double time = busy * kernel->rows * kernel->cols * (terms + TILE_START_TERMS) /
                  kernel->rates[p->dtype == TW_F64];
    if (kernel->how == DOTS) /* a read across lines uses one entry of each sector */
        time *=
            (twi_abs(p->a.col_stride) > 1 && p->m > 4) || (twi_abs(p->b.row_stride) > 1 && p->n > 4)
                ? 8
                : 1;
    time = fmax(time, count * entry * (double)(p->m + p->n) * (double)p->k / BYTES_PER_NS);
    if (kernel->how == SPLIT)
        time += 3 * LAUNCH_NS +
                2.5 * parts * entry * terms / BYTES_PER_NS *
                    (double)(twi_round_up(p->m, kernel->rows) + twi_round_up(p->n, kernel->cols));
    if (work->slices > 1)
        time += LAUNCH_NS + 2 * parts * entry * (double)p->m * (double)p->n / BYTES_PER_NS;
    return time;
}

static void try_slices(const tw_context *context, const gemm_kernel *kernel, const twi_gemm *p,
                       plan *best) {
    const int64_t fewest = twi_divide_up(twi_max(p->k, 1), MOST_SLICE_TERMS);
    const int64_t enough = INT64_C(4) * kernel->fill * context->gpu.multiprocessors /
                           twi_product(tiles_of(kernel, p), p->count);
    const int64_t most = twi_min(twi_min(enough, p->k / kernel->step), MOST_SLICES);
    double before = INFINITY;
    for (int64_t slices = fewest; slices <= twi_max(most, fewest); slices += (slices + 1) / 2) {
        const int64_t terms = twi_round_up(twi_divide_up(twi_max(p->k, 1), slices), kernel->step);
        const twi_sliced_gemm work = {*p, twi_divide_up(twi_max(p->k, 1), terms), terms};
        const double time = estimate(context, kernel, &work);
        if (time > 1.25 * before) /* it only grows from here on */
            return;
        before = fmin(before, time);
        if (!best->kernel || time < best->nanoseconds)
            *best = (plan){kernel, work, time};
    }
}

/* For tests, "unguarded" leaves the tiles that a split refuses unwritten. */
static bool is_unguarded(const tw_context *context) {
    return strcmp(context->forced_kernel, "unguarded") == 0;
}

static tw_status choose(tw_context *context, const twi_gemm *product, plan *best) {
    const twi_gemm by_rows = twi_gemm_by_rows(product);
    const twi_gemm tall = product->m < product->n ? twi_gemm_transposed(product) : *product;
    const char *forced = context->forced_kernel;
    *best = (plan){0};
    for (const gemm_kernel *kernel = KERNELS; kernel < KERNELS + TWI_COUNT_OF(KERNELS); ++kernel) {
        const bool is_wanted = is_unguarded(context) ? kernel->how == SPLIT
                                                     : !*forced || !strcmp(forced, kernel->name);
        if (!is_wanted || !covers(context, kernel, product))
            continue;
        if (kernel->how == SMALL) {
            *best = (plan){kernel, {*product, 1, product->k}, 0};
            return TW_OK;
        }
        try_slices(context, kernel, kernel->tile == TWI_THIN ? &tall : &by_rows, best);
    }
    if (best->kernel)
        return TW_OK;
    twi_fail(context, TW_ERROR_ARGUMENT, "the kernel '%s' does not cover this product", forced);
    return TW_ERROR_ARGUMENT;
}

static int64_t parts_bytes(const twi_sliced_gemm *work) {
    const twi_gemm *p = &work->product;
    return work->slices == 1
               ? 0
               : twi_round_up(p->count * work->slices * p->m * p->n * twi_gemm_entry_bytes(p), 64);
}

static int64_t round_bytes(const plan *chosen, int64_t count) {
    twi_sliced_gemm work = chosen->work;
    work.product.count = count;
    return parts_bytes(&work) +
           (chosen->kernel->how == SPLIT ? twi_split_workspace(&work, chosen->kernel->tile) : 0);
}

static int64_t round_count(const plan *chosen) {
    const twi_gemm *p = &chosen->work.product;
    if (chosen->kernel->how == SMALL)
        return p->count;
    const int64_t most =
        twi_min(ROUND_BYTES / twi_max(round_bytes(chosen, 1), 1),
                MOST_ROUND_TILES / twi_product(tiles_of(chosen->kernel, p), chosen->work.slices));
    return twi_divide_up(p->count, twi_divide_up(p->count, twi_max(most, 1)));
}

static tw_status run_kernel(tw_context *context, const gemm_kernel *kernel, const twi_sliced_gemm *work,
                            void *workspace) {
    const uint8_t *refused = NULL;
    if (kernel->how == SMALL)
        return twi_multiply_small(context, &work->product);
    if (kernel->how == DOTS)
        return twi_multiply_dots(context, work);
    if (kernel->how == SPLIT) {
        TWI_TRY(twi_multiply_split(context, work, kernel->tile, workspace, &refused));
        if (!refused || is_unguarded(context))
            return TW_OK;
    }
    return twi_multiply_native(context, work, kernel->tile, refused);
}

static tw_status run_round(tw_context *context, const gemm_kernel *kernel, twi_sliced_gemm work,
                           char *workspace) {
    if (work.slices == 1)
        return run_kernel(context, kernel, &work, workspace);
    const twi_gemm whole = work.product;
    work.product.c = (twi_operand){workspace, whole.m * whole.n, whole.n, 1};
    work.product.alpha = 1;
    work.product.beta = 0;
    TWI_TRY(run_kernel(context, kernel, &work, workspace + parts_bytes(&work)));
    return twi_add_slices(context, &whole, workspace, work.slices);
}

static tw_status workspace_of(tw_context *context, const twi_gemm *product, int64_t *bytes) {
    plan chosen;
    TWI_TRY(choose(context, product, &chosen));
    *bytes = round_bytes(&chosen, round_count(&chosen));
    return TW_OK;
}

static tw_status multiply(tw_context *context, const twi_gemm *product) {
    plan chosen;
    void *workspace;
    TWI_TRY(choose(context, product, &chosen));
    const int64_t count = round_count(&chosen);
    TWI_TRY(twi_workspace_get(context, (size_t)round_bytes(&chosen, count), &workspace));
    twi_sliced_gemm round = chosen.work;
    for (int64_t first = 0; first < product->count; first += count) {
        round.product =
            twi_gemm_from(&chosen.work.product, first, twi_min(count, product->count - first));
        TWI_TRY(run_round(context, chosen.kernel, round, workspace));
    }
    return TW_OK;
}

const twi_gemm_device TWI_GPU_GEMM = {workspace_of, multiply};
