/* The calls on arrays of pointers that have a name of their own. */
#include "batched/ops.h"

static tw_status call(tw_context *context, const char *name, unsigned flags,
                      const tw_matrices *operands) {
    const tw_options options = {sizeof options, flags, TW_DEFAULT_TOLERANCE};
    return tw_run_pointers(context, tw_operation_named(name), &options, operands);
}

static tw_status by_cholesky(tw_context *context, const char *name, tw_triangle triangle,
                             const tw_matrices *operands) {
    unsigned flags = 0;
    TWI_TRY(twi_add_flag(context, &flags, TW_OPTION_UPPER, triangle));
    return call(context, name, flags, operands);
}

static tw_status by_lu(tw_context *context, const char *name, tw_pivoting pivoting,
                       const tw_matrices *operands) {
    unsigned flags = 0;
    TWI_TRY(twi_add_pivoting(context, &flags, pivoting));
    return call(context, name, flags, operands);
}

static tw_status convert(tw_context *context, const char *name, int base,
                         const tw_matrices *operands) {
    unsigned flags = 0;
    TWI_TRY(twi_add_flag(context, &flags, TW_OPTION_ONE_BASED, base));
    return call(context, name, flags, operands);
}

tw_status tw_cholesky_pointers(tw_context *context, tw_matrices a, tw_matrices factor,
                               tw_triangle triangle, int32_t *info) {
    return by_cholesky(context, "cholesky", triangle, (tw_matrices[]){a, factor, TWI_DENSE(info)});
}

tw_status tw_cholesky_solve_pointers(tw_context *context, tw_matrices a, tw_matrices b,
                                     tw_matrices x, tw_triangle triangle, int32_t *info) {
    return by_cholesky(context, "cholesky_solve", triangle,
                       (tw_matrices[]){a, b, x, TWI_DENSE(info)});
}

tw_status tw_cholesky_solve_factored_pointers(tw_context *context, tw_matrices factor,
                                              tw_matrices b, tw_matrices x, tw_triangle triangle,
                                              int32_t *info) {
    return by_cholesky(context, "cholesky_solve_factored", triangle,
                       (tw_matrices[]){factor, b, x, TWI_DENSE(info)});
}

tw_status tw_cholesky_inverse_pointers(tw_context *context, tw_matrices a, tw_matrices inverse,
                                       tw_triangle triangle, int32_t *info) {
    return by_cholesky(context, "cholesky_inverse", triangle,
                       (tw_matrices[]){a, inverse, TWI_DENSE(info)});
}

tw_status tw_lu_pointers(tw_context *context, tw_matrices a, tw_matrices factors,
                         tw_pivoting pivoting, int32_t *rows, int32_t *cols, int32_t *info) {
    return by_lu(context, "lu", pivoting,
                 (tw_matrices[]){a, factors, TWI_DENSE(rows), TWI_DENSE(cols), TWI_DENSE(info)});
}

tw_status tw_lu_solve_pointers(tw_context *context, tw_matrices a, tw_matrices b, tw_matrices x,
                               tw_pivoting pivoting, int32_t *info) {
    return by_lu(context, "lu_solve", pivoting, (tw_matrices[]){a, b, x, TWI_DENSE(info)});
}

tw_status tw_lu_solve_factored_pointers(tw_context *context, tw_matrices factors,
                                        const int32_t *rows, const int32_t *cols, tw_matrices b,
                                        tw_matrices x, tw_transpose transpose, int32_t *info) {
    unsigned flags = 0;
    TWI_TRY(twi_add_flag(context, &flags, TW_OPTION_TRANSPOSE, transpose));
    return call(context, "lu_solve_factored", flags,
                (tw_matrices[]){factors, b, TWI_DENSE(rows), TWI_DENSE(cols), x, TWI_DENSE(info)});
}

tw_status tw_lu_inverse_pointers(tw_context *context, tw_matrices a, tw_matrices inverse,
                                 tw_pivoting pivoting, int32_t *info) {
    return by_lu(context, "lu_inverse", pivoting, (tw_matrices[]){a, inverse, TWI_DENSE(info)});
}

tw_status tw_lu_swaps_pointers(tw_context *context, tw_matrices factors, const int32_t *rows,
                               int32_t *swaps, int base, int32_t *info) {
    return convert(context, "lu_swaps", base,
                   (tw_matrices[]){factors, TWI_DENSE(rows), TWI_DENSE(swaps), TWI_DENSE(info)});
}

tw_status tw_lu_from_swaps_pointers(tw_context *context, tw_matrices factors, const int32_t *swaps,
                                    int32_t *rows, int base, int32_t *info) {
    return convert(context, "lu_from_swaps", base,
                   (tw_matrices[]){factors, TWI_DENSE(swaps), TWI_DENSE(rows), TWI_DENSE(info)});
}

tw_status tw_solve_triangular_pointers(tw_context *context, tw_matrices a, tw_matrices b,
                                       tw_matrices x, tw_triangle triangle, tw_transpose transpose,
                                       tw_diagonal diagonal, int32_t *info) {
    unsigned flags = 0;
    TWI_TRY(twi_add_flag(context, &flags, TW_OPTION_UPPER, triangle));
    TWI_TRY(twi_add_flag(context, &flags, TW_OPTION_TRANSPOSE, transpose));
    TWI_TRY(twi_add_flag(context, &flags, TW_OPTION_UNIT_DIAGONAL, diagonal));
    return call(context, "solve_triangular", flags, (tw_matrices[]){a, b, x, TWI_DENSE(info)});
}

tw_status tw_matmul_pointers(tw_context *context, double alpha, tw_matrices a, tw_matrices b,
                             double beta, tw_matrices c, int32_t *info) {
    const tw_gemm_options options = {sizeof options, .alpha = {alpha}, .beta = {beta}};
    return tw_gemm_pointers(context, &options, a, b, c, info);
}
