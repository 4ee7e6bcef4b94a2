/* A batched command on diagonal blocks of mixed sizes. Its parts are flat, and are held whole. */
#ifndef TW_CLI_BATCHED_MIXED_H
#define TW_CLI_BATCHED_MIXED_H

#include "cli/batched/chunks.h"

/* These take the place of load_systems with prepare_auxiliary, and of run_in_chunks. */
int load_mixed(const options *given, systems *s);
int run_mixed(batch_run *run);

#endif
