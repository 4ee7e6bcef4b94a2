#include <math.h>
#include <stdlib.h>

#include "cli/batched/batched.h"
#include "cli/common/cli.h"

/* NaN unless --tolerance is absent or a number of at least 0. */
static double tolerance_asked(const options *given) {
    if (!has(given, OPTION_TOLERANCE))
        return TW_DEFAULT_TOLERANCE;
    char *end;
    const double tolerance = strtod(given->text[OPTION_TOLERANCE], &end);
    return !*end && tolerance >= 0 ? tolerance : NAN;
}

static int run(const options *given) {
    if (has(given, OPTION_RANK) && method_asked(given) != METHOD_COMPLETE)
        return fail(EXIT_BAD_INPUT, "--rank needs --pivot complete");
    if (has(given, OPTION_TOLERANCE) && !has(given, OPTION_RANK))
        return fail(EXIT_BAD_INPUT, "--tolerance needs --rank");
    if (isnan(tolerance_asked(given)))
        return fail(EXIT_BAD_INPUT, "--tolerance must be a number of at least 0, not '%s'",
                    given->text[OPTION_TOLERANCE]);
    const batched_command lu = {"lu",
                                {[2] = OPTION_ROWS, OPTION_COLS},
                                .then = "lu_rank",
                                OPTION_RANK,
                                tolerance_asked(given)};
    return run_batched(&lu, given);
}

const command LU_COMMAND = {
    .name = "lu",
    .operands = "A ",
    .summary = "Factor matrices as A[rows][:, cols] = LU",
    .details = "L and U share one matrix, and L's unit diagonal is implied. Keep --rows, and with\n"
               "complete pivoting --cols, to solve later. A singular matrix is no failure.\n"
               "--pivot none is for matrices that need no exchanges, as diagonally dominant ones.",
    .example = "tilework lu a.npy --pivot complete -o lu.npy --rows p.npy --cols q.npy",
    .fewest_operands = 1,
    .most_operands = 1,
    .accepts = {OPTION_OUTPUT, OPTION_PIVOT, OPTION_ROWS, OPTION_COLS, OPTION_RANK,
                OPTION_TOLERANCE, OPTION_BLOCK_SIZES, BATCHED_OPTIONS},
    .run = run};
