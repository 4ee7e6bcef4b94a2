/* The public calls for dense products: they check, and reshape the batch for the device. */
#include "gemm/gemm.h"

#include "batched/gather.h"
#include "core/numbers.h"
#include "core/view.h"

/* A tall A times a tiny B is fastest as a batch of products of this many rows. */
enum { GROUP_ROWS = 12, MOST_TINY = 16 };

static const twi_gemm_device *device_of(bool on_gpu) {
#ifdef TW_WITH_CUDA
    if (on_gpu)
        return &TWI_GPU_GEMM;
#endif
    (void)on_gpu;
    return &TWI_CPU_GEMM;
}

const char *twi_gemm_kernel_at(bool on_gpu, int index) {
    return device_of(on_gpu)->kernel_at(index);
}

/* Whether the rows of all the products are those of one taller product. */
static bool stacks(const twi_gemm *p) {
    return p->count > 1 && p->b.batch_stride == 0 &&
           (p->m == 1 || (p->a.batch_stride == p->m * p->a.row_stride &&
                          p->c.batch_stride == p->m * p->c.row_stride));
}

static void stack(twi_gemm *p) {
    if (p->m == 1) {
        p->a.row_stride = p->a.batch_stride;
        p->c.row_stride = p->c.batch_stride;
    }
    p->m *= p->count;
    p->count = 1;
}

static bool is_tall_and_tiny(const twi_gemm *p) {
    return p->count == 1 && p->m > 2 * GROUP_ROWS && p->n <= MOST_TINY && p->k <= MOST_TINY;
}

/* Rewrites a product as one or two that run faster, and returns their number. */
static int reshape(twi_gemm whole, twi_gemm products[2]) {
    twi_gemm sides[] = {whole, twi_gemm_transposed(&whole)};
    for (twi_gemm *side = sides; side < sides + 2; ++side) {
        if (stacks(side))
            stack(side);
        if (is_tall_and_tiny(side)) {
            twi_gemm *groups = products, *rest = products + 1;
            *groups = *side;
            groups->count = side->m / GROUP_ROWS;
            groups->m = GROUP_ROWS;
            groups->a.batch_stride = GROUP_ROWS * side->a.row_stride;
            groups->b.batch_stride = 0;
            groups->c.batch_stride = GROUP_ROWS * side->c.row_stride;
            *rest = twi_gemm_from(groups, groups->count, 1);
            rest->m = side->m % GROUP_ROWS;
            return 1 + (rest->m > 0);
        }
        if (side->count < whole.count) {
            products[0] = *side;
            return 1;
        }
    }
    products[0] = whole;
    return 1;
}

static int products_of_run(const twi_batch *batch, int64_t index, twi_gemm model,
                           twi_gemm products[2]) {
    const twi_run run = twi_batch_run(batch, index);
    model.count = run.count;
    model.m = batch->rows[TWI_OUT];
    model.n = batch->cols[TWI_OUT];
    model.a = run.a;
    model.b = run.b;
    model.c = run.out;
    return reshape(model, products);
}

static tw_status check_operand(tw_context *context, const tw_view *view, const char *name,
                               tw_dtype of_a, bool has_data) {
    TWI_TRY(has_data ? twi_view_check(context, view, name)
                     : twi_check_layout(context, view, 2, name));
    if (!twi_is_inexact(view->dtype))
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s is %s, but must be f32, f64, c64 or c128",
                        name, twi_dtype_name(view->dtype));
    if (view->dtype != of_a)
        return twi_fail(context, TW_ERROR_ARGUMENT, "a is %s but %s is %s", twi_dtype_name(of_a),
                        name, twi_dtype_name(view->dtype));
    return TW_OK;
}

/* Checks a call, and gives its runs and what they have in common. */
static tw_status prepare(tw_context *context, const tw_gemm_options *options, tw_view a, tw_view b,
                         tw_view c, bool has_data, twi_batch *batch, twi_gemm *model) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    if (!options)
        return twi_fail(context, TW_ERROR_ARGUMENT, "options is NULL");
    if (options->size < sizeof *options)
        return twi_fail(context, TW_ERROR_ARGUMENT, "options.size must be sizeof(options)");
    const tw_precision precision = options->precision;
    if ((unsigned)precision > TW_PRECISION_TF32)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%d is no tw_precision", (int)precision);
    TWI_TRY(check_operand(context, &a, "a", a.dtype, has_data));
    TWI_TRY(check_operand(context, &b, "b", a.dtype, has_data));
    TWI_TRY(check_operand(context, &c, "c", a.dtype, has_data));
    const bool is_complex = twi_is_complex(a.dtype);
    if (!is_complex && (options->alpha[1] != 0 || options->beta[1] != 0))
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s has an imaginary part, but c is %s",
                        options->alpha[1] != 0 ? "alpha" : "beta", twi_dtype_name(c.dtype));
    tw_view left = a, right = b;
    TWI_TRY(has_data ? twi_check_product(context, &a, &b, &c, &left, &right)
                     : twi_check_product_sizes(context, &a, &b, &c));
    twi_batch_plan_product(&left, &right, &c, batch);
    *model = (twi_gemm){.dtype = c.dtype,
                        .precision = precision,
                        .k = twi_last_axes(&a).cols,
                        .alpha = options->alpha[0],
                        .beta = options->beta[0],
                        .imaginary_alpha = options->alpha[1],
                        .imaginary_beta = options->beta[1],
                        .conjugates_a = is_complex && options->conjugate_a,
                        .conjugates_b = is_complex && options->conjugate_b};
    return TW_OK;
}

static tw_status find_workspace(tw_context *context, const twi_gemm *model, const twi_batch *batch,
                                size_t *bytes) {
    twi_gemm products[2];
    int64_t most = 0;
    for (int i = batch->runs ? products_of_run(batch, 0, *model, products) : 0; i-- > 0;) {
        int64_t needed = 0;
        TWI_TRY(device_of(twi_on_gpu(context))->workspace(context, &products[i], &needed));
        most = twi_max(most, needed);
    }
    *bytes = (size_t)most;
    return TW_OK;
}

static tw_status run_batch(tw_context *context, const void *argument, const twi_batch *batch,
                           size_t *bytes) {
    const twi_gemm *model = argument;
    twi_gemm products[2];
    if (bytes)
        return find_workspace(context, model, batch, bytes);
    for (int64_t index = 0; index < batch->runs; ++index)
        for (int i = 0, count = products_of_run(batch, index, *model, products); i < count; ++i)
            TWI_TRY(device_of(twi_on_gpu(context))->multiply(context, &products[i]));
    return TW_OK;
}

/* With `bytes` it only finds the workspace. */
static tw_status multiply(tw_context *context, const twi_gemm *model, const twi_batch *batch,
                          size_t *bytes) {
    const twi_gathering rules = {.call = run_batch,
                                 .argument = model,
                                 .inputs = batch->inputs | twi_gemm_adds(model) << TWI_OUT,
                                 .joins_rows = true,
                                 .joins_columns = true,
                                 .changes_rounding = true,
                                 .intensity = 1};
    return twi_gather_runs(context, batch, &rules, bytes);
}

tw_status tw_gemm_workspace(tw_context *context, const tw_gemm_options *options, tw_view a,
                            tw_view b, tw_view c, size_t *bytes) {
    twi_batch batch = {0};
    twi_gemm model = {0};
    TWI_TRY(prepare(context, options, a, b, c, true, &batch, &model));
    return bytes ? multiply(context, &model, &batch, bytes)
                 : twi_fail(context, TW_ERROR_ARGUMENT, "bytes is NULL");
}

tw_status twi_gemm_workspace_for_shapes(tw_context *context, const tw_gemm_options *options,
                                        const tw_view *operands, size_t *bytes) {
    twi_batch batch = {0};
    twi_gemm model = {0};
    TWI_TRY(
        prepare(context, options, operands[0], operands[1], operands[2], false, &batch, &model));
    return multiply(context, &model, &batch, bytes);
}

tw_status tw_gemm(tw_context *context, const tw_gemm_options *options, tw_view a, tw_view b,
                  tw_view c) {
    twi_batch batch = {0};
    twi_gemm model = {0};
    TWI_TRY(prepare(context, options, a, b, c, true, &batch, &model));
    return multiply(context, &model, &batch, NULL);
}

tw_status tw_matmul_workspace(tw_context *context, tw_view a, tw_view b, tw_view c,
                              tw_precision precision, size_t *bytes) {
    const tw_gemm_options options = {.size = sizeof options, .precision = precision};
    return tw_gemm_workspace(context, &options, a, b, c, bytes);
}

tw_status tw_matmul(tw_context *context, double alpha, tw_view a, tw_view b, double beta, tw_view c,
                    tw_precision precision) {
    const tw_gemm_options options = {sizeof options, {alpha}, {beta}, .precision = precision};
    return tw_gemm(context, &options, a, b, c);
}
