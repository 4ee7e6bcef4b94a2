/* Prefetches the next product of a batch, a share at each step of the current one. Without it, a
 * product of medium size takes as long as its arithmetic and a copy together. */
#ifndef TW_GEMM_CPU_PREFETCH_H
#define TW_GEMM_CPU_PREFETCH_H

#include "gemm/cpu/blocks.h"

typedef struct prefetcher {
    const char *ahead[3];
    int64_t shares[3], steps_left; /* bytes of A, B and C */
} prefetcher;

/* The product after number `matrix`, for a kernel that takes `steps` over each. */
static inline prefetcher prefetcher_of(const twi_gemm *p, int64_t matrix, int64_t steps) {
    enum { MOST_ENTRIES = (256 << 10) / sizeof(scalar) }; /* of an operand; more would not stay */
    const twi_operand operands[] = {p->a, p->b, p->c};
    const int64_t entries[] = {p->m * p->k, p->k * p->n, p->m * p->n};
    prefetcher next = {.steps_left = matrix + 1 < p->count ? steps : 0};
    for (int i = 0; i < 3 && next.steps_left > 0; ++i) {
        const int64_t stride = operands[i].batch_stride;
        const bool is_compact =
            stride >= entries[i] && stride <= twi_min(2 * entries[i], MOST_ENTRIES);
        next.ahead[i] = (const char *)block_of(operands[i], matrix + 1).data;
        next.shares[i] = is_compact ? twi_divide_up(stride * (int64_t)sizeof(scalar), steps) : 0;
    }
    return next;
}

TWI_INLINE void prefetch_step(prefetcher *next) {
    if (next->steps_left == 0)
        return;
    --next->steps_left;
#pragma GCC unroll 3
    for (int i = 0; i < 3; ++i) {
        for (int64_t at = 0; at < next->shares[i]; at += CACHE_LINE)
            __builtin_prefetch(next->ahead[i] + at, 0, 2);
        next->ahead[i] += next->shares[i];
    }
}

#endif
