/* Dense products as the devices see them: checked, not empty, and with one batch axis. */
#ifndef TW_GEMM_GEMM_H
#define TW_GEMM_GEMM_H

#include "batched/run.h"
#include "core/numbers.h"

#ifdef __cplusplus
extern "C" {
#endif

/* `count` times C = alpha A B + beta C, with A m by k and B k by n. The last four members are
 * zero for a real type. */
typedef struct twi_gemm {
    tw_dtype dtype;
    tw_precision precision;
    int64_t count, m, n, k;
    twi_operand a, b, c;
    double alpha, beta;
    double imaginary_alpha, imaginary_beta;
    bool conjugates_a, conjugates_b;
} twi_gemm;

/* Whether C is read. */
static inline bool twi_gemm_adds(const twi_gemm *product) {
    return product->beta != 0 || product->imaginary_beta != 0;
}

/* The same factors, with A B written to `c`. */
static inline twi_gemm twi_gemm_unscaled(const twi_gemm *product, twi_operand c) {
    twi_gemm plain = *product;
    plain.c = c;
    plain.alpha = 1;
    plain.beta = plain.imaginary_alpha = plain.imaginary_beta = 0;
    return plain;
}

/* The same product, as C^T = B^T A^T. */
static inline twi_gemm twi_gemm_transposed(const twi_gemm *product) {
    twi_gemm transposed = *product;
    transposed.m = product->n;
    transposed.n = product->m;
    transposed.a = twi_transposed(product->b);
    transposed.b = twi_transposed(product->a);
    transposed.c = twi_transposed(product->c);
    transposed.conjugates_a = product->conjugates_b;
    transposed.conjugates_b = product->conjugates_a;
    return transposed;
}

/* Transposes the product if that gives C's rows the smaller stride. */
static inline twi_gemm twi_gemm_by_rows(const twi_gemm *product) {
    const bool by_columns =
        product->m > 1 &&
        (product->n == 1 || twi_abs(product->c.row_stride) < twi_abs(product->c.col_stride));
    return by_columns ? twi_gemm_transposed(product) : *product;
}

static inline int64_t twi_gemm_entry_bytes(const twi_gemm *product) {
    return (int64_t)tw_dtype_size(product->dtype);
}

/* `count` of the products, from `first` on. */
static inline twi_gemm twi_gemm_from(const twi_gemm *product, int64_t first, int64_t count) {
    twi_gemm some = *product;
    twi_operand *const operands[] = {&some.a, &some.b, &some.c};
    for (int i = 0; i < 3; ++i)
        if (operands[i]->data)
            operands[i]->data = (char *)operands[i]->data +
                                first * operands[i]->batch_stride * twi_gemm_entry_bytes(product);
    some.count = count;
    return some;
}

/* The workspace depends on shapes and strides, and never on addresses. */
typedef struct twi_gemm_device {
    tw_status (*workspace)(tw_context *context, const twi_gemm *product, int64_t *bytes);
    tw_status (*multiply)(tw_context *context, const twi_gemm *product);
    const char *(*kernel_at)(int index); /* NULL after the last */
} twi_gemm_device;

extern const twi_gemm_device TWI_CPU_GEMM, TWI_GPU_GEMM;

const char *twi_gemm_kernel_at(bool on_gpu, int index);

/* tw_gemm_workspace for A, B and C that have the same batch axes, and no addresses yet. */
tw_status twi_gemm_workspace_for_shapes(tw_context *context, const tw_gemm_options *options,
                                        const tw_view *operands, size_t *bytes);

#ifdef __cplusplus
}
#endif

#endif
