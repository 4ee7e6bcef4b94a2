/* A plan: how a program runs on one device, given which of its inputs all items share. */
#ifndef TW_FUSE_PLAN_H
#define TW_FUSE_PLAN_H

#include "cuda/generated.h"
#include "fuse/program.h"

/* Where a value is stored. */
typedef enum twi_storage {
    TWI_NOWHERE,    /* it is a view, is unused, or stays within a stage */
    TWI_IN_OPERAND, /* of the call */
    TWI_IN_SHARED,  /* workspace for the whole batch, which starts with the constants */
    TWI_IN_ROUND    /* workspace for each item of a round */
} twi_storage;

typedef struct twi_value {
    bool is_live, is_shared;
    bool is_transposed; /* the output that holds it is its transpose */
    bool is_added_to;   /* a product is added to it in place */
    int position;       /* of the step that computes it, or -1 */
    int last_use;       /* the position of the last step that reads it */
    twi_storage storage;
    int64_t place; /* the operand's number, or the reals before it */
} twi_value;

/* Steps that run as one: in a generated kernel, in CPU lanes, or as an ordinary call. That is one
 * step, or a product and the sum or difference that follows it. */
typedef struct twi_stage {
    int first, last; /* positions, with the last left out */
    bool is_fused;
    bool reports;  /* it also writes the statuses, and NaN for the items that fail */
    int *operands; /* the values that a fused stage reads, and then those that it writes */
    int inputs, operand_count;
    const char *reason; /* why it is an ordinary call */
    struct twi_compact_code *code;
    twi_generated kernel;
    int threads, shared_bytes; /* of its blocks */
} twi_stage;

typedef struct twi_target {
    int device, capability, shared_bytes; /* a capability of 0 is the CPU's */
    bool fuses;
    bool has_short_axes; /* which would leave most of a CPU's lanes idle */
} twi_target;

typedef struct twi_plan {
    struct twi_plan *next;
    const tw_program *program;
    twi_target target;
    bool *shared_inputs;

    twi_value *values; /* for each step */
    /* The live steps that compute. Those that are shared come first, and run once. */
    int *order, positions, shared_positions;
    twi_stage *stages;
    int stage_count, shared_stages;
    bool stores_constants;
    int64_t shared_reals, round_reals; /* of the workspace */
    char fault[TWI_FAULT_BYTES];       /* why no kernel can be compiled, if so */
    char *text;
} twi_plan;

static inline const twi_step *twi_step_at(const twi_plan *plan, int position) {
    return &plan->program->steps[plan->order[position]];
}

/* The C of an ordinary call C + A B or C - A B, or 0 for another stage. */
static inline int twi_addend_of(const twi_plan *plan, const twi_stage *stage) {
    if (stage->is_fused || stage->last - stage->first < 2)
        return 0;
    const int32_t *terms = twi_step_at(plan, stage->first + 1)->operands;
    return terms[terms[0] == plan->order[stage->first]];
}

/* Finds the plan among the program's, or makes it. */
tw_status twi_plan_for(tw_context *context, tw_program *program, twi_target target,
                       const bool *shared_inputs, const twi_plan **plan);

/* These fill a plan in, in this order. The first makes shared steps run once only if `hoists`. */
void twi_order_steps(twi_plan *plan, bool hoists);
bool twi_find_operands(const twi_plan *plan, twi_stage *stage);
bool twi_place_values(twi_plan *plan);
bool twi_describe_plan(twi_plan *plan);

/* The back ends. Each completes a stage whose operands are known, or gives the reason why it
 * cannot, which is TWI_NO_MEMORY if an allocation failed. The second may set the plan's fault, and
 * without a context it only judges the stage, and compiles nothing. */
extern const char TWI_NO_MEMORY[];
const char *twi_fuse_for_cpu(const twi_plan *plan, twi_stage *stage);
const char *twi_fuse_for_gpu(tw_context *context, twi_plan *plan, twi_stage *stage);

#endif
