// The inner-product method, C(i,j) = sum over k of A(i,k) B(k,j), for any matrix. A warp takes 32
// blocks of C at a time: it finds each block's pairs, sums them in registers and writes the block
// once. Only a row of A with more than 128 blocks makes further passes, which add to what is
// written. The latency of B's blocks bounds it, and then instruction issue, since a warp's lanes
// wait for the block with the most pairs.
#include "sparse/gpu/block_math.cuh"
#include "sparse/gpu/spgemm/block_ranges.cuh"
#include "sparse/gpu/spgemm/pairs.cuh"

namespace {

struct Segment {
    int64_t first_source, first_block;
    int blocks;
    bool adds;  // to an earlier pass's sums
    int padded; // the source that has padding on its right, or -1
};

// A thread owns a fragment of a block. Fragments pass through shared memory, to be written in whole
// cache lines.
template <typename Fragment> struct RowFragments {
    using In = typename Fragment::In;
    using Out = typename Fragment::Out;
    static constexpr int M = Fragment::SIZE, PARTS = M / Fragment::HEIGHT,
                         VALUES = Fragment::HEIGHT * M;
    static constexpr int BLOCK_BYTES = M * M * sizeof(In);
    using Result = Packet<Out, VALUES>;
    using Unit = typename Result::Unit;
    static constexpr int UNITS = Result::UNITS, PITCH = UNITS | 1; // odd, to spread over the banks

    Unit staged[WARP * PITCH];

    TWI_DEVICE void write(const Result &result, Out *to, int fragments, int lane) {
        __syncwarp();
#pragma unroll
        for (int i = 0; i < UNITS; ++i)
            staged[lane * PITCH + i] = result.units[i];
        __syncwarp();
#pragma unroll
        for (int i = 0; i < UNITS; ++i) {
            const unsigned at = i * WARP + lane;
            if (at < unsigned(fragments * UNITS))
                __stcs(reinterpret_cast<Unit *>(to) + at,
                       staged[at + at / UNITS * (PITCH - UNITS)]);
        }
    }

    // Returns whether this lane met zeros.
    TWI_DEVICE bool multiply(const RangeJob &job, const Pairs &pairs, Segment segment, int lane) {
        const In *a = static_cast<const In *>(job.a.values) + segment.first_source * M * M +
                      lane % PARTS * VALUES;
        const In *b = static_cast<const In *>(job.b.values);
        bool saw_zeros = false;
        for (int first = 0; first < segment.blocks; first += WARP / PARTS) {
            Out *to = static_cast<Out *>(job.c.values) + (segment.first_block + first) * M * M;
            const int fragments = min((segment.blocks - first) * PARTS, WARP);
            Fragment fragment;
#pragma unroll
            for (int at = 0; at < VALUES; ++at)
                fragment.start(at, 0);
            if (segment.adds && lane < fragments) {
#pragma unroll
                for (int at = 0; at < VALUES; ++at)
                    fragment.start(at, to[lane * VALUES + at]);
            }
            pairs.for_each(first + lane / PARTS, [&](int source, int64_t block) {
                fragment.add(Fragment::Operands::load(a + source * M * M, b + block * M * M));
            });
            pairs.for_padded(first + lane / PARTS, segment.padded, [&](int source, int64_t block) {
                fragment.add_first(job.inner, a + source * M * M, b + block * M * M, M);
            });
            const Result result = fragment.result();
            saw_zeros |= lane < fragments && result.at[0] == 0;
            write(result, to, fragments, lane);
        }
        return saw_zeros;
    }
};

// Larger blocks whose size is a multiple of four: a thread owns a square of four by four.
template <typename Fragment> struct Squares {
    using In = typename Fragment::In;
    using Out = typename Fragment::Out;
    static constexpr int SIDE = Fragment::SIZE, BLOCK_BYTES = 0;

    static TWI_DEVICE Packet<In, SIDE * SIDE> load(const In *corner, int m) {
        using Line = Packet<In, SIDE>;
        constexpr int WORDS = Line::BYTES / sizeof(unsigned);
        Packet<In, SIDE * SIDE> square;
#pragma unroll
        for (int i = 0; i < SIDE; ++i) {
            const Line line = Line::read_only(corner + i * m);
#pragma unroll
            for (int word = 0; word < WORDS; ++word)
                square.words[i * WORDS + word] = line.words[word];
        }
        return square;
    }

    TWI_DEVICE bool multiply(const RangeJob &job, const Pairs &pairs, Segment segment, int lane) {
        const int m = job.a.block_size, across = m / SIDE, parts = across * across;
        bool saw_zeros = false;
        for (int task = lane; task < segment.blocks * parts; task += WARP) {
            const int slot = task / parts, top = task % parts / across * SIDE,
                      left = task % across * SIDE;
            const In *a =
                static_cast<const In *>(job.a.values) + (segment.first_source * m + top) * m;
            Out *to = static_cast<Out *>(job.c.values) +
                      ((segment.first_block + slot) * m + top) * m + left;
            Fragment fragment;
#pragma unroll
            for (int at = 0; at < SIDE * SIDE; ++at)
                fragment.start(at, segment.adds ? to[at / SIDE * m + at % SIDE] : 0);
            pairs.for_each(slot, [&](int source, int64_t block) {
                const In *b = static_cast<const In *>(job.b.values) + block * m * m + left;
                for (int k = 0; k < m; k += SIDE)
                    fragment.add({load(a + source * m * m + k, m), load(b + k * m, m)});
            });
            pairs.for_padded(slot, segment.padded, [&](int source, int64_t block) {
                const In *b = static_cast<const In *>(job.b.values) + block * m * m + left;
                fragment.add_first(job.inner, a + source * m * m, b, m);
            });
            const auto result = fragment.result();
            saw_zeros |= top + left == 0 && result.at[0] == 0;
            using Line = Packet<Out, SIDE>;
#pragma unroll
            for (int at = 0; at < SIDE * Line::UNITS; ++at)
                __stcs(reinterpret_cast<uint4 *>(to + at / Line::UNITS * m) + at % Line::UNITS,
                       result.units[at]);
        }
        return saw_zeros;
    }
};

// Any block size and alignment, and not tuned: a thread owns a few rows of one column of a block.
template <typename T> struct AnySize {
    using In = T;
    static constexpr int ROWS = 4, BLOCK_BYTES = 0;
    using Out = typename Sum<In>::Out;

    TWI_DEVICE bool multiply(const RangeJob &job, const Pairs &pairs, Segment segment, int lane) {
        const int m = job.a.block_size, parts = (m + ROWS - 1) / ROWS * m;
        bool saw_zeros = false;
        for (int task = lane; task < segment.blocks * parts; task += WARP) {
            const int slot = task / parts, top = task % parts / m * ROWS, j = task % m;
            const In *a =
                static_cast<const In *>(job.a.values) + (segment.first_source * m + top) * m;
            Out *to =
                static_cast<Out *>(job.c.values) + ((segment.first_block + slot) * m + top) * m + j;
            Sum<In> sums[ROWS];
#pragma unroll
            for (int i = 0; i < ROWS; ++i)
                sums[i].value = segment.adds && top + i < m ? to[i * m] : 0;
            const auto add_term = [&](int source, int64_t block, int k) {
                const In right =
                    __ldg(static_cast<const In *>(job.b.values) + block * m * m + j + k * m);
#pragma unroll
                for (int i = 0; i < ROWS; ++i)
                    if (top + i < m)
                        sums[i].add(__ldg(a + (source * m + i) * m + k), right);
            };
            pairs.for_each(slot, [&](int source, int64_t block) {
                for (int k = 0; k < m; ++k)
                    add_term(source, block, k);
            });
            pairs.for_padded(slot, segment.padded, [&](int source, int64_t block) {
#pragma unroll 1
                for (int k = 0; k < job.inner; ++k)
                    add_term(source, block, k);
            });
            saw_zeros |= top + j == 0 && sums[0].value == 0;
#pragma unroll
            for (int i = 0; i < ROWS; ++i)
                if (top + i < m)
                    to[i * m] = sums[i].result();
        }
        return saw_zeros;
    }
};

template <typename Math> struct InnerProduct {
    using Out = typename Math::Out;
    static constexpr int SEGMENT = WARP;
    static constexpr bool MAY_PAD =
        Math::BLOCK_BYTES != sizeof(typename Math::In); // not blocks of 1
    Pairs pairs;
    Math math;

    template <bool PADDED> TWI_DEVICE bool multiply(const RangeJob &job, RowPart part, int lane) {
        const int64_t first = part.first, end = part.end;
        const int64_t first_source = job.a.indptr[part.row],
                      end_source = job.a.indptr[part.row + 1];
        const int left = part.starts_row ? 0 : job.c.indices[first];
        const auto column_at = [&](int64_t block) {
            return block + lane < end ? __ldcs(job.c.indices + block + lane) : NO_COLUMN;
        };
        bool saw_zeros = false;
        for (int64_t source = first_source; source < end_source; source += SOURCES) {
            const int count = int(min(end_source - source, int64_t(SOURCES)));
            const bool adds = source > first_source;
            const bool is_padded =
                PADDED && source + count == end_source && ends_with_padding(job, end_source);
            const int padded = is_padded ? count - 1 : -1;
            __syncwarp();
            int least = pairs.start(job.b, job.a.indices + source, count, left, lane);
            int column = column_at(first); // loaded a segment ahead
            for (int64_t block = first; block < end; block += WARP) {
                // A later pass skips the blocks that it has nothing for.
                if (adds && least > job.c.indices[end - 1])
                    break;
                if (adds && least != __shfl_sync(ALL_LANES, column, 0)) {
                    block = twi_lower_bound(job.c.indices, block, end, least);
                    column = column_at(block);
                }
                const Segment segment = {source, block, int(min(end - block, int64_t(WARP))), adds,
                                         padded};
                const int following = column_at(block + WARP);
                least = pairs.find<Math::BLOCK_BYTES>(job.b, count, padded, column, lane);
                column = following;
                saw_zeros |= math.multiply(job, pairs, segment, lane);
            }
        }
        return saw_zeros;
    }
};

bool is_in_squares(int m) { return m > 0 && m % 4 == 0; }

// The last number is the blocks that a multiprocessor holds: more hide latency, but leave fewer
// registers.
template <typename T, int M, int ROWS> RangeKernel float_kernel() {
    return range_kernel<InnerProduct<RowFragments<FloatFragment<T, M, ROWS>>>,
                        sizeof(T) * M * M <= 64 ? 7 : 4>();
}

template <typename T> RangeKernel float_kernel(int m) {
    switch (m) {
    case 1:
        return float_kernel<T, 1, 1>();
    case 2:
        return float_kernel<T, 2, 2>();
    case 3:
        return float_kernel<T, 3, 3>();
    case 4:
        return float_kernel<T, 4, 2>();
    case 6:
        return float_kernel<T, 6, 3>();
    case 8:
        return float_kernel<T, 8, 2>();
    default:
        return is_in_squares(m) ? range_kernel<InnerProduct<Squares<FloatFragment<T, 4, 4>>>, 4>()
                                : range_kernel<InnerProduct<AnySize<T>>, 6>();
    }
}

RangeKernel integer_kernel(int m) {
    switch (m) {
    case 2:
        return range_kernel<InnerProduct<RowFragments<IntegerFragment<2, 2>>>, 7>();
    case 4:
        return range_kernel<InnerProduct<RowFragments<IntegerFragment<4, 2>>>, 8>();
    case 8:
        return range_kernel<InnerProduct<RowFragments<IntegerFragment<8, 2>>>, 4>();
    default:
        return is_in_squares(m) ? range_kernel<InnerProduct<Squares<IntegerFragment<4, 4>>>, 4>()
                                : range_kernel<InnerProduct<AnySize<uint16_t>>, 6>();
    }
}

} // namespace

RangeKernel twi_inner_product_kernel(tw_dtype dtype, int block_size) {
    return dtype == TW_U16   ? integer_kernel(block_size)
           : dtype == TW_F32 ? float_kernel<float>(block_size)
                             : float_kernel<double>(block_size);
}
