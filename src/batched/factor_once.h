/* Solves in which few matrices serve many columns: one A against a batch of B, or very many
 * right-hand sides. The matrices are factored once, and a second kernel shares the columns out over
 * the whole device. The results have the same bits as those of one kernel.
 *
 * The second run's auxiliary operands are the permutations if the family pivots, and otherwise the
 * matrices that were factored, and their statuses. */
#ifndef TW_BATCHED_FACTOR_ONCE_H
#define TW_BATCHED_FACTOR_ONCE_H

#include "batched/dispatch.h"

/* Both choices are empty where one kernel is better. `factor` is also empty if A holds factors. */
typedef struct twi_two_steps {
    twi_choice factor, substitute;
    size_t factor_bytes, bytes; /* of what the first step leaves, and in all */
    size_t plain_bytes;         /* that one kernel would need */
} twi_two_steps;

twi_two_steps twi_plan_factor_once(const tw_context *context, const twi_family *family,
                                   const twi_run *run, const twi_choice *plain);

/* Whether there is such a plan, and memory can be had for it. */
bool twi_can_factor_once(tw_context *context, const twi_family *family, const twi_run *run,
                         const twi_two_steps *steps);

tw_status twi_factor_once(tw_context *context, const twi_family *family, const twi_batch *batch,
                          const twi_two_steps *steps);

/* Raises *bytes, which is enough for one kernel on up to `count` matrices, to what two can need. */
tw_status twi_factor_once_workspace(tw_context *context, const twi_family *family, tw_dtype dtype,
                                    int64_t count, int64_t n, size_t *bytes);

#endif
