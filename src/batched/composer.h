/* For a kernel that is made of other runs and products. One function of the kernel lists them, and
 * is called first to find the workspace, when none of them runs, and then to run them. */
#ifndef TW_BATCHED_COMPOSER_H
#define TW_BATCHED_COMPOSER_H

#include "batched/kernel.h"

typedef struct twi_composer {
    tw_context *context;
    bool runs;
    char *workspace;
    int64_t taken, needed; /* bytes: by the kernel's own arrays, and in all */
} twi_composer;

typedef tw_status twi_composition(twi_composer *composer, const twi_run *run);

size_t twi_composed_workspace(const tw_context *context, twi_composition *steps,
                              const twi_run *run);
tw_status twi_run_composed(tw_context *context, twi_composition *steps, const twi_run *run,
                           void *workspace);

#define TWI_DEFINE_COMPOSED(symbol, steps, supports_operation, is_preferred)                       \
    static tw_status symbol##_run(tw_context *context, const twi_run *run, void *workspace) {      \
        return twi_run_composed(context, steps, run, workspace);                                   \
    }                                                                                              \
    static size_t symbol##_workspace(const tw_context *context, const twi_run *run) {              \
        return twi_composed_workspace(context, steps, run);                                        \
    }                                                                                              \
    const twi_kernel symbol = {symbol##_run, NULL, supports_operation, is_preferred,               \
                               .workspace = symbol##_workspace}

/* Calls `steps` on rounds of the run, whose own arrays take so many bytes for each matrix. */
tw_status twi_compose_rounds(twi_composer *composer, twi_composition *steps, const twi_run *run,
                             int64_t bytes);

/* A dense batch by rows. It has no data while nothing runs. */
twi_operand twi_take_array(twi_composer *composer, tw_dtype dtype, int64_t count, int64_t rows,
                           int64_t cols);

/* Which factors of a product stand for their conjugates. */
enum { TWI_CONJUGATE_A = 1, TWI_CONJUGATE_B = 2 };

/* These take a run that is normalized, and C = A B for `count` products of m by k by n. */
tw_status twi_compose_run(twi_composer *composer, const twi_family *family, const twi_run *run);
tw_status twi_compose_product(twi_composer *composer, const twi_run *sizes, unsigned conjugates,
                              twi_operand a, twi_operand b, twi_operand c);

tw_status twi_compose_copy(twi_composer *composer, tw_dtype dtype, int64_t count, int64_t rows,
                           int64_t cols, twi_operand to, twi_operand from);

/* The operand from that matrix, row and column on. */
static inline twi_operand twi_from(twi_operand x, tw_dtype dtype, int64_t i, int64_t row,
                                   int64_t col) {
    if (x.data)
        x.data = (char *)x.data + (i * x.batch_stride + row * x.row_stride + col * x.col_stride) *
                                      (int64_t)tw_dtype_size(dtype);
    return x;
}

#endif
