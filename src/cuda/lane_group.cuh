// Passing values within groups of G lanes, each of which serves one matrix.
#ifndef TW_CUDA_LANE_GROUP_CUH
#define TW_CUDA_LANE_GROUP_CUH

#include <limits.h>

#include "cuda/complex.cuh"
#include "cuda/kernel.cuh"

// A group's members are neighbours in the warp. Lanes that fill no group get junk.
template <int G> struct Adjacent {
    static constexpr int SIZE = G;

    template <typename T> static TWI_DEVICE T from(T value, int member) {
        if constexpr (WARP % G == 0)
            return __shfl_sync(ALL_LANES, value, member, G);
        else
            return __shfl_sync(ALL_LANES, value, int(threadIdx.x % WARP / G * G) + member);
    }

    // Every member gets the result.
    template <typename Join> static TWI_DEVICE int reduce(int value, Join join) {
        if constexpr (WARP % G == 0) {
#pragma unroll
            for (int distance = G / 2; distance > 0; distance /= 2)
                value = join(value, __shfl_xor_sync(ALL_LANES, value, distance));
            return value;
        } else {
            int joined = from(value, 0);
#pragma unroll
            for (int member = 1; member < G; ++member)
                joined = join(joined, from(value, member));
            return joined;
        }
    }

    static TWI_DEVICE int greatest(int value) {
        if constexpr (G == WARP) {
            return __reduce_max_sync(ALL_LANES, value);
        } else if constexpr (G == WARP / 2) {
            const bool upper = threadIdx.x & G;
            const int low = __reduce_max_sync(ALL_LANES, upper ? INT_MIN : value);
            const int high = __reduce_max_sync(ALL_LANES, upper ? value : INT_MIN);
            return upper ? high : low;
        } else {
            return reduce(value, [](int a, int b) { return max(a, b); });
        }
    }
};

// The groups take the lanes in turn. Shared memory serves wide accesses 8 neighbouring lanes at a
// time, and this way those mostly belong to different matrices.
template <int G> struct Alternating {
    static constexpr int SIZE = G, GROUPS = WARP / G;

    static TWI_DEVICE int from(int value, int member) {
        constexpr int KEEPS_GROUP = (GROUPS - 1) << 8 | (WARP - 1);
        int result;
        asm volatile("shfl.sync.idx.b32 %0, %1, %2, %3, -1;"
                     : "=r"(result)
                     : "r"(value), "r"(member * GROUPS), "n"(KEEPS_GROUP));
        return result;
    }

    static TWI_DEVICE float from(float value, int member) {
        return __int_as_float(from(__float_as_int(value), member));
    }

    static TWI_DEVICE double from(double value, int member) {
        return __hiloint2double(from(__double2hiint(value), member),
                                from(__double2loint(value), member));
    }

    template <typename T> static TWI_DEVICE Complex<T> from(Complex<T> value, int member) {
        return {from(value.re, member), from(value.im, member)};
    }

    // The first three shuffles overlap. Do not negate the value on the way in: where CUDA 13.0
    // fuses two maxima into one instruction, it drops the sign.
    template <typename Join> static TWI_DEVICE int reduce(int value, Join join) {
        const auto across = [&](int by) { return __shfl_xor_sync(ALL_LANES, value, by * GROUPS); };
        const int others[] = {across(1), across(2), across(3)};
        value = join(join(join(value, others[0]), others[1]), others[2]);
#pragma unroll
        for (int distance = 4; distance < G; distance *= 2)
            value = join(value, across(distance));
        return value;
    }

    static TWI_DEVICE int greatest(int value) {
        return G == WARP ? __reduce_max_sync(ALL_LANES, value)
                         : reduce(value, [](int a, int b) { return max(a, b); });
    }
};

#endif
