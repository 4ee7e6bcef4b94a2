/* A call of the table within compact code. Its operands are copied side by side, and the library's
 * own kernel takes them as an interleaved batch. Only indices lie item by item. */
#ifndef TW_FUSE_CPU_CALLS_H
#define TW_FUSE_CPU_CALLS_H

#include "fuse/cpu/kernels.h"
#include "fuse/cpu/machine.h"

typedef int32_t index_in_slot __attribute__((may_alias));

static tw_status prepare_call(tw_context *context, const machine *m, const twi_scalar_call *call,
                              prepared_call *made) {
    const tw_options options = {sizeof options, call->flags, call->tolerance};
    static const tw_dtype BY_PARTS[] = {[1] = TWI_BITS == 32 ? TW_F32 : TW_F64,
                                        TWI_BITS == 32 ? TW_C64 : TW_C128};
    const int items = m->blocks * BLOCK_ITEMS;
    tw_view views[TW_MAX_OPERANDS];
    block *area = m->call_slots;
    for (int o = 0; o < call->operation->operand_count; ++o) {
        const tw_operand *operand = &call->operation->operands[o];
        const int rows = call->rows[o], cols = call->cols[o], axes = (int)strlen(operand->axes);
        const tw_dtype dtype = BY_PARTS[twi_call_parts(call, o)];
        views[o] = !rows       ? (tw_view){0}
                   : axes == 2 ? tw_interleaved(area, dtype, items, rows, cols)
                   : operand->element == TW_INDEX
                       ? (tw_view){area, TW_I32, 1 + axes, {items, cols}, {cols, 1}}
                       : (tw_view){area, dtype, 1 + axes, {items, cols}, {1, items}};
        area += twi_call_reals(call, o) * m->blocks;
    }
    return twi_prepare_call(context, call->operation, &options, views, &made->run, &made->choice);
}

/* These move entry e of an operand of `count` entries. */
static void write_input(const machine *m, block *operand, bool is_index, int e, int count,
                        int source) {
    for (int b = 0; b < m->blocks; ++b) {
        block own;
        read_source(m, source, b, is_index ? own.at : operand[e * m->blocks + b].at);
        for (int item = 0; is_index && item < BLOCK_ITEMS; ++item)
            ((index_in_slot *)operand)[(b * BLOCK_ITEMS + item) * count + e] =
                index_from(((loose_real *)&own)[item]);
    }
}

static void read_output(const machine *m, const block *operand, bool is_index, int e, int count,
                        block *to) {
    const index_in_slot *indices = (const index_in_slot *)operand + e;
    const int blocks = m->blocks;
    if (!is_index)
        for (int b = 0; b < blocks; ++b)
#pragma GCC unroll 16
            for (int g = 0; g < GROUPS; ++g)
                to[b].at[g] = vec_in_register(operand[e * blocks + b].at[g]);
    else if (count == 1) /* which the compiler vectorizes */
        for (int item = 0; item < blocks * BLOCK_ITEMS; ++item)
            ((real *)to)[item] = (real)indices[item];
    else
        for (int item = 0; item < blocks * BLOCK_ITEMS; ++item)
            ((real *)to)[item] = (real)indices[item * count];
}

/* These move a complex entry, whose parts have a source or a slot each. */
static void write_complex(const machine *m, block *entry, const int *sources) {
    for (int b = 0; b < m->blocks; ++b) {
        block re, im;
        read_source(m, sources[0], b, re.at);
        read_source(m, sources[1], b, im.at);
        for (int g = 0; g < GROUPS; ++g)
            store_parts((loose_real *)(entry + 2 * b) + 2 * g * LANES, re.at[g], im.at[g]);
    }
}

static void read_complex(const machine *m, const block *entry, const int *slots) {
    vec *re = (vec *)slot_at(m, slots[0]), *im = (vec *)slot_at(m, slots[1]);
    const int groups = m->blocks * GROUPS;
    for (int g = 0; g < groups; ++g) {
        const loose_real *from = (const loose_real *)entry + 2 * g * LANES;
        const vec own_re = load_part(from, 0), own_im = load_part(from, 1);
        re[g] = own_re;
        im[g] = own_im;
    }
}

static tw_status run_call(tw_context *context, const machine *m, twi_instruction step) {
    const twi_scalar_call *call = &m->code->calls[step.c];
    const prepared_call *prepared = &m->calls[step.c];
    const int *next = m->code->lists + step.a;
    block *area = m->call_slots;
    for (int o = 0; o < call->operation->operand_count; ++o) {
        const bool is_index = call->operation->operands[o].element == TW_INDEX;
        const int count = twi_call_reals(call, o), parts = twi_call_parts(call, o);
        if (o == call->operation->input_count)
            TWI_TRY(
                prepared->choice.kernel->run(context, &prepared->run, context->workspace.memory));
        for (int e = 0; e < count; e += parts, next += parts)
            if (parts == 2 && o < call->operation->input_count)
                write_complex(m, area + e * m->blocks, next);
            else if (parts == 2 && (next[0] != TWI_SPARE_SLOT || next[1] != TWI_SPARE_SLOT))
                read_complex(m, area + e * m->blocks, next);
            else if (o < call->operation->input_count)
                write_input(m, area, is_index, e, count, *next);
            else if (*next != TWI_SPARE_SLOT)
                read_output(m, area, is_index, e, count, slot_at(m, *next));
        area += count * m->blocks;
    }
    return TW_OK;
}

#endif
