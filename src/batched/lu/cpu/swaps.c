/* LAPACK's pivots from permutations, and back. Sorting out one small permutation mispredicts a
 * branch at most steps, so there a vector lane owns a matrix, and takes n^2 / 2 selects. */
#include "batched/cpu/operand.h"
#include "batched/cpu/partition.h"
#include "core/numbers.h"

typedef loose_scalar twi_pivot;
#include "batched/lu/swaps.h"

typedef int32_t indices __attribute__((vector_size(TWI_VECTOR_BYTES)));
enum { GROUP = sizeof(indices) / sizeof(int32_t), LARGEST_IN_LANES = 2 * GROUP };

static bool has_zero_pivot(const twi_run *run, int64_t first) {
    const int64_t step = run->a.row_stride + run->a.col_stride;
    bool found = false;
    for (int64_t k = 0; k < run->n; ++k)
#pragma GCC unroll 16
        for (int lane = 0; lane < GROUP; ++lane)
            found |= twi_is_zero_pivot(matrix_of(run->a, first + lane)[k * step]);
    return found;
}

/* twi_rows_to_swaps for a group. False, with nothing written, unless every status is 0. */
static bool group_to_swaps(const twi_run *run, int64_t first) {
    const int n = (int)run->n, base = run->flags & TW_OPTION_ONE_BASED ? 1 : 0;
    const twi_operand given = run->aux[TWI_GIVEN], converted = run->aux[TWI_CONVERTED];
    indices rows[LARGEST_IN_LANES], swaps[LARGEST_IN_LANES], invalid = {0};
    for (int k = 0; k < n; ++k) {
        indices place = {0};
#pragma GCC unroll 16
        for (int lane = 0; lane < GROUP; ++lane)
            place[lane] = twi_permutation_at(&given, first + lane)[k];
        rows[k] = place;
        invalid |= (place < 0) | (place >= n);
        for (int j = 0; j < k; ++j) {
            const indices moves = place == j;
            place = (moves & swaps[j]) | (~moves & place);
            invalid |= rows[j] == rows[k];
        }
        swaps[k] = place;
    }
    if (vec_any((vec_mask)invalid != 0) || (run->info.data && has_zero_pivot(run, first)))
        return false;
    for (int k = 0; k < n; ++k)
#pragma GCC unroll 16
        for (int lane = 0; lane < GROUP; ++lane)
            twi_permutation_at(&converted, first + lane)[k] = swaps[k][lane] + base;
    report(run, first, GROUP, 0);
    return true;
}

static void convert_range(const void *job, int thread, int64_t begin, int64_t end) {
    (void)thread;
    const twi_run *run = job;
    const twi_operand *given = &run->aux[TWI_GIVEN];
    const bool in_lanes =
        given->data && !(run->flags & TWI_FROM_SWAPS) && run->n <= LARGEST_IN_LANES;
    for (int64_t first = begin; first < end; first += GROUP) {
        if (in_lanes && first + GROUP <= end && group_to_swaps(run, first))
            continue;
        for (int64_t m = first; m < twi_min(first + GROUP, end); ++m)
            report(run, m, 1,
                   twi_convert_pivots(run, m, given->data ? twi_permutation_at(given, m) : NULL,
                                      twi_permutation_at(&run->aux[TWI_CONVERTED], m)));
    }
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    (void)workspace;
    twi_partition_run(context, run, run->n <= LARGEST_IN_LANES ? GROUP : 1, convert_range, run);
    return TW_OK;
}

const twi_kernel TWI_VARIANT(twi_lu_swaps) = {.run = run_kernel};
