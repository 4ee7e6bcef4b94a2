#include "cli/batched/batched.h"
#include "cli/common/cli.h"

/* Factors without their permutations would give a wrong answer in silence. */
static int check_permutations(const options *given) {
    const method chosen = method_asked(given);
    const bool from_lu = has(given, OPTION_FACTORED) && chosen < METHOD_CHOLESKY;
    if (!from_lu && (has(given, OPTION_ROWS) || has(given, OPTION_COLS)))
        return fail(EXIT_BAD_INPUT, "--rows and --cols go with --factored and LU factors");
    if (from_lu && chosen != METHOD_UNPIVOTED && !has(given, OPTION_ROWS))
        return fail(
            EXIT_BAD_INPUT,
            "--factored needs --rows for the output of lu, or --method "
            "cholesky for that of cholesky, or --method unpivoted for that of lu --pivot none");
    if (from_lu && chosen == METHOD_COMPLETE && !has(given, OPTION_COLS))
        return fail(EXIT_BAD_INPUT, "--factored needs --cols too after complete pivoting");
    return EXIT_DONE;
}

static int run(const options *given) {
    CLI_TRY(check_triangle(given));
    CLI_TRY(check_permutations(given));
    const method chosen = method_asked(given);
    const bool is_factored = has(given, OPTION_FACTORED);
    if (chosen == METHOD_TRIANGULAR && is_factored)
        return fail(EXIT_BAD_INPUT, "--factored does not go with --method triangular");
    if (chosen != METHOD_TRIANGULAR && has(given, OPTION_UNIT_DIAGONAL))
        return fail(EXIT_BAD_INPUT, "--unit-diagonal needs --method triangular");
    if (is_factored && chosen != METHOD_CHOLESKY)
        return run_batched(
            &(batched_command){"lu_solve_factored", {[2] = OPTION_ROWS, OPTION_COLS}}, given);
    return run_batched(
        &(batched_command){is_factored ? "cholesky_solve_factored" : solve_named(chosen)}, given);
}

const command SOLVE_COMMAND = {
    .name = "solve",
    .operands = "A B ",
    .summary = "Solve the systems AX = B",
    .details =
        "A is (..., n, n). B is (..., n, k), or one vector, or with --vectors (..., n). Batch\n"
        "axes broadcast. A failed system gets a solution of NaN and exit status 1.\n"
        "--method unpivoted is for matrices that need no exchanges, as diagonally dominant ones.",
    .example = "tilework solve a.npy b.npy --vectors -o x.npy",
    .fewest_operands = 2,
    .most_operands = 2,
    .accepts = {OPTION_OUTPUT, OPTION_SOLVE_METHOD, OPTION_VECTORS, OPTION_TRANSPOSE,
                OPTION_CONJUGATE, OPTION_FACTORED, OPTION_ROWS, OPTION_COLS, OPTION_UPPER,
                OPTION_UNIT_DIAGONAL, OPTION_BLOCK_SIZES, BATCHED_OPTIONS},
    .run = run};
