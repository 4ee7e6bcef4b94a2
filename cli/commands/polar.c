#include "cli/batched/batched.h"
#include "cli/common/cli.h"

static int run(const options *given) {
    const batched_command polar = {"polar", {[2] = OPTION_STRETCH}, .is_spectral = true};
    return run_batched(&polar, given);
}

const command POLAR_COMMAND = {
    .name = "polar",
    .operands = "A ",
    .summary = "Find the nearest orthogonal matrices, A = UP",
    .details =
        "The result is U. P is symmetric and positive semidefinite, but with --proper it may have\n"
        "one negative eigenvalue. A matrix that is not finite gets NaN and exit status 1.\n"
        "For complex A, U is unitary and P is Hermitian, and --proper is refused.",
    .example = "tilework polar f.npy --proper -o r.npy --stretch p.npy",
    .fewest_operands = 1,
    .most_operands = 1,
    .accepts = {OPTION_OUTPUT, OPTION_STRETCH, OPTION_PROPER, BATCHED_OPTIONS},
    .run = run};
