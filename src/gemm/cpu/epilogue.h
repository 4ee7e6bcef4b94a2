/* C = alpha sums + beta C, for the CPU's product kernels. */
#ifndef TW_GEMM_CPU_EPILOGUE_H
#define TW_GEMM_CPU_EPILOGUE_H

#include "gemm/cpu/entries.h"

typedef struct scaling {
    scalar alpha, beta;
} scaling;

TWI_INLINE scaling scaling_of(const twi_gemm *p) {
    return (scaling){scalar_of((real)p->alpha, (real)p->imaginary_alpha),
                     scalar_of((real)p->beta, (real)p->imaginary_beta)};
}

/* For the block that starts at `kk`. Each but the first adds to C. */
TWI_INLINE scaling scaling_from(scaling by, int64_t kk) {
    return (scaling){by.alpha, kk ? scalar_of(1, 0) : by.beta};
}

TWI_INLINE bool reads_c(scaling by) {
    return scalar_real(by.beta) != 0 || scalar_imag(by.beta) != 0;
}

/* sums + i im(factor) z. A real factor adds nothing, and so makes no NaN of an infinity. */
TWI_INLINE vec plus_imaginary_multiple(vec sums, scalar factor, vec z) {
#if TWI_COMPLEX
    if (factor.im != 0)
        return vec_plus_product(sums, vec_splat(factor.im),
                                with_signs(exchanged_parts(z), true, false));
#endif
    (void)factor;
    (void)z;
    return sums;
}

TWI_INLINE vec times_alpha(vec sums, scaling by) {
    return plus_imaginary_multiple(sums * scalar_real(by.alpha), by.alpha, sums);
}

TWI_INLINE vec plus_beta_times(vec sums, scaling by, vec c) {
    return plus_imaginary_multiple(vec_plus_product(sums, vec_splat(scalar_real(by.beta)), c),
                                   by.beta, c);
}

TWI_INLINE void finish_contiguous(loose_scalar *c, lanes some, vec sums, scaling by) {
    sums = times_alpha(sums, by);
    if (reads_c(by))
        sums = plus_beta_times(sums, by, load_entries(c, some));
    vec_store_first((loose_real *)c, some, sums);
}

#if TWI_COMPLEX

TWI_INLINE void finish_entry(loose_scalar *c, scalar sum, scaling by) {
    vec sums = times_alpha((vec){sum.re, sum.im}, by);
    if (reads_c(by))
        sums = plus_beta_times(sums, by, (vec){c->re, c->im});
    scalar_store(c, scalar_of(sums[0], sums[1]));
}

#else

/* sum + a b, rounded as a lane of vec_plus_product is. */
TWI_INLINE real plus_product(real sum, real a, real b) {
    if (!FUSES_MULTIPLY_ADD)
        return sum + a * b;
    return TWI_BITS == 32 ? fmaf((float)a, (float)b, (float)sum) : (real)fma(a, b, sum);
}

TWI_INLINE void finish_entry(loose_real *c, real sum, scaling by) {
    sum *= by.alpha;
    *c = by.beta == 0 ? sum : plus_product(sum, by.beta, *c);
}

#endif

/* It is not inlined, since the kernels would have hundreds of copies to compile. */
static __attribute__((noinline, unused)) void finish_scattered(loose_scalar *c, int64_t stride,
                                                               int count, vec sums, scaling by) {
    if (TWI_COMPLEX && stride == 1)
        finish_contiguous(c, first_lanes(count), sums, by);
    else
        for (int lane = 0; lane < count; lane += PARTS)
            finish_entry(c + lane / PARTS * stride, scalar_of(sums[lane], sums[lane + PARTS - 1]),
                         by);
}

/* On some entries that are `stride` apart. */
TWI_INLINE void finish_entries(loose_scalar *c, int64_t stride, lanes some, vec sums, scaling by) {
    /* NOLINTNEXTLINE(clang-diagnostic-bitwise-instead-of-logical): one branch, not three */
    const bool is_rare = (stride != 1) | (scalar_imag(by.alpha) != 0) | (scalar_imag(by.beta) != 0);
    if (__builtin_expect(is_rare, 0))
        finish_scattered(c, stride, some.count, sums, by);
    else
        finish_contiguous(
            c, some, sums,
            (scaling){scalar_of(scalar_real(by.alpha), 0), scalar_of(scalar_real(by.beta), 0)});
}

#endif
