#include "cli/batched/batched.h"
#include "cli/common/cli.h"

static int run(const options *given) {
    const bool takes_logarithms = has(given, OPTION_LOG);
    if (has(given, OPTION_SIGN) && !takes_logarithms)
        return fail(EXIT_BAD_INPUT, "--sign needs --log");
    return run_batched(
        &(batched_command){takes_logarithms ? "log_determinant" : "determinant",
                           {[2] = OPTION_SIGN},
                           .writes_pairs = takes_logarithms && !has(given, OPTION_SIGN)},
        given);
}

const command DET_COMMAND = {
    .name = "det",
    .operands = "A ",
    .summary = "Find determinants",
    .details =
        "The result has the shape of the batch, and with --log one more axis of two. A singular\n"
        "matrix is no failure: it has the determinant 0, the sign 0 and the logarithm -inf.\n"
        "A complex sign has magnitude 1. With --sign, the result is just the real logarithms.",
    .example = "tilework det a.npy --log -o d.npy",
    .fewest_operands = 1,
    .most_operands = 1,
    .accepts = {OPTION_OUTPUT, OPTION_LOG, OPTION_SIGN, OPTION_PIVOT, OPTION_BLOCK_SIZES,
                BATCHED_OPTIONS},
    .run = run};
