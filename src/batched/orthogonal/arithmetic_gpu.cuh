// The GPU's side of arithmetic.h. A group is some neighbouring lanes of a warp, or a whole block.
#ifndef TW_BATCHED_ORTHOGONAL_ARITHMETIC_GPU_CUH
#define TW_BATCHED_ORTHOGONAL_ARITHMETIC_GPU_CUH

#include "batched/gpu/operand.cuh"
#include "tilework/orthogonal.cuh"

#define TWI_KERNEL_INLINE static TWI_DEVICE
#define TWI_UNROLL _Pragma("unroll")
#define TWI_ROLLED _Pragma("unroll 1")
#define TWI_PIPELINED _Pragma("unroll 2")

using number = Real;
using element = Scalar;
using truth = bool;
using vector = Vec16<Scalar>;
using tw::detail::inverse_root;
using tw::detail::reciprocal;

constexpr int WIDTH = vector::SIZE, VECTORS_AT_ONCE = 2, COLUMNS_AT_ONCE = 2, ROTATIONS_AT_ONCE = 4;

TWI_DEVICE number constant(double value) { return number(value); }
TWI_DEVICE number magnitude(number x) { return fabs(x); }
TWI_DEVICE truth is_greater(number x, number y) { return x > y; }
TWI_DEVICE truth is_zero(number x) { return x == 0; }
TWI_DEVICE number choose(truth test, number x, number y) { return test ? x : y; }
TWI_DEVICE bool in_any_lane(truth test) { return test; }

// The power of two in (x / 2, x], kept where both it and its inverse are normal.
TWI_DEVICE number binade(number x) {
    return tw::detail::Scaling<number>(tw::detail::high_word(x)).unscale;
}

#if TWI_COMPLEX
TWI_DEVICE element element_of(number re, number im) { return {re, im}; }
#else
TWI_DEVICE element element_of(number re, number) { return re; }
#endif

TWI_DEVICE element element_times(element x, element y) { return x * y; }

template <typename Entry> TWI_DEVICE vector vector_from(Entry entry) {
    vector x;
#pragma unroll
    for (int e = 0; e < WIDTH; ++e)
        x.at[e] = entry(e);
    return x;
}

TWI_DEVICE vector broadcast(element x) {
    return vector_from([&](int) { return x; });
}

TWI_DEVICE vector conjugates(vector x) {
    return vector_from([&](int e) { return conjugate(x.at[e]); });
}

TWI_DEVICE vector times_real(vector x, number y) {
    return vector_from([&](int e) { return x.at[e] * y; });
}

TWI_DEVICE vector plus_times_real(vector sum, vector x, number y) {
    return vector_from([&](int e) { return fma(x.at[e], y, sum.at[e]); });
}

TWI_DEVICE vector times(vector x, vector y) {
    return vector_from([&](int e) { return x.at[e] * y.at[e]; });
}

TWI_DEVICE vector plus_product(vector sum, vector x, vector y) {
    return vector_from([&](int e) { return fma(x.at[e], y.at[e], sum.at[e]); });
}

// sum + x conj(y)
TWI_DEVICE vector plus_conjugate_product(vector sum, vector x, vector y) {
    return plus_product(sum, x, conjugates(y));
}

// Real and imaginary parts count apart, here and in largest_of.
TWI_DEVICE vector larger_magnitudes(vector largest, vector x) {
    return vector_from([&](int e) {
        return element_of(fmax(real_part(largest.at[e]), fabs(real_part(x.at[e]))),
                          fmax(imaginary_part(largest.at[e]), fabs(imaginary_part(x.at[e]))));
    });
}

TWI_DEVICE number largest_of(vector x) {
    constexpr int COUNT = Vec16<number>::SIZE;
    const auto part = [&](int i) {
        const element own = x.at[i >> TWI_COMPLEX];
        return i & TWI_COMPLEX ? imaginary_part(own) : real_part(own);
    };
    return fmax(fmax(part(0), part(1)), fmax(part(COUNT / 2), part(COUNT - 1)));
}

TWI_DEVICE element entry_of(const vector &x, int i) { return x.at[i]; }

TWI_DEVICE element sum_of(vector x) {
    // NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): c128 has no pair
    const element pair = x.at[0] + x.at[1 % WIDTH];
    return WIDTH == 1 ? x.at[0] : WIDTH == 2 ? pair : pair + (x.at[WIDTH / 2] + x.at[WIDTH - 1]);
}

struct thread_group {
    int thread, threads; // this one's number in the group, and their count
    int lane, lanes;     // the same among those of its warp, which can sum by shuffles
    int part, parts;     // among the neighbours that split the rows of a column
    int owner, owners;   // of those neighbours, among the sets that share out the columns
    bool is_block;
};

// Only blocks have matrices with many rows for each thread.
TWI_DEVICE bool has_long_sums(thread_group group) { return group.is_block; }

TWI_DEVICE void warp_barrier() { __syncwarp(); }

TWI_DEVICE void barrier(thread_group group) {
    if (group.is_block)
        __syncthreads();
    else
        __syncwarp();
}

// These take all the warp's lanes, and give every one of `lanes` neighbours the same bits.
template <typename T> TWI_DEVICE T sum_across(int lanes, T x) {
    for (int distance = lanes / 2; distance > 0; distance /= 2)
        x += __shfl_xor_sync(ALL_LANES, x, distance);
    return x;
}

TWI_DEVICE number largest_across(int lanes, number x) {
    for (int distance = lanes / 2; distance > 0; distance /= 2)
        x = fmax(x, __shfl_xor_sync(ALL_LANES, x, distance));
    return x;
}

TWI_DEVICE int greatest_across(int lanes, int x) {
    for (int distance = lanes / 2; distance > 0; distance /= 2)
        x = max(x, __shfl_xor_sync(ALL_LANES, x, distance));
    return x;
}

TWI_DEVICE vector sum_vectors_across(int lanes, vector x) {
    return vector_from([&](int e) { return sum_across(lanes, x.at[e]); });
}

// How many neighbours in a block can share the sum for each of so many vectors.
TWI_DEVICE int splits_for(thread_group group, int vectors) {
    return !group.is_block                ? 1
           : 8 * vectors <= group.threads ? 8
           : 4 * vectors <= group.threads ? 4
           : 2 * vectors <= group.threads ? 2
                                          : 1;
}

// The groups of a warp stay together.
TWI_DEVICE bool in_any_group(bool test) { return __any_sync(ALL_LANES, test); }

#endif
