/* Turns the views of a call into arrays over one batch, and finds each value's part of a round. */
#include "fuse/job.h"

#include <stdio.h>

#include "core/numbers.h"
#include "core/view.h"

typedef struct operand_name {
    char text[24];
} operand_name;

static operand_name name_of(const tw_program *program, int i) {
    operand_name name;
    const bool is_input = i < program->inputs;
    snprintf(name.text, sizeof name.text, "%s %d", is_input ? "input" : "output",
             is_input ? i : i - program->inputs);
    return name;
}

static tw_status check_item(tw_context *context, const tw_program *program, const tw_view *views,
                            const twi_step *step, bool has_data) {
    const int i = step->index + (step->kind == TW_STEP_OUTPUT ? program->inputs : 0);
    const operand_name name = name_of(program, i);
    TWI_TRY(twi_check_layout(context, &views[i], 2, name.text));
    const twi_dense item = twi_last_axes(&views[i]);
    if (views[i].dtype != twi_step_dtype(program, step))
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s is %s, but %s is %s", name.text,
                        twi_dtype_name(views[i].dtype),
                        twi_is_complex(program->scalar_dtype) ? "its value" : "the program",
                        twi_dtype_name(twi_step_dtype(program, step)));
    if (item.rows != step->rows || item.cols != step->cols)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s must be (..., %d, %d), but has shape %s",
                        name.text, step->rows, step->cols, twi_shape_of(&views[i]).text);
    if (i >= program->inputs)
        TWI_TRY(twi_check_output(context, &views[i], name.text));
    return has_data ? twi_check_data(context, &views[i], name.text) : TW_OK;
}

/* A batch axis counts from the last, which is 1. */
static int64_t extent_at(const tw_view *view, int back) {
    return back <= view->rank - 2 ? view->shape[view->rank - 2 - back] : 1;
}

static int64_t stride_at(const tw_view *view, int back) {
    return extent_at(view, back) != 1 ? view->strides[view->rank - 2 - back] * twi_parts_in(view)
                                      : 0;
}

static tw_status find_extent(tw_context *context, const tw_program *program, const tw_view *views,
                             int back, int64_t *extent) {
    int source = program->outputs ? program->inputs : 0;
    for (int i = 0; i < program->inputs + program->outputs; ++i) {
        const int64_t own = extent_at(&views[i], back);
        source = !program->outputs && extent_at(&views[source], back) == 1 ? i : source;
        *extent = extent_at(&views[source], back);
        if (own != *extent && (own != 1 || i >= program->inputs))
            return twi_shape_mismatch(
                context, name_of(program, i).text, &views[i], name_of(program, source).text,
                &views[source],
                i < program->inputs ? "the batch axes of the first must broadcast to the second"
                                    : "their batch axes must be the same");
    }
    return TW_OK;
}

/* Appends an axis to the batch, or merges it with the last. */
static void add_axis(twi_job *job, const tw_view *views, int count, int back, int64_t extent) {
    twi_box *batch = &job->batch;
    bool merges = batch->rank > 0;
    for (int i = 0; merges && i < count; ++i)
        merges = job->operands[i].strides[batch->rank - 1] == extent * stride_at(&views[i], back);
    batch->rank += !merges;
    batch->shape[batch->rank - 1] = twi_product(extent, merges ? batch->shape[batch->rank - 1] : 1);
    batch->count = twi_product(batch->count, extent);
    for (int i = 0; i < count; ++i)
        job->operands[i].strides[batch->rank - 1] = stride_at(&views[i], back);
}

static void make_dense(twi_array *x, int64_t parts, const twi_box *box, unsigned axes) {
    int64_t stride = parts * x->rows * x->cols;
    x->row_stride = parts * x->cols;
    x->col_stride = parts;
    for (int axis = (int)box->rank - 1; axis >= 0; --axis) {
        x->strides[axis] = axes >> axis & 1 ? stride : 0;
        stride = twi_product(stride, axes >> axis & 1 ? box->shape[axis] : 1);
    }
}

tw_status twi_bind_operands(tw_context *context, const tw_program *program, const tw_view *views,
                            bool has_data, twi_job *job) {
    const int count = program->inputs + program->outputs;
    for (const twi_step *step = program->steps + 1; step < program->steps + program->count; ++step)
        if (step->kind == TW_STEP_INPUT || step->kind == TW_STEP_OUTPUT)
            TWI_TRY(check_item(context, program, views, step, has_data));
    for (int i = 0; i < count; ++i) {
        for (int other = 0; has_data && i >= program->inputs && other < i; ++other)
            if (twi_views_overlap(&views[i], &views[other]))
                return twi_fail(context, TW_ERROR_ARGUMENT, "%s overlaps %s",
                                name_of(program, i).text, name_of(program, other).text);
        const twi_dense item = twi_last_axes(&views[i]);
        const int parts = twi_parts_in(&views[i]);
        void *nowhere = (void *)((uintptr_t)(i + 2) << 44); // NOLINT(performance-no-int-to-ptr)
        job->operands[i] =
            (twi_array){has_data ? item.data : nowhere,
                        .row_stride = parts * (item.rows > 1 ? item.row_stride : item.cols),
                        .col_stride = parts * (item.cols > 1 ? item.col_stride : 1),
                        .rows = (int32_t)item.rows, .cols = (int32_t)item.cols};
    }
    job->views = views;
    job->batch = (twi_box){.count = 1, .shape = {1}};
    for (int back = TWI_BATCH_AXES; back > 0; --back) {
        int64_t extent = 1;
        TWI_TRY(find_extent(context, program, views, back, &extent));
        if (extent != 1)
            add_axis(job, views, count, back, extent);
    }
    job->batch.rank = twi_max(job->batch.rank, 1);
    job->operands[count] = (twi_array){.rows = 1, .cols = 1};
    make_dense(&job->operands[count], 1, &job->batch, ~0U);
    return TW_OK;
}

/* An ordinary call runs only over the axes of its operands, as it would outside a program. */
void twi_find_axes(const twi_job *job) {
    const twi_plan *plan = job->plan;
    const tw_program *program = plan->program;
    const uint8_t all = (uint8_t)((1 << job->batch.rank) - 1);
    memset(job->axes, 0, (size_t)program->count);
    for (const twi_stage *stage = plan->stages + plan->shared_stages;
         stage < plan->stages + plan->stage_count; ++stage)
        for (int i = stage->inputs; i < stage->operand_count; ++i)
            job->axes[stage->operands[i]] = all;
    for (int s = 1; s < program->count; ++s) {
        const twi_step *step = &program->steps[s];
        for (int axis = 0; step->kind == TW_STEP_INPUT && axis < job->batch.rank; ++axis)
            job->axes[s] |= (uint8_t)((job->operands[step->index].strides[axis] != 0) << axis);
        for (int i = 0; i < TW_MAX_STEP_OPERANDS; ++i)
            job->axes[s] |= job->axes[step->operands[i]];
        for (int i = 0; step->kind != TW_STEP_INPUT && i <= twi_results_of(step); ++i)
            job->axes[s] |=
                plan->values[s + i].storage == TWI_IN_OPERAND || plan->values[s + i].is_added_to
                    ? all
                    : 0;
    }
}

int64_t twi_round_pitch(const twi_job *job) {
    enum { ALIGNED_ENTRIES = 16 };
    return job->round.count < ALIGNED_ENTRIES ? job->round.count
                                              : twi_round_up(job->round.count, ALIGNED_ENTRIES);
}

static twi_array moved(twi_array x, int64_t elements, tw_dtype dtype) {
    x.data = x.data ? (char *)x.data + elements * (int64_t)tw_dtype_size(dtype) : NULL;
    return x;
}

twi_array twi_operand_in(const twi_job *job, const twi_round *round, int operand) {
    const tw_program *program = job->plan->program;
    int64_t offset = 0;
    for (int axis = 0; axis < job->batch.rank; ++axis)
        offset += round->origin[axis] * job->operands[operand].strides[axis];
    return moved(job->operands[operand], offset,
                 operand < program->inputs + program->outputs ? program->dtype : TW_I32);
}

static twi_array transposed(twi_array x) {
    const twi_array old = x;
    x.rows = old.cols;
    x.cols = old.rows;
    x.row_stride = old.col_stride;
    x.col_stride = old.row_stride;
    return x;
}

static twi_array view_of(twi_array x, const twi_step *step, tw_dtype dtype) {
    if (step->kind == TW_STEP_TRANSPOSE)
        return transposed(x);
    if (twi_is_part(step))
        return moved(x, step->kind == TW_STEP_IMAG, dtype);
    x = moved(x, step->first[0] * x.row_stride + step->first[1] * x.col_stride, dtype);
    x.col_stride = step->kind == TW_STEP_DIAGONAL ? x.col_stride + x.row_stride
                                                  : x.col_stride * step->strides[1];
    x.row_stride *= step->strides[0];
    x.rows = step->rows;
    x.cols = step->cols;
    return x;
}

twi_array twi_value_in(const twi_job *job, const twi_round *round,
                       int s) { // NOLINT(misc-no-recursion)
    const tw_program *program = job->plan->program;
    const twi_step *step = &program->steps[s];
    const twi_value *value = &job->plan->values[s];
    if (twi_is_view(step))
        return view_of(twi_value_in(job, round, step->operands[0]), step, program->dtype);
    if (value->storage == TWI_IN_OPERAND) {
        const twi_array x = twi_operand_in(job, round, (int)value->place);
        return value->is_transposed ? transposed(x) : x;
    }
    const bool is_shared = value->storage == TWI_IN_SHARED;
    twi_array x = {is_shared ? job->shared : round->memory, .rows = step->rows, .cols = step->cols};
    make_dense(&x, twi_step_parts(step), &round->box, job->axes[s]);
    return moved(x, value->place * (is_shared ? 1 : twi_round_pitch(job)), program->dtype);
}
