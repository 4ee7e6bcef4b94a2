#include "cli/batched/batched.h"
#include "cli/common/cli.h"

static int run(const options *given) {
    return run_batched(&(batched_command){"cond", .is_spectral = true}, given);
}

const command COND_COMMAND = {
    .name = "cond",
    .operands = "A ",
    .summary = "Find condition numbers in the 2-norm",
    .details =
        "A is (..., m, n), and the result has the shape of the batch. It is the largest singular\n"
        "value over the smallest, or inf if that is 0. A matrix that is not finite gets NaN and\n"
        "exit status 1.",
    .example = "tilework cond stiffness.mtx --blocks 3 -o c.npy",
    .fewest_operands = 1,
    .most_operands = 1,
    .accepts = {OPTION_OUTPUT, BATCHED_OPTIONS},
    .run = run};
