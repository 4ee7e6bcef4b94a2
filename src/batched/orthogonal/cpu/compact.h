/* The driver of the compact CPU kernels for eigenvalues and the SVD. A thread packs one group, with
 * a matrix in each lane, decomposes it in the cache and unpacks the results. */
#ifndef TW_BATCHED_ORTHOGONAL_CPU_COMPACT_H
#define TW_BATCHED_ORTHOGONAL_CPU_COMPACT_H

#include "batched/cpu/compact_layout.h"
#include "batched/orthogonal/cpu/partition.h"
#include "batched/orthogonal/cpu/sort.h"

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

static inline int64_t thread_bytes(const storage *s) {
    return twi_round_up(s->size * (int64_t)sizeof(vec), 2 * CACHE_LINE);
}

static inline size_t compact_workspace(const tw_context *context, const twi_run *run, storage s) {
    return (size_t)(plan_bytes(&s) + threads_for(context, run, LANES) * thread_bytes(&s));
}

/* The moves between an operand and its region. */
static inline compact_plan plan_for(twi_operand operand, region r, compact_move **moves) {
    if (!operand.data || r.cols == 0)
        return (compact_plan){0};
    const compact_plan plan =
        compact_plan_make(operand, (compact_shape){r.rows, r.cols, false}, false, *moves);
    for (int k = 0; k < plan.count; ++k)
        for (uint16_t *slot = plan.moves[k].slots; slot < plan.moves[k].slots + plan.width; ++slot)
            *slot = (uint16_t)(r.offset + (int64_t)(*slot / r.rows) * r.pitch + *slot % r.rows);
    *moves += plan.count;
    return plan;
}

/* `s` is the job's storage, or a copy whose sizes the compiler knows. */
TWI_INLINE void compact_range(const compact_job *job, const storage *s, decomposition *decompose,
                              int thread, int64_t begin, int64_t end) {
    const twi_run *run = job->run;
    const twi_operand outputs[] = {{0}, run->aux[TWI_VALUES], run->out, run->aux[TWI_RIGHT]};
    vec *memory = (vec *)(job->thread_areas + thread * thread_bytes(&job->storage));
    traffic idle =
        traffic_open((char *)memory, 0); /* the arithmetic hides the hardware's prefetch */
    for (int64_t first = begin; first < end; first += LANES) {
        const compact_chunk group = {memory, 0, (int)twi_min(LANES, end - first)};
        compact_pack(&job->plans[INPUT], matrix_of(run->a, first), group, &idle);
        const vec statuses = decompose(ONE_THREAD, run, s, memory);
        sort_results(s, memory);
        for (int which = VALUES; which < PLANS; ++which)
            if (job->plans[which].count)
                compact_unpack(&job->plans[which], matrix_of(outputs[which], first), group, &idle);
        report(run, first, group.matrices, 0);
        for (int lane = 0; vec_any(statuses != 0) && lane < group.matrices; ++lane)
            report(run, first + lane, 1, (int32_t)statuses[lane]);
    }
}

static inline tw_status compact_run(const tw_context *context, const twi_run *run, storage s,
                                    void *workspace, twi_loop_body *range) {
    compact_move *moves = workspace;
    char *areas = (char *)workspace + plan_bytes(&s);
    compact_job job = {run, s, .thread_areas = areas - (uintptr_t)areas % (2 * CACHE_LINE)};
    job.plans[INPUT] = plan_for(run->a, s.a, &moves);
    job.plans[VALUES] = plan_for(run->aux[TWI_VALUES], s.values, &moves);
    job.plans[LEFT] = plan_for(run->out, s.left, &moves);
    job.plans[RIGHT] = plan_for(run->aux[TWI_RIGHT], s.right, &moves);
    partition_run(context, run, LANES, range, &job);
    return TW_OK;
}

#endif
