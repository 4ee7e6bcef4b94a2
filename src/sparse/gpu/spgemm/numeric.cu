// Picks the numeric kernels of the sparse path. All but that for long rows sum in the same order,
// and give the same bits.
#include <string.h>

#include "sparse/gpu/spgemm/block_ranges.cuh"
#include "sparse/gpu/spgemm/zero_flag.cuh"
#include "sparse/padding.h"

namespace {

// Gustavson needs rows of B that fill much of a warp, and rows of C that mostly fit in a segment.
RangeKernel range_kernel_for(tw_context *context, const twi_factors *factors) {
    constexpr int SHORTEST_GUSTAVSON_ROW = 12;
    const tw_bsr &a = factors->a, &b = factors->b, &c = factors->c;
    const bool aligned =
        is_aligned_16(a.values) && is_aligned_16(b.values) && is_aligned_16(c.values);
    const int tuned_size = aligned ? a.block_size : 0;
    const RangeKernel gustavson = twi_gustavson_kernel(a.dtype, tuned_size);
    const bool is_preferred = b.blocks >= SHORTEST_GUSTAVSON_ROW * twi_block_rows(&b) &&
                              c.blocks <= gustavson.segment * twi_block_rows(&c);
    const char *forced = twi_forced(context, "sparse");
    const bool uses_gustavson =
        *gustavson.functions && (*forced ? strcmp(forced, "gustavson") == 0 : is_preferred);
    twi_note_kernel(context, "sparse", uses_gustavson ? "gustavson" : "inner_product");
    return uses_gustavson ? gustavson : twi_inner_product_kernel(a.dtype, tuned_size);
}

tw_status sum_block_ranges(tw_context *context, const twi_factors *factors, LongRows long_rows,
                           int *flag) {
    // Long ranges search less for their start, but there must be enough to even out, and the rows
    // in progress must share the rows of B in the cache.
    constexpr int RANGES_PER_PROCESSOR = 128, LONGEST_RANGE = 1024, MOST_ROWS = 2;
    const tw_bsr &a = factors->a, &b = factors->b, &c = factors->c;
    const RangeKernel kernel = range_kernel_for(context, factors);
    const int64_t share = twi_min(c.blocks / context->gpu.multiprocessors / RANGES_PER_PROCESSOR,
                                  MOST_ROWS * c.blocks / twi_block_rows(&c));
    const int range_blocks = int(twi_min(share / WARP * WARP + WARP, LONGEST_RANGE));
    return launch(context, kernel.functions[twi_has_padding(&a) || twi_has_padding(&b)],
                  {twi_divide_up(c.blocks, RANGE_WARPS * range_blocks), 1}, RANGE_WARPS * WARP, 0,
                  RangeJob{a, b, c, twi_block_rows(&c), range_blocks, flag,
                           int(a.cols / a.block_size), int(a.cols % a.block_size), long_rows});
}

// The kernel for long rows goes through them once for each entry of a block. So blocks above 1 are
// hashed only if most rows fit. For blocks of 3 it pays where B's rows would leave Gustavson's
// lanes idle.
bool is_hashed(const tw_context *context, const twi_factors *factors, int capacity) {
    constexpr int LONGEST_ROW_OF_THREES = 24;
    const char *forced = twi_forced(context, "sparse");
    const tw_bsr &b = factors->b, &c = factors->c;
    if (*forced || capacity == 0)
        return capacity > 0 && strcmp(forced, "hash") == 0;
    const bool all_fit = factors->found.longest_c <= capacity;
    return c.block_size == 1 ||
           (c.block_size == 2 ? all_fit || 4 * c.blocks <= capacity * twi_block_rows(&c)
                              : all_fit && b.blocks <= LONGEST_ROW_OF_THREES * twi_block_rows(&b));
}

// A row is long if its warp would still be at it when the others have finished. Beside the kernels
// of larger blocks, it must be so long that few rows can be.
LongRows long_rows_for(const twi_factors *factors, bool hashes, int capacity) {
    constexpr int BUSY_WARPS = 4096, SPREAD = 3, FEWEST_SOURCES = 4096, MOST_LONG_ROWS = 256;
    const int64_t sources = factors->a.blocks, rows = twi_block_rows(&factors->a);
    if (hashes)
        return {int(twi_min(twi_max(SPREAD * sources / twi_min(rows, BUSY_WARPS), 4 * WARP),
                            16 * WARP)),
                capacity};
    return {int(twi_min(twi_max(sources / MOST_LONG_ROWS, FEWEST_SOURCES), INT32_MAX)), INT32_MAX};
}

int64_t workspace(const tw_context *, const twi_factors *factors) {
    return FLAG_BYTES + twi_block_rows(&factors->a) * int64_t(sizeof(int32_t));
}

tw_status run(tw_context *context, const twi_factors *factors, void *memory, bool *saw_zeros) {
    constexpr int COUNTERS_AT = FLAG_BYTES / 2;
    const int capacity = twi_hash_capacity(factors);
    const bool hashes = is_hashed(context, factors, capacity);
    LongRows long_rows = long_rows_for(factors, hashes, capacity);
    if (long_rows.has(factors->found.longest_a, factors->found.longest_c)) {
        long_rows.counters =
            reinterpret_cast<LongRows::Counters *>(static_cast<char *>(memory) + COUNTERS_AT);
        long_rows.rows = reinterpret_cast<int32_t *>(static_cast<char *>(memory) + FLAG_BYTES);
        TWI_TRY(twi_zero(context, long_rows.counters, sizeof *long_rows.counters));
    }
    int *flag = static_cast<int *>(memory);
    if (hashes)
        twi_note_kernel(context, "sparse", "hash");
    return with_zero_flag(context, flag, saw_zeros, [&] {
        TWI_TRY(
            (hashes ? twi_sum_hashed_rows : sum_block_ranges)(context, factors, long_rows, flag));
        return long_rows.counters ? twi_sum_long_rows(context, factors, long_rows, flag) : TW_OK;
    });
}

double seconds(const tw_context *context, const twi_factors *factors, int64_t products) {
    // Fitted on an H200, for one multiprocessor.
    constexpr double PER_PRODUCT = 1.6e-9, PER_BLOCK = 4e-9, PER_TUNED_TERM = 1.6e-11;
    const double m = factors->a.block_size;
    const double per_term =
        m == 2 || factors->a.block_size % 4 == 0 ? PER_TUNED_TERM : 1.1e-10 + 7e-10 / m;
    return (double(products) * (PER_PRODUCT + m * m * m * per_term) +
            double(factors->c.blocks) * PER_BLOCK) /
           context->gpu.multiprocessors;
}

} // namespace

const twi_numeric_phase TWI_GPU_SPARSE = {workspace, run, seconds};
