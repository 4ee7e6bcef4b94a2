// Eigenvalues and SVDs of large matrices. The QR steps of one matrix are a single chain of
// dependent operations, so a block owns several, and keeps them in slots of workspace. It reduces
// them in turn, in shared memory if they fit. Then it makes a few steps for all at once and logs
// the rotations, applies the logs, and so on. The latency of the reflectors and steps bounds it.
#ifndef TW_BATCHED_ORTHOGONAL_GPU_BLOCK_CUH
#define TW_BATCHED_ORTHOGONAL_GPU_BLOCK_CUH

#include "batched/orthogonal/gpu/job.cuh"
#include "batched/orthogonal/gpu/wavefront.cuh"

constexpr int MOST_BLOCK_THREADS = 512; // of a multiprocessor too
constexpr int MOST_SLOTS = 32, LANES_PER_SLOT = 4;

// A slot holds a matrix's arrays and then its log, which has the rotations of each step and side,
// with a margin before each and after the last.
struct BlockJob : TileJob {
    number *workspace;
    int parts, slots;
    int log_pitch, log_length; // in rotations
    int64_t slot_stride;
    bool shares_diagonals; // every d and e fits in shared memory
};

// What shared memory holds before the arrays. A log spans the rows from `first` to `spanned`.
struct alignas(16) SlotStates {
    scaling scaled[MOST_SLOTS];
    int first[MOST_SLOTS], spanned[MOST_SLOTS], last[MOST_SLOTS];
};

template <bool IN_SHARED> struct BlockSlots {
    const BlockJob &job;
    thread_group group;
    SlotStates &states;
    number *shared;

    TWI_DEVICE number *slot(int q) const {
        return job.workspace + (int64_t(blockIdx.x) * job.slots + q) * job.slot_stride;
    }

    TWI_DEVICE rotation *log_of(int q) const {
        return reinterpret_cast<rotation *>(slot(q) + job.stride);
    }

    // Values alone need only what starts at d.
    TWI_DEVICE void move_arrays(int q, bool loads) const {
        const int first =
            twi_has_vectors(&job.run) ? 0 : vector_at(int(job.arrays.d) / ELEMENT_NUMBERS);
        vector *own = vectors_of(elements_at(shared)), *kept = vectors_of(elements_at(slot(q)));
        __syncthreads();
#pragma unroll 4
        for (int p = first + group.thread;
             IN_SHARED && p < vector_at(int(job.stride) / ELEMENT_NUMBERS); p += group.threads) {
            if (loads)
                copy_async(own + p, kept + p);
            else
                kept[p] = own[p];
        }
        await_copies();
        __syncthreads();
    }

    TWI_DEVICE void clear_logs(int matrices) const {
#pragma unroll 1
        for (int q = 0; q < matrices; ++q)
            for (int i = group.thread; i < job.log_length; i += group.threads)
                log_of(q)[i] = {1, 0};
        __syncthreads();
    }

    // Returns the new `last`.
    TWI_DEVICE int log_steps(thread_group lanes, rotation *log, number *d, number *e, int last,
                             int &first, int &spanned) const {
        first = last, spanned = 0;
#pragma unroll 1
        for (int step = 0; step < WAVE_STEPS && in_any_group(last > 0); ++step) {
            unreduced left;
            barrier(lanes);
            take_step(lanes, 1, 0, job.log_pitch, d, e, last,
                      log + WAVE_MARGIN + step * side_count() * job.log_pitch, &left, 0);
            last = left.last;
            first = last > 0 ? min(first, left.first) : first, spanned = max(spanned, last);
        }
        return last;
    }

    TWI_DEVICE void apply_logs(int matrices) const {
        const int vectors = vectors_in(rotated_part(&job.arrays, shared, 0).rows);
#pragma unroll 1
        for (int item = group.thread; item < matrices * side_count() * vectors;
             item += group.threads) {
            const int p = item % vectors, side = item / vectors % side_count();
            const int q = item / vectors / side_count();
            const tile a = rotated_part(&job.arrays, slot(q), side);
            if (p < vectors_in(a.rows) && states.spanned[q] > 0)
                rotate_in_waves(a, p, log_of(q) + WAVE_MARGIN + side * job.log_pitch,
                                side_count() * job.log_pitch, states.first[q], states.spanned[q]);
        }
        __syncthreads();
    }

    TWI_DEVICE void diagonalize(int matrices) const {
        const thread_group lanes = group_in_warp(LANES_PER_SLOT, 1);
        const bool exists = group.thread / LANES_PER_SLOT < matrices;
        const bool copies = IN_SHARED || job.shares_diagonals;
        const int n = job.arrays.a.cols, q = exists ? group.thread / LANES_PER_SLOT : 0;
        number *kept_d = slot(q) + job.arrays.d, *kept_e = slot(q) + job.arrays.e;
        number *d = copies ? shared + q * (2 * n + 1) : kept_d, *e = copies ? d + n : kept_e;
        for (int i = lanes.thread; exists && copies && i < n; i += LANES_PER_SLOT)
            d[i] = kept_d[i], e[i] = kept_e[i];
        int last = exists ? n - 1 : 0, first, spanned;
        bool goes_on = true;
#pragma unroll 1
        for (int steps = 0; goes_on && steps < MOST_STEPS_PER_VALUE * n; steps += WAVE_STEPS) {
            if (twi_has_vectors(&job.run))
                clear_logs(matrices);
            last = log_steps(lanes, log_of(q), d, e, last, first, spanned);
            if (exists && lanes.thread == 0)
                states.first[q] = first, states.spanned[q] = spanned, states.last[q] = last;
            goes_on = __syncthreads_or(last > 0);
            if (twi_has_vectors(&job.run))
                apply_logs(matrices);
        }
        for (int i = lanes.thread; exists && copies && i < n; i += LANES_PER_SLOT)
            kept_d[i] = d[i];
    }

    TWI_DEVICE void decompose_all(int64_t first, int matrices) const {
#pragma unroll 1
        for (int q = 0; q < matrices; ++q) {
            number *memory = IN_SHARED ? shared : slot(q);
            load_tiles<IN_SHARED>(job, group, memory, first + q, 1);
            const scaling scaled = reduce(group, &job.run, &job.arrays, memory);
            if (group.thread == 0)
                states.scaled[q] = scaled;
            move_arrays(q, false);
        }
        diagonalize(matrices);
#pragma unroll 1
        for (int q = 0; q < matrices; ++q) {
            number *memory = IN_SHARED ? shared : slot(q);
            move_arrays(q, true);
            const number status = conclude(group, &job.run, &job.arrays, memory, states.scaled[q],
                                           states.last[q] > 0);
            store_tiles<true, int64_t>(job, group, memory, first + q, 1, int(status));
        }
        __syncthreads();
    }
};

template <typename Family, bool IN_SHARED>
__global__ void __launch_bounds__(MOST_BLOCK_THREADS)
    decompose_in_block(const __grid_constant__ BlockJob job) {
    SlotStates *states = shared_memory<SlotStates>();
    const BlockSlots<IN_SHARED> slots = {job, group_of_block(job.parts), *states,
                                         reinterpret_cast<number *>(states + 1)};
    for (int64_t first = int64_t(blockIdx.x) * job.slots; first < job.run.count;
         first += int64_t(gridDim.x) * job.slots)
        slots.decompose_all(first, matrices_from(job.run, first, job.slots));
}

template <typename Family, bool IN_SHARED> struct BlockKernel {
    // There are fewer slots, and then fewer blocks, rather than more workspace.
    static constexpr int64_t WORKSPACE_GOAL = IN_SHARED ? 1 << 28 : 1 << 30;
    static constexpr int64_t DIAGONAL_BYTES = 40 << 10;

    static int64_t shared_bytes_of(const TileJob &job) {
        return int64_t(sizeof(SlotStates)) + (IN_SHARED ? bytes_of(job) : DIAGONAL_BYTES);
    }

    static bool fits(const tw_context *context, const twi_run *run) {
        return shared_bytes_of(job_of(run)) <= context->gpu.shared_bytes;
    }

    // The more blocks can share a multiprocessor's memory, the smaller they are.
    static int threads_for(const twi_run *run, int64_t sharers) {
        if (!IN_SHARED || sharers < 2)
            return MOST_BLOCK_THREADS;
        if (sharers < 7)
            return sharers < 4 ? 256 : 128;
        return twi_has_vectors(run) || run->m >= 2 * run->n ? 2 * WARP : WARP;
    }

    static int parts_for(const twi_run *run, int threads) {
        if (run->m > 128 * WIDTH)
            return WARP;
        return run->m >= 2 * run->n || threads > 128 ? 8
                                                     : int(twi_max(threads / (WARP * WIDTH), 1));
    }

    struct Plan {
        BlockJob job;
        int threads;
        int64_t blocks, all_slots; // which never falls as the batch grows
    };

    // Every block makes the same number of rounds, with as many slots as that needs.
    static Plan plan_for(const tw_context *context, const twi_run *run) {
        const int n = int(run->n);
        BlockJob job = {job_of(run)};
        job.log_pitch = n + WAVE_MARGIN;
        job.log_length = WAVE_STEPS * Family::SIDES * job.log_pitch + WAVE_MARGIN;
        const int64_t sharers = context->gpu.shared_bytes / (shared_bytes_of(job) + 1024);
        const int threads = threads_for(run, sharers);
        job.parts = parts_for(run, threads);
        job.slot_stride = job.stride + twi_round_up(2 * job.log_length, VECTOR_NUMBERS);
        const int64_t room =
            twi_max(WORKSPACE_GOAL / (job.slot_stride * int64_t(sizeof(number))), 1);
        const int64_t blocks = twi_min(twi_max(twi_min(sharers, MOST_BLOCK_THREADS / threads), 1) *
                                           context->gpu.multiprocessors,
                                       room);
        const int64_t diagonals = (shared_bytes_of(job) - int64_t(sizeof(SlotStates))) /
                                  ((2 * n + 1) * int64_t(sizeof(number)));
        job.shares_diagonals = diagonals > 0;
        const int64_t most = twi_min(twi_min(MOST_SLOTS, threads / LANES_PER_SLOT),
                                     twi_min(twi_max(diagonals, 1), room / blocks));
        const int64_t rounds = twi_max(twi_divide_up(run->count, blocks * most), 1);
        job.slots = int(twi_max(twi_divide_up(run->count, blocks * rounds), 1));
        return {job, threads, twi_min(blocks, twi_divide_up(run->count, job.slots)),
                twi_min(run->count, blocks * most)};
    }

    static size_t workspace_of(const tw_context *context, const twi_run *run) {
        if (!fits(context, run))
            return 0;
        const Plan plan = plan_for(context, run);
        return size_t(plan.all_slots * plan.job.slot_stride) * sizeof(number);
    }

    static tw_status run(tw_context *context, const twi_run *run, void *workspace) {
        if (!fits(context, run))
            return twi_fail(context, TW_ERROR_ARGUMENT,
                            "the kernel 'block' does not support a matrix of %d by %d", int(run->m),
                            int(run->n));
        Plan plan = plan_for(context, run);
        plan.job.workspace = static_cast<number *>(workspace);
        return launch(context, decompose_in_block<Family, IN_SHARED>, {plan.blocks, 1},
                      plan.threads, size_t(shared_bytes_of(plan.job)), plan.job);
    }

    static constexpr twi_kernel KERNEL = {run, nullptr, nullptr, fits, workspace_of};
};

#endif
