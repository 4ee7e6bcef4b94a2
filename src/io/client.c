#include "io/client.h"

#include "core/internal.h"

void twi_share_out(const twi_client *client, int64_t bytes, int count,
                   void (*body)(const void *, int, int64_t, int64_t), const void *job) {
    enum { SLOWER_THAN_COPYING = 2 };
    tw_context *context;
    if (count < 2 || tw_context_create(TW_CPU, &context) != TW_OK) {
        body(job, 0, 0, count);
        return;
    }
    tw_context_set_threads(context, client->threads);
    tw_internal_parallel_for(context, SLOWER_THAN_COPYING * bytes, count, 1, body, job);
    tw_context_destroy(context);
}
