/* Carries a batched command from its files, through a device, to its outputs. */
#ifndef TW_CLI_BATCHED_H
#define TW_CLI_BATCHED_H

#include "options.h"
#include "tilework.h"

typedef struct batched_operation {
    bool solves;         /* it has a second operand */
    const char *failure; /* what is wrong with a failed matrix, as in "3 of 8 matrices ..." */
    tw_status (*call)(tw_context *context, const options *given, tw_view a, tw_view b, tw_view out,
                      int32_t *info);
} batched_operation;

int run_batched(const batched_operation *operation, const options *given);

#endif
