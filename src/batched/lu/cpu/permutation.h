/* One matrix's permutations, between a run's operands and a CPU kernel. */
#ifndef TW_BATCHED_LU_CPU_PERMUTATION_H
#define TW_BATCHED_LU_CPU_PERMUTATION_H

#include <string.h>

#include "batched/lu/lu.h"

static inline void identity_perm(int32_t *perm, int64_t n) {
    for (int32_t i = 0; i < n; ++i)
        perm[i] = i;
}

/* Leaves the identity if the permutation is missing or invalid. */
static inline bool load_perm(const twi_run *run, const twi_operand *given, int64_t index,
                             int32_t *perm) {
    bool valid = true;
    identity_perm(perm, run->n);
    if (!given->data || !twi_has_factors(run))
        return true;
    const int32_t *perms = twi_permutation_at(given, index);
    for (int64_t i = 0; i < run->n && valid; ++i) {
        valid = perms[i] >= 0 && perms[i] < run->n && perm[perms[i]] >= 0;
        if (valid)
            perm[perms[i]] = -1;
    }
    if (valid)
        memcpy(perm, perms, (size_t)run->n * sizeof *perm);
    else
        identity_perm(perm, run->n);
    return valid;
}

static inline void store_perm(const twi_run *run, const twi_operand *perms, int64_t index,
                              const int32_t *perm) {
    if (perms->data)
        memcpy(twi_permutation_at(perms, index), perm, (size_t)run->n * sizeof *perm);
}

#endif
