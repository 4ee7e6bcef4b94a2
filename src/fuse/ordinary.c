/* A step as an ordinary call over a round: a product, a row of the table, or a pass over entries.
 */
#include "core/numbers.h"
#include "fuse/device.h"
#include "fuse/job.h"

/* `item_axes` of 1 makes a row a vector, and 0 makes it a number. */
static tw_view view_of(const twi_job *job, const twi_round *round, int s, int item_axes) {
    const tw_program *program = job->plan->program;
    const twi_array x = twi_value_in(job, round, s);
    const int parts = twi_step_parts(&program->steps[s]);
    tw_view view = {x.data, .dtype = twi_step_dtype(program, &program->steps[s])};
    for (; view.rank < round->box.rank; ++view.rank) {
        view.shape[view.rank] = job->axes[s] >> view.rank & 1 ? round->box.shape[view.rank] : 1;
        view.strides[view.rank] = x.strides[view.rank] / parts;
    }
    for (int axis = 2 - item_axes; axis < 2; ++axis, ++view.rank) {
        view.shape[view.rank] = axis ? x.cols : x.rows;
        view.strides[view.rank] = (axis ? x.col_stride : x.row_stride) / parts;
    }
    return view;
}

static void raise_to(size_t *most, size_t bytes) { *most = bytes > *most ? bytes : *most; }

static tw_status multiply(tw_context *context, const twi_job *job, const twi_round *round,
                          const twi_stage *stage) {
    const twi_step *step = twi_step_at(job->plan, stage->first);
    const int s = job->plan->order[stage->last - 1];
    const tw_view a = view_of(job, round, step->operands[0], 2),
                  b = view_of(job, round, step->operands[1], 2), c = view_of(job, round, s, 2);
    const tw_gemm_options options = {
        sizeof options,
        .alpha = {job->plan->program->steps[s].kind == TW_STEP_SUBTRACT ? -1 : 1},
        .beta = {twi_addend_of(job->plan, stage) != 0},
        .conjugate_a = (step->flags & TWI_CONJUGATES_A) != 0,
        .conjugate_b = (step->flags & TWI_CONJUGATES_B) != 0,
        .precision = (tw_precision)(step->flags % TWI_CONJUGATES_A)};
    if (!round->scratch)
        return tw_gemm(context, &options, a, b, c);
    size_t bytes;
    TWI_TRY(tw_gemm_workspace(context, &options, a, b, c, &bytes));
    raise_to(round->scratch, bytes);
    return TW_OK;
}

static tw_status call(tw_context *context, const twi_job *job, const twi_round *round, int s) {
    const twi_step *step = &job->plan->program->steps[s];
    const tw_operation *operation = step->operation;
    const tw_options options = {sizeof options, step->flags, step->tolerance};
    tw_view views[TW_MAX_OPERANDS] = {0};
    for (int i = 0; i < operation->operand_count; ++i) {
        const int output = i - operation->input_count,
                  x = output < 0 ? step->operands[i] : s + 1 + output;
        if (output < 0 ? x != 0 : job->plan->values[x].storage != TWI_NOWHERE)
            views[i] = view_of(job, round, x, (int)strlen(operation->operands[i].axes));
    }
    if (!round->scratch)
        return tw_run(context, operation, &options, views);
    size_t bytes;
    TWI_TRY(tw_workspace(context, operation, &options, views, &bytes));
    raise_to(round->scratch, bytes);
    return TW_OK;
}

/* Appends an axis with those strides, or merges it with the last. */
static void add_axis(twi_entrywise *pass, int64_t extent, const int64_t *strides) {
    if (extent == 1)
        return;
    bool merges = pass->rank > 0;
    for (int i = 0; merges && i < TWI_ENTRYWISE_OPERANDS; ++i)
        merges = pass->operands[i].strides[pass->rank - 1] == extent * strides[i];
    pass->rank += !merges;
    pass->shape[pass->rank - 1] = extent * (merges ? pass->shape[pass->rank - 1] : 1);
    pass->count *= extent;
    for (int i = 0; i < TWI_ENTRYWISE_OPERANDS; ++i)
        pass->operands[i].strides[pass->rank - 1] = strides[i];
}

/* Writes arrays[0], which is the value of step s or a block of it. The others are its operands,
 * from the first on. */
static tw_status pass_over(tw_context *context, const twi_job *job, const twi_round *round, int s,
                           int first, const twi_array *arrays) {
    const tw_program *program = job->plan->program;
    const twi_step *step = &program->steps[s];
    twi_entrywise pass = {twi_is_entrywise(step->kind) ? step->kind : TWI_STEP_COPY, .count = 1,
                          .shape = {1}};
    int64_t strides[TW_MAX_RANK][TWI_ENTRYWISE_OPERANDS] = {0};
    int64_t *down = strides[TWI_BATCH_AXES], *across = strides[TWI_BATCH_AXES + 1];
    for (int i = 0; i < TWI_ENTRYWISE_OPERANDS && arrays[i].data; ++i) {
        pass.operands[i].data = arrays[i].data;
        const twi_step *x = i ? &program->steps[step->operands[first + i - 1]] : step;
        pass.operands[i].is_index = x->is_index;
        pass.operands[i].is_complex = x->is_complex;
        for (int axis = 0; axis < round->box.rank; ++axis)
            strides[axis][i] = arrays[i].strides[axis];
        down[i] = arrays[i].rows > 1 ? arrays[i].row_stride : 0;
        across[i] = arrays[i].cols > 1 ? arrays[i].col_stride : 0;
    }
    for (int axis = 0; axis < round->box.rank; ++axis)
        add_axis(&pass, job->axes[s] >> axis & 1 ? round->box.shape[axis] : 1, strides[axis]);
    const bool by_columns = twi_abs(*down) < twi_abs(*across);
    add_axis(&pass, by_columns ? arrays->cols : arrays->rows, by_columns ? across : down);
    add_axis(&pass, by_columns ? arrays->rows : arrays->cols, by_columns ? down : across);
    pass.rank += !pass.rank;
    return twi_fuse_device_of(context, program->dtype)->entrywise(context, &pass);
}

static tw_status concatenate(tw_context *context, const twi_job *job, const twi_round *round,
                             int s) {
    const tw_program *program = job->plan->program;
    const twi_step *step = &program->steps[s];
    twi_array arrays[TWI_ENTRYWISE_OPERANDS] = {twi_value_in(job, round, s)}, *part = arrays;
    for (int i = 0; i < TW_MAX_STEP_OPERANDS && step->operands[i]; ++i) {
        arrays[1] = twi_value_in(job, round, step->operands[i]);
        part->rows = arrays[1].rows;
        part->cols = arrays[1].cols;
        TWI_TRY(pass_over(context, job, round, s, i, arrays));
        const int64_t reals = step->kind == TW_STEP_CONCAT_ROWS ? part->rows * part->row_stride
                                                                : part->cols * part->col_stride;
        part->data = (char *)part->data + reals * (int64_t)tw_dtype_size(program->dtype);
    }
    return TW_OK;
}

tw_status twi_run_ordinary(tw_context *context, const twi_job *job, const twi_round *round,
                           const twi_stage *stage) {
    const int s = job->plan->order[stage->first];
    const twi_step *step = &job->plan->program->steps[s];
    if (step->kind == TW_STEP_PRODUCT)
        return multiply(context, job, round, stage);
    if (step->kind == TW_STEP_CALL)
        return call(context, job, round, s);
    if (round->scratch)
        return TW_OK;
    if (step->kind == TW_STEP_CONCAT_ROWS || step->kind == TW_STEP_CONCAT_COLS)
        return concatenate(context, job, round, s);
    twi_array arrays[TWI_ENTRYWISE_OPERANDS] = {twi_value_in(job, round, s)};
    for (int i = 1; i < TWI_ENTRYWISE_OPERANDS && step->operands[i - 1]; ++i)
        arrays[i] = twi_value_in(job, round, step->operands[i - 1]);
    return pass_over(context, job, round, s, 0, arrays);
}
