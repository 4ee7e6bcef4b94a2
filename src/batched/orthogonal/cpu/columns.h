/* The driver of the CPU kernels for eigenvalues and the SVD at any size. A thread owns a matrix,
 * and works on a copy with vectors down its columns. */
#ifndef TW_BATCHED_ORTHOGONAL_CPU_COLUMNS_H
#define TW_BATCHED_ORTHOGONAL_CPU_COLUMNS_H

#include "batched/cpu/partition.h"
#include "batched/orthogonal/cpu/sort.h"
#include "batched/orthogonal/cpu/tile_copy.h"
#include "batched/orthogonal/decompose.h"

typedef struct columns_job {
    const twi_run *run;
    storage storage;
    char *thread_areas;
} columns_job;

static inline int64_t thread_bytes(const storage *s) {
    return twi_round_up(s->size * (int64_t)sizeof(real), CACHE_LINE);
}

static inline size_t columns_workspace(const tw_context *context, const twi_run *run) {
    const storage s = storage_for(run, (int)run->m, (int)run->n);
    return (size_t)twi_product(twi_partition_threads(context, run, 1, twi_spectral_cost(run)),
                               thread_bytes(&s));
}

TWI_INLINE void store_values(const real *memory, region r, twi_operand operand, int64_t index) {
    for (int64_t i = 0; operand.data && r.cols && i < r.rows; ++i)
        real_matrix_of(operand, index)[i * operand.row_stride] = memory[r.offset + i];
}

static void columns_range(const void *argument, int thread, int64_t begin, int64_t end) {
    const columns_job *job = argument;
    const twi_run *run = job->run;
    const storage s = job->storage;
    real *memory = (real *)(job->thread_areas + thread * thread_bytes(&s));
    for (int64_t index = begin; index < end; ++index) {
        move_tile(true, tile_of(memory, s.a), run->a, index);
        report(run, index, 1, (int32_t)decompose(ONE_THREAD, run, &s, memory));
        sort_results(&s, memory);
        store_values(memory, s.values, run->aux[TWI_VALUES], index);
        move_tile(false, tile_of(memory, s.left), run->out, index);
        move_tile(false, tile_of(memory, s.right), run->aux[TWI_RIGHT], index);
    }
}

static tw_status columns_run(tw_context *context, const twi_run *run, void *workspace) {
    const columns_job job = {run, storage_for(run, (int)run->m, (int)run->n), workspace};
    twi_partition_by_cost(context, run, 1, twi_spectral_cost(run), columns_range, &job);
    return TW_OK;
}

#endif
