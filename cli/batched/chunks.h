/* Takes a batch through a device a chunk at a time. Reading, sending, computing, fetching and
 * writing each have a thread, so that they overlap. */
#ifndef TW_CLI_BATCHED_CHUNKS_H
#define TW_CLI_BATCHED_CHUNKS_H

#include "cli/batched/batched.h"
#include "cli/common/stopwatch.h"

typedef struct batch_run {
    const tw_operation *then; /* or NULL */
    tw_options call;
    bool transposes_a; /* the operation is given A^T */
    const options *given;
    systems systems;
    tw_context *context;
    stopwatch watch;
    /* Gets each chunk's parts on the host, in order, and returns an exit status. */
    int (*deliver)(void *receiver, const tw_view *parts, int64_t first, int64_t count);
    void *receiver;
} batch_run;

int run_in_chunks(batch_run *run);

#endif
