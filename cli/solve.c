#include "batched.h"
#include "cli.h"

static tw_status solve(tw_context *context, const options *given, tw_view a, tw_view b, tw_view x,
                       int32_t *info) {
    const tw_triangle triangle = has(given, OPTION_UPPER) ? TW_UPPER : TW_LOWER;
    return has(given, OPTION_FACTORED)
               ? tw_cholesky_solve_factored(context, a, b, x, triangle, info)
               : tw_cholesky_solve(context, a, b, x, triangle, info);
}

static int run(const options *given) {
    /* Cholesky reads half of A, so it must never be assumed. */
    if (!has(given, OPTION_METHOD))
        return fail(EXIT_BAD_INPUT, "LU with pivoting, the default method, is not in this version; "
                                    "for positive definite matrices add --method cholesky");
    const char *failure = has(given, OPTION_FACTORED) ? "singular or NaN" : "not positive definite";
    return run_batched(&(batched_operation){true, failure, solve}, given);
}

const command SOLVE_COMMAND = {
    .name = "solve",
    .operands = "A B ",
    .summary = "Solve the systems AX = B",
    .details =
        "A is (..., n, n). B is (..., n, k), or one vector, or with --vectors (..., n). Batch\n"
        "axes broadcast. A failed system gets a solution of NaN and exit status 1.",
    .example = "tilework solve a.npy b.npy --vectors --method cholesky -o x.npy",
    .fewest_operands = 2,
    .most_operands = 2,
    .accepts = {OPTION_OUTPUT, OPTION_METHOD, OPTION_VECTORS, OPTION_FACTORED, OPTION_UPPER,
                OPTION_BLOCKS, OPTION_INFO, OPTION_DEVICE, OPTION_DTYPE, OPTION_THREADS,
                OPTION_DIGITS, OPTION_TIME, OPTION_JSON},
    .run = run};
