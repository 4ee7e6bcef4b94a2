#include "batched/plan.h"

#include <stdio.h>

#include "batched/ops.h"
#include "core/numbers.h"
#include "core/view.h"

enum { MOST_BATCH_AXES = TW_MAX_RANK - 2 };

/* A view whose last `axes` axes are one item: a matrix, a vector or a number. */
typedef struct item_view {
    const tw_view *view; /* NULL if the operand is absent */
    int axes;
} item_view;

typedef struct call {
    tw_context *context;
    const tw_operation *operation;
    unsigned flags;
    tw_dtype scalar; /* the first operand's type */
    item_view operands[TW_MAX_OPERANDS];
    int64_t sizes[4]; /* m, n, k and p */
    int sources[4];   /* 1 + the operand that gave each, or 0 */
    tw_view batch;    /* only its rank and shape */
} call;

static int size_index(char letter) { return letter == 'k' ? 2 : letter == 'p' ? 3 : letter - 'm'; }
static int batch_rank(item_view x) { return x.view->rank - x.axes; }

/* These take a batch axis counted from the last, which is 1. */
static int64_t extent_at(item_view x, int back) {
    return back <= batch_rank(x) ? x.view->shape[batch_rank(x) - back] : 1;
}

static int64_t stride_at(item_view x, int back) {
    return x.view && extent_at(x, back) != 1 ? x.view->strides[batch_rank(x) - back] : 0;
}

/* The stride of an axis of length 1 means nothing, so it takes the value of a dense layout. */
static twi_dense item_of(item_view x) {
    const int64_t *shape = x.view->shape + batch_rank(x),
                  *strides = x.view->strides + batch_rank(x);
    const int64_t rows = x.axes > 0 ? shape[0] : 1, cols = x.axes > 1 ? shape[1] : 1;
    return (twi_dense){x.view->data, rows, cols, rows > 1 ? strides[0] : cols,
                       cols > 1 ? strides[1] : 1};
}

static int axes_of(const call *c, int i) {
    const char *axes = c->operation->operands[i].axes;
    return (int)strcspn(axes, c->flags & TW_OPTION_VECTORS ? "k" : "");
}

static const char *name_of(const call *c, int i) { return c->operation->operands[i].name; }

static tw_dtype dtype_of(const call *c, int i) {
    return twi_type_of_operand(&c->operation->operands[i], c->scalar);
}

static tw_status mismatch(const call *c, int first, int second, const char *rule) {
    return twi_shape_mismatch(c->context, name_of(c, first), c->operands[first].view,
                              name_of(c, second), c->operands[second].view, rule);
}

static tw_status refuse_item(const call *c, int i, int source) {
    const tw_operand *operand = &c->operation->operands[i];
    char rule[96];
    snprintf(rule, sizeof rule, "%s must %s (...", operand->name,
             source == i && strcmp(operand->axes, "nn") == 0 ? "hold square matrices," : "be");
    for (int axis = 0; axis < axes_of(c, i); ++axis)
        snprintf(rule + strlen(rule), sizeof rule - strlen(rule), ", %c", operand->axes[axis]);
    snprintf(rule + strlen(rule), sizeof rule - strlen(rule),
             batch_rank(c->operands[i]) < 0 ? "), with %d to %d axes" : ")", axes_of(c, i),
             MOST_BATCH_AXES + axes_of(c, i));
    return source != i ? mismatch(c, source, i, rule)
                       : twi_fail(c->context, TW_ERROR_ARGUMENT, "%s, but has shape %s", rule,
                                  twi_shape_of(c->operands[i].view).text);
}

/* Checks an operand's type, and its item's sizes against those that are known. */
static tw_status bind(call *c, int i, const tw_view *view) {
    const item_view x = c->operands[i] = (item_view){view, axes_of(c, i)};
    TWI_TRY(
        twi_check_layout(c->context, view, view->rank > TW_MAX_RANK ? x.axes : 0, name_of(c, i)));
    if (c->operation->operands[i].element != TW_INDEX && !twi_is_inexact(view->dtype))
        return twi_fail(c->context, TW_ERROR_ARGUMENT,
                        "%s is %s, but must be f32, f64, c64 or c128", name_of(c, i),
                        twi_dtype_name(view->dtype));
    if (view->dtype != dtype_of(c, i))
        return twi_fail(c->context, TW_ERROR_ARGUMENT, "%s is %s but %s is %s, and must be %s",
                        name_of(c, 0), twi_dtype_name(c->scalar), name_of(c, i),
                        twi_dtype_name(view->dtype), twi_dtype_name(dtype_of(c, i)));
    if (batch_rank(x) < 0)
        return refuse_item(c, i, 0);
    if (batch_rank(x) > MOST_BATCH_AXES)
        return twi_fail(c->context, TW_ERROR_ARGUMENT,
                        "arrays may have at most %d batch axes; reshape to merge some",
                        MOST_BATCH_AXES);
    for (int axis = 0; axis < x.axes; ++axis) {
        const int size = size_index(c->operation->operands[i].axes[axis]);
        const int64_t given = view->shape[batch_rank(x) + axis];
        if (c->sources[size] && c->sizes[size] != given)
            return refuse_item(c, i, c->sources[size] - 1);
        c->sizes[size] = given;
        c->sources[size] = c->sources[size] ? c->sources[size] : i + 1;
    }
    return TW_OK;
}

/* Whether x has exactly the batch axes of `other`, or else whether it broadcasts to them. */
static bool fits(item_view x, item_view other, bool exactly) {
    if (exactly && batch_rank(x) != batch_rank(other))
        return false;
    for (int back = 1; back <= batch_rank(x); ++back)
        if (extent_at(x, back) != extent_at(other, back) && (exactly || extent_at(x, back) != 1))
            return false;
    return true;
}

/* The operand's shape and dense strides, with the batch axes of `like`. */
static tw_view dense_view(const call *c, int i, item_view like, void *data) {
    tw_view view = {data, dtype_of(c, i), batch_rank(like), {0}, {0}};
    memcpy(view.shape, like.view->shape, (size_t)view.rank * sizeof *view.shape);
    for (int axis = 0; axis < axes_of(c, i); ++axis)
        view.shape[view.rank++] = c->sizes[size_index(c->operation->operands[i].axes[axis])];
    int64_t stride = 1;
    for (int axis = view.rank - 1; axis >= 0; stride = twi_product(stride, view.shape[axis--]))
        view.strides[axis] = stride;
    return view;
}

/* A view without a type stands for a dense array, or for none. */
static bool is_described(const call *c, int i, const tw_view *view) {
    const tw_operand *operand = &c->operation->operands[i];
    return view->dtype != 0 ||
           (strlen(operand->axes) == 2 && (view->data || !operand->is_optional));
}

/* Binds the inputs that are described, and makes the batch the broadcast of theirs. */
static tw_status bind_inputs(call *c, const tw_view *views) {
    c->scalar = views[0].dtype;
    c->sizes[size_index('k')] = c->flags & TW_OPTION_VECTORS ? 1 : 0;
    for (int i = 0; i < c->operation->input_count; ++i) {
        if (i > 0 && !is_described(c, i, &views[i]))
            continue;
        TWI_TRY(bind(c, i, &views[i]));
        if (c->operation->operands[i].element == TW_INDEX &&
            !fits(c->operands[i], c->operands[0], true))
            return mismatch(c, 0, i, "each matrix needs a permutation of its n indices");
        c->batch.rank = (int32_t)twi_max(c->batch.rank, batch_rank(c->operands[i]));
    }
    if (c->flags & TW_OPTION_PROPER && twi_is_complex(c->scalar))
        return twi_fail(c->context, TW_ERROR_ARGUMENT,
                        "proper polar factors are for real matrices, not %s: the determinant of a "
                        "unitary matrix can be any phase",
                        twi_dtype_name(c->scalar));
    c->sizes[size_index('p')] = twi_min(c->sizes[size_index('m')], c->sizes[size_index('n')]);
    c->sources[size_index('p')] = 1;
    for (int back = 1; back <= c->batch.rank; ++back) {
        int64_t *extent = &c->batch.shape[c->batch.rank - back];
        *extent = 1;
        for (int i = 0; i < c->operation->input_count; ++i) {
            const int64_t own = c->operands[i].view ? extent_at(c->operands[i], back) : 1;
            if (own != 1 && *extent != 1 && own != *extent)
                return mismatch(c, 0, i, "their batch axes do not broadcast");
            *extent = own != 1 ? own : *extent;
        }
    }
    return TW_OK;
}

tw_status twi_shape_outputs(tw_context *context, const tw_operation *operation, unsigned flags,
                            tw_view *views) {
    call c = {.context = context, .operation = operation, .flags = flags};
    TWI_TRY(bind_inputs(&c, views));
    for (int i = operation->input_count; i < operation->operand_count; ++i)
        views[i] = dense_view(&c, i, (item_view){&c.batch, 0}, views[i].data);
    return TW_OK;
}

/* The outputs that are described set the batch, to which the inputs must broadcast. */
static tw_status bind_outputs(call *c, const tw_view *views, item_view *batch) {
    const int inputs = c->operation->input_count;
    for (int i = inputs, first = 0; i < c->operation->operand_count; ++i) {
        if (!is_described(c, i, &views[i]))
            continue;
        TWI_TRY(bind(c, i, &views[i]));
        if (first && !fits(c->operands[i], *batch, true))
            return mismatch(c, first, i, "their batch axes must be the same");
        for (int input = 0; input < inputs && !first; ++input)
            if (c->operands[input].view && !fits(c->operands[input], c->operands[i], false))
                return mismatch(c, input, i,
                                "the batch axes of the first must broadcast to the second");
        first = first ? first : i;
        *batch = c->operands[first];
    }
    return TW_OK;
}

/* Whether a broadcast input and an output put every element at the same address. */
static bool coincide(item_view input, item_view output) {
    const twi_dense in = item_of(input), out = item_of(output);
    if (memcmp(&in, &out, sizeof in) != 0)
        return false;
    for (int back = 1; back <= batch_rank(output); ++back)
        if (stride_at(input, back) != stride_at(output, back))
            return false;
    return true;
}

static tw_status check_memory(const call *c, const int *slots) {
    const int inputs = c->operation->input_count;
    for (int i = 0; i < c->operation->operand_count; ++i) {
        const item_view x = c->operands[i];
        if (!x.view)
            continue;
        TWI_TRY(twi_check_data(c->context, x.view, name_of(c, i)));
        if (x.view->dtype == TW_I32 && !twi_view_is_empty(x.view) && item_of(x).row_stride != 1)
            return twi_fail(c->context, TW_ERROR_ARGUMENT,
                            "%s must be contiguous along its last axis", name_of(c, i));
        if (i >= inputs)
            TWI_TRY(twi_check_output(c->context, x.view, name_of(c, i)));
        for (int j = 0; j < i && i >= inputs; ++j) {
            const bool may_replace = slots[j] < TWI_OUT && x.axes > (slots[i] == TWI_OUT ? 0 : 1);
            if (c->operands[j].view && !(may_replace && coincide(c->operands[j], x)) &&
                twi_views_overlap(c->operands[j].view, x.view))
                return twi_fail(c->context, TW_ERROR_ARGUMENT, "%s overlaps %s%s",
                                name_of(c, j < inputs ? i : j), name_of(c, j < inputs ? j : i),
                                may_replace ? " without being exactly the same array" : "");
        }
    }
    return TW_OK;
}

static bool continues(const twi_batch_axis *inner, const twi_batch_axis *outer) {
    for (int slot = 0; slot < TWI_SLOTS; ++slot)
        if (outer->strides[slot] != inner->strides[slot] * inner->extent)
            return false;
    return true;
}

/* Removes the longest axis, which makes the fewest runs. */
static twi_batch_axis take_longest_axis(twi_batch *batch) {
    if (batch->outer_rank == 0)
        return (twi_batch_axis){.extent = 1};
    int longest = 0;
    for (int axis = 1; axis < batch->outer_rank; ++axis)
        if (batch->outer[axis].extent > batch->outer[longest].extent)
            longest = axis;
    const twi_batch_axis taken = batch->outer[longest];
    batch->outer[longest] = batch->outer[--batch->outer_rank];
    return taken;
}

/* Merges the batch axes of `like`, innermost first, wherever every slot's strides allow it. */
static void merge_axes(const item_view *slots, item_view like, twi_batch *batch) {
    int64_t count = 1;
    batch->outer_rank = 0;
    for (int back = 1; back <= batch_rank(like); ++back) {
        twi_batch_axis next = {.extent = extent_at(like, back)};
        for (int slot = 0; slot < TWI_SLOTS; ++slot)
            next.strides[slot] = stride_at(slots[slot], back);
        count = twi_product(count, next.extent);
        if (next.extent == 1)
            continue;
        if (batch->outer_rank > 0 && continues(&batch->outer[batch->outer_rank - 1], &next))
            batch->outer[batch->outer_rank - 1].extent *= next.extent;
        else
            batch->outer[batch->outer_rank++] = next;
    }
    const twi_batch_axis axis = take_longest_axis(batch);
    batch->runs = count ? count / axis.extent : 0;
    batch->first = (twi_run){.dtype = slots[TWI_A].view->dtype, .count = axis.extent};
    for (int slot = 0; slot < TWI_SLOTS; ++slot) {
        batch->element_bytes[slot] = 0;
        if (!slots[slot].view)
            continue;
        const twi_dense item = item_of(slots[slot]);
        batch->first.operands[slot] =
            (twi_operand){item.data, axis.strides[slot], item.row_stride, item.col_stride};
        batch->rows[slot] = item.rows;
        batch->cols[slot] = item.cols;
        batch->element_bytes[slot] = tw_dtype_size(slots[slot].view->dtype);
    }
}

/* By the rule in run.h. */
static void assign_slots(const tw_operation *operation, int *slots) {
    int next_input = TWI_A, next_aux = TWI_AUX;
    bool has_out = false;
    for (int i = 0; i < operation->operand_count; ++i) {
        const bool is_numeric = operation->operands[i].element != TW_INDEX;
        slots[i] = i + 1 == operation->operand_count          ? TWI_INFO
                   : is_numeric && i < operation->input_count ? next_input++
                   : is_numeric && !has_out                   ? TWI_OUT
                                                              : next_aux++;
        has_out |= slots[i] == TWI_OUT;
    }
}

tw_status twi_batch_plan(tw_context *context, const tw_operation *operation, unsigned flags,
                         const tw_view *views, bool has_data, twi_batch *batch) {
    call c = {.context = context, .operation = operation, .flags = flags};
    item_view like = {&c.batch, 0}, by_slot[TWI_SLOTS] = {0};
    tw_view dense[TW_MAX_OPERANDS];
    int slots[TW_MAX_OPERANDS] = {0};
    TWI_TRY(bind_inputs(&c, views));
    TWI_TRY(bind_outputs(&c, views, &like));
    assign_slots(operation, slots);
    for (int i = 0; i < operation->operand_count; ++i) {
        if (!c.operands[i].view && (views[i].data || !operation->operands[i].is_optional)) {
            dense[i] =
                dense_view(&c, i, i < operation->input_count ? c.operands[0] : like, views[i].data);
            TWI_TRY(bind(&c, i, &dense[i]));
        }
        by_slot[slots[i]] = c.operands[i];
    }
    if (has_data)
        TWI_TRY(check_memory(&c, slots));
    merge_axes(by_slot, like, batch);
    batch->inputs = 0;
    for (int i = 0; i < operation->input_count; ++i)
        batch->inputs |= 1U << slots[i];
    for (int i = 0; i < operation->operand_count; ++i)
        batch->first.real_slots |= (unsigned)(operation->operands[i].element == TW_REAL)
                                   << slots[i];
    batch->first.m = c.sizes[size_index('m')];
    batch->first.n = c.sizes[size_index('n')];
    batch->first.k = c.sizes[size_index('k')];
    return TW_OK;
}

void twi_batch_plan_product(const tw_view *a, const tw_view *b, const tw_view *c,
                            twi_batch *batch) {
    const item_view slots[TWI_SLOTS] = {[TWI_A] = {a, 2}, [TWI_B] = {b, 2}, [TWI_OUT] = {c, 2}};
    merge_axes(slots, slots[TWI_OUT], batch);
    batch->inputs = 1U << TWI_A | 1U << TWI_B;
    if (twi_view_is_empty(c))
        batch->runs = 0;
}

twi_run twi_batch_run(const twi_batch *batch, int64_t index) {
    twi_run run = batch->first;
    for (const twi_batch_axis *axis = batch->outer; axis < batch->outer + batch->outer_rank;
         index /= axis++->extent)
        for (int slot = 0; slot < TWI_SLOTS; ++slot) {
            const twi_operand along = {run.operands[slot].data, axis->strides[slot], 0, 0};
            if (along.data)
                run.operands[slot].data =
                    twi_matrix_at(&along, index % axis->extent, batch->element_bytes[slot]);
        }
    return run;
}
