/* Describes and checks the operands of a call on arrays of pointers. */
#include "pointers/call.h"

#include <inttypes.h>

#include "batched/ops.h"
#include "core/numbers.h"
#include "core/view.h"
#include "gemm/gemm.h"

tw_matrices tw_pointer_array(const void *pointers, tw_dtype dtype, int64_t count, int64_t rows,
                             int64_t cols, int64_t leading) {
    return (tw_matrices){(void *const *)pointers, NULL, dtype, TW_BY_COLUMNS, count, rows, cols,
                         .leading = leading};
}

tw_matrices tw_mixed_array(const void *pointers, tw_dtype dtype, const tw_sizes *sizes,
                           int64_t rows, int64_t cols, const int32_t *leadings) {
    const int64_t count = sizes ? sizes->count : 0;
    return (tw_matrices){
        (void *const *)pointers, NULL, dtype, TW_BY_COLUMNS, count, rows, cols, 0, leadings, sizes};
}

tw_matrices tw_ragged(const void *data, tw_dtype dtype, const tw_sizes *sizes, int64_t rows,
                      int64_t cols) {
    const int64_t count = sizes ? sizes->count : 0;
    return (tw_matrices){NULL, (void *)data, dtype, TW_BY_ROWS, count, rows, cols, .sizes = sizes};
}

tw_matrices tw_transposed_matrices(tw_matrices matrices) {
    const int64_t rows = matrices.rows;
    matrices.rows = matrices.cols;
    matrices.cols = rows;
    matrices.order = (tw_order)(matrices.order ^ TW_BY_ROWS);
    return matrices;
}

/* Of matrices that follow each other. */
static int64_t entries_of(const tw_matrices *x) {
    const int owns = (x->rows == TW_OWN_SIZE) + (x->cols == TW_OWN_SIZE);
    const twi_sums all = x->sizes ? x->sizes->before[x->sizes->count] : (twi_sums){0};
    return twi_product(owns == 2   ? all.squares
                       : owns == 1 ? all.sizes
                                   : x->count,
                       twi_product(twi_abs(x->rows), twi_abs(x->cols)));
}

static const char *fault_of(const tw_matrices *x) {
    const int64_t length = x->order == TW_BY_ROWS ? x->cols : x->rows;
    if (x->count < 0 || twi_min(x->rows, x->cols) < TW_OWN_SIZE)
        return "has a negative count or size";
    if (x->order != TW_BY_ROWS && x->order != TW_BY_COLUMNS)
        return "has an order that is neither TW_BY_COLUMNS nor TW_BY_ROWS";
    if (twi_min(x->rows, x->cols) == TW_OWN_SIZE && !x->sizes)
        return "has TW_OWN_SIZE, but no plan of sizes";
    if (x->sizes && x->sizes->count != x->count)
        return "has another count than its plan of sizes";
    if (x->pointers && x->data)
        return "has both pointers and data";
    if (x->data && (x->leading || x->leadings))
        return "has a leading dimension, which goes with pointers and not with data";
    if (x->leading && x->leadings)
        return "has both leading and leadings";
    if (x->leading && (x->leading < twi_max(length, 0) || x->leading > INT32_MAX))
        return "has a leading dimension that is less than its size, or over 2^31 - 1";
    return NULL;
}

static tw_status check_matrices(tw_context *context, twi_pointer_call *call, int i) {
    const tw_matrices *x = &call->operands[i], *first = call->operands;
    const char *name = call->operation->operands[i].name, *fault = fault_of(x);
    if (fault || !twi_is_inexact(x->dtype))
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s %s", name,
                        fault ? fault : "must be f32, f64, c64 or c128");
    if (x->count != first->count)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "%s has %" PRId64 " matrices, but %s has %" PRId64,
                        call->operation->operands[0].name, first->count, name, x->count);
    if (x->sizes && call->sizes && x->sizes != call->sizes)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s has another plan of sizes than the others",
                        name);
    call->sizes = x->sizes ? x->sizes : call->sizes;
    return TW_OK;
}

static tw_status check_memory(tw_context *context, const tw_matrices *x, const char *name) {
    if (x->leadings)
        TWI_TRY(twi_check_array(context, x->leadings, x->count, sizeof *x->leadings, name));
    if (x->pointers)
        return twi_check_array(context, (const void *)x->pointers, x->count, sizeof *x->pointers,
                               name);
    const int64_t entries = entries_of(x);
    if (entries > TWI_MOST_ENTRIES)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s has more entries than any memory holds",
                        name);
    return twi_check_array(context, x->data, entries, tw_dtype_size(twi_real_type(x->dtype)), name);
}

/* A vector or a number for each matrix, as columns that follow each other. */
static tw_matrices dense_columns(const twi_pointer_call *call, const tw_operand *about,
                                 void *data) {
    const tw_matrices *a = call->operands;
    const char axis = about->axes[0];
    const tw_dtype dtype = twi_type_of_operand(about, a->dtype);
    const int64_t rows = axis == 'p' ? twi_min(a->rows, a->cols) : axis ? a->cols : 1;
    return (tw_matrices){NULL, data, dtype, TW_BY_ROWS, a->count, rows, 1, .sizes = call->sizes};
}

static tw_status run_call(tw_context *context, twi_pointer_call call, const tw_matrices *operands,
                          size_t *bytes) {
    TWI_TRY(twi_refuse_gpu(context));
    for (int i = 0; i < call.operation->operand_count; ++i) {
        const tw_operand *about = &call.operation->operands[i];
        const bool is_matrix = strlen(about->axes) == 2;
        const bool is_given = operands[i].data || operands[i].pointers || operands[i].dtype;
        if (about->is_optional && !is_given && (!bytes || is_matrix))
            continue; /* a query counts the statuses and permutations in any case */
        call.operands[i] = is_matrix ? operands[i] : dense_columns(&call, about, operands[i].data);
        if (is_matrix)
            TWI_TRY(check_matrices(context, &call, i));
        if (!bytes)
            TWI_TRY(check_memory(context, &call.operands[i], about->name));
    }
    return twi_run_groups(context, &call, bytes);
}

static tw_status run_row(tw_context *context, const twi_pointer_call *call, const tw_view *views,
                         size_t *bytes) {
    return bytes ? tw_workspace(context, call->operation, call->options, views, bytes)
                 : tw_run(context, call->operation, call->options, views);
}

static tw_status call_row(tw_context *context, const tw_operation *operation,
                          const tw_options *options, const tw_matrices *operands, size_t *bytes) {
    TWI_TRY(twi_check_call(context, operation, &options, operands));
    if (options->flags & (TW_OPTION_VECTORS | TW_OPTION_SAME_MATRIX))
        return twi_fail(
            context, TW_ERROR_ARGUMENT,
            "arrays of pointers take neither TW_OPTION_VECTORS nor TW_OPTION_SAME_MATRIX");
    if ((operands->rows == TW_OWN_SIZE) != (operands->cols == TW_OWN_SIZE))
        return twi_fail(context, TW_ERROR_ARGUMENT, "with mixed sizes, %s must be square",
                        operation->operands[0].name);
    const unsigned inputs = (1U << operation->input_count) - 1;
    return run_call(context, (twi_pointer_call){run_row, operation, options, .reads = inputs},
                    operands, bytes);
}

tw_status tw_run_pointers(tw_context *context, const tw_operation *operation,
                          const tw_options *options, const tw_matrices *operands) {
    return call_row(context, operation, options, operands, NULL);
}

tw_status tw_pointers_workspace(tw_context *context, const tw_operation *operation,
                                const tw_options *options, const tw_matrices *operands,
                                size_t *bytes) {
    if (context && !bytes)
        return twi_fail(context, TW_ERROR_ARGUMENT, "bytes is NULL");
    return call_row(context, operation, options, operands, bytes);
}

static tw_status run_product(tw_context *context, const twi_pointer_call *call,
                             const tw_view *views, size_t *bytes) {
    if (bytes)
        return twi_gemm_workspace_for_shapes(context, call->options, views, bytes);
    if (views[3].data)
        memset(views[3].data, 0, (size_t)views[3].shape[0] * sizeof(int32_t));
    return tw_gemm(context, call->options, views[0], views[1], views[2]);
}

static tw_status call_product(tw_context *context, const tw_gemm_options *options,
                              const tw_matrices *operands, size_t *bytes) {
    enum { A_AND_B = 3, A_B_AND_C = 7 };
    static const tw_operand OPERANDS[] = {{"a", .axes = "mk"},
                                          {"b", .axes = "kn"},
                                          {"c", .axes = "mn"},
                                          {"info", "", TW_INDEX, true}};
    static const tw_operation PRODUCT = {
        .operands = OPERANDS, .input_count = 2, .operand_count = TWI_COUNT_OF(OPERANDS)};
    size_t unused; /* an empty product checks the options */
    const tw_view empty = tw_row_major(NULL, operands->dtype, 0, 0, 0);
    TWI_TRY(tw_gemm_workspace(context, options, empty, empty, empty, &unused));
    const bool adds = options->beta[0] != 0 || options->beta[1] != 0;
    return run_call(
        context,
        (twi_pointer_call){run_product, &PRODUCT, options, .reads = adds ? A_B_AND_C : A_AND_B},
        operands, bytes);
}

tw_status tw_gemm_pointers(tw_context *context, const tw_gemm_options *options, tw_matrices a,
                           tw_matrices b, tw_matrices c, int32_t *info) {
    return call_product(context, options, (tw_matrices[]){a, b, c, TWI_DENSE(info)}, NULL);
}

tw_status tw_gemm_pointers_workspace(tw_context *context, const tw_gemm_options *options,
                                     tw_matrices a, tw_matrices b, tw_matrices c, size_t *bytes) {
    if (context && !bytes)
        return twi_fail(context, TW_ERROR_ARGUMENT, "bytes is NULL");
    return call_product(context, options, (tw_matrices[]){a, b, c, {0}}, bytes);
}
