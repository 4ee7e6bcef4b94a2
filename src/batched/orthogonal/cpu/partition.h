/* Partitions decompositions among the CPU's threads. The shares go by arithmetic, not by bytes. */
#ifndef TW_BATCHED_ORTHOGONAL_CPU_PARTITION_H
#define TW_BATCHED_ORTHOGONAL_CPU_PARTITION_H

#include "batched/run.h"
#include "core/numbers.h"
#include "cpu/processor.h"

/* In units of about a tenth of a nanosecond. */
enum { THREAD_WORK = 1 << 18, GRAIN_WORK = 1 << 21 };

static inline int64_t work_of(const twi_run *run) {
    return twi_product(run->m * run->n, run->n + 32);
}

/* Each takes at least `group` matrices. */
static inline int64_t threads_for(const tw_context *context, const twi_run *run, int64_t group) {
    const int64_t useful = twi_min(twi_product(run->count, work_of(run)) / THREAD_WORK,
                                   twi_divide_up(run->count, group));
    return twi_max(twi_min(twi_thread_limit(context), useful), 1);
}

static inline void partition_run(const tw_context *context, const twi_run *run, int64_t group,
                                 twi_loop_body *body, const void *job) {
    const int64_t threads = threads_for(context, run, group);
    const int64_t grain =
        twi_min(twi_divide_up(run->count, threads), twi_divide_up(GRAIN_WORK, work_of(run)));
    twi_parallel_for(context, (int)threads, run->count, twi_round_up(grain, group), body, job);
}

#endif
