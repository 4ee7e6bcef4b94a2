/* CPU QR and least squares for any size. A thread owns a matrix, and works on a copy with vectors
 * down its columns. Bound by the loads and stores of the cache that holds it. */
#include "batched/cpu/partition.h"
#include "batched/orthogonal/cpu/tile_copy.h"
#include "batched/qr/algorithm.h"
#include "batched/qr/least_norm.h"

struct mover {
    const twi_run *run;
    int64_t index;
    bool is_deferred;
};

static void move_columns(bool loads, const mover *moves, int slot, tile own, int64_t first) {
    twi_operand operand = moves->run->operands[slot];
    operand.data = (loose_scalar *)operand.data + first * operand.col_stride;
    if (loads)
        move_tile(true, own, operand, moves->index);
    else
        move_tile(false, own, operand, moves->index);
}

TWI_INLINE void load_tile(thread_group group, const mover *moves, int slot, tile to,
                          int64_t first) {
    (void)group;
    move_columns(true, moves, slot, to, first);
}

TWI_INLINE void store_tile(thread_group group, const mover *moves, int slot, tile from,
                           int64_t first) {
    (void)group;
    move_columns(false, moves, slot, from, first);
}

TWI_INLINE void report_outcome(thread_group group, const mover *moves, number status, number rank) {
    (void)group;
    twi_report_outcome(moves->run, moves->index, (int32_t)status, (int32_t)rank);
}

TWI_INLINE bool defer_unless(thread_group group, mover *moves, truth keeps) {
    (void)group;
    moves->is_deferred = !keeps;
    return keeps;
}

typedef struct job {
    const twi_run *run;
    char *thread_areas;
} job;

static int64_t thread_bytes(const twi_run *run) {
    return twi_round_up(numbers_for(run) * (int64_t)sizeof(real), CACHE_LINE);
}

static size_t workspace_of(const tw_context *context, const twi_run *run) {
    return (size_t)twi_product(twi_partition_threads(context, run, 1, twi_qr_cost(run)),
                               thread_bytes(run));
}

static __attribute__((noinline)) void solve_deferred(const mover *moves, real *memory) {
    const least_norm_storage s = least_norm_storage_for(moves->run);
    run_least_norm(ONE_THREAD, moves->run, &s, memory, moves);
}

static void run_range(const void *argument, int thread, int64_t begin, int64_t end) {
    const job *work = argument;
    const qr_storage s = qr_storage_for(work->run);
    real *memory = (real *)(work->thread_areas + thread * thread_bytes(work->run));
    for (int64_t index = begin; index < end; ++index) {
        mover moves = {work->run, index, false};
        run_qr(ONE_THREAD, work->run, &s, memory, &moves);
        if (moves.is_deferred)
            solve_deferred(&moves, memory);
    }
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    twi_partition_by_cost(context, run, 1, twi_qr_cost(run), run_range, &(job){run, workspace});
    return TW_OK;
}

const twi_kernel TWI_VARIANT(twi_qr_columns) = {run_kernel, .workspace = workspace_of};
