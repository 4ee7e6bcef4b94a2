/* A decomposition has three stages: reflectors reduce the matrix, QR steps diagonalize what is
 * left, and the results are finished. A kernel's file includes one family's algorithm.h, which
 * defines them. */
#ifndef TW_BATCHED_ORTHOGONAL_DECOMPOSE_H
#define TW_BATCHED_ORTHOGONAL_DECOMPOSE_H

#include "batched/orthogonal/storage.h"

static inline storage storage_for(const twi_run *run, int m, int n);

/* From A to d and e, and to the products of the reflectors if vectors are wanted. */
TWI_KERNEL_INLINE scaling reduce(thread_group group, const twi_run *run, const storage *s,
                                 number *memory);

/* Deflates e[:last], and makes one step if any of it is left. It gives n rotations for each side.
 */
TWI_KERNEL_INLINE unreduced take_step(thread_group group, int n, number *d, number *e, int last,
                                      rotation *rotations);

/* Applies a step's rotations to the vectors. No barrier follows. */
TWI_KERNEL_INLINE void apply_step(thread_group group, const storage *s, number *memory,
                                  const rotation *rotations, int first, int last);

/* Fixes the signs and undoes the scaling, but leaves the values unsorted. */
TWI_KERNEL_INLINE void finish(thread_group group, const twi_run *run, const storage *s,
                              number *memory, scaling scaled);

/* Finishes a matrix, as NaN if some of it `remains` unreduced, and returns its status. */
TWI_KERNEL_INLINE number conclude(thread_group group, const twi_run *run, const storage *s,
                                  number *memory, scaling scaled, truth remains) {
    const number status =
        choose(is_zero(scaled.fault), choose(remains, constant(TW_NOT_CONVERGED), constant(0)),
               constant(TW_NOT_FINITE));
    scaled.fault = choose(remains, constant(NAN), scaled.fault);
    barrier(group);
    finish(group, run, s, memory, scaled);
    return status;
}

TWI_KERNEL_INLINE number decompose(thread_group group, const twi_run *run, const storage *s,
                                   number *memory) {
    const int n = s->a.cols;
    const scaling scaled = reduce(group, run, s, memory);
    rotation *rotations = (rotation *)(memory + s->rotations);
    truth remains = is_zero(constant(1));
    TWI_ROLLED
    for (int steps = 0, last = n - 1; steps < MOST_STEPS_PER_VALUE * n; ++steps) {
        const unreduced left = take_step(group, n, memory + s->d, memory + s->e, last, rotations);
        const int first = from_leader(group, left.first);
        last = from_leader(group, left.last);
        remains = left.remains;
        if (!in_any_group(group, last > 0))
            break;
        barrier(group);
        if (twi_has_vectors(run))
            apply_step(group, s, memory, rotations, first, last);
        barrier(group);
    }
    return conclude(group, run, s, memory, scaled, from_leader(group, remains));
}

#endif
