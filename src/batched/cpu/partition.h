/* Partitions a run among the CPU's threads. */
#ifndef TW_BATCHED_CPU_PARTITION_H
#define TW_BATCHED_CPU_PARTITION_H

#include "batched/kernel.h"
#include "cpu/processor.h"

/* The sizes of the kernels that give a matrix to one thread, or to one of its lanes. */
static inline bool twi_is_small(const tw_context *context, int64_t n) {
    (void)context;
    return n <= 128;
}

/* Calls `body` on ranges that start at multiples of `group`, from no more threads than groups. */
void twi_partition_run(const tw_context *context, const twi_run *run, int64_t group,
                       twi_loop_body *body, const void *job);

/* The same where a matrix takes as long as moving so many bytes, and the threads that it uses. */
void twi_partition_by_cost(const tw_context *context, const twi_run *run, int64_t group,
                           int64_t bytes, twi_loop_body *body, const void *job);
int64_t twi_partition_threads(const tw_context *context, const twi_run *run, int64_t group,
                              int64_t bytes);

/* Whether factors should bypass the caches: a dense output too large to stay in them for its
 * reader. In place, its lines are cached already. */
bool twi_run_streams(const twi_run *run);

#endif
