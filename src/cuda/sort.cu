// A radix sort from the lowest digit. In a pass, a block owns a tile of records: one launch counts
// its digits, a second scans the counts, and a third sorts it in shared memory and writes each
// digit's run. Memory bounds the speed. CUB's sort would make the library need the C++ runtime.
#include "cuda/sort.h"

#include "core/memory.h"
#include "cuda/reduce.cuh"

namespace {

constexpr int WARPS = 16, MOST_BITS = 8, DIGITS = 1 << MOST_BITS, PER_THREAD = 8;
using Block = ThreadGroup<WARPS>;
constexpr int THREADS = Block::THREADS, TILE = PER_THREAD * THREADS;

struct Pass {
    twi_records from, to;
    int64_t count, tiles;
    int shift, bits;
    unsigned *counts; // by digit and tile; after the scan, those of the earlier tiles
    unsigned *totals; // by digit

    TWI_DEVICE int digit(unsigned key) const { return int(key >> shift) & ((1 << bits) - 1); }
    TWI_DEVICE int64_t first() const { return int64_t(blockIdx.x) * TILE; }
    TWI_DEVICE int own_count() const { return int(min(count - first(), int64_t(TILE))); }
};

__global__ void __launch_bounds__(THREADS) count_digits(Pass pass) {
    __shared__ unsigned counts[DIGITS];
    const int own = int(threadIdx.x), count = pass.own_count();
    unsigned keys[PER_THREAD];
#pragma unroll
    for (int i = 0; i < PER_THREAD; ++i)
        keys[i] = own + i * THREADS < count ? pass.from.keys[pass.first() + own + i * THREADS] : 0;
    if (own < DIGITS)
        counts[own] = 0;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < PER_THREAD; ++i)
        if (own + i * THREADS < count)
            atomicAdd(counts + pass.digit(keys[i]), 1);
    __syncthreads();
    if (own < 1 << pass.bits)
        pass.counts[own * pass.tiles + blockIdx.x] = counts[own];
}

// A block owns a digit.
__global__ void __launch_bounds__(THREADS) scan_counts(Pass pass) {
    unsigned *counts = pass.counts + blockIdx.x * pass.tiles, carried = 0, total;
    for (int64_t tile = threadIdx.x; tile - threadIdx.x < pass.tiles; tile += THREADS) {
        const unsigned before =
            Block::sum_before_thread(tile < pass.tiles ? counts[tile] : 0, total);
        if (tile < pass.tiles)
            counts[tile] = carried + before;
        carried += total;
    }
    if (threadIdx.x == 0)
        pass.totals[blockIdx.x] = carried;
}

TWI_DEVICE unsigned lanes_with(int digit, int bits) {
    unsigned lanes = ALL_LANES;
#pragma unroll
    for (int bit = 0; bit < MOST_BITS; ++bit)
        if (bit < bits)
            lanes &= __ballot_sync(ALL_LANES, digit >> bit & 1) ^ ((digit >> bit & 1) - 1);
    return lanes;
}

// Gaps in shared memory, without which keys that rise by one would all go to the same bank.
TWI_DEVICE int spread(int place) { return place + int(unsigned(place) / WARP); }

// Where a thread's records are in the tile: before sorting, and after it.
struct Places {
    int count, sorted[PER_THREAD];

    static TWI_DEVICE int unsorted(int i) {
        return int((threadIdx.x / WARP * PER_THREAD + i) * WARP + threadIdx.x % WARP);
    }

    template <typename T> TWI_DEVICE void load(const T *from, T *own, T absent) const {
#pragma unroll
        for (int i = 0; i < PER_THREAD; ++i)
            own[i] = unsorted(i) < count ? __ldcs(from + unsorted(i)) : absent;
    }

    template <typename T> TWI_DEVICE void stage(const T *own, T *staged) const {
        __syncthreads();
#pragma unroll
        for (int i = 0; i < PER_THREAD; ++i)
            staged[spread(sorted[i])] = own[i];
        __syncthreads();
    }

    template <typename T>
    TWI_DEVICE void store(const T *staged, const unsigned *targets, T *to) const {
#pragma unroll
        for (int i = 0; i < PER_THREAD; ++i)
            if (int(threadIdx.x) + i * THREADS < count)
                to[targets[i]] = staged[spread(int(threadIdx.x) + i * THREADS)];
    }
};

// A last tile is filled up with keys that sort after all the others.
template <typename Value> __global__ void __launch_bounds__(THREADS, 2) move_records(Pass pass) {
    __shared__ Value staged[TILE + TILE / WARP];
    __shared__ uint16_t starts[WARPS][DIGITS]; // counts, and then places in the tile
    __shared__ unsigned offsets[DIGITS];       // from those to places in the result
    auto *staged_words = reinterpret_cast<unsigned *>(staged);
    const int lane = int(threadIdx.x % WARP), warp = int(threadIdx.x / WARP),
              own = int(threadIdx.x);
    const bool has_digit = own < 1 << pass.bits;
    Places places = {pass.own_count(), {}};
    unsigned keys[PER_THREAD], indices[PER_THREAD], targets[PER_THREAD];
    places.load(pass.from.keys + pass.first(), keys, UINT32_MAX);
    places.load(pass.from.indices + pass.first(), indices, 0U);
    const unsigned everywhere = has_digit ? pass.totals[own] : 0,
                   earlier = has_digit ? pass.counts[own * pass.tiles + blockIdx.x] : 0;
    for (int digit = lane; digit < 1 << pass.bits; digit += WARP)
        starts[warp][digit] = 0;
#pragma unroll
    for (int i = 0; i < PER_THREAD; ++i) {
        uint16_t &count = starts[warp][pass.digit(keys[i])];
        const unsigned peers = lanes_with(pass.digit(keys[i]), pass.bits);
        __syncwarp();
        places.sorted[i] = count + __popc(peers & lanes_before(lane));
        __syncwarp();
        if (peers >> lane == 1)
            count = uint16_t(places.sorted[i] + 1);
    }
    __syncthreads();
    uint64_t both = uint64_t(everywhere) << 32, total; // one scan serves the result and the tile
    for (int other = 0; has_digit && other < WARPS; ++other)
        both += starts[other][own];
    both = Block::sum_before_thread(both, total);
    auto start = unsigned(both);
    if (has_digit)
        offsets[own] = unsigned(both >> 32) + earlier - start;
    for (int other = 0; has_digit && other < WARPS; ++other) {
        start += starts[other][own];
        starts[other][own] = uint16_t(start - starts[other][own]);
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < PER_THREAD; ++i)
        places.sorted[i] += starts[warp][pass.digit(keys[i])];
    places.stage(keys, staged_words);
    Value values[PER_THREAD];
#pragma unroll
    for (int i = 0; i < PER_THREAD; ++i) {
        targets[i] =
            offsets[pass.digit(staged_words[spread(own + i * THREADS)])] + own + i * THREADS;
        values[i] = Value(pass.first() + Places::unsorted(i));
    }
    if (pass.from.values)
        places.load(static_cast<const Value *>(pass.from.values) + pass.first(), values, Value(0));
    places.store(staged_words, targets, pass.to.keys);
    places.stage(indices, staged_words);
    places.store(staged_words, targets, pass.to.indices);
    if (!pass.to.values)
        return;
    places.stage(values, staged);
    places.store(staged, targets, static_cast<Value *>(pass.to.values));
}

tw_status sort(tw_context *context, twi_allocations *held, int64_t count, int key_bits,
               int value_bytes, twi_records from, twi_records to) {
    const int passes = int(twi_divide_up(key_bits, MOST_BITS));
    const int64_t tiles = twi_divide_up(count, TILE),
                  room = passes > 1 ? twi_round_up(count, WARP) : 0;
    const int64_t value_words = room * value_bytes / 4;
    uint32_t *words;
    TWI_TRY(TWI_ALLOCATE(context, held, context->device,
                         2 * room + value_words + DIGITS * (tiles + 1), words));
    const twi_records spare = {words, words + room, value_bytes ? words + 2 * room : nullptr};
    unsigned *totals = words + 2 * room + value_words;
    Pass pass = {{}, from, count, tiles, 0, 0, totals + DIGITS, totals};
    for (int left = passes; left > 0; --left, pass.shift += pass.bits) {
        pass.from = pass.to;
        pass.to = left % 2 ? to : spare;
        pass.bits = (key_bits - pass.shift) / left;
        TWI_TRY(launch(context, count_digits, {tiles, 1}, THREADS, 0, pass));
        TWI_TRY(launch(context, scan_counts, {1 << pass.bits, 1}, THREADS, 0, pass));
        TWI_TRY(launch(context, value_bytes == 8 ? move_records<uint64_t> : move_records<uint32_t>,
                       {tiles, 1}, THREADS, 0, pass));
    }
    return TW_OK;
}

} // namespace

tw_status twi_cuda_sort(tw_context *context, int64_t count, int64_t key_bound, int value_bytes,
                        twi_records from, twi_records to) {
    if (count == 0)
        return TW_OK;
    twi_allocations held = {};
    const int key_bits = 64 - __builtin_clzll(uint64_t(twi_max(key_bound - 1, 1)));
    const tw_status status = sort(context, &held, count, key_bits, value_bytes, from, to);
    twi_release(context, &held);
    return status;
}
