#include "batched/gather.h"

#include "batched/strided_copy.h"
#include "core/memory.h"
#include "cpu/processor.h"

enum {
    GPU_LAUNCH_BYTES = 8 << 20,  /* copying this much takes as long as a short launch */
    CPU_CALL_BYTES = 4 << 10,    /* the same for a call on one thread */
    CPU_THREAD_BYTES = 64 << 10, /* and for each further thread that a short run leaves idle */
    USUAL_THREADS = 4,
    GPU_ROUND_BYTES = 1 << 28,
    CPU_ROUND_BYTES = 1 << 24,
    ALIGNMENT = 256
};

/* What an axis of the batch becomes. */
typedef enum role { MATRICES, ROWS, COLUMNS, ROLES } role;

/* The whole batch, or a round of it. The run's strides along the batch mean nothing. */
typedef struct gathered {
    const twi_batch *batch;
    const twi_gathering *rules;
    twi_run run;
    int rank;
    twi_batch_axis axes[TW_MAX_RANK]; /* by their strides in the first output, innermost first */
    role roles[TW_MAX_RANK];
} gathered;

/* An operand of the one run, and the copy to it if it is not the caller's own. */
typedef struct placed {
    int64_t extents[ROLES], strides[ROLES], bytes;
    twi_strided_copy copy;
} placed;

static bool has(unsigned slots, int slot) { return slots >> slot & 1; }

static bool stays(const twi_batch_axis *axis, unsigned slots) {
    for (int slot = 0; slot < TWI_SLOTS; ++slot)
        if (has(slots, slot) && axis->strides[slot] != 0)
            return false;
    return true;
}

static gathered gathered_of(const twi_batch *batch, const twi_gathering *rules) {
    gathered g = {batch, rules, batch->first, 0, {{0}}, {0}};
    twi_batch_axis longest = {.extent = batch->first.count};
    int output = TWI_OUT;
    while (output + 1 < TWI_SLOTS && (!batch->element_bytes[output] || has(batch->inputs, output)))
        ++output;
    for (int slot = 0; slot < TWI_SLOTS; ++slot)
        longest.strides[slot] = batch->first.operands[slot].batch_stride;
    for (; g.rank <= batch->outer_rank; ++g.rank) {
        const twi_batch_axis *next = g.rank ? &batch->outer[g.rank - 1] : &longest;
        int at = g.rank;
        for (; at && twi_abs(g.axes[at - 1].strides[output]) > twi_abs(next->strides[output]); --at)
            g.axes[at] = g.axes[at - 1];
        g.axes[at] = *next;
    }
    for (int i = 0; i < g.rank; ++i)
        g.roles[i] = rules->joins_columns && stays(&g.axes[i], batch->inputs & ~(1U << TWI_B))
                         ? COLUMNS
                     : rules->joins_rows && stays(&g.axes[i], 1U << TWI_B) ? ROWS
                                                                           : MATRICES;
    return g;
}

/* Whether the run has that operand once for each index of such an axis. */
static bool spans(int slot, role own) {
    return own == MATRICES || slot == TWI_OUT || slot == (own == ROWS ? TWI_A : TWI_B);
}

static placed place(const gathered *g, int slot) {
    const twi_operand *given = &g->run.operands[slot];
    placed p = {.extents = {1, 1, 1},
                .strides = {0, given->row_stride, given->col_stride},
                .copy = {.from = given->data, .element_bytes = (int)g->batch->element_bytes[slot]}};
    role roles[TW_MAX_RANK];
    bool merges = true;
    for (int i = -2; i < g->rank; ++i) { /* the item's own axes come first */
        const role own = i == -2 ? ROWS : i == -1 ? COLUMNS : g->roles[i];
        const int64_t extent = i >= 0        ? g->axes[i].extent
                               : own == ROWS ? g->batch->rows[slot]
                                             : g->batch->cols[slot];
        const int64_t stride = i >= 0 ? g->axes[i].strides[slot] : p.strides[own];
        const bool repeats = i >= 0 && !spans(slot, own);
        if (extent == 1 || (repeats && has(g->batch->inputs, slot)))
            continue;
        roles[p.copy.rank] = own;
        p.copy.axes[p.copy.rank++] = (twi_copy_axis){extent, repeats ? 0 : p.extents[own], stride};
        if (p.extents[own] == 1 && !repeats)
            p.strides[own] = stride;
        merges &= !repeats && stride == p.strides[own] * p.extents[own];
        p.extents[own] *= repeats ? 1 : extent;
    }
    const int64_t rows = p.extents[ROWS], cols = p.extents[COLUMNS];
    if (merges || rows == 0 || cols == 0)
        return p;
    const bool by_columns =
        rows > 1 && cols > 1 && twi_abs(p.strides[ROWS]) < twi_abs(p.strides[COLUMNS]);
    p.strides[MATRICES] = rows * cols;
    p.strides[ROWS] = by_columns ? 1 : cols;
    p.strides[COLUMNS] = by_columns ? rows : 1;
    for (int axis = 0; axis < p.copy.rank; ++axis)
        p.copy.axes[axis].to_stride *= p.strides[roles[axis]];
    const int64_t elements = twi_product(p.extents[MATRICES], rows * cols);
    p.bytes = twi_round_up(twi_min(twi_product(elements, p.copy.element_bytes), INT64_C(1) << 59),
                           ALIGNMENT);
    return p;
}

static int64_t copied_bytes(const gathered *g) {
    int64_t bytes = 0;
    for (int slot = 0; slot < TWI_SLOTS; ++slot)
        bytes += g->batch->element_bytes[slot] ? place(g, slot).bytes : 0;
    return bytes;
}

static twi_strided_copy reversed(twi_strided_copy copy) {
    twi_strided_copy back = copy;
    back.to = (void *)copy.from;
    back.from = copy.to;
    for (int axis = 0; axis < copy.rank; ++axis) {
        back.axes[axis].to_stride = copy.axes[axis].from_stride;
        back.axes[axis].from_stride = copy.axes[axis].to_stride;
    }
    return back;
}

/* The most that any round needs, for its copies and for its call. */
typedef struct needs {
    size_t copies, call;
} needs;

/* With `found` it only raises those. */
static tw_status run_round(tw_context *context, const gathered *g, char *memory, needs *found) {
    twi_batch one = *g->batch;
    placed operands[TWI_SLOTS] = {0};
    size_t bytes = 0;
    one.first = g->run;
    one.runs = 1;
    one.outer_rank = 0;
    for (int slot = 0; slot < TWI_SLOTS; ++slot) {
        if (!one.element_bytes[slot])
            continue;
        placed *const p = &operands[slot];
        *p = place(g, slot);
        p->copy.to = memory ? memory + bytes : NULL;
        bytes += (size_t)p->bytes;
        one.first.operands[slot] =
            (twi_operand){p->bytes ? p->copy.to : g->run.operands[slot].data, p->strides[MATRICES],
                          p->strides[ROWS], p->strides[COLUMNS]};
        one.first.count = p->extents[MATRICES];
        one.rows[slot] = p->extents[ROWS];
        one.cols[slot] = p->extents[COLUMNS];
        if (!found && p->bytes && has(g->rules->inputs, slot))
            TWI_TRY(twi_copy_strided(context, p->copy));
    }
    one.first.k = g->rules->joins_columns ? one.cols[TWI_B] : one.first.k;
    if (found) {
        found->copies = bytes > found->copies ? bytes : found->copies;
        TWI_TRY(g->rules->call(context, g->rules->argument, &one, &bytes));
        found->call = bytes > found->call ? bytes : found->call;
        return TW_OK;
    }
    TWI_TRY(g->rules->call(context, g->rules->argument, &one, NULL));
    for (int slot = 0; slot < TWI_SLOTS; ++slot)
        if (operands[slot].bytes && !has(one.inputs, slot))
            TWI_TRY(twi_copy_strided(context, reversed(operands[slot].copy)));
    return TW_OK;
}

/* Halves the outermost axis until the copies are small enough. */
static tw_status run_rounds(tw_context *context, gathered g, char *memory, needs *found) {
    if (copied_bytes(&g) <= (twi_on_gpu(context) ? GPU_ROUND_BYTES : CPU_ROUND_BYTES))
        return run_round(context, &g, memory, found);
    twi_batch_axis *axis = &g.axes[g.rank - 1];
    while (axis > g.axes && axis->extent == 1)
        --axis;
    const int64_t extent = axis->extent, half = axis->extent /= 2;
    if (!found || extent % 2)
        TWI_TRY(run_rounds(context, g, memory, found));
    for (int slot = 0; slot < TWI_SLOTS; ++slot) {
        const twi_operand along = {g.run.operands[slot].data, axis->strides[slot], 0, 0};
        if (along.data)
            g.run.operands[slot].data = twi_matrix_at(&along, half, g.batch->element_bytes[slot]);
    }
    axis->extent = extent - half;
    return run_rounds(context, g, memory, found);
}

static bool pays(const tw_context *context, const gathered *g) {
    const int64_t threads = g->rules->changes_rounding ? USUAL_THREADS : twi_thread_limit(context);
    const int64_t saved =
        twi_on_gpu(context) ? GPU_LAUNCH_BYTES : CPU_CALL_BYTES + (threads - 1) * CPU_THREAD_BYTES;
    return copied_bytes(g) / g->batch->runs <= saved * g->rules->intensity;
}

static tw_status run_in_workspace(tw_context *context, const gathered *g, size_t copies) {
    twi_workspace *const workspace = &context->workspace;
    const twi_workspace whole = *workspace;
    workspace->memory = copies ? (char *)whole.memory + copies : whole.memory;
    workspace->bytes -= copies;
    workspace->factors.family = NULL;
    const tw_status status = run_rounds(context, *g, whole.memory, NULL);
    *workspace = whole;
    workspace->factors.family = NULL;
    return status;
}

tw_status twi_gather_runs(tw_context *context, const twi_batch *batch, const twi_gathering *rules,
                          size_t *bytes) {
    enum { FEWEST_RUNS = 4 };
    if (batch->runs < FEWEST_RUNS)
        return rules->call(context, rules->argument, batch, bytes);
    const gathered g = gathered_of(batch, rules);
    if (!pays(context, &g))
        return rules->call(context, rules->argument, batch, bytes);
    needs found = {0};
    TWI_TRY(run_rounds(context, g, NULL, &found));
    const size_t needed = found.copies + found.call;
    if (bytes) {
        TWI_TRY(rules->call(context, rules->argument, batch, bytes));
        *bytes = needed > *bytes ? needed : *bytes;
        return TW_OK;
    }
    if (context->workspace.fixed && needed <= context->workspace.bytes)
        return run_in_workspace(context, &g, found.copies);
    if (needed > 0 && !twi_can_pool(context))
        return rules->call(context, rules->argument, batch, NULL);
    void *memory;
    TWI_TRY(twi_allocate_on(context, context->device, (int64_t)found.copies, &memory));
    const tw_status status = run_rounds(context, g, memory, NULL);
    twi_free_async(context, context->device, memory);
    return status;
}
