/* Writes a stage's scalar code as CUDA C++: a statement for each node, in its scheduled order. */
#include "fuse/gpu/source.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/numbers.h"
#include "fuse/gpu/functions.h"

/* An entry in shared memory: of an input, or a value that is spilled there. */
typedef struct entry {
    int load;      /* the one that put it in a register, or 0 */
    int next_read; /* its place in the code, or INT_MAX */
    int epoch;     /* the barriers before its last load */
} entry;

/* What is read from shared memory stays in registers until they run short, and then the entry whose
 * next use is furthest off is dropped (Belady's rule). A barrier before it is read again keeps the
 * compiler from holding it anyway, which would spill. */
typedef struct writer {
    FILE *out;
    const twi_plan *plan;
    const twi_stage *stage;
    const twi_scalar_code *code;
    entry *entries;        /* for each node */
    int *later_reads;      /* for each argument, the next_read after it */
    int *held, held_count; /* the entries that are in registers */
    int loads, epoch;
    int64_t written; /* a bit for each output that has been started */
} writer;

static const twi_step *step_of(const writer *w, int operand) {
    return &w->plan->program->steps[w->stage->operands[operand]];
}

static int scalar_bytes(const writer *w) { return (int)tw_dtype_size(w->plan->program->dtype); }

static bool is_in_memory(const twi_node *node) {
    return node->kind == TWI_LOAD || node->spilled_to;
}

/* The entries that one access to it takes. */
static int width_of(const writer *w, const twi_node *node) {
    if (node->spilled_to || step_of(w, node->operand)->is_index)
        return 1;
    const int width = VECTOR_BYTES / scalar_bytes(w);
    return twi_is_staged_once(w->plan, w->stage, node->operand) ||
                   twi_reals(step_of(w, node->operand)) % width == 0
               ? width
               : 1;
}

/* By its bits, which no locale changes. */
static void write_double(const writer *w, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    fprintf(w->out, "__longlong_as_double(%#" PRIx64 "LL)", bits);
}

static void write_value(const writer *w, int n) {
    const twi_node *node = &w->code->nodes[n];
    if (node->kind == TWI_NUMBER) {
        fputs("T(", w->out);
        write_double(w, node->number);
        fputs(")", w->out);
    } else if (is_in_memory(node)) {
        const int width = width_of(w, node);
        fprintf(w->out, width > 1 ? "r%d.at[%d]" : "r%d", w->entries[n].load, node->entry % width);
    } else if (node->kind == TWI_RESULT) {
        const int call = *twi_arguments_of(w->code, n);
        const twi_scalar_call *what = &w->code->calls[w->code->nodes[call].operand];
        const int cols = what->cols[node->operand], parts = twi_call_parts(what, node->operand);
        fprintf(w->out, "v%d_%d[%d][%d]%s", call, node->operand, node->entry / parts / cols,
                node->entry / parts % cols,
                parts == 1        ? ""
                : node->entry % 2 ? ".im"
                                  : ".re");
    } else {
        fprintf(w->out, "v%d", n);
    }
}

static void write_values(const writer *w, const int *nodes, int count) {
    for (int i = 0; i < count; ++i) {
        fputs(i ? ", " : "", w->out);
        write_value(w, nodes[i]);
    }
}

static void find_reads(const writer *w) {
    const twi_scalar_code *code = w->code;
    for (int n = 0; n < code->count; ++n)
        w->entries[n].next_read = INT_MAX;
    for (int at = code->length - 1; at >= 0; --at) {
        const twi_node *node = &code->nodes[code->order[at]];
        for (int i = node->first + node->count - 1; i >= node->first; --i) {
            w->later_reads[i] = w->entries[code->arguments[i]].next_read;
            w->entries[code->arguments[i]].next_read = at;
        }
    }
}

static void hold(writer *w, int n) {
    if (!w->entries[n].load)
        w->held[w->held_count++] = n;
    w->entries[n].load = w->loads;
}

/* It takes the whole vector, whose entries are consecutive nodes. */
static void load(writer *w, int n) {
    const twi_node *node = &w->code->nodes[n],
                   *place = node->spilled_to ? &w->code->nodes[node->spilled_to] : node;
    const int width = width_of(w, node), lane = place->entry % width, first = place->entry - lane;
    if (w->entries[n - lane].epoch == w->epoch) {
        fputs("__syncwarp();\n", w->out);
        ++w->epoch;
    }
    w->entries[n - lane].epoch = w->epoch;
    fprintf(w->out,
            width > 1 ? "const Vec16<T> r%d = vec16(p%d + %d);\n" : "const T r%d = p%d[%d];\n",
            ++w->loads, place->operand, first);
    for (int i = 0; i < twi_min(width, twi_reals(step_of(w, place->operand)) - first); ++i)
        hold(w, n - lane + i);
}

/* Also drops those that are not read again. */
static void drop_down_to(writer *w, int64_t most) {
    while (w->held_count > 0) {
        int furthest = 0;
        for (int i = 1; i < w->held_count; ++i)
            if (w->entries[w->held[i]].next_read > w->entries[w->held[furthest]].next_read)
                furthest = i;
        entry *x = &w->entries[w->held[furthest]];
        if (w->held_count <= most && x->next_read < INT_MAX)
            return;
        x->load = 0;
        w->held[furthest] = w->held[--w->held_count];
    }
}

/* The start of a statement. Before an output's first, other lanes may be reading what it replaces.
 */
static void write_place(writer *w, const twi_node *store) {
    if (!(w->written >> store->operand & 1))
        fputs("__syncwarp();\n", w->out);
    w->written |= (int64_t)1 << store->operand;
    fprintf(w->out, "p%d[%d] = %s(", store->operand, store->entry,
            step_of(w, store->operand)->is_index ? "index_from" : "");
}

static void write_call(const writer *w, int n) {
    const twi_scalar_call *call = &w->code->calls[w->code->nodes[n].operand];
    const int *arguments = twi_arguments_of(w->code, n);
    for (int o = 0; o < call->operation->operand_count; ++o) {
        const int parts = twi_call_parts(call, o);
        fprintf(w->out, "%s v%d_%d[%d][%d]", parts == 1 ? "T" : "tw::Complex<T>", n, o,
                call->rows[o], call->cols[o]);
        if (o < call->operation->input_count) {
            fputs(" = {", w->out);
            for (int e = 0; e < call->rows[o] * call->cols[o]; ++e, arguments += parts) {
                fprintf(w->out, "%s%s", e ? ", " : "", parts == 1 ? "" : "tw::Complex<T>(");
                write_values(w, arguments, parts);
                fputs(parts == 1 ? "" : ")", w->out);
            }
            fputs("}", w->out);
        }
        fputs(";\n", w->out);
    }
    fprintf(w->out, "row::%s<%u>(", call->operation->name, call->flags);
    for (int o = 0; o < call->operation->operand_count; ++o)
        fprintf(w->out, "v%d_%d, ", n, o);
    write_double(w, call->tolerance);
    fputs(")", w->out);
}

static void write_node(writer *w, int n) {
    const twi_node *node = &w->code->nodes[n];
    if (node->kind == TWI_CALL) {
        write_call(w, n);
        fputs(";\n", w->out);
        return;
    }
    if (node->kind == TWI_STORE)
        write_place(w, node);
    else if (node->kind == TWI_REPORT)
        fputs("const T status = (", w->out);
    else
        fprintf(w->out, "const T v%d = F%d(", n, node->kind);
    write_values(w, twi_arguments_of(w->code, n), node->count);
    fputs(");\n", w->out);
    if (node->spilled_to) {
        write_place(w, &w->code->nodes[node->spilled_to]);
        fprintf(w->out, "v%d);\nconst T r%d = v%d;\n", n, ++w->loads, n);
        w->entries[n].epoch = w->epoch;
        hold(w, n);
    }
}

static void write_body(writer *w) {
    enum { FEWEST_HELD = 12 };
    const twi_scalar_code *code = w->code;
    const int room = twi_register_room(w->plan);
    find_reads(w);
    for (int at = 0; at < code->length; ++at) {
        const twi_node *node = &code->nodes[code->order[at]];
        if (node->kind == TWI_RESULT)
            continue;
        for (const int *x = code->arguments + node->first;
             x < code->arguments + node->first + node->count; ++x)
            if (is_in_memory(&code->nodes[*x]) && !w->entries[*x].load)
                load(w, *x);
        write_node(w, code->order[at]);
        for (int i = node->first; i < node->first + node->count; ++i)
            w->entries[code->arguments[i]].next_read = w->later_reads[i];
        drop_down_to(w, twi_max(room - code->live[at], FEWEST_HELD));
    }
}

static void write_head(const writer *w, const twi_staging *staging) {
    const twi_stage *stage = w->stage;
    fprintf(w->out, "#include \"fuse/gpu/staging.cuh\"\n%susing T = %s;\n#define F%d fma\n",
            w->code->call_count ? "#include \"fuse/gpu/calls.cuh\"\n" : "",
            w->plan->program->dtype == TW_F32 ? "float" : "double", TWI_MULTIPLY_ADD);
#define DEFINE(kind, formula)                                                                      \
    fprintf(w->out, "#define F%d(%s) %s\n", kind,                                                  \
            (int)(kind) == TW_STEP_WHERE ? "a, b, c"                                               \
            : (int)(kind) >= TW_STEP_ADD ? "a, b"                                                  \
                                         : "a",                                                    \
            #formula);
    TWI_FOR_EACH_FUNCTION(DEFINE)
    if (twi_is_complex(w->plan->program->scalar_dtype)) {
        TWI_FOR_EACH_SPECIAL_FUNCTION(DEFINE)
    }
    fprintf(w->out,
            "extern \"C\" __global__ void __launch_bounds__(%d * WARP) " TWI_FUSED_KERNEL
            "(const __grid_constant__ Job<%d> job) {\n"
            "const Items items(job.box, %d, %d);\nif (items.count <= 0)\n    return;\n",
            staging->warps, (int)twi_max(stage->operand_count, 1), staging->warps, staging->bytes);
    for (int o = 0; o < stage->operand_count; ++o) {
        const twi_step *step = step_of(w, o);
        fprintf(w->out, "const %s<%s, %d, %d%s> s%d(items, %d);\nauto *const p%d = s%d.%s();\n",
                twi_is_staged_once(w->plan, stage, o) ? "Shared" : "Staged",
                step->is_index ? "int" : "T", step->rows, step->cols, step->is_complex ? ", 2" : "",
                o, staging->offsets[o], o, o, o < stage->inputs ? "source" : "target");
        if (o < stage->inputs)
            fprintf(w->out, "s%d.load(job, %d);\n", o, o);
    }
    fputs("await_copies();\n__syncwarp();\n", w->out);
}

static void write_tail(const writer *w) {
    const twi_stage *stage = w->stage;
    fputs("__syncwarp();\n", w->out);
    uint64_t are_complex = 0;
    for (int o = stage->inputs; o < stage->operand_count; ++o) {
        fprintf(w->out, "s%d.store(job, %d);\n", o, o);
        are_complex |= (uint64_t)step_of(w, o)->is_complex << o;
    }
    if (stage->reports) {
        fprintf(w->out,
                "__syncwarp();\nif (items.lane < items.count)\n    report(job, items.first + "
                "items.lane, status, %d, %d",
                stage->inputs, stage->operand_count);
        if (are_complex)
            fprintf(w->out, ", %" PRIu64, are_complex);
        fputs(");\n", w->out);
    }
    fputs("}\n", w->out);
}

char *twi_kernel_source(const twi_plan *plan, const twi_stage *stage, const twi_scalar_code *code,
                        const twi_staging *staging) {
    char *text = NULL;
    size_t length;
    writer w = {open_memstream(&text, &length),
                plan,
                stage,
                code,
                .entries = calloc((size_t)code->count + 1, sizeof *w.entries),
                .later_reads = calloc((size_t)code->argument_count + 1, sizeof *w.later_reads),
                .held = calloc((size_t)code->count + 1, sizeof *w.held),
                .epoch = 1};
    bool ok = w.out && w.entries && w.later_reads && w.held;
    if (ok) {
        write_head(&w, staging);
        write_body(&w);
        write_tail(&w);
        ok = !ferror(w.out);
    }
    ok = w.out && fclose(w.out) == 0 && ok;
    free(w.entries);
    free(w.held);
    free(w.later_reads);
    if (!ok)
        free(text);
    return ok ? text : NULL;
}
