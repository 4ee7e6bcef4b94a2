// Eigenvalues, SVDs and QR of large matrices on a GPU; see job.h. A step is a launch, and a warp
// owns an item. The reduction takes most of the time. The latency of its two launches for each
// reflector bounds it, and from about n = 3,000 memory does.
#include "batched/spectral/gpu/lanes.cuh"

#include "batched/kernel.h"
#include "batched/spectral/decompose.h"
#include "batched/spectral/steps.h"
#include "cuda/dependent_launch.cuh"

namespace {

constexpr int WARPS = 2;
constexpr int64_t MOST_BYTES = 1 << 30; // of a round, unless one matrix needs more

struct Job {
    twi_spectral_job job;
    twi_spectral_step step;
    unsigned items;
};

// The steps of the reduction have kernels of their own, and so their own numbers of registers. One
// kernel takes all the others.
constexpr twi_spectral_step OTHERS = TWI_FIND_MAXIMA;

template <twi_spectral_step STEP>
__global__ void __launch_bounds__(WARPS *WARP, 6) run_items(const __grid_constant__ Job given) {
    __shared__ double scratch[WARPS][(1 + TWI_COMPLEX) * SCRATCH];
    const twi_spectral_job &job = given.job;
    const unsigned warp = warp_index(), number = blockIdx.x * WARPS + warp,
                   m = number / given.items;
    admit_next_kernel();
    await_earlier_kernel();
    if (m >= job.run.count)
        return;
    __builtin_assume(job.memory != nullptr);
    const problem p = {&job, m, job.memory + m * job.stride, scratch[warp]};
    if constexpr (STEP == OTHERS)
        run_other_item(given.step, p, int(number % given.items));
    else
        run_item(STEP, p, number % given.items);
}

tw_status run_step(tw_context *context, const twi_spectral_job *job, twi_spectral_step step,
                   int64_t items, int64_t) {
    return launch_dependent(context,
                            step == TWI_MULTIPLY_TILES  ? run_items<TWI_MULTIPLY_TILES>
                            : step == TWI_REFLECT       ? run_items<TWI_REFLECT>
                            : step == TWI_REFLECT_PANEL ? run_items<TWI_REFLECT_PANEL>
                                                        : run_items<OTHERS>,
                            {twi_divide_up(job->run.count * items, WARPS), 1}, WARPS * WARP, 0,
                            Job{*job, step, unsigned(items)});
}

constexpr twi_spectral_device DEVICE = {TRIMMED, WIDTH, run_step, twi_multiply_unsplit_on_gpu};

template <twi_spectral_kind KIND> struct Large {
    static int64_t round_count(const twi_run *run) {
        return twi_min(twi_max(MOST_BYTES / twi_spectral_bytes(&DEVICE, run, KIND), 1), run->count);
    }

    static size_t workspace(const tw_context *, const twi_run *run) {
        return round_count(run) * twi_spectral_bytes(&DEVICE, run, KIND);
    }

    static tw_status run(tw_context *context, const twi_run *run, void *workspace) {
        const int64_t step = twi_divide_up(run->count, twi_divide_up(run->count, round_count(run)));
        for (int64_t first = 0; first < run->count; first += step) {
            const twi_run round =
                twi_round_of(run, first, twi_min(step, run->count - first), false);
            TWI_TRY(twi_spectral_decompose(context, &DEVICE, &round, KIND, workspace));
        }
        return TW_OK;
    }

    // A row takes 1.5 KiB or more of workspace however short it is, which rules out the very
    // tallest.
    static bool is_preferred(const tw_context *, const twi_run *run) {
        if (KIND == TWI_LARGE_QR)
            return twi_is_large_qr(run, TWI_LARGEST_SMALL_QR) ||
                   (run->n > TWI_WIDEST_IN_REGISTERS && run->m > 2 * TWI_LARGEST_SMALL_QR);
        return run->n > 128 || (run->n >= 16 && run->m * run->n > 1 << 16 && run->m <= 1 << 20);
    }

    static constexpr twi_kernel KERNEL = {run, nullptr, nullptr, is_preferred, workspace};
};

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
#define TWI_FOR_BOTH_TYPES(name, kernel)                                                           \
    extern "C" const twi_kernel TWI_EXPAND(name, TWI_SINGLE, gpu) = kernel,                        \
                                                             TWI_VARIANT(name) = kernel
// NOLINTEND(bugprone-macro-parentheses)
TWI_FOR_BOTH_TYPES(twi_eigh_large, Large<TWI_LARGE_EIGH>::KERNEL);
TWI_FOR_BOTH_TYPES(twi_svd_large, Large<TWI_LARGE_SVD>::KERNEL);
TWI_FOR_BOTH_TYPES(twi_qr_large, Large<TWI_LARGE_QR>::KERNEL);
