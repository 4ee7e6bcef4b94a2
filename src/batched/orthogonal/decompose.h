/* A decomposition has three stages: reflectors reduce the matrix, QR steps diagonalize what is
 * left, and the results are finished. A kernel's file includes one family's algorithm.h, which
 * defines them. */
#ifndef TW_BATCHED_ORTHOGONAL_DECOMPOSE_H
#define TW_BATCHED_ORTHOGONAL_DECOMPOSE_H

#include "batched/orthogonal/laguerre.h"
#include "batched/orthogonal/storage.h"

static inline storage storage_for(const twi_run *run, int m, int n);

/* From A to d and e, and to the products of the reflectors if vectors are wanted. */
TWI_KERNEL_INLINE scaling reduce(thread_group group, const twi_run *run, const storage *s,
                                 number *memory);

/* A step on rows i and i + 1 finds a and b in place of d[i] and e[i]. Its first rotation takes the
 * bulge z into x. */
typedef struct bulge {
    number a, b, x, z;
} bulge;

TWI_KERNEL_INLINE bool is_bidiagonal(void);
TWI_KERNEL_INLINE number shift_for(unreduced left);
TWI_KERNEL_INLINE bulge start_bulge(number d, number e, number shift);

/* Moves the bulge down by one, given the rotation g of columns, d[i + 1] and e[i + 1]. Gives the
 * new d[i], and returns the rotation of rows. */
TWI_KERNEL_INLINE rotation move_bulge(bulge *at, const rotation *g, number below, number beside,
                                      number *diagonal);

/* The part of the left (0) or right (1) vectors that rotations meet. */
TWI_KERNEL_INLINE tile rotated_part(const storage *s, number *memory, int side);

/* Fixes the signs and undoes the scaling, but leaves the values unsorted. */
TWI_KERNEL_INLINE void finish(thread_group group, const twi_run *run, const storage *s,
                              number *memory, number unscale);

/* One implicit QR step on the rows from `first` to `last`, for `count` matrices whose arrays are
 * `pitch` apart. Any rotations of columns go `side_pitch` after those of rows. `refined` is n if
 * the shifts are to be refined, and otherwise 0. */
TWI_KERNEL_INLINE void chase_bulges(int count, int pitch, int side_pitch, const unreduced *left,
                                    int first, int last, number *d, number *e, rotation *rotations,
                                    int refined) {
    number shifts[MOST_AT_ONCE];
    bulge bulges[MOST_AT_ONCE];
    truth follows_zero[MOST_AT_ONCE];
    for (int q = 0; q < count; ++q)
        shifts[q] = shift_for(left[q]);
    if (refined)
        refine_shifts(count, pitch, refined, is_bidiagonal(), d, e, shifts);
    for (int q = 0; q < count; ++q) {
        bulges[q] = start_bulge(d[q * pitch + first], e[q * pitch + first], shifts[q]);
        follows_zero[q] = is_zero(constant(1));
    }
    TWI_ROLLED
    for (int row = first; row < last; ++row)
        for (int q = 0, i = row; q < count; ++q, i += pitch) {
            bulge *at = &bulges[q];
            const truth starts = follows_zero[q] & is_greater(magnitude(e[i]), constant(0));
            if (in_any_lane(starts)) {
                const bulge fresh = start_bulge(d[i], e[i], shifts[q]);
                at->x = choose(starts, fresh.x, at->x);
                at->z = choose(starts, fresh.z, at->z);
            }
            number r;
            const rotation g = make_rotation(at->x, at->z, &r);
            if (row > first)
                e[i - 1] = choose(follows_zero[q], constant(0), r);
            follows_zero[q] = is_compact_zero(e[i]);
            rotation *made = rotations + q * (pitch / 2) + row;
            made[0] = move_bulge(at, &g, d[i + 1], e[i + 1], &d[i]);
            if (is_bidiagonal())
                made[side_pitch] = g;
        }
    for (int q = 0; q < count; ++q) {
        d[q * pitch + last] = bulges[q].a;
        e[q * pitch + last - 1] = bulges[q].x;
    }
}

/* Deflates e[:last] of those matrices into `left`, and makes one step if any of it is unreduced.
 * Returns the rows that this spans. */
TWI_KERNEL_INLINE unreduced take_step(thread_group group, int count, int pitch, int side_pitch,
                                      number *d, number *e, int last, rotation *rotations,
                                      unreduced *left, int refined) {
    unreduced all = left[0] = deflate(group, d, e, last, is_bidiagonal());
    for (int q = 1; q < count; ++q) {
        left[q] = deflate(group, d + q * pitch, e + q * pitch, last, is_bidiagonal());
        all.first = left[q].first < all.first ? left[q].first : all.first;
        all.last = left[q].last > all.last ? left[q].last : all.last;
    }
    if (group.thread == 0 && all.last > 0)
        chase_bulges(count, pitch, side_pitch, left, all.first, all.last, d, e, rotations, refined);
    return all;
}

TWI_KERNEL_INLINE int side_count(void) { return is_bidiagonal() ? 2 : 1; }

/* The threads share out the sides. No barrier follows. */
TWI_KERNEL_INLINE void apply_step(thread_group group, const storage *s, number *memory,
                                  const rotation *rotations, int first, int last) {
    const int at_once = group.threads > 1 ? side_count() : 1;
    group.threads /= at_once;
    const int own = at_once > 1 && group.thread >= group.threads;
    group.thread -= own * group.threads;
    for (int turn = 0; turn < side_count() / at_once; ++turn)
        rotate_columns(group, rotated_part(s, memory, own + turn),
                       rotations + (ptrdiff_t)(own + turn) * s->a.cols, first, last);
}

/* Finishes a matrix and returns its status. It fails if some of it `remains` unreduced. Then all of
 * it becomes one NaN, since the sign of its own would depend on how long its neighbours iterate. */
TWI_KERNEL_INLINE number conclude(thread_group group, const twi_run *run, const storage *s,
                                  number *memory, scaling scaled, truth remains) {
    const number status =
        choose(is_zero(scaled.fault), choose(remains, constant(TW_NOT_CONVERGED), constant(0)),
               constant(TW_NOT_FINITE));
    const truth fails = is_greater(status, constant(0));
    barrier(group);
    finish(group, run, s, memory, scaled.unscale);
    TWI_ROLLED
    for (int64_t at = group.thread; in_any_lane(fails) && at < s->size; at += group.threads)
        memory[at] = choose(fails, constant(NAN), memory[at]);
    barrier(group);
    return status;
}

/* All the stages, for `count` matrices whose arrays are `pitch` apart, which is even. On a GPU the
 * group is within a warp. */
TWI_KERNEL_INLINE void decompose_several(thread_group group, const twi_run *run, const storage *s,
                                         number *memory, int count, int pitch, number *statuses) {
    const int n = s->a.cols;
    rotation *rotations = (rotation *)(memory + s->rotations);
    scaling scaled[MOST_AT_ONCE];
    unreduced left[MOST_AT_ONCE];
    for (int q = 0; q < count; ++q) {
        scaled[q] = reduce(group, run, s, memory + q * pitch);
        left[q].remains = is_zero(constant(1));
    }
    TWI_ROLLED
    for (int steps = 0, last = n - 1; n > 1 && steps < MOST_STEPS_PER_VALUE * n; ++steps) {
        const unreduced all = take_step(group, count, pitch, n, memory + s->d, memory + s->e, last,
                                        rotations, left, refines_shifts(n, steps) ? n : 0);
        last = all.last;
        if (!in_any_group(last > 0))
            break;
        barrier(group);
        for (int q = 0; twi_has_vectors(run) && q < count; ++q)
            apply_step(group, s, memory + q * pitch, rotations + q * (pitch / 2), all.first, last);
        barrier(group);
    }
    for (int q = 0; q < count; ++q)
        statuses[q] = conclude(group, run, s, memory + q * pitch, scaled[q], left[q].remains);
}

TWI_KERNEL_INLINE number decompose(thread_group group, const twi_run *run, const storage *s,
                                   number *memory) {
    number status;
    decompose_several(group, run, s, memory, 1, 0, &status);
    return status;
}

#endif
