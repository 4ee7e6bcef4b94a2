// Eigenvalues and SVDs of matrices that only just fit in shared memory. The QR steps of one matrix
// are a single chain of dependent operations, so a block owns several, and keeps them in slots of
// workspace. It reduces them in turn; makes some steps for all at once, and logs the rotations; and
// then applies each log with its matrix in shared memory. The latency of shared memory bounds it.
#ifndef TW_BATCHED_ORTHOGONAL_GPU_BLOCK_CUH
#define TW_BATCHED_ORTHOGONAL_GPU_BLOCK_CUH

#include "batched/orthogonal/gpu/job.cuh"

constexpr int MOST_BLOCK_THREADS = 256, BLOCK_THREADS_PER_MULTIPROCESSOR = 768;
constexpr int MOST_SLOTS = 32, LANES_PER_SLOT = 4;

// A slot holds a matrix's arrays and then its log, with an entry for each step. An entry has room
// for n rotations of each side. A step makes at most n - 1, so place n - 1 holds its first and last
// rows.
struct BlockJob : TileJob {
    number *workspace;
    int parts, slots, logged_steps;
    int entry_length; // in rotations
    int64_t slot_stride;
};

// What shared memory holds before the arrays. Two entries of a log follow them.
struct alignas(16) SlotStates {
    scaling scaled[MOST_SLOTS];
    int last[MOST_SLOTS], logged[MOST_SLOTS];
};

struct BlockSlots {
    const BlockJob &job;
    thread_group group;
    SlotStates &states;
    number *memory;

    TWI_DEVICE number *slot(int q) const {
        return job.workspace + (int64_t(blockIdx.x) * job.slots + q) * job.slot_stride;
    }

    TWI_DEVICE rotation *log_entry(int q, int step) const {
        return reinterpret_cast<rotation *>(slot(q) + job.stride) + step * job.entry_length;
    }

    // Values alone need only what starts at d.
    TWI_DEVICE void move_arrays(int q, bool loads) const {
        const int first = twi_has_vectors(&job.run) ? 0 : vector_at(int(job.arrays.d));
        vector *own = vectors_of(memory), *kept = vectors_of(slot(q));
        __syncthreads();
#pragma unroll 4
        for (int p = first + group.thread; p < vector_at(int(job.stride)); p += group.threads) {
            if (loads)
                copy_async(own + p, kept + p);
            else
                kept[p] = own[p];
        }
        await_copies();
        __syncthreads();
    }

    // Makes and logs steps, with every d and e in shared memory. Returns whether any matrix has
    // more.
    TWI_DEVICE bool log_steps(int matrices) const {
        const thread_group lanes = group_in_warp(LANES_PER_SLOT, false);
        const int n = job.arrays.a.cols, q = group.thread / LANES_PER_SLOT;
        const bool exists = q < matrices;
        number *d = memory + (exists ? q : 0) * (2 * n + 1), *e = d + n;
        number *kept = slot(exists ? q : 0);
        int last = exists ? states.last[q] : 0, logged = 0;
        for (int i = lanes.thread; exists && i < n; i += LANES_PER_SLOT)
            d[i] = kept[job.arrays.d + i], e[i] = kept[job.arrays.e + i];
#pragma unroll 1
        for (int step = 0; step < job.logged_steps && in_any_group(lanes, last > 0); ++step) {
            rotation *entry = log_entry(exists ? q : 0, step);
            barrier(lanes);
            const unreduced left = take_step(lanes, n, d, e, last, entry);
            last = left.last;
            logged += last > 0;
            if (lanes.thread == 0 && last > 0)
                entry[n - 1] = {number(left.first), number(last)};
        }
        barrier(lanes);
        for (int i = lanes.thread; exists && i < n; i += LANES_PER_SLOT)
            kept[job.arrays.d + i] = d[i], kept[job.arrays.e + i] = e[i];
        if (exists && lanes.thread == 0)
            states.last[q] = last, states.logged[q] = logged;
        return __syncthreads_or(last > 0);
    }

    // The next entry arrives while one is applied.
    TWI_DEVICE void apply_log(int q) const {
        rotation *buffers = reinterpret_cast<rotation *>(memory + job.stride);
        const int length = job.entry_length, logged = states.logged[q];
#pragma unroll 1
        for (int step = -1; step < logged; ++step) {
            rotation *next = buffers + (~step & 1) * length;
            for (int i = group.thread; step + 1 < logged && i < length; i += group.threads)
                copy_async(next + i, log_entry(q, step + 1) + i);
            const rotation *entry = buffers + (step & 1) * length,
                           *rows = entry + job.arrays.a.cols - 1;
            if (step >= 0)
                apply_step(group, &job.arrays, memory, entry, int(rows->c), int(rows->s));
            await_copies();
            __syncthreads();
        }
    }

    TWI_DEVICE void decompose_all(int64_t first, int matrices) const {
        const int n = job.arrays.a.cols;
#pragma unroll 1
        for (int q = 0; q < matrices; ++q) {
            load_tiles<true>(job, group, memory, first + q, 1);
            const scaling scaled = reduce(group, &job.run, &job.arrays, memory);
            if (group.thread == 0)
                states.scaled[q] = scaled, states.last[q] = n - 1;
            move_arrays(q, false);
        }
        bool goes_on = true;
#pragma unroll 1
        for (int steps = job.logged_steps; goes_on; steps += job.logged_steps) {
            goes_on = log_steps(matrices) && steps < MOST_STEPS_PER_VALUE * n;
#pragma unroll 1
            for (int q = 0; q < matrices; ++q) {
                const bool rotates = twi_has_vectors(&job.run) && states.logged[q] > 0;
                if (rotates || !goes_on)
                    move_arrays(q, true);
                if (rotates)
                    apply_log(q);
                if (rotates && goes_on)
                    move_arrays(q, false);
                if (goes_on)
                    continue;
                const number status = conclude(group, &job.run, &job.arrays, memory,
                                               states.scaled[q], states.last[q] > 0);
                store_tiles<true>(job, group, memory, first + q, 1, int(status));
            }
            __syncthreads();
        }
    }
};

template <typename Family>
__global__ void __launch_bounds__(MOST_BLOCK_THREADS,
                                  BLOCK_THREADS_PER_MULTIPROCESSOR / MOST_BLOCK_THREADS)
    decompose_in_block(const __grid_constant__ BlockJob job) {
    SlotStates *states = shared_memory<SlotStates>();
    const BlockSlots slots = {job, group_of_block(job.parts, nullptr), *states,
                              reinterpret_cast<number *>(states + 1)};
    for (int64_t first = int64_t(blockIdx.x) * job.slots; first < job.run.count;
         first += int64_t(gridDim.x) * job.slots)
        slots.decompose_all(first, matrices_from(job.run, first, job.slots));
}

template <typename Family> struct BlockKernel {
    // Blocks have fewer slots rather than pass it.
    static constexpr int64_t WORKSPACE_GOAL = 1 << 28;

    static int64_t shared_bytes_of(const TileJob &job) {
        return int64_t(sizeof(SlotStates) + 2 * sizeof(rotation) * job.arrays.sides * job.run.n) +
               bytes_of(job);
    }

    static bool fits(const tw_context *context, const twi_run *run) {
        return shared_bytes_of(job_of(run)) <= context->gpu.shared_bytes;
    }

    struct Plan {
        BlockJob job;
        int threads;
        int64_t blocks, all_slots; // which never falls as the batch grows
    };

    // Every block makes the same number of rounds, with as many slots as that needs.
    static Plan plan_for(const tw_context *context, const twi_run *run) {
        const int n = int(run->n);
        const bool is_tall = run->m >= 4 * n;
        const bool is_alone =
            sizeof(number) == 8 && bytes_of(job_of(run)) > 96 << 10; // in shared memory
        const int threads = is_tall || is_alone ? MOST_BLOCK_THREADS : 128;
        const int parts = is_tall ? WARP : is_alone ? 8 : sizeof(number) == 8 ? 2 : 1;
        BlockJob job = {job_of(run), nullptr, parts, 0, n / 4 + 1, 0, 0};
        job.entry_length = job.arrays.sides * n;
        job.slot_stride = job.stride + twi_round_up(2 * job.logged_steps * job.entry_length, WIDTH);
        const int64_t resident = twi_min(context->gpu.shared_bytes / (shared_bytes_of(job) + 1024),
                                         BLOCK_THREADS_PER_MULTIPROCESSOR / threads);
        const int64_t blocks = twi_max(resident, 1) * context->gpu.multiprocessors;
        const int64_t room = WORKSPACE_GOAL / (blocks * job.slot_stride * int64_t(sizeof(number)));
        const int64_t most = twi_min(twi_min(MOST_SLOTS, threads / LANES_PER_SLOT),
                                     twi_min(job.stride / (2 * n + 1), twi_max(room, 1)));
        const int64_t rounds = twi_max(twi_divide_up(run->count, blocks * most), 1);
        job.slots = int(twi_max(twi_divide_up(run->count, blocks * rounds), 1));
        return {job, threads, twi_min(blocks, twi_divide_up(run->count, job.slots)),
                twi_min(run->count, blocks * most)};
    }

    static size_t workspace_of(const tw_context *context, const twi_run *run) {
        const Plan plan = plan_for(context, run);
        return fits(context, run) ? size_t(plan.all_slots * plan.job.slot_stride) * sizeof(number)
                                  : 0;
    }

    static tw_status run(tw_context *context, const twi_run *run, void *workspace) {
        if (!fits(context, run))
            return twi_fail(context, TW_ERROR_ARGUMENT,
                            "the kernel 'block' does not support a matrix of %d by %d", int(run->m),
                            int(run->n));
        Plan plan = plan_for(context, run);
        plan.job.workspace = static_cast<number *>(workspace);
        return launch(context, decompose_in_block<Family>, {plan.blocks, 1}, plan.threads,
                      size_t(shared_bytes_of(plan.job)), plan.job);
    }

    static constexpr twi_kernel KERNEL = {run,     nullptr, nullptr,     fits,
                                          nullptr, false,   workspace_of};
};

#endif
