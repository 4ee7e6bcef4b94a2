// QR and least squares of any shape, and the SVDs of deferred matrices. Some lanes of a warp or a
// whole block own a matrix, in shared memory or if that is too small in workspace. Bound by the
// accesses to it and their latency.
#include "batched/orthogonal/gpu/global_to_tiles.cuh"
#include "batched/qr/algorithm.h"
#include "batched/qr/gpu/deferred.cuh"
#include "batched/qr/least_norm.h"

struct mover {
    const twi_run &run;
    Deferred deferred;
    int64_t index;
    bool stores; // a group past the end repeats the last matrix
};

template <typename Visit>
static TWI_DEVICE void visit_tile(thread_group group, const mover *moves, int slot, tile own,
                                  int64_t first, Visit visit) {
    const twi_operand &operand = moves->run.operands[slot];
    element *matrix = matrix_of<element>(operand, moves->index) + first * operand.col_stride;
    for_each_entry(
        operand, {0, own.pitch, own.rows, own.cols}, group.thread, group.threads,
        [&](int i, int j, int64_t offset) { visit(column_of(own, j) + i, matrix + offset); });
}

TWI_KERNEL_INLINE void load_tile(thread_group group, const mover *moves, int slot, tile to,
                                 int64_t first) {
    visit_tile(group, moves, slot, to, first, [](element *place, const element *entry) {
        if (__isShared(place))
            copy_async(place, entry);
        else
            *place = *entry;
    });
    await_copies();
    barrier(group);
}

TWI_KERNEL_INLINE void store_tile(thread_group group, const mover *moves, int slot, tile from,
                                  int64_t first) {
    if (moves->stores)
        visit_tile(group, moves, slot, from, first,
                   [](const element *place, element *entry) { *entry = *place; });
    barrier(group);
}

TWI_KERNEL_INLINE void report_outcome(thread_group group, const mover *moves, number status,
                                      number rank) {
    if (moves->stores && group.thread == 0)
        twi_report_outcome(&moves->run, moves->index, int(status), int(rank));
}

TWI_KERNEL_INLINE bool defer_unless(thread_group group, mover *moves, truth keeps) {
    if (!keeps && moves->stores && group.thread == 0)
        moves->deferred.add(moves->index);
    moves->stores &= keeps;
    return in_any_group(moves->stores);
}

namespace {

constexpr int MOST_THREADS = 512;
constexpr int64_t BYTES_PER_WARP = 24 << 10; // more leaves too few warps to hide latency
constexpr int64_t MOST_WORKSPACE = 1 << 28;

// The arithmetic depends on the lanes and the parts, so those depend on the matrix's shape alone.
struct Groups {
    int lanes, parts;
    int64_t stride; // from a group's arrays to the next one's
    bool in_shared;
    int64_t blocks;

    Groups(const tw_context *context, const twi_run *run, int64_t size, int most_lanes) {
        const int64_t cols = twi_max(run->n, twi_inner_size(run));
        const int64_t usual = 2 * (run->m + WIDTH) * (cols + 2) * int64_t(sizeof(element));
        lanes = parts = 1;
        while (lanes < most_lanes && WARP * usual > lanes * BYTES_PER_WARP / (lanes < WARP ? 1 : 4))
            lanes *= 2;
        while (parts < twi_min(lanes, WARP) &&
               (2 * parts * cols <= lanes || run->m > 32 * WIDTH * parts))
            parts *= 2;
        stride = (twi_divide_up(size, VECTOR_NUMBERS) | 1) * VECTOR_NUMBERS;
        in_shared = block_bytes() <= context->gpu.shared_bytes;
        const int64_t resident =
            in_shared ? twi_min(context->gpu.shared_bytes / block_bytes(), 16) : 2;
        blocks = twi_min(twi_divide_up(run->count, per_block()),
                         resident * context->gpu.multiprocessors);
        blocks = in_shared ? blocks : twi_min(blocks, twi_max(MOST_WORKSPACE / block_bytes(), 1));
    }

    TWI_ANYWHERE int per_block() const { return lanes < WARP ? WARP / lanes : 1; }
    int64_t block_bytes() const { return per_block() * stride * int64_t(sizeof(number)); }
    int64_t workspace_bytes() const { return in_shared ? 0 : blocks * block_bytes(); }
};

template <typename Storage> struct Job {
    twi_run run;
    Storage arrays;
    Groups groups;
    Deferred deferred;
    number *workspace;

    tw_status start(tw_context *context, void (*kernel)(Job), void *memory) {
        deferred = {static_cast<unsigned long long *>(memory)};
        if (!groups.in_shared)
            workspace =
                reinterpret_cast<number *>(static_cast<char *>(memory) + Deferred::bytes_for(&run));
        return launch(context, kernel, {groups.blocks, 1}, int(twi_max(groups.lanes, WARP)),
                      groups.in_shared ? size_t(groups.block_bytes()) : 0, *this);
    }

    // Calls visit(memory, i, is_own) on this group's share of `count` items.
    template <typename Visit> TWI_DEVICE void for_each(int64_t count, Visit visit) const {
        const int each = groups.per_block(), own = int(threadIdx.x) / groups.lanes;
        number *memory = groups.in_shared ? shared_memory<number>()
                                          : workspace + int64_t(blockIdx.x) * each * groups.stride;
#pragma unroll 1
        for (int64_t i = int64_t(blockIdx.x) * each; i < count; i += int64_t(gridDim.x) * each)
            visit(memory + own * groups.stride, twi_min(i + own, count - 1), i + own < count);
    }
};

using QrJob = Job<qr_storage>;
using DeferredJob = Job<least_norm_storage>;

template <bool IS_BLOCK>
__global__ void __launch_bounds__(IS_BLOCK ? MOST_THREADS : WARP, 1)
    qr_groups(const __grid_constant__ QrJob job) {
    const thread_group group = IS_BLOCK ? group_of_block(job.groups.parts)
                                        : group_in_warp(job.groups.lanes, job.groups.parts);
    job.for_each(job.run.count, [&](number *memory, int64_t i, bool is_own) {
        mover moves = {job.run, job.deferred, i, is_own};
        run_qr(group, &job.run, &job.arrays, memory, &moves);
        barrier(group);
    });
}

__global__ void __launch_bounds__(WARP) solve_deferred(const __grid_constant__ DeferredJob job) {
    const thread_group group = group_in_warp(job.groups.lanes, job.groups.parts);
    job.for_each(job.deferred.count(), [&](number *memory, int64_t i, bool is_own) {
        const mover moves = {job.run, job.deferred, job.deferred[i], is_own};
        run_least_norm(group, &job.run, &job.arrays, memory, &moves);
    });
}

DeferredJob deferred_job(const tw_context *context, const twi_run *run) {
    const least_norm_storage arrays = least_norm_storage_for(run);
    return {*run, arrays, {context, run, arrays.size, WARP}};
}

size_t deferred_workspace(const tw_context *context, const twi_run *run) {
    return twi_may_defer(run)
               ? Deferred::bytes_for(run) + deferred_job(context, run).groups.workspace_bytes()
               : 0;
}

tw_status run_deferred(tw_context *context, const twi_run *run, void *workspace) {
    return twi_may_defer(run) ? deferred_job(context, run).start(context, solve_deferred, workspace)
                              : TW_OK;
}

QrJob qr_job(const tw_context *context, const twi_run *run) {
    const qr_storage arrays = qr_storage_for(run);
    return {*run, arrays, {context, run, arrays.size, MOST_THREADS}};
}

size_t workspace_of(const tw_context *context, const twi_run *run) {
    return twi_max(Deferred::bytes_for(run) + qr_job(context, run).groups.workspace_bytes(),
                   int64_t(deferred_workspace(context, run)));
}

tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    QrJob job = qr_job(context, run);
    TWI_TRY(Deferred{static_cast<unsigned long long *>(workspace)}.clear(context, run));
    TWI_TRY(job.start(context, job.groups.lanes > WARP ? qr_groups<true> : qr_groups<false>,
                      workspace));
    return run_deferred(context, run, workspace);
}

} // namespace

TWI_DEFINE_KERNEL(twi_qr_groups) = {run_kernel, nullptr, nullptr, nullptr, workspace_of};
TWI_DEFINE_KERNEL(twi_lstsq_deferred) = {run_deferred, nullptr, nullptr, nullptr,
                                         deferred_workspace};
