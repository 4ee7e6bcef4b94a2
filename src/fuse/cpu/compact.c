/* Runs a stage's instructions on a CPU. A thread packs a chunk of items, one to a vector lane, and
 * all values stay in its slots until the outputs are unpacked. A call of the table takes its
 * operands from there as an interleaved batch. Bound by loads from the level 1 cache. */
#include "batched/cpu/compact_layout.h"
#include "fuse/compact_code.h"
#include "fuse/cpu/functions.h"
#include "fuse/cpu/kernels.h"
#include "fuse/rounds.h"

enum { GROUPS = TWI_SLOT_BYTES / sizeof(vec), CHUNK = GROUPS * LANES };

typedef struct slot {
    vec at[GROUPS];
} slot;

typedef struct packed_operand {
    compact_plan plan; /* without moves if all items share the operand */
    loose_real *first;
    int64_t chunk_bytes; /* 0 unless a chunk is adjacent in memory, and so can be prefetched */
} packed_operand;

_Static_assert(sizeof(packed_operand) <= TWI_OPERAND_BYTES &&
                   sizeof(compact_move) <= TWI_MOVE_BYTES,
               "the workspace has room");

typedef struct machine {
    const twi_compact_code *code;
    slot *slots, *call_slots;
    real *numbers;
    packed_operand *operands;
    int operand_count;
    /* The next chunk's operands are prefetched, a few lines with each instruction. */
    const char *ahead, *ahead_end;
    int next_operand, lines;
    int64_t next_item;
} machine;

TWI_INLINE vectors source_of(const machine *m, int source, vec *spare) {
    if (source >= 0)
        return (vectors){m->slots[source].at, 1};
    *spare = vec_splat(m->numbers[~source]);
    return (vectors){spare, 0};
}

TWI_INLINE void read_source(const machine *m, int source, vec *to) {
    if (source >= 0) {
#pragma GCC unroll 16
        for (int g = 0; g < GROUPS; ++g)
            to[g] = m->slots[source].at[g];
    } else {
#pragma GCC unroll 16
        for (int g = 0; g < GROUPS; ++g)
            to[g] = vec_splat(m->numbers[~source]);
    }
}

TWI_INLINE void sum_products(const machine *m, twi_instruction step) {
    vec sum[GROUPS];
    read_source(m, step.c, sum);
    for (const int *pair = m->code->lists + step.a, *end = pair + 2 * step.b; pair < end;
         pair += 2) {
        if (pair[0] >= 0) {
#pragma GCC unroll 16
            for (int g = 0; g < GROUPS; ++g)
                sum[g] = vec_plus_product(sum[g], m->slots[pair[0]].at[g], m->slots[pair[1]].at[g]);
        } else if (pair[1] >= 0) {
#pragma GCC unroll 16
            for (int g = 0; g < GROUPS; ++g)
                sum[g] = vec_plus_product(sum[g], vec_splat(m->numbers[~pair[0]]),
                                          m->slots[pair[1]].at[g]);
        } else {
#pragma GCC unroll 16
            for (int g = 0; g < GROUPS; ++g)
                sum[g] = vec_plus_product(sum[g], vec_splat(m->numbers[~pair[0]]),
                                          vec_splat(m->numbers[~pair[1]]));
        }
    }
#pragma GCC unroll 16
    for (int g = 0; g < GROUPS; ++g)
        m->slots[step.to].at[g] = sum[g];
}

/* Indices must be dense, and everything else is interleaved. */
static void describe_call(const twi_scalar_call *call, slot *area, tw_view *views) {
    for (int o = 0; o < call->operation->operand_count; ++o) {
        const tw_operand *operand = &call->operation->operands[o];
        const int rows = call->rows[o], cols = call->cols[o], axes = (int)strlen(operand->axes);
        const tw_dtype dtype = TWI_BITS == 32 ? TW_F32 : TW_F64;
        views[o] = !rows       ? (tw_view){0}
                   : axes == 2 ? tw_interleaved(area, dtype, CHUNK, rows, cols)
                   : operand->element == TW_INDEX
                       ? (tw_view){area, TW_I32, 1 + axes, {CHUNK, cols}, {cols, 1}}
                       : (tw_view){area, dtype, 1 + axes, {CHUNK, cols}, {1, CHUNK}};
        area += rows * cols;
    }
}

typedef int32_t index_in_slot __attribute__((may_alias));

static void write_input(const machine *m, const tw_view *view, int entry, int source) {
    slot own;
    read_source(m, source, view->dtype == TW_I32 ? own.at : ((slot *)view->data)[entry].at);
    for (int item = 0; view->dtype == TW_I32 && item < CHUNK; ++item) {
        const real value = own.at[item / LANES][item % LANES];
        ((index_in_slot *)view->data)[item * view->strides[0] + entry] =
            fabs(value) < 0x1p31 ? (int32_t)value : -1;
    }
}

static void read_output(const tw_view *view, int entry, slot *to) {
    const index_in_slot *indices = (const index_in_slot *)view->data + entry;
    if (view->dtype != TW_I32)
        *to = ((const slot *)view->data)[entry];
    else if (view->strides[0] == 1) /* which the compiler vectorizes */
        for (int item = 0; item < CHUNK; ++item)
            ((loose_real *)to)[item] = (real)indices[item];
    else
        for (int item = 0; item < CHUNK; ++item)
            ((loose_real *)to)[item] = (real)indices[item * view->strides[0]];
}

/* With `bytes` it only finds the workspace. */
static tw_status run_call(tw_context *context, const machine *m, twi_instruction step,
                          size_t *bytes) {
    const twi_scalar_call *call = &m->code->calls[step.c];
    const tw_operation *operation = call->operation;
    const tw_options options = {sizeof options, call->flags, call->tolerance};
    const int *next = m->code->lists + step.a;
    tw_view views[TW_MAX_OPERANDS];
    describe_call(call, m->call_slots, views);
    if (bytes)
        return tw_workspace(context, operation, &options, views, bytes);
    for (int o = 0; o < operation->input_count; ++o)
        for (int e = 0; e < call->rows[o] * call->cols[o]; ++e)
            write_input(m, &views[o], e, *next++);
    TWI_TRY(tw_run(context, operation, &options, views));
    for (int o = operation->input_count; o < operation->operand_count; ++o)
        for (int e = 0; e < call->rows[o] * call->cols[o]; ++e, ++next)
            if (*next != TWI_SPARE_SLOT)
                read_output(&views[o], e, &m->slots[*next]);
    return TW_OK;
}

TWI_INLINE void prefetch(machine *m) {
    while (m->ahead >= m->ahead_end && m->next_operand < m->operand_count) {
        const packed_operand *x = &m->operands[m->next_operand++];
        m->ahead = (const char *)(x->first + m->next_item * x->plan.batch_stride);
        m->ahead_end = m->ahead + x->chunk_bytes;
    }
    for (int line = 0; line < m->lines && m->ahead < m->ahead_end; ++line, m->ahead += CACHE_LINE)
        __builtin_prefetch(m->ahead, 0, 2);
}

/* A copy of the machine stays in registers. */
static tw_status run_chunk(tw_context *context, const machine *given) {
    machine m = *given;
    const twi_instruction *end = m.code->instructions + m.code->length;
    for (const twi_instruction *step = m.code->instructions; step < end; ++step) {
        vec spare[3];
        prefetch(&m);
        if (step->kind == TWI_MULTIPLY_ADD)
            sum_products(&m, *step);
        else if (step->kind == TWI_CALL)
            TWI_TRY(run_call(context, given, *step, NULL));
        else
            apply(step->kind, m.slots[step->to].at, source_of(&m, step->a, spare),
                  source_of(&m, step->b, spare + 1), source_of(&m, step->c, spare + 2), GROUPS);
    }
    return TW_OK;
}

/* The layout's slots count vectors and go by columns, and those of the code count chunks. */
static packed_operand plan_moves(const twi_array *x, int axis, bool reads, const int *entries,
                                 compact_move *moves) {
    const twi_operand operand = {x->data, x->strides[axis], x->row_stride, x->col_stride};
    const int64_t count = (int64_t)x->rows * x->cols;
    const int64_t span = (x->rows - 1) * x->row_stride + (x->cols - 1) * x->col_stride + 1;
    packed_operand made = {
        compact_plan_make(operand, (compact_shape){x->rows, x->cols, false}, reads, moves), x->data,
        span == count && operand.batch_stride == count ? count * TWI_SLOT_BYTES : 0};
    int kept = 0;
    for (int k = 0; k < made.plan.count; ++k) {
        compact_move move = moves[k];
        bool is_needed = false;
        for (int w = 0; w < made.plan.width; ++w) {
            const int own = entries[move.slots[w] % x->rows * x->cols + move.slots[w] / x->rows];
            move.slots[w] = (uint16_t)(own * GROUPS);
            is_needed |= own != TWI_SPARE_SLOT;
        }
        moves[kept] = move;
        kept += is_needed;
    }
    made.plan.count = kept;
    return made;
}

static void read_shared(const machine *m, const twi_array *x, bool is_index, const int *entries) {
    for (int e = 0; e < x->rows * x->cols; ++e) {
        const int64_t at = e / x->cols * x->row_stride + e % x->cols * x->col_stride;
        if (entries[e] < 0)
            m->numbers[~entries[e]] = is_index ? (real)((int32_t *)x->data)[at] : ((loose_real *)x->data)[at];
    }
}

static void prepare(machine *m, const twi_job *job, const twi_round *round, const twi_stage *stage,
                    int axis) {
    const twi_compact_code *code = m->code;
    compact_move *moves =
        (compact_move *)((char *)m->operands + stage->operand_count * TWI_OPERAND_BYTES);
    m->numbers = (real *)(moves + code->entry_count);
    for (int i = 0; i < code->number_count; ++i)
        m->numbers[i] = (real)code->numbers[i];
    const int *entries = code->entries;
    int64_t bytes = 0;
    for (int o = 0; o < stage->operand_count; ++o) {
        const twi_array x = twi_value_in(job, round, stage->operands[o]);
        const bool is_shared = job->plan->values[stage->operands[o]].is_shared;
        m->operands[o] = is_shared ? (packed_operand){.first = x.data}
                                   : plan_moves(&x, axis, o < stage->inputs, entries, moves);
        if (is_shared)
            read_shared(m, &x, job->plan->program->steps[stage->operands[o]].is_index, entries);
        moves += x.rows * x.cols;
        entries += x.rows * x.cols;
        bytes += m->operands[o].chunk_bytes;
    }
    m->lines =
        (int)twi_divide_up(bytes / CACHE_LINE, twi_max(code->length - stage->operand_count, 1));
}

static void report_chunk(const machine *m, const twi_job *job, const twi_round *round, int axis,
                         int64_t first, int count) {
    const tw_program *program = job->plan->program;
    const twi_array info = twi_statuses_in(job, round);
    const slot *statuses = &m->slots[m->code->status];
    vec_mask failed = {0};
    for (int g = 0; g < GROUPS; ++g)
        failed |= statuses->at[g] != 0;
    if (!vec_any(failed) && (!info.data || info.strides[axis] == 1)) {
        if (info.data)
            memset((int32_t *)info.data + first, 0, (size_t)count * sizeof(int32_t));
        return;
    }
    for (int64_t item = first; item < first + count; ++item) {
        const int32_t status = twi_status_from(((const loose_real *)statuses)[item - first]);
        if (info.data)
            memcpy((int32_t *)info.data + item * info.strides[axis], &status, sizeof status);
        for (int o = 0; status && o < program->outputs; ++o) {
            const twi_array x = twi_operand_in(job, round, program->inputs + o);
            fill_with_nan(&x, item * x.strides[axis]);
        }
    }
}

static tw_status find_scratch(tw_context *context, const machine *m, size_t *most) {
    for (int i = 0; i < m->code->length; ++i) {
        size_t bytes = 0;
        if (m->code->instructions[i].kind == TWI_CALL)
            TWI_TRY(run_call(context, m, m->code->instructions[i], &bytes));
        *most = bytes > *most ? bytes : *most;
    }
    return TW_OK;
}

tw_status TWI_VARIANT(twi_run_compact)(tw_context *context, const twi_job *job,
                                       const twi_round *round, const twi_stage *stage) {
    const twi_compact_code *code = stage->code;
    slot *slots = (slot *)round->memory;
    machine m = {code, slots, slots + code->slots,
                 .operands = (packed_operand *)(slots + code->slots + code->call_slots),
                 .operand_count = stage->operand_count};
    if (round->scratch)
        return find_scratch(context, &m, round->scratch);
    const int axis = twi_longest_axis(&job->batch);
    const int64_t count = round->box.count;
    traffic idle = traffic_open(round->memory, 0);
    idle.ahead = idle.ahead_end = round->memory;
    prepare(&m, job, round, stage, axis);
    if (count < CHUNK) /* idle lanes must not hold subnormal numbers, which are slow */
        memset(slots, 0, (size_t)code->slots * sizeof *slots);
    for (int64_t first = 0; first < count; first += CHUNK) {
        const compact_chunk chunk = {slots->at, 1, (int)twi_min(CHUNK, count - first)};
        m.next_item = first + 2 * CHUNK <= count ? first + CHUNK : 0;
        m.next_operand = m.next_item ? 0 : m.operand_count;
        for (const packed_operand *x = m.operands; x < m.operands + stage->inputs; ++x)
            if (x->plan.count)
                compact_pack(&x->plan, x->first + first * x->plan.batch_stride, chunk, &idle);
        TWI_TRY(run_chunk(context, &m));
        for (const packed_operand *x = m.operands + stage->inputs; x < m.operands + m.operand_count;
             ++x)
            compact_unpack(&x->plan, x->first + first * x->plan.batch_stride, chunk, &idle);
        if (stage->reports)
            report_chunk(&m, job, round, axis, first, chunk.matrices);
    }
    return TW_OK;
}
