// How a block walks the edges of its nodes, however unevenly they are spread among them.
#ifndef TW_GRAPH_GPU_EDGES_CUH
#define TW_GRAPH_GPU_EDGES_CUH

#include "core/memory.h"
#include "cuda/grid_stride.cuh"
#include "cuda/reduce.cuh"

using Block = ThreadGroup<16>;
constexpr int THREADS = Block::THREADS;

// A permutation of the words that scatters neighbouring nodes.
TWI_DEVICE unsigned fibonacci_hash(int node) { return unsigned(node) * 0x9e3779b1; }

// Edges are numbered below 2^32.
struct EdgeRun {
    unsigned first = 0, count = 0;

    static TWI_DEVICE EdgeRun of(tw_csr graph, int node) {
        const int64_t first = __ldg(graph.indptr + node);
        return {unsigned(first), unsigned(__ldg(graph.indptr + node + 1) - first)};
    }
};

// Each thread supplies a run. For every edge, PARTS neighbouring threads call act(owner, head,
// look(head)), where the owner is the thread that supplied it. Several calls of look are in flight
// at once. Unless there are no edges, it starts and ends with a barrier.
template <int PARTS = 1, typename Look, typename Act>
TWI_DEVICE void share_edges(tw_csr graph, EdgeRun run, Look look, Act act) {
    constexpr int AT_ONCE = 4, STEP = THREADS / PARTS;
    __shared__ unsigned starts[THREADS], origins[THREADS];
    if (!__syncthreads_or(run.count > 0))
        return;
    unsigned total;
    const unsigned running = warp_running_sum(run.count);
    const unsigned start =
        running - run.count + Block::sum_before(__shfl_sync(ALL_LANES, running, WARP - 1), total);
    starts[threadIdx.x] = start;
    origins[threadIdx.x] = run.first - start;
    __syncthreads();
    for (int64_t first = threadIdx.x / PARTS; first < total; first += AT_ONCE * STEP) {
        int owners[AT_ONCE] = {}, heads[AT_ONCE];
        decltype(look(0)) seen[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; ++i) {
            const unsigned at = unsigned(first) + i * STEP;
            heads[i] = -1;
            if (first + i * STEP >= total)
                continue;
#pragma unroll
            for (int half = THREADS / 2; half > 0; half /= 2)
                owners[i] += starts[owners[i] + half] <= at ? half : 0;
            heads[i] = __ldcs(graph.indices + (origins[owners[i]] + at));
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE; ++i)
            if (heads[i] >= 0)
                seen[i] = look(heads[i]);
#pragma unroll
        for (int i = 0; i < AT_ONCE; ++i)
            if (heads[i] >= 0)
                act(owners[i], heads[i], seen[i]);
    }
    __syncthreads();
}

// Gives every thread of the grid an index below `count`, or -1, until all have been given. A short
// list is spread over all the blocks, since its nodes may have many edges.
template <typename Body> TWI_DEVICE void for_each_index(int count, Body body) {
    const int width = int(min((unsigned(count) + gridDim.x - 1) / gridDim.x, unsigned(THREADS)));
    for (int64_t first = blockIdx.x * width; first < count; first += gridDim.x * width)
        body(int(threadIdx.x) < width && first + threadIdx.x < count ? int(first + threadIdx.x)
                                                                     : -1);
}

// Collects a block's additions to a list in shared memory, so that its counter is seldom touched.
template <typename T> struct AppendBuffer {
    static constexpr unsigned ROOM = 4 * THREADS;
    T items[ROOM];
    unsigned count, base;

    // Ends with a barrier.
    TWI_DEVICE void open() {
        if (threadIdx.x == 0)
            count = 0;
        __syncthreads();
    }

    // write(place, item) stores into the list.
    template <typename Write> TWI_DEVICE void push(T item, unsigned *length, Write write) {
        const unsigned slot = atomicAdd(&count, 1);
        if (slot < ROOM)
            items[slot] = item;
        else
            write(atomicAdd(length, 1), item);
    }

    // Called by the whole block, and leaves the buffer empty.
    template <typename Write> TWI_DEVICE void flush(unsigned *length, Write write) {
        __syncthreads();
        const unsigned held = min(count, ROOM);
        if (!__syncthreads_or(held))
            return;
        if (threadIdx.x == 0) {
            base = atomicAdd(length, held);
            count = 0;
        }
        __syncthreads();
        for (unsigned slot = threadIdx.x; slot < held; slot += THREADS)
            write(base + slot, items[slot]);
        __syncthreads();
    }
};

// Calls pass(sum, scratch), whose kernels add to the eight bytes at `sum`, and waits for those.
template <typename Pass>
tw_status add_up(tw_context *context, int64_t scratch_bytes, int64_t *total, Pass pass) {
    constexpr int ALIGNMENT = 64;
    int64_t *mailbox;
    void *sum;
    TWI_TRY(twi_cuda_mailbox(context, &mailbox));
    TWI_TRY(twi_workspace_get(context, ALIGNMENT + scratch_bytes, &sum));
    TWI_TRY(twi_zero(context, sum, sizeof *total));
    TWI_TRY(pass(sum, static_cast<char *>(sum) + ALIGNMENT));
    TWI_TRY(twi_cuda_copy(context, mailbox, sum, sizeof *total));
    TWI_TRY(twi_cuda_synchronize(context));
    *total = *mailbox;
    return TW_OK;
}

// A grid for a single pass over a graph.
static inline twi_grid grid_for(const tw_context *context, int64_t nodes) {
    return {twi_min(twi_max(nodes / 16, 1), 16 * context->gpu.multiprocessors), 1};
}

#endif
