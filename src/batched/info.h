/* Work on the per-matrix statuses alone. */
#ifndef TW_BATCHED_INFO_H
#define TW_BATCHED_INFO_H

#include "batched/run.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The status of a system whose permutation is invalid. */
enum { TWI_BAD_PERMUTATION = -1 };

TWI_SHARED_INLINE void twi_set_number(const twi_run *run, int slot, int64_t i, int64_t offset,
                                      int value) {
    const twi_operand *operand = &run->operands[slot];
    const int parts =
        (run->dtype == TW_C64 || run->dtype == TW_C128) && !twi_holds_reals(run, slot) ? 2 : 1;
    for (int part = 0; operand->data && part < parts; ++part, value = 0) {
        if (run->dtype == TW_F32 || run->dtype == TW_C64)
            ((float *)twi_matrix_at(operand, i, parts * sizeof(float)))[offset * parts + part] =
                (float)value;
        else
            ((double *)twi_matrix_at(operand, i, parts * sizeof(double)))[offset * parts + part] =
                value;
    }
}

/* Writes what a matrix with n = 0 has: the status 0; a determinant, a sign or a condition number
 * of 1, and a logarithm of 0; the identity as its full singular vectors or Q; and the rank 0, with
 * a least-norm solution of zeros. */
TWI_SHARED_INLINE void twi_report_empty_matrix(const twi_run *run, int64_t i) {
    if (run->info.data)
        *(int32_t *)twi_matrix_at(&run->info, i, sizeof(int32_t)) = 0;
    for (int slot = TWI_OUT; run->task == TWI_REDUCE && slot <= TWI_AUX; ++slot)
        twi_set_number(run, slot, i, 0, slot == TWI_AUX || !run->aux[0].data);
    for (int64_t row = 0; run->flags & TWI_FULL && row < run->m; ++row)
        for (int64_t col = 0; col < run->m; ++col)
            twi_set_number(run, TWI_OUT, i, row * run->out.row_stride + col * run->out.col_stride,
                           row == col);
    if (!(run->flags & TWI_LEAST_SQUARES))
        return;
    if (run->aux[0].data)
        *(int32_t *)twi_matrix_at(&run->aux[0], i, sizeof(int32_t)) = 0;
    for (int64_t row = 0; twi_transposes(run) && row < run->m; ++row)
        for (int64_t col = 0; col < run->k; ++col)
            twi_set_number(run, TWI_OUT, i, row * run->out.row_stride + col * run->out.col_stride,
                           0);
}

/* The same for a whole run. */
tw_status twi_report_empty(tw_context *context, const twi_run *run);

tw_status twi_report_empty_on_gpu(tw_context *context, const twi_run *run);
tw_status twi_info_count_gpu(tw_context *context, const int32_t *info, int64_t count,
                             int64_t *failures);

#ifdef __cplusplus
}
#endif

#endif
