#include "cli/batched/batched.h"
#include "cli/common/cli.h"

static int run(const options *given) {
    CLI_TRY(check_triangle(given));
    const bool is_definite = method_asked(given) == METHOD_CHOLESKY;
    return run_batched(&(batched_command){is_definite ? "cholesky_inverse" : "lu_inverse"}, given);
}

const command INVERSE_COMMAND = {
    .name = "inverse",
    .operands = "A ",
    .summary = "Invert matrices",
    .details =
        "A singular matrix gets an inverse of NaN and exit status 1, and the others are still\n"
        "right. To solve systems, tilework solve is faster and more accurate.",
    .example = "tilework inverse jacobian.mtx --blocks 4 -o preconditioner.npy",
    .fewest_operands = 1,
    .most_operands = 1,
    .accepts = {OPTION_OUTPUT, OPTION_METHOD, OPTION_UPPER, OPTION_BLOCK_SIZES, BATCHED_OPTIONS},
    .run = run};
