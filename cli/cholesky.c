#include "batched.h"
#include "cli.h"

static tw_status factor(tw_context *context, const options *given, tw_view a, tw_view b,
                        tw_view out, int32_t *info) {
    (void)b;
    return tw_cholesky(context, a, out, has(given, OPTION_UPPER) ? TW_UPPER : TW_LOWER, info);
}

static int run(const options *given) {
    return run_batched(&(batched_operation){false, "not positive definite", factor}, given);
}

const command CHOLESKY_COMMAND = {
    .name = "cholesky",
    .operands = "A ",
    .summary = "Factor positive definite matrices as A = LL'",
    .details =
        "Only one triangle of A is read. A matrix that is not positive definite gets a factor\n"
        "of NaN and exit status 1, and the others are still right.",
    .example = "tilework cholesky stiffness.mtx.gz --blocks 6 -o l.npy",
    .fewest_operands = 1,
    .most_operands = 1,
    .accepts = {OPTION_OUTPUT, OPTION_UPPER, OPTION_BLOCKS, OPTION_INFO, OPTION_DEVICE,
                OPTION_DTYPE, OPTION_THREADS, OPTION_DIGITS, OPTION_TIME, OPTION_JSON},
    .run = run};
