/* Picks the GPU kernel, its tile and its split-K by estimating the time of each, and runs it. */
#include "gemm/gpu/dispatch.h"

#include <math.h>
#include <string.h>

#include "cuda/runtime.h"
#include "gemm/unsplit.h"

static const twi_gemm_kernel SMALL = {"small", TWI_SMALL, .run = twi_multiply_small};

static const twi_gemm_kernel EMULATED[] = {
    {"f16x3_128x128", TWI_EMULATED, 128, 128, TWI_PACKED_K, .model = {970, 0, 220, 1.15, 1}},
    {"f16x3_64x64", TWI_EMULATED, 64, 64, TWI_PACKED_K, .model = {945, 1.16, 135, 1.15, 2}},
    {"mma", TWI_EMULATED, 64, 64, TWI_PACKED_K, .model = {500, 1, 100, 1.15, 3}},
    {0}};

static const twi_gemm_kernel F32_DOTS[] = {
    {"dots", TWI_DOTS, 1, 1, 256, {7, 12, 100, 1, 48}, .run = twi_multiply_dots}, {0}};
static const twi_gemm_kernel F64_DOTS[] = {
    {"dots", TWI_DOTS, 1, 1, 256, {4, 12, 100, 1, 48}, .run = twi_multiply_dots}, {0}};
static const twi_gemm_kernel C64_DOTS[] = {
    {"dots", TWI_DOTS, 1, 1, 256, {4, 12, 100, 1, 48}, .run = twi_multiply_dots}, {0}};
static const twi_gemm_kernel C128_DOTS[] = {
    {"dots", TWI_DOTS, 1, 1, 256, {2, 6, 100, 1, 24}, .run = twi_multiply_dots}, {0}};

static const twi_gemm_kernel *const FOR_F32[] = {EMULATED, TWI_F32_KERNELS, F32_DOTS, NULL};
static const twi_gemm_kernel *const FOR_F64[] = {TWI_F64_KERNELS, F64_DOTS, NULL};
static const twi_gemm_kernel *const FOR_C64[] = {TWI_C64_KERNELS, C64_DOTS, NULL};
static const twi_gemm_kernel *const FOR_C128[] = {TWI_C128_KERNELS, C128_DOTS, NULL};
static const twi_gemm_kernel *const *const FOR_TYPE[TWI_DTYPES] = {
    [TW_F32] = FOR_F32, [TW_F64] = FOR_F64, [TW_C64] = FOR_C64, [TW_C128] = FOR_C128};

static const double LAUNCH_NS = 2500, BYTES_PER_NS = 2800;
/* What the host spends on workspace and two launches. A matrix by a vector is often shorter. */
static const double SPLIT_K_HOST_NS = 12000;
static const double CLEAR_GAIN = 0.97; /* estimates are rough, and fewer splits are the safer bet */

static const int64_t SPLIT_K_UNIT = 64;                   /* so that splits start on cache lines */
static const int64_t MOST_K_PER_SPLIT = INT64_C(1) << 30; /* kernels count k in an int */
static const int64_t MOST_SPLITS = 8192, MOST_ROUND_TILES = INT64_C(1) << 30;

typedef struct plan {
    const twi_gemm_kernel *kernel;
    twi_split_k_gemm work;
    double nanoseconds;
} plan;

static bool has_at_most(const twi_gemm *p, int64_t entries) {
    return twi_max(p->m, p->n) <= entries && p->k > 0 && p->k <= TWI_MOST_SMALL_K &&
           (p->m + p->n) * p->k + p->m * p->n <= entries;
}

/* Where the small kernel beats the complex tiles, of which those for c128 have tensor cores. */
static bool prefers_small_complex(const twi_gemm *p) {
    enum { FEW = 4, LONGEST_THIN = 128, SIDE_OF_C64 = 28, SIDE_OF_C128 = 19 };
    const int64_t side = p->dtype == TW_C64 ? SIDE_OF_C64 : SIDE_OF_C128;
    return (twi_min(p->m, p->n) <= FEW && twi_max(p->m, p->n) <= LONGEST_THIN) ||
           has_at_most(p, 3 * side * side);
}

static bool takes_small(const twi_gemm *p, bool is_forced) {
    if (!twi_is_complex(p->dtype))
        return has_at_most(p, TWI_MOST_SMALL_ENTRIES);
    return has_at_most(p, TWI_MOST_SMALL_COMPLEX) && (is_forced || prefers_small_complex(p));
}

static bool supports(const tw_context *context, const twi_gemm_kernel *kernel, const twi_gemm *p) {
    if (kernel->how != TWI_EMULATED)
        return kernel->shared_bytes <= context->gpu.shared_bytes;
    return p->precision != TW_PRECISION_NATIVE && p->k > 0 &&
           twi_has_wgmma(context) != (strcmp(kernel->name, "mma") == 0);
}

static int64_t tiles_of(const twi_gemm_kernel *kernel, const twi_gemm *p) {
    return twi_divide_up(p->m, kernel->rows) * twi_divide_up(p->n, kernel->cols);
}

/* Whether 16-byte loads are ruled out. It is a guess from the strides, since the choice must not
 * depend on addresses. f32 is vectorized only along m and n, never along k. */
static bool is_unaligned(const twi_gemm *p) {
    const int64_t across = p->n | twi_max(twi_abs(p->b.row_stride), twi_abs(p->b.col_stride));
    if (p->dtype == TW_F32)
        return across % 4 != 0;
    return (twi_max(twi_abs(p->a.row_stride), twi_abs(p->a.col_stride)) |
            (p->n > 16 ? across : 0)) %
           2;
}

/* A warp that reads along a strided k uses one entry of each sector. */
static bool reads_across(const twi_gemm *p) {
    return (twi_abs(p->a.col_stride) > 1 && p->m > 4) || (twi_abs(p->b.row_stride) > 1 && p->n > 4);
}

/* The 4-norm of the two times. Arithmetic and memory hide each other only in part, so a lighter
 * tile is still faster where memory bounds both. */
static double overlapped(double arithmetic, double memory) {
    const double a = arithmetic * arithmetic, m = memory * memory;
    return sqrt(sqrt(a * a + m * m));
}

/* The tensor cores' peak bounds emulation: f16x3 takes three f16 products, and one in TF32 costs as
 * much as two. The models were fitted at this clock, where good kernels reach this share of it. */
static double rate_of(const tw_context *context, const twi_gemm_kernel *kernel, const twi_gemm *p) {
    const double cycles_per_ns = 1.98, share_of_peak = 0.8;
    const double peak =
        context->gpu.f16_rate * cycles_per_ns / (p->precision == TW_PRECISION_TF32 ? 2 : 3);
    return kernel->how == TWI_EMULATED ? fmin(kernel->model.rate, share_of_peak * peak)
                                       : kernel->model.rate;
}

static double estimate(const tw_context *context, const twi_gemm_kernel *kernel,
                       const twi_split_k_gemm *work) {
    const twi_gemm *p = &work->product;
    const twi_cost_model *own = &kernel->model;
    const double m = (double)p->m, n = (double)p->n, k_per_split = (double)work->k_per_split;
    const double parts = (double)p->count * (double)work->splits;
    const double entry_ns = (double)twi_gemm_entry_bytes(p) / BYTES_PER_NS;
    const double turns = ceil(parts * (double)tiles_of(kernel, p) / context->gpu.multiprocessors);
    double time = (turns + own->idle_tiles * ceil(turns / own->resident)) * kernel->rows *
                  kernel->cols * (k_per_split + own->overhead_k) / rate_of(context, kernel, p);
    if (is_unaligned(p))
        time *= own->unaligned_cost;
    if (kernel->how == TWI_DOTS && reads_across(p))
        time *= 8;
    time = overlapped(time, (double)p->count * ((m + n) * (double)p->k + m * n) * entry_ns);
    if (kernel->how == TWI_EMULATED) /* packing reads long lines twice, partly from the cache */
        time += LAUNCH_NS +
                (k_per_split > 4096 ? 2.7 : 2) * parts * k_per_split * entry_ns *
                    (double)(twi_round_up(p->m, kernel->rows) + twi_round_up(p->n, kernel->cols));
    if (work->splits == 1)
        return time;
    time += LAUNCH_NS + 2 * parts * m * n * entry_ns;
    return twi_min(p->m, p->n) == 1 ? fmax(time, SPLIT_K_HOST_NS) : time;
}

/* 1, 2, 3, 4, 6, 8, 12, and so on. */
static int64_t more_than(int64_t splits) {
    return splits + twi_max(splits / (splits & (splits - 1) ? 3 : 2), 1);
}

static void try_splits(const tw_context *context, const twi_gemm_kernel *kernel, const twi_gemm *p,
                       plan *best) {
    const double least = (double)p->count * (double)p->m * (double)p->n * (double)p->k /
                         kernel->model.rate / context->gpu.multiprocessors;
    if (best->kernel && least >= best->nanoseconds)
        return;
    const int64_t unit = twi_max(kernel->step, SPLIT_K_UNIT);
    const int64_t fewest = twi_divide_up(twi_max(p->k, 1), MOST_K_PER_SPLIT);
    const int64_t enough = INT64_C(4) * kernel->model.resident * context->gpu.multiprocessors /
                           twi_product(tiles_of(kernel, p), p->count);
    const int64_t most = twi_min(twi_min(enough, p->k / unit), MOST_SPLITS);
    for (int64_t splits = fewest; splits <= twi_max(most, fewest); splits = more_than(splits)) {
        const int64_t k_per_split =
            twi_round_up(twi_divide_up(twi_max(p->k, 1), splits), splits > 1 ? unit : kernel->step);
        const twi_split_k_gemm work = {*p, twi_divide_up(twi_max(p->k, 1), k_per_split),
                                       k_per_split};
        const double time = estimate(context, kernel, &work);
        if (!best->kernel || time < CLEAR_GAIN * best->nanoseconds)
            *best = (plan){kernel, work, time};
    }
}

/* For tests, "unguarded" leaves unwritten the tiles that fail the emulation's accuracy guard. */
static bool is_unguarded(const tw_context *context) {
    return strcmp(twi_forced(context, "gemm"), "unguarded") == 0;
}

static bool is_wanted(const tw_context *context, const twi_gemm_kernel *kernel) {
    const char *forced = twi_forced(context, "gemm");
    return !*forced ||
           (is_unguarded(context) ? kernel->how == TWI_EMULATED : !strcmp(forced, kernel->name));
}

static twi_gemm turned_for(const twi_gemm_kernel *kernel, const twi_gemm *product) {
    if (kernel->rows <= kernel->cols)
        return twi_gemm_by_rows(product);
    return product->m < product->n ? twi_gemm_transposed(product) : *product;
}

static plan fastest(const tw_context *context, const twi_gemm *product) {
    plan best = {0};
    for (const twi_gemm_kernel *const *list = FOR_TYPE[product->dtype]; *list; ++list)
        for (const twi_gemm_kernel *kernel = *list; kernel->name; ++kernel)
            if (is_wanted(context, kernel) && supports(context, kernel, product)) {
                const twi_gemm turned = turned_for(kernel, product);
                try_splits(context, kernel, &turned, &best);
            }
    return best;
}

/* The estimates take as long as a launch, and a call follows the query of its workspace. A complex
 * product takes turns with its real form. */
static plan remembered(const tw_context *context, const twi_gemm *p) {
    const twi_gpu *gpu = &context->gpu;
    const int64_t key[] = {gpu->multiprocessors,
                           gpu->capability,
                           gpu->shared_bytes,
                           gpu->f16_rate,
                           twi_has_wgmma(context),
                           p->dtype,
                           p->precision,
                           p->count,
                           p->m,
                           p->n,
                           p->k,
                           p->a.row_stride,
                           p->a.col_stride,
                           p->b.row_stride,
                           p->b.col_stride,
                           p->c.row_stride,
                           p->c.col_stride};
    static _Thread_local int64_t last_keys[2][TWI_COUNT_OF(key)];
    static _Thread_local plan last[2];
    const bool own = twi_is_complex(p->dtype);
    if (memcmp(key, last_keys[own], sizeof key) != 0) {
        memcpy(last_keys[own], key, sizeof key);
        last[own] = fastest(context, p);
    }
    plan chosen = last[own];
    if (chosen.kernel)
        chosen.work.product = turned_for(chosen.kernel, p);
    return chosen;
}

static plan choose(const tw_context *context, const twi_gemm *product) {
    const bool is_forced = *twi_forced(context, "gemm");
    if (is_wanted(context, &SMALL) && takes_small(product, is_forced))
        return (plan){&SMALL, {*product, 1, product->k}, 0};
    return (is_forced ? fastest : remembered)(context, product);
}

static int64_t parts_bytes(const twi_split_k_gemm *work) {
    const twi_gemm *p = &work->product;
    return work->splits == 1
               ? 0
               : twi_round_up(p->count * work->splits * p->m * p->n * twi_gemm_entry_bytes(p), 64);
}

static int64_t round_bytes(const plan *chosen, int64_t count) {
    twi_split_k_gemm work = chosen->work;
    work.product.count = count;
    return parts_bytes(&work) + (chosen->kernel->how == TWI_EMULATED
                                     ? twi_emulated_workspace(&work, chosen->kernel->rows)
                                     : 0);
}

static int64_t round_count(const plan *chosen) {
    const twi_gemm *p = &chosen->work.product;
    if (chosen->kernel->how == TWI_SMALL)
        return p->count;
    const int64_t most =
        twi_min(TWI_ROUND_BYTES / twi_max(round_bytes(chosen, 1), 1),
                MOST_ROUND_TILES / twi_product(tiles_of(chosen->kernel, p), chosen->work.splits));
    return twi_divide_up(p->count, twi_divide_up(p->count, twi_max(most, 1)));
}

static tw_status run_kernel(tw_context *context, const twi_gemm_kernel *kernel,
                            const twi_split_k_gemm *work, void *workspace) {
    if (kernel->how == TWI_EMULATED)
        return twi_multiply_emulated(context, work, kernel->rows, workspace,
                                     !is_unguarded(context));
    return kernel->run(context, work);
}

static tw_status run_round(tw_context *context, const twi_gemm_kernel *kernel,
                           twi_split_k_gemm work, char *workspace) {
    if (work.splits == 1)
        return run_kernel(context, kernel, &work, workspace);
    const twi_gemm whole = work.product;
    work.product =
        twi_gemm_unscaled(&whole, (twi_operand){workspace, whole.m * whole.n, whole.n, 1});
    TWI_TRY(run_kernel(context, kernel, &work, workspace + parts_bytes(&work)));
    return twi_reduce_split_k(context, &whole, workspace, work.splits);
}

bool twi_estimate_product(const tw_context *context, const twi_gemm *product, twi_gemm_cost *cost) {
    const plan chosen = choose(context, product);
    if (chosen.kernel)
        *cost = (twi_gemm_cost){round_bytes(&chosen, round_count(&chosen)), chosen.nanoseconds};
    return chosen.kernel != NULL;
}

double twi_pass_nanoseconds(int64_t bytes) { return LAUNCH_NS + (double)bytes / BYTES_PER_NS; }

tw_status twi_launch_product(tw_context *context, const twi_gemm *product, char *workspace) {
    const plan chosen = choose(context, product);
    if (!chosen.kernel)
        return TW_ERROR_ARGUMENT;
    twi_note_kernel(context, "gemm", chosen.kernel->name);
    const int64_t count = round_count(&chosen);
    twi_split_k_gemm round = chosen.work;
    for (int64_t first = 0; first < product->count; first += count) {
        round.product =
            twi_gemm_from(&chosen.work.product, first, twi_min(count, product->count - first));
        TWI_TRY(run_round(context, chosen.kernel, round, workspace));
    }
    return TW_OK;
}

/* Tiles round differently, so each is judged on a batch of a fixed length. */
tw_status twi_multiply_unsplit_on_gpu(tw_context *context, const twi_gemm *product) {
    enum { JUDGED_COUNT = 4 };
    plan best = {TWI_F64_KERNELS, .nanoseconds = INFINITY};
    for (const twi_gemm_kernel *kernel = TWI_F64_KERNELS; kernel->name; ++kernel) {
        twi_split_k_gemm work = {twi_gemm_by_rows(product), 1,
                                 twi_round_up(product->k, kernel->step)};
        work.product.count = JUDGED_COUNT;
        const double time = estimate(context, kernel, &work);
        if (supports(context, kernel, product) && time < best.nanoseconds)
            best = (plan){kernel, work, time};
    }
    best.work.product.count = product->count;
    return best.kernel->run(context, &best.work);
}

const char *twi_gpu_gemm_kernel_at(int index) {
    const twi_gemm_kernel *const lists[] = {EMULATED,        TWI_F32_KERNELS,  TWI_F64_KERNELS,
                                            TWI_C64_KERNELS, TWI_C128_KERNELS, F32_DOTS};
    for (int i = 0; i < TWI_COUNT_OF(lists); ++i)
        for (const twi_gemm_kernel *kernel = lists[i]; kernel->name; ++kernel)
            if (index-- == 0)
                return kernel->name;
    return index == 0 ? SMALL.name : NULL;
}
