/* Decides whether a stage suits a kernel with a thread for each item, gets that kernel, and
 * launches it. The limits are where ordinary calls become faster on an H100. */
#include <stdlib.h>

#include "core/numbers.h"
#include "cuda/generated.h"
#include "fuse/device.h"
#include "fuse/gpu/source.h"
#include "fuse/job.h"

_Static_assert(TW_OPTION_UPPER == 1 && TW_OPTION_TRANSPOSE == 2 && TW_OPTION_UNIT_DIAGONAL == 4 &&
                   TW_OPTION_COMPLETE == 8 && TW_OPTION_PROPER == 128 && TW_OPTION_CONJUGATE == 512,
               "calls.cuh repeats these");

enum {
    FEWEST_WARPS = 4,          /* whose shared memory must fit in a multiprocessor */
    MOST_LIVE_BYTES = 300 * 4, /* a few more than a thread's registers hold */
    MOST_LOCAL_BYTES = 512,
    MOST_NODES = 1 << 17, /* before constants are folded */
    /* By the estimate below. Code that outgrows the instruction cache runs at a quarter of the
     * speed: an instruction then takes as long as moving a byte. */
    CACHED_INSTRUCTIONS = 5600,
    INSTRUCTIONS_OF_A_PIECE = 5000, /* which stages more than the estimate counts */
    MOST_INSTRUCTIONS = 1 << 14
};

static const char TOO_LARGE[] = "the matrices are too large for a thread's registers";
static const char TOO_LONG[] = "one kernel would outgrow the instruction cache";

typedef enum shapes { ANY, TALL, SQUARE } shapes;

/* The rows of calls.cuh, and those that scalar.c makes of them. */
static const struct {
    const char *name;
    shapes takes;
    int largest[4]; /* the shorter side, in f32, f64, c64 and c128 */
} DEVICE_FUNCTIONS[] = {{"cholesky", ANY, {16, 12, 12, 8}},
                        {"cholesky_solve", ANY, {16, 12, 12, 8}},
                        {"cholesky_solve_factored", ANY, {16, 12, 12, 8}},
                        {"cholesky_inverse", ANY, {12, 10, 8, 6}},
                        {"solve_triangular", ANY, {16, 12, 12, 8}},
                        {"lu", ANY, {12, 9, 8, 6}},
                        {"lu_solve", ANY, {12, 9, 8, 6}},
                        {"lu_solve_factored", ANY, {12, 9, 8, 6}},
                        {"lu_inverse", ANY, {10, 8, 6, 5}},
                        {"determinant", ANY, {12, 9, 8, 6}},
                        {"log_determinant", ANY, {12, 9, 8, 6}},
                        {"eigh", ANY, {10, 8, 6, 5}},
                        {"eigvalsh", ANY, {12, 10, 8, 6}},
                        {"svd", ANY, {8, 6, 5, 4}},
                        {"svd_full", SQUARE, {8, 6, 5, 4}},
                        {"svdvals", ANY, {9, 8, 6, 5}},
                        {"cond", ANY, {9, 8, 6, 5}},
                        {"polar", ANY, {6, 6, 4, 4}},
                        {"qr", TALL, {9, 8, 6, 5}},
                        {"qr_full", SQUARE, {9, 8, 6, 5}},
                        {"qr_r", TALL, {9, 8, 6, 5}},
                        {"lstsq", ANY, {7, 6, 4, 4}},
                        {"pinv", ANY, {6, 5, 4, 3}}};

static const char *refuse_call(const tw_program *program, const twi_step *step) {
    const twi_step *a = &program->steps[step->operands[0]];
    const int type = (program->dtype == TW_F64) + 2 * step->is_complex;
    for (int i = 0; i < TWI_COUNT_OF(DEVICE_FUNCTIONS) && !(step->flags & TW_OPTION_UNPIVOTED);
         ++i) {
        const shapes takes = DEVICE_FUNCTIONS[i].takes;
        if (strcmp(step->operation->name, DEVICE_FUNCTIONS[i].name) == 0 &&
            (takes == ANY || a->rows == a->cols || (takes == TALL && a->rows > a->cols)))
            return twi_min(a->rows, a->cols) > DEVICE_FUNCTIONS[i].largest[type] ? TOO_LARGE : NULL;
    }
    return "there is no device function for those shapes and options";
}

/* What can be told without the scalar code. */
static const char *refuse_stage(const twi_plan *plan, const twi_stage *stage) {
    for (int at = stage->first; at < stage->last; ++at) {
        const twi_step *step = twi_step_at(plan, at);
        const char *reason = step->kind == TW_STEP_CALL ? refuse_call(plan->program, step) : NULL;
        if (reason)
            return reason;
    }
    int64_t bytes[2] = {0};
    for (int o = 0; o < stage->operand_count; ++o)
        bytes[o < stage->inputs] += twi_staged_bytes(plan, stage->operands[o]) /
                                    (twi_is_staged_once(plan, stage, o) ? WARP : 1);
    if (twi_max(bytes[0], bytes[1]) > plan->target.shared_bytes / FEWEST_WARPS)
        return TOO_LARGE;
    return stage->operand_count > TWI_KERNEL_OPERANDS || twi_scalar_size(plan, stage) > MOST_NODES
               ? TOO_LONG
               : NULL;
}

static int64_t instructions_of(const twi_scalar_code *code) {
    enum { QUOTIENT = 8, LIBRARY_FUNCTION = 24 };
    int64_t count = 0;
    for (int at = 0; at < code->length; ++at) {
        const twi_node *node = &code->nodes[code->order[at]];
        const int kind = node->kind;
        if (kind == TWI_CALL) {
            const twi_scalar_call *call = &code->calls[node->operand];
            const int side = (int)twi_min(call->rows[0], call->cols[0]);
            count +=
                node->count * (int64_t)(2 + call->operation->cubes * side * (1 + call->is_complex));
        } else {
            count += kind == TW_STEP_DIVIDE || kind == TW_STEP_SQRT ? QUOTIENT
                     : kind == TWI_STEP_SINH || kind == TWI_STEP_HYPOT || kind == TWI_STEP_ATAN2
                         ? LIBRARY_FUNCTION
                     : (kind >= TW_STEP_EXP && kind <= TW_STEP_COS) || kind == TW_STEP_POWER
                         ? LIBRARY_FUNCTION
                         : kind != TWI_RESULT;
        }
    }
    return count;
}

/* For an item, if each step were an ordinary call. */
static int64_t bytes_unfused(const twi_plan *plan, const twi_stage *stage) {
    const twi_step *steps = plan->program->steps;
    int64_t reals = 0;
    for (int at = stage->first; at < stage->last; ++at) {
        const twi_step *step = twi_step_at(plan, at);
        for (int i = 0; i <= twi_results_of(step); ++i)
            reals += twi_reals(step + i);
        for (int i = 0; i < TW_MAX_STEP_OPERANDS; ++i)
            reals += plan->values[step->operands[i]].is_shared
                         ? 0
                         : twi_reals(&steps[step->operands[i]]);
    }
    return reals * (int64_t)tw_dtype_size(plan->program->dtype);
}

static const char *refuse_code(const twi_plan *plan, const twi_stage *stage,
                               const twi_scalar_code *code, const twi_staging *staging) {
    enum { WORTHWHILE_GAIN = 3 };
    if (code->peak * (int)tw_dtype_size(plan->program->dtype) > MOST_LIVE_BYTES ||
        staging->bytes > plan->target.shared_bytes / FEWEST_WARPS)
        return TOO_LARGE;
    const int64_t worthwhile =
        twi_min(bytes_unfused(plan, stage) / WORTHWHILE_GAIN, MOST_INSTRUCTIONS);
    const int64_t most = stage->last < plan->positions ? INSTRUCTIONS_OF_A_PIECE
                                                       : twi_max(worthwhile, CACHED_INSTRUCTIONS);
    return instructions_of(code) > most ? TOO_LONG : NULL;
}

static const char *compile(tw_context *context, twi_plan *plan, twi_stage *stage,
                           const twi_scalar_code *code, twi_staging staging) {
    char *source = twi_kernel_source(plan, stage, code, &staging);
    if (!source)
        return TWI_NO_MEMORY;
    twi_generated kernel;
    const bool ok = twi_generate_kernel(context, source, TWI_FUSED_KERNEL, plan->target.capability,
                                        &kernel, plan->fault);
    free(source);
    if (!ok)
        return plan->fault;
    stage->kernel = kernel;
    stage->threads = staging.warps * WARP;
    stage->shared_bytes = staging.warps * staging.bytes;
    return kernel.local_bytes > MOST_LOCAL_BYTES ? TOO_LARGE : NULL;
}

const char *twi_fuse_for_gpu(tw_context *context, twi_plan *plan, twi_stage *stage) {
    const char *reason = refuse_stage(plan, stage);
    if (reason)
        return reason;
    twi_scalar_code code;
    reason = TWI_NO_MEMORY;
    if (twi_scalarize(plan, stage, &code) && twi_schedule(&code) &&
        twi_spill_to_outputs(&code, twi_register_room(plan))) {
        const twi_staging staging = twi_plan_staging(plan, stage, &code);
        reason = refuse_code(plan, stage, &code, &staging);
        reason = reason || !context ? reason : compile(context, plan, stage, &code, staging);
    }
    twi_free_scalar_code(&code);
    return reason;
}

static bool is_dense(const twi_box *box, const twi_array *x, int64_t parts) {
    bool dense = (x->rows == 1 || x->row_stride == parts * x->cols) &&
                 (x->cols == 1 || x->col_stride == parts);
    int64_t stride = parts * x->rows * x->cols;
    for (int axis = (int)box->rank - 1; axis >= 0; stride *= box->shape[axis--])
        dense &= box->shape[axis] == 1 || x->strides[axis] == stride;
    return dense;
}

tw_status twi_launch_fused(tw_context *context, const twi_job *job, const twi_round *round,
                           const twi_stage *stage) {
    if (round->scratch)
        return TW_OK;
    twi_item_job items = {round->box,
                          .info = stage->reports ? twi_statuses_in(job, round).data : NULL};
    for (int o = 0; o < stage->operand_count; ++o) {
        items.operands[o] = twi_value_in(job, round, stage->operands[o]);
        const int parts = twi_step_parts(&job->plan->program->steps[stage->operands[o]]);
        items.dense |= (int64_t)is_dense(&round->box, &items.operands[o], parts) << o;
    }
    return twi_launch_generated(context, &stage->kernel,
                                twi_divide_up(round->box.count, stage->threads), stage->threads,
                                stage->shared_bytes, &items);
}
