/* What the host processor offers: instruction sets and threads. */
#ifndef TW_CPU_PROCESSOR_H
#define TW_CPU_PROCESSOR_H

#include "core/context.h"

/* Gives a context the best instruction set that the build and the processor both have. */
tw_status twi_cpu_open(tw_context *context);
tw_status twi_cpu_describe(int device, tw_device_info *info);

/* The second-level cache of one core, or a usual size where that is unknown. */
int64_t twi_cpu_l2_bytes(void);

/* The most threads that a call on this context may use. */
int twi_thread_limit(const tw_context *context);

/* Threads for a pass over this many bytes. */
int twi_threads_for_bytes(const tw_context *context, int64_t bytes);

/* Runs body(job, thread, first, last) over [0, count) in ranges of `grain` items, with
 * thread < threads. Thread t starts with range t, so that a repeated call finds its data in the
 * same core's cache. The other ranges go in order to whichever thread is free. */
typedef void twi_loop_body(const void *job, int thread, int64_t first, int64_t last);
void twi_parallel_for(const tw_context *context, int threads, int64_t count, int64_t grain,
                      twi_loop_body *body, const void *job);

#endif
