/* The arrays of pointers through which NVIDIA's batched routines take their operands. */
#ifndef TW_BENCH_PEER_POINTERS_H
#define TW_BENCH_PEER_POINTERS_H

#include "harness.h"

/* On the device. `matrices` point at the copy of A, and `results` at `out` unless that is it. */
typedef struct peer_pointers {
    void *matrices, *results;
} peer_pointers;

/* Whether such a routine can take the current case. */
bool peer_takes_pointers(const bench *b);

/* Free them even if this fails. */
int peer_pointers_make(bench *b, peer_pointers *made);
void peer_pointers_free(bench *b, const peer_pointers *made);

#endif
