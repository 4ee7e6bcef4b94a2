// The GPU's side of arithmetic.h. A group is some neighbouring lanes of a warp, or a whole block.
#ifndef TW_BATCHED_ORTHOGONAL_ARITHMETIC_GPU_CUH
#define TW_BATCHED_ORTHOGONAL_ARITHMETIC_GPU_CUH

#include "batched/gpu/operand.cuh"
#include "tilework/orthogonal.cuh"

#define TWI_KERNEL_INLINE static TWI_DEVICE
#define TWI_UNROLL _Pragma("unroll")
#define TWI_ROLLED _Pragma("unroll 1")
#define TWI_PIPELINED _Pragma("unroll 2")

using number = Scalar;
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

template <typename Entry> TWI_DEVICE vector vector_from(Entry entry) {
    vector x;
#pragma unroll
    for (int e = 0; e < WIDTH; ++e)
        x.at[e] = entry(e);
    return x;
}

TWI_DEVICE vector broadcast(number x) {
    return vector_from([&](int) { return x; });
}

TWI_DEVICE vector times(vector x, vector y) {
    return vector_from([&](int e) { return x.at[e] * y.at[e]; });
}

TWI_DEVICE vector plus_product(vector sum, vector x, vector y) {
    return vector_from([&](int e) { return fma(x.at[e], y.at[e], sum.at[e]); });
}

TWI_DEVICE vector larger_magnitudes(vector largest, vector x) {
    return vector_from([&](int e) { return fmax(largest.at[e], fabs(x.at[e])); });
}

TWI_DEVICE number entry_of(const vector &x, int i) { return x.at[i]; }

TWI_DEVICE number sum_of(vector x) {
    return WIDTH == 2 ? x.at[0] + x.at[1]
                      : (x.at[0] + x.at[1]) + (x.at[WIDTH / 2] + x.at[WIDTH - 1]);
}

TWI_DEVICE number largest_of(vector x) {
    return fmax(fmax(x.at[0], x.at[1]), fmax(x.at[WIDTH / 2], x.at[WIDTH - 1]));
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
TWI_DEVICE number sum_across(int lanes, number x) {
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
