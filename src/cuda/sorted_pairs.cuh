// From pairs (row, column) in any order to compressed rows that hold each pair once.
#ifndef TW_CUDA_SORTED_PAIRS_CUH
#define TW_CUDA_SORTED_PAIRS_CUH

#include "cuda/ranks.cuh"
#include "cuda/scratch.cuh"
#include "cuda/sort.h"

struct SortedPairs {
    int64_t count, distinct;
    uint32_t *rows, *cols;
    uint32_t *origins; // each pair's place in the list, if asked for; repeats keep that order
    int64_t *places;   // the distinct pairs before each

    TWI_DEVICE bool is_new(int64_t at) const {
        return at == 0 || rows[at] != rows[at - 1] || cols[at] != cols[at - 1];
    }
};

struct MarkNewPairs : SortedPairs {
    TWI_DEVICE void operator()(int64_t at) const { places[at] = is_new(at); }
};

struct WriteRowEnds : SortedPairs {
    int64_t *indptr;

    TWI_DEVICE void operator()(int64_t rank, int64_t row) const { indptr[row + 1] = places[rank]; }
};

// Sorts by column and then by row, writes indptr, and waits for the number of distinct pairs.
static inline tw_status sort_pairs(Scratch &scratch, int64_t count, const uint32_t *rows,
                                   int64_t row_bound, const uint32_t *cols, int64_t col_bound,
                                   bool with_origins, int64_t *indptr, SortedPairs &sorted) {
    tw_context *context = scratch.context;
    const int64_t room = twi_round_up(count + 1, WARP);
    const int arrays = with_origins ? 3 : 2, value_bytes = with_origins ? 4 : 0;
    uint32_t *between, *after;
    TWI_TRY(scratch.allocate(arrays * room, between));
    TWI_TRY(scratch.allocate(arrays * room, after));
    uint32_t *moved = with_origins ? between + 2 * room : nullptr;
    sorted = {count,
              0,
              after,
              after + room,
              with_origins ? after + 2 * room : nullptr,
              reinterpret_cast<int64_t *>(between)};
    TWI_TRY(twi_cuda_sort(context, count, col_bound, value_bytes,
                          {const_cast<uint32_t *>(cols), const_cast<uint32_t *>(rows), nullptr},
                          {between, between + room, moved}));
    TWI_TRY(twi_cuda_sort(context, count, row_bound, value_bytes, {between + room, between, moved},
                          {sorted.rows, sorted.cols, sorted.origins}));
    TWI_TRY(for_each_item(context, count, MarkNewPairs{sorted}));
    TWI_TRY(scratch.scan(sorted.places, count, sorted.distinct));
    TWI_TRY(twi_zero(context, indptr, sizeof *indptr));
    return for_each_rank(context, sorted.rows, count, row_bound, WriteRowEnds{sorted, indptr});
}

#endif
