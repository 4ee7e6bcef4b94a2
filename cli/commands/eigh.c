#include "cli/batched/batched.h"
#include "cli/common/cli.h"

static int run(const options *given) {
    const batched_command values = {"eigvalsh", .is_spectral = true};
    const batched_command both = {"eigh", {[2] = OPTION_EIGENVECTORS}, .is_spectral = true};
    return run_batched(has(given, OPTION_EIGENVECTORS) ? &both : &values, given);
}

const command EIGH_COMMAND = {
    .name = "eigh",
    .operands = "A ",
    .summary = "Find the eigenvalues of symmetric matrices, A = V diag(W) V'",
    .details =
        "The result is W, of shape (..., n), in rising order. Only one triangle of A is read. A\n"
        "matrix that is not finite gets NaN and exit status 1, and the others are still right.\n"
        "A complex A is Hermitian, V' is the conjugate transpose, and W is real.",
    .example = "tilework eigh a.npy -o w.npy --eigenvectors v.npy",
    .fewest_operands = 1,
    .most_operands = 1,
    .accepts = {OPTION_OUTPUT, OPTION_EIGENVECTORS, OPTION_UPPER, BATCHED_OPTIONS},
    .run = run};
