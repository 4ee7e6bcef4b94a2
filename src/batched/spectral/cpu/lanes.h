/* The lanes of problem.h on a CPU: one thread, with vectors. */
#ifndef TW_BATCHED_SPECTRAL_CPU_LANES_H
#define TW_BATCHED_SPECTRAL_CPU_LANES_H

#include "cpu/vector.h"

#define TWI_STEP static inline
/* NOLINTNEXTLINE(bugprone-macro-parentheses): i is a name */
#define TWI_EACH(i, count) for (int i = 0, i##_end = (count); i < i##_end; ++i)
#define TWI_OVERLAPPED
#define TWI_UNROLLED _Pragma("GCC unroll 8")

typedef vec lane_vector;
typedef vec_mask lane_truth;
typedef float loose_float __attribute__((aligned(1), may_alias));
typedef loose_real loose_double;

/* Tiles leave out their finished rows and columns, and their padding, in multiples of TRIMMED. */
enum { WIDTH = LANES, TRIMMED = 8 };

TWI_INLINE bool is_first_lane(void) { return true; }
TWI_INLINE void sync_lanes(void) {}
TWI_INLINE double sum_across(double own) { return own; }
TWI_INLINE double largest_across(double own) { return own; }

TWI_INLINE lane_vector splat(double value) { return vec_splat(value); }
TWI_INLINE lane_vector counted(int first) { return vec_indices() + (double)first; }
TWI_INLINE lane_vector pick(vec_mask mask, lane_vector chosen, lane_vector other) {
    return vec_select(mask, chosen, other);
}
TWI_INLINE lane_vector load(const double *from) { return *(const loose_vec *)from; }
TWI_INLINE void store(double *to, lane_vector value) { *(loose_vec *)to = value; }

TWI_INLINE lane_vector load_strided(const double *from, int64_t stride) {
    lane_vector value = load(from);
    for (int lane = 1; lane < WIDTH && stride != 1; ++lane)
        value[lane] = from[lane * stride];
    return value;
}

/* Only the lanes in [begin, end). */
TWI_INLINE void store_between(double *to, int64_t stride, lane_vector value, int begin, int end) {
    if (stride == 1 && begin <= 0 && end >= WIDTH)
        store(to, value);
    else
        for (int lane = begin > 0 ? begin : 0; lane < end && lane < WIDTH; ++lane)
            to[lane * stride] = value[lane];
}

#define TWI_OVER_LANES(name, joined)                                                               \
    TWI_INLINE double name(lane_vector all) {                                                      \
        TWI_UNROLLED                                                                               \
        for (int half = WIDTH / 2; half > 0; half /= 2) {                                          \
            const lane_vector other =                                                              \
                vec_permute(all, __builtin_convertvector(counted(0), vec_mask) ^ half);            \
            all = joined;                                                                          \
        }                                                                                          \
        return all[0];                                                                             \
    }
TWI_OVER_LANES(sum_of, (all + other))
TWI_OVER_LANES(product_of, (all * other))
TWI_OVER_LANES(largest_of, pick(other > all, other, all))

enum { COLUMNS = TWI_COMPLEX && VECTOR_REGISTERS < 32 ? 2 : 4 };

TWI_INLINE void multiply_columns(bool has_dots, bool has_sums, const double *a, int64_t apart,
                                 int64_t pitch, int rows, const double *down, double *dots,
                                 const double *across, double *sums) {
    lane_vector own[COLUMNS] = {0}, factors[COLUMNS] = {0};
    lane_vector own_im[COLUMNS] = {0}, factors_im[COLUMNS] = {0};
    TWI_UNROLLED
    for (int c = 0; c < COLUMNS; ++c) {
        factors[c] = splat(has_sums ? across[c] : 0);
        factors_im[c] = splat(TWI_COMPLEX && has_sums ? across[apart + c] : 0);
    }
    for (int i = 0; i < rows; i += WIDTH) {
        lane_vector sum = has_sums ? load(sums + i) : splat(0);
        /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): only a complex build reads it */
        lane_vector sum_im = TWI_COMPLEX && has_sums ? load(sums + apart + i) : splat(0);
        TWI_UNROLLED
        for (int c = 0; c < COLUMNS; ++c) {
            const lane_vector re = vec_in_register(load(a + c * pitch + i));
            __builtin_prefetch(a + (c + 2 * COLUMNS) * pitch + i, 0, 2);
            own[c] = has_dots ? vec_plus_product(own[c], re, load(down + i)) : own[c];
            sum = vec_plus_product(sum, re, factors[c]);
            if (!TWI_COMPLEX)
                continue;
            const lane_vector im = vec_in_register(load(a + apart + c * pitch + i));
            __builtin_prefetch(a + apart + (c + 2 * COLUMNS) * pitch + i, 0, 2);
            if (has_dots) {
                const lane_vector down_im = load(down + apart + i);
                own[c] = vec_plus_product(own[c], im, down_im);
                own_im[c] =
                    vec_minus_product(vec_plus_product(own_im[c], im, load(down + i)), re, down_im);
            }
            const lane_vector signed_im = has_dots ? -im : im; /* conj(A) conj(across) */
            sum = vec_plus_product(sum, signed_im, factors_im[c]);
            sum_im = vec_minus_product(vec_plus_product(sum_im, signed_im, factors[c]), re,
                                       factors_im[c]);
        }
        if (has_sums)
            store(sums + i, sum);
        if (TWI_COMPLEX && has_sums)
            store(sums + apart + i, sum_im);
    }
    TWI_UNROLLED
    for (int c = 0; c < COLUMNS; ++c) {
        if (has_dots)
            dots[c] = sum_of(own[c]);
        if (TWI_COMPLEX && has_dots)
            dots[apart + c] = sum_of(own_im[c]);
    }
}

/* See problem.h. */
static inline void multiply_tile(const double *a, int64_t apart, int64_t pitch, int rows, int cols,
                                 const double *down, double *dots, const double *across,
                                 double *sums) {
    for (int part = 0; across && part <= TWI_COMPLEX; ++part)
        for (int i = 0; i < rows; i += WIDTH)
            store(sums + part * apart + i, splat(0));
    for (int c = 0; c < cols; c += COLUMNS, a += COLUMNS * pitch) {
        if (!across)
            multiply_columns(true, false, a, apart, pitch, rows, down, dots + c, NULL, NULL);
        else if (!down)
            multiply_columns(false, true, a, apart, pitch, rows, NULL, NULL, across + c, sums);
        else
            multiply_columns(true, true, a, apart, pitch, rows, down, dots + c, across + c, sums);
    }
}

#endif
