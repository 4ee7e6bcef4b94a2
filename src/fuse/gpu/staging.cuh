// The operands of a generated kernel. A thread owns an item, and a warp moves its 32 items'
// matrices between global memory and its own part of shared memory, where each lies by rows. A
// matrix that all items share is there once. Bound by memory, unless the steps are many.
#ifndef TW_FUSE_GPU_STAGING_CUH
#define TW_FUSE_GPU_STAGING_CUH

#include "batched/gpu/contiguous_to_shared.cuh"
#include "fuse/gpu/report.cuh"

// The start of a twi_item_job.
template <int OPERANDS> struct Job {
    twi_box box;
    int32_t *info;
    int64_t dense;
    twi_array operands[OPERANDS];
};

// A warp's.
struct Items {
    int lane, count;
    int64_t first;
    unsigned char *shared;

    TWI_DEVICE Items(const twi_box &box, int warps, int bytes) : lane(threadIdx.x % WARP) {
        const int warp = warps > 1 ? warp_index() : 0;
        first = (int64_t(blockIdx.x) * warps + warp) * WARP;
        count = box.count - first < WARP ? int(box.count - first) : WARP;
        shared = shared_memory<unsigned char>() + warp * bytes;
    }

    // A thread past the end repeats the last item, and its result is dropped.
    TWI_DEVICE int own() const { return min(lane, count - 1); }
};

// A complex entry moves as its two PARTS, of the type E.
template <typename E, int ROWS, int COLS, int PARTS = 1> struct Staged {
    static constexpr int LENGTH = ROWS * COLS * PARTS;
    using Stage = Records<E, LENGTH, WARP>;
    const Items &items;
    Stage records;

    TWI_DEVICE Staged(const Items &items, int offset)
        : items(items), records{reinterpret_cast<E *>(items.shared + offset)} {}

    TWI_DEVICE const E *source() const { return records.shared + items.own() * Stage::PITCH; }
    TWI_DEVICE E *target() const { return records.shared + items.lane * Stage::PITCH; }

    // Neighbouring lanes take neighbouring items if those are adjacent, and otherwise entries.
    template <typename Move>
    TWI_DEVICE void for_each_entry(const twi_box &box, const twi_array &x, Move move) const {
        const int64_t own = twi_item_offset(&box, &x, items.first + items.own());
        const bool is_interleaved = x.strides[box.rank - 1] == PARTS;
#pragma unroll 2
        for (unsigned turn = 0; turn < LENGTH; ++turn) {
            const unsigned next = turn * WARP + items.lane;
            const unsigned m = is_interleaved ? items.lane : next / LENGTH;
            const unsigned e = is_interleaved ? turn : next % LENGTH;
            const int64_t offset = __shfl_sync(ALL_LANES, own, int(m));
            if (int(m) < items.count)
                move(records.shared + m * Stage::PITCH + e,
                     static_cast<E *>(x.data) + offset + e / PARTS / COLS * x.row_stride +
                         e / PARTS % COLS * x.col_stride + e % PARTS);
        }
    }

    template <typename Job> TWI_DEVICE void load(const Job &job, int o) const {
        const twi_array &x = job.operands[o];
        const E *first = static_cast<E *>(x.data) + items.first * LENGTH;
        if (!(job.dense >> o & 1))
            for_each_entry(job.box, x,
                           [](E *place, const E *global) { copy_async(place, global); });
        else if (LENGTH > 1)
            records.load(first, items.count, items.lane);
        else if (items.lane < items.count) // scalars take fewer instructions than vectors of them
            copy_async(target(), first + items.lane);
    }

    template <typename Job> TWI_DEVICE void store(const Job &job, int o) const {
        const twi_array &x = job.operands[o];
        E *first = static_cast<E *>(x.data) + items.first * LENGTH;
        if (!(job.dense >> o & 1))
            for_each_entry(job.box, x, [](const E *place, E *global) { *global = *place; });
        else if (LENGTH > 1)
            records.store(first, items.count, items.lane);
        else if (items.lane < items.count)
            first[items.lane] = *target();
    }
};

template <typename E, int ROWS, int COLS, int PARTS = 1> struct Shared {
    int lane;
    E *matrix;

    TWI_DEVICE Shared(const Items &items, int offset)
        : lane(items.lane), matrix(reinterpret_cast<E *>(items.shared + offset)) {}

    TWI_DEVICE const E *source() const { return matrix; }

    template <typename Job> TWI_DEVICE void load(const Job &job, int o) const {
        const twi_array &x = job.operands[o];
#pragma unroll 1
        for (unsigned e = lane; e < ROWS * COLS * PARTS; e += WARP)
            copy_async(matrix + e, static_cast<E *>(x.data) + e / PARTS / COLS * x.row_stride +
                                       e / PARTS % COLS * x.col_stride + e % PARTS);
    }
};

#endif
