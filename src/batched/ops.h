/* The rows of the table of operations, and the families that serve them. */
#ifndef TW_BATCHED_OPS_H
#define TW_BATCHED_OPS_H

#include "batched/kernel.h"

extern const twi_family TWI_CHOLESKY, TWI_LU, TWI_LU_RANK, TWI_LU_SWAPS, TWI_TRIANGULAR, TWI_EIGH,
    TWI_SVD, TWI_QR, TWI_LSTSQ;

/* Kernel number *index of one device, counting through those families. Past the last it gives
 * none, and subtracts their count from *index. */
tw_kernel twi_batched_kernel_at(bool on_gpu, int *index);

/* For the public wrappers: runs the named row, if the context is not NULL. */
tw_status twi_run_named(tw_context *context, const char *name, unsigned flags,
                        const tw_view *operands);

/* Given that of the call's first operand. */
static inline tw_dtype twi_type_of_operand(const tw_operand *operand, tw_dtype scalar) {
    const tw_element element = operand->element;
    return element == TW_INDEX ? TW_I32 : element == TW_REAL ? twi_real_type(scalar) : scalar;
}

/* A view with nothing but its data. */
#define TWI_DENSE(array) {.data = (void *)(array)}

/* Checks an argument whose values are 0 and 1, and for 1 adds the flag. A transpose may also
 * be TW_CONJUGATE_TRANSPOSE. */
tw_status twi_add_flag(tw_context *context, unsigned *flags, unsigned flag, int value);
tw_status twi_add_pivoting(tw_context *context, unsigned *flags, tw_pivoting pivoting);

/* Checks what the calls of a row share, and replaces absent options by the defaults. */
tw_status twi_check_call(tw_context *context, const tw_operation *operation,
                         const tw_options **options, const void *operands);

#endif
