#include "cli/batched/batched.h"
#include "cli/common/cli.h"

static int run(const options *given) {
    const batched_command values = {"svdvals", .is_spectral = true};
    const batched_command both = {
        "svd", {[1] = OPTION_LEFT, [3] = OPTION_RIGHT}, .is_spectral = true};
    return run_batched(has(given, OPTION_LEFT) || has(given, OPTION_RIGHT) ? &both : &values,
                       given);
}

const command SVD_COMMAND = {
    .name = "svd",
    .operands = "A ",
    .summary = "Find singular values, A = U diag(S) Vh",
    .details =
        "A is (..., m, n). With p = min(m, n), the result S is (..., p), in falling order, U is\n"
        "(..., m, p) and Vh is (..., p, n). A matrix that is not finite gets NaN and exit status "
        "1.",
    .example = "tilework svd a.npy -o s.npy --left u.npy --right vh.npy",
    .fewest_operands = 1,
    .most_operands = 1,
    .accepts = {OPTION_OUTPUT, OPTION_LEFT, OPTION_RIGHT, BATCHED_OPTIONS},
    .run = run};
