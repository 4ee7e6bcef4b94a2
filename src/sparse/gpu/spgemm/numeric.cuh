// What the numeric kernels of the sparse path tell each other.
#ifndef TW_SPARSE_GPU_SPGEMM_NUMERIC_CUH
#define TW_SPARSE_GPU_SPGEMM_NUMERIC_CUH

#include "cuda/kernel.cuh"
#include "sparse/phases.h"

// A kernel lists the rows that are too long for it, in any order, and long_rows.cu sums them.
struct LongRows {
    struct Counters {
        unsigned listed, taken[2];
    };

    int most_sources, most_blocks; // in any other row of A, and of C
    Counters *counters;            // NULL if there are no such rows
    int32_t *rows;

    TWI_ANYWHERE bool has(int64_t sources, int64_t blocks) const {
        return sources > most_sources || blocks > most_blocks;
    }

    TWI_DEVICE void add(int64_t row) const { rows[atomicAdd(&counters->listed, 1)] = int32_t(row); }
};

// The most blocks in a row of C that the hash kernel would take, or 0 if it lacks these operands.
int twi_hash_capacity(const twi_factors *factors);

// An integer kernel sets `flag` if it meets a zero.
tw_status twi_sum_hashed_rows(tw_context *context, const twi_factors *factors, LongRows long_rows,
                              int *flag);
tw_status twi_sum_long_rows(tw_context *context, const twi_factors *factors, LongRows long_rows,
                            int *flag);

// A sum that is kept in the result's type, which for integers saturates.
template <typename T> struct Stored {
    using Out = T;

    static TWI_DEVICE T plus(T sum, T term) { return sum + term; }
    static TWI_DEVICE T plus_product(T sum, T a, T b) { return fma(a, b, sum); }
};

template <> struct Stored<uint16_t> {
    using Out = uint32_t;

    static TWI_DEVICE Out plus(Out sum, Out term) { return sum + min(term, ~sum); }
    static TWI_DEVICE Out plus_product(Out sum, uint16_t a, uint16_t b) {
        return plus(sum, Out(a) * b);
    }
};

#endif
