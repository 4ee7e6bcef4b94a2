// Gustavson's method, C(i,:) += A(i,k) B(k,:), for blocks of 3 and short rows, as meshes have. A
// warp holds a segment of C's row in shared memory, and adds the rows of B in turn, a lane for each
// block. No lane waits for another's pairs, and the traffic of the first-level cache bounds it.
#include "sparse/gpu/block_math.cuh"
#include "sparse/gpu/spgemm/block_ranges.cuh"

namespace {

template <typename Fragment, int BLOCKS> struct Gustavson {
    using T = typename Fragment::In;
    static constexpr int SEGMENT = BLOCKS, M = Fragment::SIZE, PARTS = M / Fragment::HEIGHT;
    static constexpr bool MAY_PAD = M > 1;
    using Out = T;
    using Sums = Packet<T, Fragment::HEIGHT * M>;
    using Unit = typename Sums::Unit;

    Sums sums[SEGMENT * PARTS];
    int columns[SEGMENT];

    TWI_DEVICE int slot_of(int column) const {
        const int *at = columns;
#pragma unroll
        for (int step = SEGMENT / 2; step > 0; step /= 2)
            at += at[step] <= column ? step : 0;
        return int(at - columns);
    }

    template <bool IS_PADDED>
    TWI_DEVICE void add_row(const RangeJob &job, int64_t source, int64_t first, int length,
                            int lane) {
        const T *a = static_cast<const T *>(job.a.values) + source * M * M +
                     lane % PARTS * Fragment::HEIGHT * M;
        for (int64_t block = first + lane / PARTS; block < first + length; block += WARP / PARTS) {
            const int column = __ldg(job.b.indices + block);
            const T *b = static_cast<const T *>(job.b.values) + block * M * M;
            const auto operands = Fragment::Operands::load(a, b);
            Sums &own = sums[slot_of(column) * PARTS + lane % PARTS];
            Fragment fragment = {own};
            if constexpr (IS_PADDED)
                fragment.add_first(job.inner, a, b, M);
            else
                fragment.add(operands);
            own = fragment.result();
        }
        __syncwarp();
    }

    // Each lane in `owners` has the range of B for one of A's blocks, counted from `source`.
    template <bool IS_PADDED>
    TWI_DEVICE void add_rows(const RangeJob &job, unsigned owners, int64_t source, int64_t first,
                             int length, int lane) {
        for (; owners; owners &= owners - 1) {
            const int owner = __ffs(owners) - 1;
            add_row<IS_PADDED>(job, source + owner, __shfl_sync(ALL_LANES, first, owner),
                               __shfl_sync(ALL_LANES, length, owner), lane);
        }
    }

    template <bool PADDED>
    TWI_DEVICE void multiply_segment(const RangeJob &job, RowPart part, int lane) {
        const int blocks = int(part.end - part.first), units = blocks * PARTS * Sums::UNITS;
        Unit *flat = sums[0].units;
        __syncwarp();
        for (int slot = lane; slot < SEGMENT; slot += WARP)
            columns[slot] = slot < blocks ? __ldcs(job.c.indices + part.first + slot) : INT32_MAX;
        for (int at = lane; at < units; at += WARP)
            flat[at] = Unit{};
        __syncwarp();
        const int64_t end_source = job.a.indptr[part.row + 1];
        for (int64_t source = job.a.indptr[part.row]; source < end_source; source += WARP) {
            const bool exists = source + lane < end_source;
            const int32_t row = exists ? job.a.indices[source + lane] : 0;
            int64_t first = job.b.indptr[row], end = exists ? job.b.indptr[row + 1] : first;
            if (!part.starts_row)
                first = twi_lower_bound(job.b.indices, first, end, columns[0]);
            if (!part.ends_row)
                end = twi_lower_bound(job.b.indices, first, end, columns[blocks - 1] + 1);
            const unsigned all = __ballot_sync(ALL_LANES, first < end);
            const unsigned padded =
                PADDED ? all & __ballot_sync(ALL_LANES, row == job.padded_index) : 0;
            add_rows<false>(job, all & ~padded, source, first, int(end - first), lane);
            add_rows<true>(job, padded, source, first, int(end - first), lane);
        }
        Unit *to = static_cast<Unit *>(job.c.values) + part.first * PARTS * Sums::UNITS;
        for (int at = lane; at < units; at += WARP)
            __stcs(to + at, flat[at]);
    }

    template <bool PADDED> TWI_DEVICE bool multiply(const RangeJob &job, RowPart part, int lane) {
        for (int64_t first = part.first; first < part.end; first += SEGMENT) {
            const int64_t end = min(first + SEGMENT, part.end);
            multiply_segment<PADDED>(job,
                                     {part.row, first, end, part.starts_row && first == part.first,
                                      part.ends_row && end == part.end},
                                     lane);
        }
        return false;
    }
};

template <typename T> RangeKernel kernel_of_threes() {
    constexpr int RESIDENT = sizeof(T) == sizeof(float) ? 8 : 5; // as shared memory allows
    return range_kernel<Gustavson<FloatFragment<T, 3, 3>, 128>, RESIDENT>();
}

} // namespace

RangeKernel twi_gustavson_kernel(tw_dtype dtype, int block_size) {
    return dtype == TW_U16 || block_size != 3 ? RangeKernel{}
           : dtype == TW_F32                  ? kernel_of_threes<float>()
                                              : kernel_of_threes<double>();
}
