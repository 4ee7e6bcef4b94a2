#include "batched/composer.h"

#include "batched/dispatch.h"
#include "batched/strided_copy.h"
#include "core/numbers.h"

enum { ALIGNMENT = 256, GPU_ROUND_BYTES = 1 << 28, CPU_ROUND_BYTES = 1 << 24 };

size_t twi_composed_workspace(const tw_context *context, twi_composition *steps,
                              const twi_run *run) {
    tw_context own = *context;
    twi_composer composer = {.context = &own};
    steps(&composer, run); /* a step that fails here ends the run at the same place */
    return (size_t)composer.needed;
}

tw_status twi_run_composed(tw_context *context, twi_composition *steps, const twi_run *run,
                           void *workspace) {
    return steps(&(twi_composer){context, true, .workspace = workspace}, run);
}

tw_status twi_compose_rounds(twi_composer *composer, twi_composition *steps, const twi_run *run,
                             int64_t bytes) {
    const int64_t room = twi_on_gpu(composer->context) ? GPU_ROUND_BYTES : CPU_ROUND_BYTES;
    const int64_t rounds = twi_divide_up(run->count, twi_max(room / bytes, 1));
    const int64_t each = twi_divide_up(run->count, rounds), taken = composer->taken;
    for (int64_t first = 0; first < run->count; first += each) {
        const twi_run round = twi_round_of(run, first, twi_min(each, run->count - first),
                                           run->flags & TWI_LEAST_SQUARES);
        if (composer->runs || first == 0 || round.count < each)
            TWI_TRY(steps(composer, &round));
        composer->taken = taken;
    }
    return TW_OK;
}

/* The workspace after the kernel's arrays. */
static void *spare(twi_composer *composer, int64_t bytes) {
    composer->needed =
        twi_max(composer->needed, composer->taken + twi_min(bytes, INT64_C(1) << 59));
    return composer->workspace ? composer->workspace + composer->taken : NULL;
}

twi_operand twi_take_array(twi_composer *composer, tw_dtype dtype, int64_t count, int64_t rows,
                           int64_t cols) {
    const int64_t entries = twi_product(count, twi_product(rows, cols));
    const int64_t bytes =
        twi_round_up(twi_min(entries, INT64_C(1) << 55) * (int64_t)tw_dtype_size(dtype), ALIGNMENT);
    const twi_operand array = {spare(composer, bytes), twi_product(rows, cols), cols, 1};
    composer->taken += bytes;
    return array;
}

tw_status twi_compose_run(twi_composer *composer, const twi_family *family, const twi_run *run) {
    const twi_choice choice = twi_choose(composer->context, family, run);
    if (!choice.kernel)
        return twi_fail(composer->context, TW_ERROR_ARGUMENT,
                        "the kernel '%s' does not support a part of this call",
                        twi_forced(composer->context, family->name));
    void *workspace = spare(composer, (int64_t)choice.bytes);
    return composer->runs ? choice.kernel->run(composer->context, run, workspace) : TW_OK;
}

/* A product looks for overlaps even to find its workspace, so each operand gets its own `place`. */
static tw_view view_of(const twi_composer *composer, const twi_run *sizes, twi_operand x,
                       int64_t rows, int64_t cols, uintptr_t place) {
    void *data =
        composer->runs ? x.data : (void *)(place << 48); // NOLINT(performance-no-int-to-ptr)
    return (tw_view){data,
                     sizes->dtype,
                     3,
                     {sizes->count, rows, cols},
                     {x.batch_stride, x.row_stride, x.col_stride}};
}

tw_status twi_compose_product(twi_composer *composer, const twi_run *sizes, unsigned conjugates,
                              twi_operand a, twi_operand b, twi_operand c) {
    tw_context *context = composer->context;
    const tw_view left = view_of(composer, sizes, a, sizes->m, sizes->k, 1),
                  right = view_of(composer, sizes, b, sizes->k, sizes->n, 2),
                  product = view_of(composer, sizes, c, sizes->m, sizes->n, 3);
    const tw_gemm_options options = {
        sizeof options, .alpha = {1}, .conjugate_a = (conjugates & TWI_CONJUGATE_A) != 0,
        .conjugate_b = (conjugates & TWI_CONJUGATE_B) != 0, .precision = TW_PRECISION_AUTO};
    size_t bytes;
    context->gpu.trusts_pointers |= !composer->runs;
    TWI_TRY(tw_gemm_workspace(context, &options, left, right, product, &bytes));
    const twi_workspace whole = context->workspace;
    const tw_kernel own = context->last_kernel;
    context->workspace =
        (twi_workspace){spare(composer, (int64_t)bytes), bytes, .fixed = true, .borrowed = true};
    const tw_status status =
        composer->runs ? tw_gemm(context, &options, left, right, product) : TW_OK;
    context->workspace = whole;
    context->last_kernel = own;
    return status;
}

tw_status twi_compose_copy(twi_composer *composer, tw_dtype dtype, int64_t count, int64_t rows,
                           int64_t cols, twi_operand to, twi_operand from) {
    const twi_strided_copy copy = {to.data,
                                   from.data,
                                   (int)tw_dtype_size(dtype),
                                   3,
                                   {{count, to.batch_stride, from.batch_stride},
                                    {rows, to.row_stride, from.row_stride},
                                    {cols, to.col_stride, from.col_stride}}};
    return composer->runs && to.data ? twi_copy_strided(composer->context, copy) : TW_OK;
}
