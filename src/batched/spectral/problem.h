/* One matrix of a job, as the steps see it. Their file first includes its device's lanes, which
 * work on an item together: a warp, or one CPU thread with its vectors. That gives:
 *
 *   lane_vector: a double in each of WIDTH lanes, with arithmetic and comparisons.
 *   load, store: neighbours in memory, which are read past the end of a range.
 *   splat, counted: the same number in each lane; and first, first + 1, ...
 *   pick: by a comparison, which is a lane_truth.
 *   sum_of, product_of, largest_of: over the lanes.
 *   TWI_EACH: a loop over single numbers that the lanes share out.
 *   sum_across, largest_across: of what the lanes have found in such a loop.
 *   multiply_tile: dots = A^T conj(down) and sums = A conj(across), for those that are given. With
 *     both, the sums are those of A's mirror image, conj(A) conj(across). It may take a few more
 *     columns.
 *   is_first_lane, sync_lanes. */
#ifndef TW_BATCHED_SPECTRAL_PROBLEM_H
#define TW_BATCHED_SPECTRAL_PROBLEM_H

#include <float.h>

#include "batched/spectral/job.h"

enum { SCRATCH = 2 * TWI_PANEL_COLUMNS };

typedef struct problem {
    const twi_spectral_job *job;
    int64_t index;
    double *memory;
    double *scratch; /* SCRATCH for each part, which the lanes share */
} problem;

/* The entries of TWI_SCALARS. The first entry of a reflector's column waits in two places in turn.
 */
enum { HAS_FAILED, EXPONENT, LEADING_ENTRIES };

TWI_STEP double *column_in(problem p, twi_columns x, int64_t j) {
    return p.memory + x.offset + j * x.pitch;
}

TWI_STEP double *list_of(problem p, int list) { return column_in(p, p.job->lists, list); }

/* Zeroes the lanes outside [begin, end), whose first has that index. */
TWI_STEP lane_vector within(lane_vector value, int index, int begin, int end) {
    return pick((counted(index) >= begin) & (counted(index) < end), value, splat(0));
}

#endif
