/* What the host processor offers: instruction sets and threads. */
#ifndef TW_CPU_PROCESSOR_H
#define TW_CPU_PROCESSOR_H

#include "core/context.h"

/* OpenMP ends the process when it cannot start a thread, so absurd counts are refused. */
enum { TWI_MAX_THREADS = 1024 };

twi_isa twi_cpu_best_isa(void);

/* The best one, or a lower one that TILEWORK_ISA names. */
twi_isa twi_cpu_default_isa(void);

/* TWI_ISA_COUNT for an unknown name. */
twi_isa twi_isa_named(const char *name);

void twi_cpu_describe(tw_device_info *info);

/* The second-level cache of one core, or a usual size where that is unknown. */
int64_t twi_cpu_l2_bytes(void);

/* The most threads that a call on this context may use. */
int twi_thread_limit(const tw_context *context);

/* Threads for a pass over this many bytes. */
int twi_threads_for_bytes(const tw_context *context, int64_t bytes);

/* Runs body(job, thread, first, last) over [0, count) in pieces of `grain` items. */
typedef void twi_loop_body(const void *job, int thread, int64_t first, int64_t last);
void twi_parallel_for(int threads, int64_t count, int64_t grain, twi_loop_body *body,
                      const void *job);

#endif
