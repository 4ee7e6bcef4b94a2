#include "cli/batched/batched.h"
#include "cli/common/cli.h"

static int run(const options *given) { return run_batched(&(batched_command){"cholesky"}, given); }

const command CHOLESKY_COMMAND = {
    .name = "cholesky",
    .operands = "A ",
    .summary = "Factor positive definite matrices as A = LL'",
    .details =
        "Only one triangle of A is read. A matrix that is not positive definite gets a factor\n"
        "of NaN and exit status 1, and the others are still right. A complex A is Hermitian,\n"
        "and L' is the conjugate transpose.",
    .example = "tilework cholesky stiffness.mtx.gz --blocks 6 -o l.npy",
    .fewest_operands = 1,
    .most_operands = 1,
    .accepts = {OPTION_OUTPUT, OPTION_UPPER, OPTION_BLOCK_SIZES, BATCHED_OPTIONS},
    .run = run};
