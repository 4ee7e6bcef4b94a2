/* The driver of the compact CPU kernels for eigenvalues and the SVD. A thread packs one group, with
 * a matrix in each lane, decomposes it in the cache and unpacks the results. */
#ifndef TW_BATCHED_ORTHOGONAL_CPU_COMPACT_H
#define TW_BATCHED_ORTHOGONAL_CPU_COMPACT_H

#include "batched/cpu/partition.h"
#include "batched/orthogonal/cpu/sort.h"
#include "batched/orthogonal/cpu/tile_plan.h"
#include "batched/orthogonal/decompose.h"

enum { INPUT, VALUES, LEFT, RIGHT, PLANS };

typedef struct compact_job {
    const twi_run *run;
    storage storage;
    compact_plan plans[PLANS];
    char *thread_areas;
} compact_job;

static inline int64_t plan_bytes(const storage *s) {
    const int64_t entries = (int64_t)s->a.rows * s->a.cols + s->values.rows +
                            (int64_t)s->left.rows * s->left.cols +
                            (int64_t)s->right.rows * s->right.cols;
    return twi_round_up(entries * (int64_t)sizeof(compact_move), 2 * sizeof(vec)) + 2 * CACHE_LINE;
}

/* Several groups come at a time if they fit in the first-level cache. */
enum { CACHED_VECTORS = 640 };

static inline int groups_for(const storage *s) {
    return (int)twi_min(twi_max(CACHED_VECTORS / s->size, 1), MOST_AT_ONCE);
}
static inline int pitch_of(const storage *s) { return (int)twi_round_up(s->size, 2); }

static inline int64_t thread_bytes(const storage *s) {
    return twi_round_up(groups_for(s) * pitch_of(s) * (int64_t)sizeof(vec), 2 * CACHE_LINE);
}

static inline size_t compact_workspace(const tw_context *context, const twi_run *run) {
    const storage s = storage_for(run, (int)run->m, (int)run->n);
    return (size_t)(plan_bytes(&s) +
                    twi_partition_threads(context, run, LANES, twi_spectral_cost(run)) *
                        thread_bytes(&s));
}

TWI_INLINE void decompose_groups(const twi_run *run, storage s, compact_chunk chunk,
                                 vec *statuses) {
    decompose_several(ONE_THREAD, run, &s, (vec *)chunk.slots, groups_of(chunk), pitch_of(&s),
                      statuses);
    for (int g = 0; g < groups_of(chunk); ++g)
        sort_results(&s, group_vectors(chunk, g));
}

/* At the smallest sizes, loops would cost as much as the arithmetic. */
static void decompose_chunk(const compact_job *job, compact_chunk chunk, vec *statuses) {
    const twi_run *run = job->run;
    const int64_t n = run->m == run->n ? run->n : 0;
    if (n == 1)
        decompose_groups(run, storage_for(run, 1, 1), chunk, statuses);
    else if (n == 2)
        decompose_groups(run, storage_for(run, 2, 2), chunk, statuses);
    else if (n == 3)
        decompose_groups(run, storage_for(run, 3, 3), chunk, statuses);
    else if (n == 4)
        decompose_groups(run, storage_for(run, 4, 4), chunk, statuses);
    else
        decompose_groups(run, job->storage, chunk, statuses);
}

static void compact_range(const void *argument, int thread, int64_t begin, int64_t end) {
    const compact_job *job = argument;
    const twi_run *run = job->run;
    const twi_operand outputs[] = {{0}, run->aux[TWI_VALUES], run->out, run->aux[TWI_RIGHT]};
    const int most = groups_for(&job->storage) * LANES;
    char *area = job->thread_areas + thread * thread_bytes(&job->storage);
    traffic idle = traffic_open(area, 0); /* the hardware prefetches enough */
    for (int64_t first = begin; first < end; first += most) {
        const compact_chunk chunk = {(element *)area, pitch_of(&job->storage) / ELEMENT_NUMBERS,
                                     (int)twi_min(most, end - first)};
        vec statuses[MOST_AT_ONCE];
        compact_pack(&job->plans[INPUT], matrix_of(run->a, first), chunk, &idle);
        decompose_chunk(job, chunk, statuses);
        if (TWI_COMPLEX && job->plans[VALUES].count) /* the values are real */
            move_chunk(false, 1, job->plans[VALUES], real_matrix_of(outputs[VALUES], first), chunk,
                       &idle);
        for (int which = TWI_COMPLEX ? LEFT : VALUES; which < PLANS; ++which)
            if (job->plans[which].count)
                compact_unpack(&job->plans[which], matrix_of(outputs[which], first), chunk, &idle);
        compact_clear_info(run, chunk, first);
        for (int g = 0; g < groups_of(chunk); ++g)
            for (int m = g * LANES;
                 vec_any(statuses[g] != 0) && m < twi_min((g + 1) * LANES, chunk.matrices); ++m)
                report(run, first + m, 1, (int32_t)statuses[g][m % LANES]);
    }
}

static tw_status compact_run(tw_context *context, const twi_run *run, void *workspace) {
    const storage s = storage_for(run, (int)run->m, (int)run->n);
    compact_move *moves = workspace;
    char *areas = (char *)workspace + plan_bytes(&s);
    compact_job job = {run, s, .thread_areas = areas - (uintptr_t)areas % (2 * CACHE_LINE)};
    job.plans[INPUT] = plan_for(run->a, s.a, &moves);
    job.plans[VALUES] = plan_of_parts(1, run->aux[TWI_VALUES], s.values, &moves);
    job.plans[LEFT] = plan_for(run->out, s.left, &moves);
    job.plans[RIGHT] = plan_for(run->aux[TWI_RIGHT], s.right, &moves);
    twi_partition_by_cost(context, run, LANES, twi_spectral_cost(run), compact_range, &job);
    return TW_OK;
}

#endif
