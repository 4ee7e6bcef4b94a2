/* Tasks that depend on each other. Threads take them in order, and a task waits only for earlier
 * ones, so they finish with any number of threads. */
#ifndef TW_BATCHED_CPU_TASKS_H
#define TW_BATCHED_CPU_TASKS_H

#include <sched.h>
#include <stdatomic.h>

#include "core/numbers.h"
#include "cpu/processor.h"
#include "cpu/vector.h"

/* The threads from number `first` on. Only a group of one may start above 0. */
typedef struct thread_group {
    const tw_context *context;
    int first, size;
} thread_group;

static inline void run_tasks(thread_group group, int64_t count, twi_loop_body *body,
                             const void *job) {
    if (group.size == 1)
        body(job, group.first, 0, count);
    else
        twi_parallel_for(group.context, (int)twi_min(group.size, count), count, 1, body, job);
}

/* How far some work has come. */
typedef struct progress {
    _Alignas(CACHE_LINE) _Atomic int64_t done;
} progress;

static inline void publish(progress *p, int64_t done) {
    atomic_store_explicit(&p->done, done, memory_order_release);
}

/* Waits for at least that much, and gives how much is done. A long wait yields, since the thread
 * that is awaited may need this core. */
static inline int64_t wait_for(progress *p, int64_t least) {
    enum { SPINS = 1000 };
    for (int64_t spins = 0;; ++spins) {
        const int64_t done = atomic_load_explicit(&p->done, memory_order_acquire);
        if (done >= least)
            return done;
        if (spins >= SPINS)
            sched_yield();
#ifdef __x86_64__
        _mm_pause();
#endif
    }
}

#endif
