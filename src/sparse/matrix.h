/* The opaque matrix, its memory and its checks. A function that makes one leaves it, unfinished if
 * it failed, for the caller to destroy. */
#ifndef TW_SPARSE_MATRIX_H
#define TW_SPARSE_MATRIX_H

#include "core/internal.h"
#include "core/view.h"
#include "sparse/bsr.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifdef TW_WITH_CUDA
#define TWI_ON_DEVICE(device, name) ((device) == TW_CPU ? name##_on_cpu : name##_on_gpu)
#else
#define TWI_ON_DEVICE(device, name) name##_on_cpu
#endif

struct tw_sparse {
    tw_bsr arrays;
    int device;
    bool borrowed;
};

struct tw_transposed_pattern {
    tw_sparse *matrix; /* without values */
    uint32_t *positions;
};

/* matrix.c */

/* A matrix with the type and sizes of `like`, room for its indptr, and no blocks. */
tw_status twi_sparse_create(tw_context *context, int device, const tw_bsr *like,
                            tw_sparse **matrix);
tw_status twi_sparse_reserve_parts(tw_context *context, tw_sparse *matrix, int64_t blocks,
                                   bool with_values);

static inline tw_status twi_sparse_reserve(tw_context *context, tw_sparse *matrix, int64_t blocks) {
    return twi_sparse_reserve_parts(context, matrix, blocks, true);
}

/* A copy on the host or the context's device, without values if `from` has none. It waits. */
tw_status twi_sparse_copy(tw_context *context, const tw_sparse *from, int device, tw_sparse **copy);

/* The same, except that it borrows the arrays if they are there already. */
tw_status twi_sparse_on(tw_context *context, const tw_sparse *from, int device, tw_sparse **matrix);

/* Destroys a matrix, whose memory goes back as with twi_free_async. */
void twi_sparse_release(tw_context *context, tw_sparse *matrix);

/* These end a public call: they give `made` to the caller, or if the call failed destroy it. The
 * second first sees that it has its own arrays on the context's device, and waits. */
tw_status twi_sparse_deliver(tw_status status, tw_sparse *made, tw_sparse **result);
tw_status twi_sparse_finish(tw_context *context, tw_status status, tw_sparse *made,
                            tw_sparse **result);

/* convert.c */

tw_status twi_sparse_scaled_copy(tw_context *context, const tw_bsr *from, double scale,
                                 tw_dtype dtype, tw_sparse **copy);

/* check.c */

tw_status twi_check_result(tw_context *context, tw_sparse **result);
tw_status twi_check_source(tw_context *context, const tw_sparse *matrix, tw_sparse **result);
tw_status twi_check_matrix(tw_context *context, const tw_sparse *matrix, const char *name);
tw_status twi_check_operand_types(tw_context *context, tw_dtype a, tw_dtype other,
                                  const char *name);
tw_status twi_check_sizes(tw_context *context, const tw_bsr *arrays);

/* These read host memory. */
tw_status twi_check_indptr(tw_context *context, const tw_bsr *arrays);
tw_status twi_check_place(tw_context *context, const tw_bsr *arrays, int64_t row, int64_t col);
tw_status twi_check_padding(tw_context *context, const tw_bsr *arrays);

#ifdef __cplusplus
}
#endif

#endif
