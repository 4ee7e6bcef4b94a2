#include "batched/cpu/partition.h"

#include "core/numbers.h"

enum {
    THREAD_BYTES = 1 << 17, /* less work than this does not pay for waking a thread */
    GRAIN_BYTES = 1 << 21,  /* taken at a time; each range starts with nothing prefetched */
    STREAMING_BYTES = 1 << 23
};

static int64_t system_bytes(const twi_run *run) {
    return twi_product(run->n * (int64_t)tw_dtype_size(run->dtype), run->n + run->k);
}

int64_t twi_partition_threads(const tw_context *context, const twi_run *run, int64_t group,
                              int64_t bytes) {
    const int64_t useful =
        twi_min(twi_product(run->count, bytes) / THREAD_BYTES, twi_divide_up(run->count, group));
    return twi_max(twi_min(twi_thread_limit(context), useful), 1);
}

void twi_partition_by_cost(const tw_context *context, const twi_run *run, int64_t group,
                           int64_t bytes, twi_loop_body *body, const void *job) {
    const int64_t threads = twi_partition_threads(context, run, group, bytes);
    const int64_t grain =
        twi_min(twi_divide_up(run->count, threads), twi_divide_up(GRAIN_BYTES, bytes));
    twi_parallel_for(context, (int)threads, run->count, twi_round_up(grain, group), body, job);
}

void twi_partition_run(const tw_context *context, const twi_run *run, int64_t group,
                       twi_loop_body *body, const void *job) {
    twi_partition_by_cost(context, run, group, system_bytes(run), body, job);
}

bool twi_run_streams(const twi_run *run) {
    return run->task == TWI_FACTOR && twi_is_dense(&run->out, run->n) &&
           run->out.data != run->a.data &&
           twi_product(run->count, system_bytes(run)) >= STREAMING_BYTES;
}
