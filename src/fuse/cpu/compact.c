/* Runs a stage's instructions on a CPU. A thread packs a chunk of items, one to a vector lane, and
 * all values stay in its slots until the outputs are unpacked. Bound by memory, and by loads from
 * the level 1 cache. */
#include "fuse/cpu/calls.h"
#include "fuse/cpu/functions.h"
#include "fuse/cpu/kernels.h"
#include "fuse/rounds.h"

TWI_INLINE vectors source_of(const machine *m, int source, vec *spare) {
    if (source >= 0)
        return (vectors){(const vec *)slot_at(m, source), 1};
    *spare = vec_splat(m->numbers[~source]);
    return (vectors){spare, 0};
}

/* Eight sums at once hide the latency of a multiply-add. */
enum { BLOCKS_AT_ONCE = GROUPS < 8 ? 2 : 1 };

TWI_INLINE void sum_products(const machine *m, twi_instruction step, int first, int blocks) {
    const int count = blocks * GROUPS;
    vec sum[BLOCKS_AT_ONCE * GROUPS];
#pragma GCC unroll 2
    for (int b = 0; b < blocks; ++b)
        read_source(m, step.c, first + b, sum + b * GROUPS);
    for (const int *pair = m->code->lists + step.a, *end = pair + 2 * step.b; pair < end;
         pair += 2) {
        if (pair[0] >= 0) {
            const vec *x = (vec *)(slot_at(m, pair[0]) + first),
                      *y = (vec *)(slot_at(m, pair[1]) + first);
#pragma GCC unroll 16
            for (int g = 0; g < count; ++g)
                sum[g] = vec_plus_product(sum[g], x[g], y[g]);
        } else if (pair[1] >= 0) {
            const vec x = vec_splat(m->numbers[~pair[0]]),
                      *y = (vec *)(slot_at(m, pair[1]) + first);
#pragma GCC unroll 16
            for (int g = 0; g < count; ++g)
                sum[g] = vec_plus_product(sum[g], x, y[g]);
        } else {
            const vec x = vec_splat(m->numbers[~pair[0]]), y = vec_splat(m->numbers[~pair[1]]);
#pragma GCC unroll 16
            for (int g = 0; g < count; ++g)
                sum[g] = vec_plus_product(sum[g], x, y);
        }
    }
#pragma GCC unroll 16
    for (int g = 0; g < count; ++g)
        ((vec *)(slot_at(m, step.to) + first))[g] = sum[g];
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
TWI_INLINE tw_status run_instructions(tw_context *context, const machine *given, int blocks) {
    machine m = *given;
    m.blocks = blocks;
    const twi_instruction *end = m.code->instructions + m.code->length;
    for (const twi_instruction *step = m.code->instructions; step < end; ++step) {
        vec spare[3];
        prefetch(&m);
        if (step->kind == TWI_MULTIPLY_ADD)
            for (int b = 0, some = blocks > 1 ? BLOCKS_AT_ONCE : 1; b < blocks; b += some)
                sum_products(&m, *step, b, some);
        else if (step->kind == TWI_CALL)
            TWI_TRY(run_call(context, given, *step));
        else
            apply(step->kind, (vec *)slot_at(&m, step->to), source_of(&m, step->a, spare),
                  source_of(&m, step->b, spare + 1), source_of(&m, step->c, spare + 2),
                  blocks * GROUPS);
    }
    return TW_OK;
}

static tw_status run_chunk(tw_context *context, const machine *m) {
    return m->blocks < 2 ? run_instructions(context, m, 1)
                         : run_instructions(context, m, m->blocks);
}

/* The entry's number by rows, for one that counts by columns. A complex matrix is moved as a real
 * one with twice the rows or twice the columns. */
static int by_rows(int slot, int rows, int cols, int row_parts, int col_parts) {
    const int i = slot % (rows * row_parts), j = slot / (rows * row_parts);
    return (i / row_parts * cols * col_parts + j) * row_parts + i % row_parts;
}

/* The layout's slots count vectors and go by columns, and those of the code are whole chunks. */
static packed_operand plan_moves(const machine *m, const twi_array *x, int parts, int axis,
                                 bool reads, const int *entries, compact_move *moves) {
    const int col_parts = x->col_stride == 2 ? parts : 1,
              row_parts = x->row_stride == 2 ? parts / col_parts : 1;
    const int passes = parts / (row_parts * col_parts); /* or else a part at a time */
    const twi_operand operand = {x->data, x->strides[axis], x->row_stride / row_parts,
                                 x->col_stride / col_parts};
    const compact_shape shape = {x->rows * row_parts, x->cols * col_parts, false};
    const int64_t count = (int64_t)x->rows * x->cols * parts;
    const int64_t span = (x->rows - 1) * x->row_stride + (x->cols - 1) * x->col_stride + parts;
    packed_operand made = {
        {moves, .batch_stride = operand.batch_stride},
        x->data,
        span == count && operand.batch_stride == count ? count * m->blocks * TWI_BLOCK_BYTES : 0};
    for (int pass = 0; pass < passes; ++pass) {
        const compact_plan plan = compact_plan_make(operand, shape, reads, moves + made.plan.count);
        made.plan.width = plan.width;
        for (int k = 0; k < plan.count; ++k) {
            compact_move move = plan.moves[k];
            bool is_needed = false;
            move.offset += pass;
            for (int w = 0; w < plan.width; ++w) {
                const int entry = by_rows(move.slots[w], x->rows, x->cols, row_parts, col_parts);
                const int own = entries[entry * passes + pass];
                move.slots[w] = (uint16_t)(own * m->blocks * GROUPS);
                is_needed |= own != TWI_SPARE_SLOT;
            }
            moves[made.plan.count] = move;
            made.plan.count += is_needed;
        }
    }
    return made;
}

static void read_shared(const machine *m, const twi_array *x, const twi_step *step,
                        const int *entries) {
    for (int e = 0; e < twi_reals(step); ++e) {
        const int entry = e / twi_step_parts(step);
        const int64_t at = entry / x->cols * x->row_stride + entry % x->cols * x->col_stride +
                           e % twi_step_parts(step);
        if (entries[e] < 0)
            m->numbers[~entries[e]] =
                step->is_index ? (real)((int32_t *)x->data)[at] : ((loose_real *)x->data)[at];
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
        const twi_step *step = &job->plan->program->steps[stage->operands[o]];
        const bool is_shared = job->plan->values[stage->operands[o]].is_shared;
        m->operands[o] = is_shared ? (packed_operand){.first = x.data}
                                   : plan_moves(m, &x, twi_step_parts(step), axis,
                                                o < stage->inputs, entries, moves);
        if (is_shared)
            read_shared(m, &x, step, entries);
        moves += twi_reals(step);
        entries += twi_reals(step);
        bytes += m->operands[o].chunk_bytes;
    }
    m->lines =
        (int)twi_divide_up(bytes / CACHE_LINE, twi_max(code->length - stage->operand_count, 1));
}

static void report_chunk(const machine *m, const twi_job *job, const twi_round *round, int axis,
                         int64_t first, int count) {
    const tw_program *program = job->plan->program;
    const twi_array info = twi_statuses_in(job, round);
    const vec *statuses = slot_at(m, m->code->status)->at;
    vec_mask failed = {0};
    for (int g = 0; g * LANES < count; ++g)
        failed |= statuses[g] != 0;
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
            fill_with_nan(&x, twi_parts_in(&job->views[program->inputs + o]),
                          item * x.strides[axis]);
        }
    }
}

tw_status TWI_VARIANT(twi_run_compact)(tw_context *context, const twi_job *job,
                                       const twi_round *round, const twi_stage *stage) {
    const twi_compact_code *code = stage->code;
    const int axis = twi_longest_axis(&job->batch);
    int blocks = code->blocks; /* a power of two */
    while (blocks / 2 * BLOCK_ITEMS >= job->round.count)
        blocks /= 2;
    const int64_t count = round->box.count, items = blocks * BLOCK_ITEMS;
    machine m = {code, blocks, (block *)round->memory, .operand_count = stage->operand_count};
    m.call_slots = slot_at(&m, code->slots);
    m.calls = (prepared_call *)slot_at(&m, code->slots + code->call_slots);
    m.operands = (packed_operand *)((char *)m.calls + code->call_count * TWI_CALL_BYTES);
    for (int i = 0; i < code->call_count; ++i) {
        prepared_call call;
        TWI_TRY(prepare_call(context, &m, &code->calls[i], &call));
        if (round->scratch)
            *round->scratch = (size_t)twi_max((int64_t)*round->scratch, (int64_t)call.choice.bytes);
        else
            m.calls[i] = call;
    }
    if (round->scratch)
        return TW_OK;
    traffic idle = traffic_open(round->memory, 0);
    idle.ahead = idle.ahead_end = round->memory;
    prepare(&m, job, round, stage, axis);
    if (count < items) /* idle lanes must not hold subnormal numbers, which are slow */
        memset(m.slots, 0, (size_t)(code->slots * blocks) * sizeof *m.slots);
    for (int64_t first = 0; first < count; first += items) {
        const compact_chunk chunk = {m.slots->at, 1, (int)twi_min(items, count - first)};
        m.next_item = first + 2 * items <= count ? first + items : 0;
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
