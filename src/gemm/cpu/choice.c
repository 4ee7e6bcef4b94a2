#include "gemm/cpu/choice.h"

#include <string.h>

enum {
    FEW = 4,          /* rows or columns, for which a matrix is worth no packing */
    COPYING_PAYS = 32 /* k, for each such row, from which dot products beat nearly empty vectors */
};

const char *twi_cpu_gemm_kernel_at(int index) {
    static const char *const NAMES[] = {"dots", "small", "small_m", "small_n", "packed"};
    return index < TWI_CPU_KERNELS ? NAMES[index] : NULL;
}

/* An axis of one entry may have any stride, and gets that of a dense matrix by rows. */
static twi_gemm with_plain_strides(twi_gemm p) {
    if (p.n == 1)
        p.b.col_stride = p.c.col_stride = 1;
    if (p.k == 1) {
        p.a.col_stride = 1;
        p.b.row_stride = p.n;
    }
    if (p.m == 1) {
        p.a.row_stride = p.k;
        p.c.row_stride = p.n;
    }
    return p;
}

/* Products that share A, and whose rows of B and of C follow on, are one with long rows. */
static twi_gemm joined(twi_gemm p) {
    if (p.count > 1 && p.a.batch_stride == 0 && p.b.col_stride == 1 && p.c.col_stride == 1 &&
        p.b.batch_stride == p.n && p.c.batch_stride == p.n) {
        p.n *= p.count;
        p.count = 1;
    }
    return p;
}

static bool is_small(const twi_gemm *p) {
    return p->k == 0 || twi_max(twi_max(p->m, p->n), p->k) <= TWI_MOST_SMALL;
}

/* For which the small kernel has a build of each size. */
static bool are_dense_squares(const twi_gemm *p) {
    return p->m == p->n && p->k == p->n && !twi_gemm_adds(p) && p->a.col_stride == 1 &&
           twi_is_dense(&p->a, p->n) && twi_is_dense(&p->b, p->n) && twi_is_dense(&p->c, p->n);
}

static bool supports(twi_cpu_gemm_kernel kernel, const twi_gemm *p, int64_t lanes) {
    const bool has_rows = p->k > 0 && p->b.col_stride == 1;
    switch (kernel) {
    case TWI_CPU_DOTS: /* a single row or column may be gathered */
        if (p->a.col_stride != 1 && p->m > 1)
            return p->b.row_stride == 1 && twi_dots_can_copy_a(p);
        return p->k <= 1 || p->b.row_stride == 1 || p->n == 1;
    case TWI_CPU_SMALL:
        return is_small(p) ||
               (has_rows && p->k <= TWI_MOST_SMALL_K && (p->m <= TWI_MOST_SMALL || p->n <= lanes));
    case TWI_CPU_SMALL_M:
        return has_rows && p->m <= FEW;
    case TWI_CPU_SMALL_N:
        return has_rows && p->n <= lanes;
    default:
        return p->k > 0;
    }
}

/* Whether a kernel that supports the product beats those that are tried after it. */
static bool is_preferred(twi_cpu_gemm_kernel kernel, const twi_gemm *p, int64_t lanes) {
    const bool is_interleaved = p->count > 1 && p->c.batch_stride == 1 && p->m * p->n > 1;
    const bool has_small_k = p->k <= TWI_MOST_SMALL_K;
    switch (kernel) {
    case TWI_CPU_DOTS:
        if (p->a.col_stride != 1 && p->m > 1)
            return p->m <= twi_min(FEW, lanes / 2) && p->n > TWI_MOST_SMALL &&
                   p->k >= COPYING_PAYS * p->m;
        return !has_small_k && twi_min(p->m, p->n) <= FEW;
    case TWI_CPU_SMALL:
        return p->k == 0 || is_interleaved ||
               (has_small_k && (p->m > 1 ? p->n > 1 || p->a.col_stride == 1 || p->a.row_stride != 1
                                         : p->b.col_stride == 1));
    case TWI_CPU_SMALL_M:
        return p->n > lanes && (p->m == 1 || !is_small(p));
    case TWI_CPU_SMALL_N:
        if (p->n == 1) /* the others would gather an A that has no unit stride */
            return p->a.col_stride != 1 && p->a.row_stride != 1;
        /* A tall A by columns would be read a part of a cache line at a time. */
        return (p->a.col_stride == 1 || p->m <= TWI_MOST_SMALL) && !are_dense_squares(p);
    default:
        return false;
    }
}

tw_status twi_choose_gemm_kernel(tw_context *context, twi_gemm *product,
                                 twi_cpu_gemm_kernel *chosen) {
    static const int64_t VECTOR_BYTES[] = {[TWI_PORTABLE] = 16, [TWI_AVX2] = 32, [TWI_AVX512] = 64};
    const int64_t lanes = VECTOR_BYTES[context->isa] / twi_gemm_entry_bytes(product);
    const twi_gemm given = with_plain_strides(twi_gemm_by_rows(product));
    const char *forced = twi_forced(context, "gemm");
    const twi_gemm by_rows = *forced ? given : joined(given);
    const twi_gemm sides[] = {by_rows, with_plain_strides(twi_gemm_transposed(&by_rows))};
    for (twi_cpu_gemm_kernel kernel = 0; kernel < TWI_CPU_KERNELS; ++kernel)
        for (const twi_gemm *side = sides; side < sides + 2; ++side)
            if (supports(kernel, side, lanes) &&
                (*forced ? strcmp(forced, twi_cpu_gemm_kernel_at((int)kernel)) == 0
                         : is_preferred(kernel, side, lanes))) {
                *product = *side;
                *chosen = kernel;
                return TW_OK;
            }
    if (*forced)
        return twi_fail(context, TW_ERROR_ARGUMENT, "the kernel '%s' does not support this product",
                        forced);
    *product = by_rows;
    *chosen = is_small(&by_rows) ? TWI_CPU_SMALL : TWI_CPU_PACKED;
    return TW_OK;
}
