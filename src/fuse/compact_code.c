/* Translates scalar code into instructions for a CPU, and gives each value a slot. The slot that
 * was freed last is taken first, since it is the most likely to be in the level 1 cache. */
#include "fuse/compact_code.h"

#include <stdlib.h>

#include "core/numbers.h"

/* Above these, ordinary calls on a chunk are faster: they keep tiles of a product in registers,
 * where an instruction reads both factors of each term. */
enum { MOST_NODES = 1 << 18, MOST_SLOTS = 2048, LARGEST_SIDE = 14, LARGEST_COMPLEX_SIDE = 7 };

/* Longer slots spread the cost of decoding and of each call, but must stay well within level 2. */
enum { CHUNK_BYTES = 160 * 1024 };

typedef struct translator {
    const twi_scalar_code *from;
    twi_compact_code *to;
    int *source, *uses; /* of each node */
    int *free_slots, free_count, list_length;
} translator;

static int take_slot(translator *t) {
    return t->free_count ? t->free_slots[--t->free_count] : t->to->slots++;
}

static int use(translator *t, int node) {
    if (--t->uses[node] == 0 && t->source[node] >= 0)
        t->free_slots[t->free_count++] = t->source[node];
    return t->source[node];
}

/* Loads come first, since a chunk's operands are packed before it runs. */
static void place_leaves(translator *t, const twi_plan *plan, const twi_stage *stage,
                         const int *starts) {
    const twi_scalar_code *code = t->from;
    t->to->number_count = 1;
    for (int n = 0; n < code->count; ++n)
        if (code->nodes[n].kind == TWI_NUMBER && t->uses[n]) {
            t->source[n] = ~t->to->number_count;
            t->to->numbers[t->to->number_count++] = code->nodes[n].number;
        }
    t->to->shared_numbers = t->to->number_count;
    for (int n = 0; n < code->count; ++n) {
        const twi_node *node = &code->nodes[n];
        if (node->kind == TWI_LOAD && t->uses[n])
            t->to->entries[starts[node->operand] + node->entry] = t->source[n] =
                plan->values[stage->operands[node->operand]].is_shared ? ~t->to->shared_numbers++
                                                                       : take_slot(t);
    }
}

static bool continues_sum(const translator *t, int at) {
    const twi_scalar_code *code = t->from;
    return at + 1 < code->length && t->uses[code->order[at]] == 1 &&
           code->nodes[code->order[at + 1]].kind == TWI_MULTIPLY_ADD &&
           twi_arguments_of(code, code->order[at + 1])[2] == code->order[at];
}

/* One instruction for the terms from that place on. Returns the place of the last. */
static int add_sum(translator *t, int at) {
    const twi_scalar_code *code = t->from;
    const bool has_start = code->nodes[code->order[at]].kind == TWI_MULTIPLY_ADD;
    twi_instruction sum = {TWI_MULTIPLY_ADD, .a = t->list_length,
                           .c =
                               has_start ? use(t, twi_arguments_of(code, code->order[at])[2]) : ~0};
    for (;; ++at) {
        const int *factors = twi_arguments_of(code, code->order[at]);
        const int x = use(t, factors[0]), y = use(t, factors[1]);
        t->to->lists[t->list_length++] = (int)twi_min(x, y); /* a shared factor is first */
        t->to->lists[t->list_length++] = (int)twi_max(x, y);
        ++sum.b;
        if (!continues_sum(t, at))
            break;
    }
    sum.to = t->source[code->order[at]] = take_slot(t);
    t->to->instructions[t->to->length++] = sum;
    return at;
}

static void add_call(translator *t, int n) {
    const twi_scalar_code *code = t->from;
    const twi_node *node = &code->nodes[n];
    const twi_scalar_call *call = &code->calls[node->operand];
    const int start = t->list_length;
    int starts[TW_MAX_OPERANDS], entries = 0;
    for (int o = 0; o < call->operation->operand_count; ++o) {
        starts[o] = start + entries;
        entries += twi_call_reals(call, o);
    }
    for (int i = 0; i < entries; ++i)
        t->to->lists[t->list_length++] =
            i < node->count ? use(t, twi_arguments_of(code, n)[i]) : TWI_SPARE_SLOT;
    for (int r = n + 1; r < code->count && code->nodes[r].kind == TWI_RESULT; ++r)
        if (t->uses[r])
            t->to->lists[starts[code->nodes[r].operand] + code->nodes[r].entry] = t->source[r] =
                take_slot(t);
    t->to->call_slots = (int)twi_max(t->to->call_slots, entries);
    t->to->instructions[t->to->length++] =
        (twi_instruction){TWI_CALL, .a = start, .c = node->operand};
}

static void add_entrywise(translator *t, int n, int kind) {
    int in[3] = {~0, ~0, ~0};
    for (int i = 0; i < t->from->nodes[n].count; ++i)
        in[i] = use(t, twi_arguments_of(t->from, n)[i]);
    t->source[n] = take_slot(t);
    t->to->instructions[t->to->length++] =
        (twi_instruction){kind, t->source[n], in[0], in[1], in[2]};
}

/* What is stored keeps its slot to the end of the chunk. A shared number is copied to one. */
static int slot_to_keep(translator *t, int n) {
    const int source = t->source[*twi_arguments_of(t->from, n)];
    if (source >= 0)
        return source;
    add_entrywise(t, n, TWI_STEP_COPY);
    return t->source[n];
}

static void translate(translator *t, const twi_plan *plan, const twi_stage *stage,
                      const int *starts) {
    const twi_scalar_code *code = t->from;
    for (int at = 0; at < code->length; ++at)
        for (int i = 0; i < code->nodes[code->order[at]].count; ++i)
            ++t->uses[twi_arguments_of(code, code->order[at])[i]];
    place_leaves(t, plan, stage, starts);
    for (int at = 0; at < code->length; ++at) {
        const int n = code->order[at];
        const twi_node *node = &code->nodes[n];
        if (node->kind == TWI_MULTIPLY_ADD ||
            (node->kind == TW_STEP_MULTIPLY && continues_sum(t, at)))
            at = add_sum(t, at);
        else if (node->kind == TWI_CALL)
            add_call(t, n);
        else if (node->kind == TWI_STORE)
            t->to->entries[starts[node->operand] + node->entry] = slot_to_keep(t, n);
        else if (node->kind == TWI_REPORT)
            t->to->status = slot_to_keep(t, n);
        else if (node->kind != TWI_RESULT)
            add_entrywise(t, n, node->kind);
    }
}

static twi_compact_code *allocate(const twi_scalar_code *code, int entries) {
    size_t listed = (size_t)code->argument_count, numbers = 1;
    for (const twi_node *node = code->nodes; node < code->nodes + code->count; ++node) {
        numbers += node->kind == TWI_NUMBER;
        for (int o = 0;
             node->kind == TWI_CALL && o < code->calls[node->operand].operation->operand_count; ++o)
            listed += (size_t)twi_call_reals(&code->calls[node->operand], o);
    }
    const size_t call_bytes = (size_t)code->call_count * sizeof *code->calls;
    twi_compact_code *made = calloc(1, sizeof *made + call_bytes + numbers * sizeof(double) +
                                           (size_t)code->length * sizeof(twi_instruction) +
                                           (listed + (size_t)entries) * sizeof(int));
    if (!made)
        return NULL;
    made->calls = memcpy(made + 1, code->calls, call_bytes);
    made->numbers = (double *)(made->calls + code->call_count);
    made->instructions = (twi_instruction *)(made->numbers + numbers);
    made->lists = (int *)(made->instructions + code->length);
    made->entries = made->lists + listed;
    made->slots = TWI_SPARE_SLOT + 1;
    made->entry_count = entries;
    made->call_count = code->call_count;
    return made;
}

static bool make_code(const twi_plan *plan, twi_stage *stage, const twi_scalar_code *code) {
    const size_t nodes = (size_t)code->count;
    int *room = calloc(3 * nodes + (size_t)stage->operand_count + 1, sizeof *room);
    if (!room)
        return false;
    int *starts = room + 3 * nodes;
    for (int o = 0; o < stage->operand_count; ++o)
        starts[o + 1] = starts[o] + (int)twi_reals(&plan->program->steps[stage->operands[o]]);
    twi_compact_code *made = stage->code = allocate(code, starts[stage->operand_count]);
    if (made) {
        translate(&(translator){code, made, room, room + nodes, .free_slots = room + 2 * nodes},
                  plan, stage, starts);
        const int64_t slot_bytes = (int64_t)(made->slots + made->call_slots) * TWI_BLOCK_BYTES;
        for (made->blocks = TWI_MOST_BLOCKS;
             made->blocks > 1 && made->blocks * slot_bytes > CHUNK_BYTES;)
            made->blocks /= 2;
        made->bytes = made->blocks * slot_bytes + made->call_count * TWI_CALL_BYTES +
                      stage->operand_count * TWI_OPERAND_BYTES +
                      (int64_t)made->entry_count * TWI_MOVE_BYTES +
                      made->shared_numbers * (int64_t)sizeof(double);
    }
    free(room);
    return made;
}

static bool has_large_product(const twi_plan *plan, const twi_stage *stage) {
    for (int at = stage->first; at < stage->last; ++at) {
        const twi_step *step = twi_step_at(plan, at);
        if (step->kind == TW_STEP_PRODUCT &&
            twi_min(twi_min(step->rows, step->cols), plan->program->steps[step->operands[0]].cols) >
                (step->is_complex ? LARGEST_COMPLEX_SIDE : LARGEST_SIDE))
            return true;
    }
    return false;
}

const char *twi_fuse_for_cpu(const twi_plan *plan, twi_stage *stage) {
    static const char TOO_LARGE[] = "they are faster for matrices this large";
    if (twi_scalar_size(plan, stage) > MOST_NODES || has_large_product(plan, stage))
        return TOO_LARGE;
    twi_scalar_code code;
    const bool ok =
        twi_scalarize(plan, stage, &code) && twi_schedule(&code) && make_code(plan, stage, &code);
    twi_free_scalar_code(&code);
    return !ok ? TWI_NO_MEMORY
           : stage->code->slots > MOST_SLOTS || stage->code->entry_count > UINT16_MAX ? TOO_LARGE
                                                                                      : NULL;
}
