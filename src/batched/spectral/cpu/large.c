/* Eigenvalues, SVDs and QR of large matrices on the CPU; see job.h. A thread owns whole matrices if
 * there are enough, and otherwise items of each step. Memory bounds the reduction, and
 * multiply-adds the rest. */
#include "batched/spectral/cpu/lanes.h"

#include "batched/kernel.h"
#include "batched/spectral/decompose.h"
#include "batched/spectral/steps.h"
#include "cpu/processor.h"

enum {
    WORK_PER_THREAD = 1 << 14, /* entries; fewer would not pay for waking it */
    TURNS_PER_THREAD = 4,
    LARGEST_SMALL = 128, /* to this size one thread's QR steps are as fast */
    LARGEST_SMALL_VALUES = 256,
    LARGEST_SMALL_QR = 192,
    MOST_SHARED_BYTES = 1 << 30 /* of the matrices that threads own at once */
};

typedef struct step_job {
    const twi_spectral_job *job;
    twi_spectral_step step;
} step_job;

static void run_items(const void *argument, int thread, int64_t first, int64_t last) {
    const step_job *work = argument;
    double scratch[(1 + TWI_COMPLEX) * SCRATCH];
    (void)thread;
    if (!work->job->memory) /* for the analyzer */
        __builtin_unreachable();
    for (int64_t item = first; item < last; ++item)
        run_item(work->step, (problem){work->job, 0, work->job->memory, scratch}, item);
}

/* The job has one matrix. */
static tw_status run_step(tw_context *context, const twi_spectral_job *job, twi_spectral_step step,
                          int64_t items, int64_t work) {
    const int64_t threads =
        twi_max(twi_min(twi_min(twi_product(items, work) / WORK_PER_THREAD, items),
                        twi_thread_limit(context)),
                1);
    twi_parallel_for(context, (int)threads, items, twi_divide_up(items, threads * TURNS_PER_THREAD),
                     run_items, &(step_job){job, step});
    return TW_OK;
}

/* A thread group's copy of the context has the workspace of its products. */
static tw_status multiply(tw_context *context, const twi_gemm *product) {
    twi_multiply_unsplit_on_cpu(context, product, context->workspace.memory);
    return TW_OK;
}

static const twi_spectral_device DEVICE = {128, 128, run_step, multiply};

typedef struct thread_groups {
    const tw_context *context;
    const twi_run *run;
    twi_spectral_kind kind;
    int64_t count, threads; /* of the groups, and in each */
    int64_t matrix_bytes, product_bytes;
    char *workspace;
} thread_groups;

static thread_groups groups_for(const tw_context *context, const twi_run *run,
                                twi_spectral_kind kind) {
    const int64_t threads = twi_thread_limit(context),
                  bytes = twi_spectral_bytes(&DEVICE, run, kind);
    const int64_t count = twi_min(run->count, threads);
    const bool owns =
        count * bytes <= MOST_SHARED_BYTES && (2 * count >= threads || run->n < 128 * count);
    thread_groups t = {context,
                       run,
                       kind,
                       owns ? count : 1,
                       owns && count > 1 ? 1 : threads,
                       .matrix_bytes = bytes};
    t.product_bytes = t.threads * twi_unsplit_thread_bytes();
    return t;
}

/* On the CPU no step can fail. */
static void decompose_range(const void *argument, int group, int64_t first, int64_t last) {
    const thread_groups *t = argument;
    char *memory = t->workspace + group * (t->matrix_bytes + t->product_bytes);
    tw_context own = *t->context;
    own.threads = (int)t->threads;
    own.workspace.memory = memory + t->matrix_bytes;
    for (int64_t index = first; index < last; ++index) {
        const twi_run one = twi_round_of(t->run, index, 1, false);
        twi_spectral_decompose(&own, &DEVICE, &one, t->kind, memory);
    }
}

static tw_status run_groups(thread_groups t, void *workspace) {
    t.workspace = workspace;
    twi_parallel_for(t.context, (int)t.count, t.run->count, 1, decompose_range, &t);
    return TW_OK;
}

static size_t bytes_of(thread_groups t) {
    return (size_t)(t.count * (t.matrix_bytes + t.product_bytes));
}

static bool is_preferred(const tw_context *context, const twi_run *run) {
    (void)context;
    return run->n > (twi_has_vectors(run) ? LARGEST_SMALL : LARGEST_SMALL_VALUES);
}

static size_t eigh_workspace(const tw_context *context, const twi_run *run) {
    return bytes_of(groups_for(context, run, TWI_LARGE_EIGH));
}

static size_t svd_workspace(const tw_context *context, const twi_run *run) {
    return bytes_of(groups_for(context, run, TWI_LARGE_SVD));
}

static tw_status run_eigh(tw_context *context, const twi_run *run, void *workspace) {
    return run_groups(groups_for(context, run, TWI_LARGE_EIGH), workspace);
}

static tw_status run_svd(tw_context *context, const twi_run *run, void *workspace) {
    return run_groups(groups_for(context, run, TWI_LARGE_SVD), workspace);
}

static bool prefers_qr(const tw_context *context, const twi_run *run) {
    (void)context;
    return twi_is_large_qr(run, LARGEST_SMALL_QR);
}

static size_t qr_workspace(const tw_context *context, const twi_run *run) {
    return bytes_of(groups_for(context, run, TWI_LARGE_QR));
}

static tw_status run_qr(tw_context *context, const twi_run *run, void *workspace) {
    return run_groups(groups_for(context, run, TWI_LARGE_QR), workspace);
}

#define TWI_FOR_BOTH_TYPES(name, ...)                                                              \
    const twi_kernel TWI_EXPAND(name, TWI_SINGLE, TWI_ISA) = {__VA_ARGS__},                        \
                                                  TWI_EXPAND(name, TWI_TYPE,                       \
                                                             TWI_ISA) = {__VA_ARGS__}
TWI_FOR_BOTH_TYPES(twi_eigh_large, run_eigh, .is_preferred = is_preferred,
                   .workspace = eigh_workspace);
TWI_FOR_BOTH_TYPES(twi_svd_large, run_svd, .is_preferred = is_preferred,
                   .workspace = svd_workspace);
TWI_FOR_BOTH_TYPES(twi_qr_large, run_qr, .is_preferred = prefers_qr, .workspace = qr_workspace);
