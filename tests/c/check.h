/* A minimal test harness, and the small systems that the C tests share. */
#ifndef TW_TESTS_CHECK_H
#define TW_TESTS_CHECK_H

#include <stdio.h>
#include <stdlib.h>

#include "tilework.h"

#define CHECK(condition) check(!!(condition), __FILE__, __LINE__, #condition)

static inline void check(int holds, const char *file, int line, const char *condition) {
    if (holds)
        return;
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
    exit(EXIT_FAILURE);
}

/* Ends the program as skipped where there is no GPU. */
static inline void require_gpu(void) {
    enum { SKIPPED = 77 };
    const char *reason;
    if (tw_gpu_count(&reason) > 0)
        return;
    printf("skipped: %s\n", reason);
    exit(SKIPPED);
}

/* Entry (i, j) of positive definite matrix m. The matrices differ, so a mix-up shows. */
static inline double spd_entry(long m, long n, long i, long j) {
    return i == j ? (double)(n + 1 + m % 7) : 1.0 / (double)(1 + (i + j + m) % 5);
}

#endif
