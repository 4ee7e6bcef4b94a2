/* Picks the GPU kernel, its tiles and its slices by estimating the time of each, and runs it. */
#include "gemm/gemm_gpu.h"

#include <math.h>
#include <string.h>

typedef enum method { SMALL, DOTS, NATIVE, SPLIT } method;

/* How a multiprocessor gets through tiles, as fitted to times on an H100. */
typedef struct pace {
    int resident;       /* tiles at a time */
    double rate;        /* multiply-adds in a nanosecond */
    double idle_tiles;  /* what each such round loses to latency */
    double start_terms; /* what a tile's first reads and its writes cost */
} pace;

typedef struct gemm_kernel {
    const char *name;
    method how;
    twi_tile tile;
    int rows, cols, step; /* of a tile, and the terms that it takes at a time */
    pace paces[2];        /* for f32 and f64 */
} gemm_kernel;

/* The likeliest to win come first, so that most others need no estimate. */
static const gemm_kernel KERNELS[] = {
    {"small", SMALL, TWI_LITTLE, 0, 0, 0, {{0}}},
    {"large split", SPLIT, TWI_LARGE, 128, 128, TWI_PANEL_TERMS, {{1, 970, 0, 220}}},
    {"medium split", SPLIT, TWI_MEDIUM, 64, 64, TWI_PANEL_TERMS, {{2, 945, 1.16, 135}}},
    {"mma", SPLIT, TWI_MEDIUM, 64, 64, TWI_PANEL_TERMS, {{3, 500, 1, 100}}},
    {"large", NATIVE, TWI_LARGE, 128, 128, 8, {{2, 236, 0.36, 26}, {1, 227, 0, 81}}},
    {"medium", NATIVE, TWI_MEDIUM, 64, 64, 8, {{4, 215, 0.7, 38}, {3, 195, 0.35, 47}}},
    {"little", NATIVE, TWI_LITTLE, 32, 32, 16, {{10, 125, 0.6, 26}, {6, 106, 0.7, 30}}},
    {"narrow", NATIVE, TWI_NARROW, 64, 32, 16, {{6, 165, 1, 30}, {4, 130, 0.6, 35}}},
    {"thin", NATIVE, TWI_THIN, 128, 16, 32, {{3, 84, 0, 21}, {3, 72, 0.12, 14}}},
    {"dots", DOTS, TWI_LITTLE, 1, 1, 256, {{48, 7, 12, 100}, {48, 4, 12, 100}}}};

static const double LAUNCH_NS = 2500, BYTES_PER_NS = 2800;
static const double CLEAR_GAIN = 0.97; /* estimates are rough, and fewer slices are the safer bet */

/* A batch is taken in rounds that need no more workspace than this, unless one product does. */
static const int64_t ROUND_BYTES = INT64_C(1) << 28;
static const int64_t SLICE_UNIT = 64; /* terms, so that slices start on cache lines */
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
               p->k <= TWI_MOST_SMALL_TERMS &&
               (p->m + p->n) * p->k + p->m * p->n <= TWI_MOST_SMALL_ENTRIES;
    if (kernel->how != SPLIT)
        return true;
    return p->dtype == TW_F32 && p->precision != TW_PRECISION_NATIVE && p->k > 0 &&
           twi_has_wgmma(context) != (strcmp(kernel->name, "mma") == 0);
}

static int64_t tiles_of(const gemm_kernel *kernel, const twi_gemm *p) {
    return twi_divide_up(p->m, kernel->rows) * twi_divide_up(p->n, kernel->cols);
}

static const pace *pace_of(const gemm_kernel *kernel, const twi_gemm *p) {
    return &kernel->paces[p->dtype == TW_F64];
}

/* A warp that reads across lines uses one entry of each sector. */
static bool reads_across(const twi_gemm *p) {
    return (twi_abs(p->a.col_stride) > 1 && p->m > 4) || (twi_abs(p->b.row_stride) > 1 && p->n > 4);
}

static double estimate(const tw_context *context, const gemm_kernel *kernel,
                       const twi_sliced_gemm *work) {
    const twi_gemm *p = &work->product;
    const pace *own = pace_of(kernel, p);
    const double m = (double)p->m, n = (double)p->n, terms = (double)work->slice_terms;
    const double parts = (double)p->count * (double)work->slices;
    const double entry_ns = (double)twi_gemm_entry_bytes(p) / BYTES_PER_NS;
    const double turns = ceil(parts * (double)tiles_of(kernel, p) / context->gpu.multiprocessors);
    double time = (turns + own->idle_tiles * ceil(turns / own->resident)) * kernel->rows *
                  kernel->cols * (terms + own->start_terms) / own->rate;
    if (kernel->how == DOTS && reads_across(p))
        time *= 8;
    time = fmax(time, (double)p->count * ((m + n) * (double)p->k + m * n) * entry_ns);
    if (kernel->how == SPLIT) /* the packing reads long lines twice, partly from the cache */
        time += LAUNCH_NS +
                (terms > 4096 ? 2.7 : 2) * parts * terms * entry_ns *
                    (double)(twi_round_up(p->m, kernel->rows) + twi_round_up(p->n, kernel->cols));
    if (work->slices > 1)
        time += LAUNCH_NS + 2 * parts * m * n * entry_ns;
    return time;
}

/* 1, 2, 3, 4, 6, 8, 12, and so on. */
static int64_t more_than(int64_t slices) {
    return slices + twi_max(slices / (slices & (slices - 1) ? 3 : 2), 1);
}

static void try_slices(const tw_context *context, const gemm_kernel *kernel, const twi_gemm *p,
                       plan *best) {
    const double least = (double)p->count * (double)p->m * (double)p->n * (double)p->k /
                         pace_of(kernel, p)->rate / context->gpu.multiprocessors;
    if (best->kernel && least >= best->nanoseconds)
        return;
    const int64_t unit = twi_max(kernel->step, SLICE_UNIT);
    const int64_t fewest = twi_divide_up(twi_max(p->k, 1), MOST_SLICE_TERMS);
    const int64_t enough = INT64_C(4) * pace_of(kernel, p)->resident *
                           context->gpu.multiprocessors /
                           twi_product(tiles_of(kernel, p), p->count);
    const int64_t most = twi_min(twi_min(enough, p->k / unit), MOST_SLICES);
    for (int64_t slices = fewest; slices <= twi_max(most, fewest); slices = more_than(slices)) {
        const int64_t terms =
            twi_round_up(twi_divide_up(twi_max(p->k, 1), slices), slices > 1 ? unit : kernel->step);
        const twi_sliced_gemm work = {*p, twi_divide_up(twi_max(p->k, 1), terms), terms};
        const double time = estimate(context, kernel, &work);
        if (!best->kernel || time < CLEAR_GAIN * best->nanoseconds)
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
        try_slices(context, kernel, kernel->rows > kernel->cols ? &tall : &by_rows, best);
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

static tw_status run_kernel(tw_context *context, const gemm_kernel *kernel,
                            const twi_sliced_gemm *work, void *workspace) {
    switch (kernel->how) {
    case SMALL:
        return twi_multiply_small(context, &work->product);
    case DOTS:
        return twi_multiply_dots(context, work);
    case SPLIT:
        return twi_multiply_split(context, work, kernel->tile, workspace, !is_unguarded(context));
    default:
        return twi_multiply_native(context, work, kernel->tile);
    }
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
