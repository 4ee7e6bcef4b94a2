/* Writes a stage's scalar code as CUDA C++: a statement for each node, in its scheduled order. */
#include "fuse/gpu/source.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/numbers.h"
#include "fuse/gpu/functions.h"

enum { VECTOR_BYTES = 16 };

typedef struct writer {
    FILE *out;
    const twi_plan *plan;
    const twi_stage *stage;
    const twi_scalar_code *code;
    /* What is read from shared memory stays in registers until they run short. Then a barrier ends
     * the epoch, so that the compiler too reads it again, and does not spill it. */
    int epoch, held;
    int *read_in;    /* the epoch in which each load last came */
    int64_t written; /* a bit for each output that has been started */
} writer;

static const twi_step *step_of(const writer *w, int operand) {
    return &w->plan->program->steps[w->stage->operands[operand]];
}

static int scalar_bytes(const writer *w) { return (int)tw_dtype_size(w->plan->program->dtype); }

/* The entries that one access takes. */
static int width_of(const writer *w, int operand) {
    const int width = VECTOR_BYTES / scalar_bytes(w);
    const bool is_aligned = twi_is_staged_once(w->plan, w->stage, operand) ||
                            twi_entries(step_of(w, operand)) % width == 0;
    return is_aligned && !step_of(w, operand)->is_index ? width : 1;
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
    } else if (node->kind == TWI_LOAD) {
        const int width = width_of(w, node->operand), lane = node->entry % width;
        fprintf(w->out, width > 1 ? "v%d_%d.at[%d]" : "v%d_%d", n - lane, w->read_in[n - lane],
                lane);
    } else if (node->kind == TWI_RESULT) {
        const int call = *twi_arguments_of(w->code, n);
        const int cols = w->code->calls[w->code->nodes[call].operand].cols[node->operand];
        fprintf(w->out, "v%d_%d[%d][%d]", call, node->operand, node->entry / cols,
                node->entry % cols);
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

/* An operand's loads are consecutive nodes, and the first of each vector stands for it. */
static void load_arguments(writer *w, int n) {
    for (int i = 0; i < w->code->nodes[n].count; ++i) {
        const int argument = twi_arguments_of(w->code, n)[i];
        const twi_node *load = &w->code->nodes[argument];
        if (load->kind != TWI_LOAD)
            continue;
        const int width = width_of(w, load->operand), lane = load->entry % width;
        if (w->read_in[argument - lane] == w->epoch)
            continue;
        w->read_in[argument - lane] = w->epoch;
        w->held += width;
        fprintf(w->out,
                width > 1 ? "const Vec16<T> v%d_%d = vec16(p%d + %d);\n"
                          : "const T v%d_%d = p%d[%d];\n",
                argument - lane, w->epoch, load->operand, load->entry - lane);
    }
}

static void write_call(const writer *w, int n) {
    const twi_scalar_call *call = &w->code->calls[w->code->nodes[n].operand];
    const int *arguments = twi_arguments_of(w->code, n);
    for (int o = 0; o < call->operation->operand_count; ++o) {
        fprintf(w->out, "T v%d_%d[%d][%d]", n, o, call->rows[o], call->cols[o]);
        if (o < call->operation->input_count) {
            fputs(" = {", w->out);
            write_values(w, arguments, call->rows[o] * call->cols[o]);
            arguments += call->rows[o] * call->cols[o];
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
    if (node->kind == TWI_STORE && !(w->written >> node->operand & 1)) {
        fputs("__syncwarp();\n", w->out); /* other lanes may be reading what it replaces */
        w->written |= (int64_t)1 << node->operand;
    }
    if (node->kind == TWI_STORE)
        fprintf(w->out, "p%d[%d] = (", node->operand, node->entry);
    else if (node->kind == TWI_REPORT)
        fputs("const T status = (", w->out);
    else
        fprintf(w->out, "const T v%d = F%d(", n, node->kind);
    write_values(w, twi_arguments_of(w->code, n), node->count);
    fputs(");\n", w->out);
}

static void write_body(writer *w) {
    const int REGISTERS = getenv("TW_X_BUDGET") ? atoi(getenv("TW_X_BUDGET")) : 200,
              FEWEST_HELD = getenv("TW_X_HELD") ? atoi(getenv("TW_X_HELD")) : 24;
    const int room = REGISTERS * (int)sizeof(float) / scalar_bytes(w);
    for (int at = 0; at < w->code->length; ++at) {
        const int n = w->code->order[at];
        if (w->code->nodes[n].kind == TWI_RESULT)
            continue;
        if (w->held > twi_max(room - w->code->live[at], FEWEST_HELD)) {
            fputs("__syncwarp();\n", w->out);
            ++w->epoch;
            w->held = 0;
        }
        load_arguments(w, n);
        write_node(w, n);
    }
}

static void write_head(const writer *w, const twi_staging *staging) {
    const twi_stage *stage = w->stage;
    fprintf(w->out, "#include \"fuse/gpu/staging.cuh\"\n%susing T = %s;\n#define F%d fma\n",
            w->code->call_count ? "#include \"fuse/gpu/calls.cuh\"\n" : "",
            w->plan->program->dtype == TW_F32 ? "float" : "double", TWI_MULTIPLY_ADD);
#define DEFINE(kind, formula)                                                                      \
    fprintf(w->out, "#define F%d(%s) %s\n", kind,                                                  \
            (kind) == TW_STEP_WHERE ? "a, b, c"                                                    \
            : (kind) >= TW_STEP_ADD ? "a, b"                                                       \
                                    : "a",                                                         \
            #formula);
    TWI_FOR_EACH_FUNCTION(DEFINE)
    fprintf(w->out,
            "extern \"C\" __global__ void __launch_bounds__(%d * WARP) " TWI_FUSED_KERNEL
            "(const __grid_constant__ Job<%d> job) {\n"
            "const Items items(job.box, %d, %d);\nif (items.count <= 0)\n    return;\n",
            staging->warps, (int)twi_max(stage->operand_count, 1), staging->warps, staging->bytes);
    for (int o = 0; o < stage->operand_count; ++o) {
        const twi_step *step = step_of(w, o);
        fprintf(w->out, "const %s<%s, %d, %d> s%d(items, %d);\nauto *const p%d = s%d.%s();\n",
                twi_is_staged_once(w->plan, stage, o) ? "Shared" : "Staged",
                step->is_index ? "int" : "T", step->rows, step->cols, o, staging->offsets[o], o, o,
                o < stage->inputs ? "source" : "target");
        if (o < stage->inputs)
            fprintf(w->out, "s%d.load(job, %d);\n", o, o);
    }
    fputs("await_copies();\n__syncwarp();\n", w->out);
}

static void write_tail(const writer *w) {
    const twi_stage *stage = w->stage;
    fputs("__syncwarp();\n", w->out);
    for (int o = stage->inputs; o < stage->operand_count; ++o)
        fprintf(w->out, "s%d.store(job, %d);\n", o, o);
    if (stage->reports)
        fprintf(w->out,
                "__syncwarp();\nif (items.lane < items.count)\n    report(job, items.first + "
                "items.lane, status, %d, %d);\n",
                stage->inputs, stage->operand_count);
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
                1,
                .read_in = calloc((size_t)code->count + 1, sizeof(int))};
    bool ok = w.out && w.read_in;
    if (ok) {
        write_head(&w, staging);
        write_body(&w);
        write_tail(&w);
        ok = !ferror(w.out);
    }
    ok = w.out && fclose(w.out) == 0 && ok;
    free(w.read_in);
    if (!ok)
        free(text);
    return ok ? text : NULL;
}
