// Forms a row of C by marking its products in a bitmap of some columns, a window, in shared memory.
#ifndef TW_SPARSE_GPU_SPGEMM_WINDOWS_CUH
#define TW_SPARSE_GPU_SPGEMM_WINDOWS_CUH

#include "sparse/gpu/spgemm/symbolic_job.cuh"

constexpr int WARP_LOAD_WORDS = WARP * Vec16<unsigned>::SIZE; // words that a warp reads at once
constexpr int MOST_WARP_WORDS = WARP * WARP; // one word can then say which parts are occupied

// Lists the columns of a word in each lane, with the first lane's at `left`. Returns their number.
// Lanes list their own words, where those are many and nearly empty.
TWI_DEVICE int list_words(unsigned own, int left, int32_t *to) {
    const int lane = int(threadIdx.x % WARP);
    unsigned owners = __ballot_sync(ALL_LANES, own != 0);
    if (2 * __reduce_max_sync(ALL_LANES, __popc(own)) + 4 < __popc(owners)) {
        const int end = warp_running_sum(__popc(own));
        for (to += end - __popc(own); own; own &= own - 1)
            *to++ = left + lane * WARP + __ffs(own) - 1;
        return __shfl_sync(ALL_LANES, end, WARP - 1);
    }
    int count = 0;
    for (; owners; owners &= owners - 1) {
        const int owner = __ffs(owners) - 1;
        const unsigned word = __shfl_sync(ALL_LANES, own, owner);
        if (word >> lane & 1)
            to[count + __popc(word & lanes_before(lane))] = left + owner * WARP + lane;
        count += __popc(word);
    }
    return count;
}

TWI_DEVICE void mark_column(unsigned *bitmap, unsigned column) {
    atomicOr(&bitmap[column / WARP], 1U << column % WARP);
}

// mark(window) sets the bits, and returns the least column beyond them that this thread has seen.
// The bitmap has whole loads for each warp, and at most MOST_WARP_WORDS.
template <int WARPS, typename Mark>
TWI_DEVICE int join_by_windows(Extent extent, unsigned *bitmap, int capacity, int32_t *to,
                               Mark mark) {
    using Group = ThreadGroup<WARPS>;
    const int lane = int(threadIdx.x % WARP);
    int count = 0;
    for (int left = extent.least, next; left <= extent.most; left = next) {
        // Each warp reads back an equal share of the words.
        const int needed = min((extent.most - left) / WARP + 1, capacity);
        const int share =
            (needed + WARPS * WARP_LOAD_WORDS - 1) / (WARPS * WARP_LOAD_WORDS) * WARP_LOAD_WORDS;
        const int first = Group::warp() * share,
                  right = left + min(needed * WARP - 1, extent.most - left);
        auto *own_words = reinterpret_cast<uint4 *>(bitmap + first) + lane;
        for (int load = 0; load < share / WARP_LOAD_WORDS; ++load)
            own_words[load * WARP] = {0, 0, 0, 0};
        Group::sync();
        next = mark(Window{left, right, left == extent.least && right == extent.most});
        next = Group::least(__reduce_min_sync(ALL_LANES, next));
        Group::sync();
        int own = 0, total;
        unsigned occupied = 0; // a bit for each 32 words
        for (int load = 0; load < share / WARP_LOAD_WORDS; ++load) {
            const uint4 words = own_words[load * WARP];
            const int marks = __popc(words.x) + __popc(words.y) + __popc(words.z) + __popc(words.w);
            own += marks;
            occupied |= unsigned(marks > 0) << (load * WARP_LOAD_WORDS + lane * 4) / WARP;
        }
        int place = count + Group::sum_before(int(__reduce_add_sync(ALL_LANES, own)), total);
        for (occupied = to ? __reduce_or_sync(ALL_LANES, occupied) : 0; occupied;
             occupied &= occupied - 1) {
            const int word = first + (__ffs(occupied) - 1) * WARP;
            place += list_words(bitmap[word + lane], left + word * WARP, to + place);
        }
        count += total;
        Group::sync(); // the next window may be shared out differently
    }
    return count;
}

#endif
