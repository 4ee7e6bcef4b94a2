#include "cli/matmul/matmul.h"

#include <inttypes.h>
#include <math.h>

#include "io/formats/sparse.h"
#include "sparse/bsr.h"

/* The rule of --device auto. A GPU must save more than its start-up and the transfers cost. */
static bool gpu_pays(const multiplication *work) {
    const double terms_per_thread = 1.5e10;
    const factor *left = &work->operands.a, *right = work->operands.b;
    const tw_bsr a = tw_sparse_arrays(left->sparse), b = tw_sparse_arrays(right->sparse);
    const double m = fmax(a.block_size, b.block_size);
    const double rows = left->array.rank > 1 ? (double)left->array.shape[0] : 1;
    const double cols = right->array.rank > 1 ? (double)right->array.shape[1] : 1;
    double terms = ((double)a.blocks * cols + (double)b.blocks * rows) * m * m;
    double entries = (double)right->array.shape[0] * (left->sparse ? cols : rows) + rows * cols;
    if (left->sparse && right->sparse) {
        double products = 0;
        for (int64_t row = 0, count = twi_block_rows(&a); row < count; ++row)
            products += (double)products_in_row(&a, &b, row);
        terms = products * m * m * fmax(m, 4);
        entries = fmin(products * m * m, rows * cols);
    }
    entries += (double)(a.blocks + b.blocks) * m * m;
    const double bytes = entries * (double)tw_dtype_size(twi_result_dtype(work->operands.dtype));
    return GPU_START_SECONDS + bytes / GPU_TRANSFER_RATE <
           terms / terms_per_thread / cpu_threads(work->given);
}

int move_matrix(tw_sparse **matrix, tw_context *to, const char *name) {
    const tw_bsr arrays = tw_sparse_arrays(*matrix);
    twi_error error;
    return twi_sparse_recast(matrix, to, arrays.dtype, arrays.block_size, name, &error)
               ? EXIT_DONE
               : fail_with(&error);
}

static int multiply(multiplication *work, int device) {
    const options *given = work->given;
    factors *operands = &work->operands;
    if (device != DEVICE_AUTO) { /* the first wait starts a GPU, while the files are being read */
        CLI_TRY(open_context(given, device, false, &work->context));
        CLI_TRY(check_call(work->context, tw_context_synchronize(work->context)));
    }
    lap(&work->watch, START);
    CLI_TRY(finish_reading(given, operands));
    work->watch.seconds[READ] = fmax(operands->a.seconds, operands->b->seconds);
    skip_lap(&work->watch);
    if (device == DEVICE_AUTO)
        CLI_TRY(open_context(given, device,
                             are_dense(operands) ? gpu_pays_for_arrays(work) : gpu_pays(work),
                             &work->context));
    lap(&work->watch, START);
    const bool both_sparse = operands->a.sparse && operands->b->sparse;
    if (!both_sparse &&
        (has(given, OPTION_PATH) || has(given, OPTION_EXPLAIN) || has(given, OPTION_PANEL)))
        return fail(EXIT_BAD_INPUT, "--path, --explain and --panel need two sparse operands");
    if ((!are_dense(operands) || operands->dtype == TW_BOOL) &&
        (has(given, OPTION_ALPHA) || has(given, OPTION_ADD)))
        return fail(
            EXIT_BAD_INPUT,
            "--alpha, --beta and --add are for dense numbers, not for Boolean or sparse operands");
    if (!are_dense(operands) && has(given, OPTION_VECTORS))
        return fail(EXIT_BAD_INPUT, "--vectors needs two dense operands");
    CLI_TRY(both_sparse           ? multiply_by_row_ranges(work)
            : are_dense(operands) ? multiply_arrays(work)
                                  : multiply_with_dense(work));
    report_times(&work->watch, given, tw_context_device(work->context));
    if (has(given, OPTION_JSON) && are_dense(operands))
        puts("}");
    else if (has(given, OPTION_JSON))
        printf(", \"blocks\": %" PRId64 ", \"saturated\": %" PRId64 "}\n", work->blocks,
               work->saturated);
    return EXIT_DONE;
}

static int run(const options *given) {
    CLI_TRY(check_json_alone(given, OPTION_OUTPUT));
    if (value_or(given, OPTION_BLOCKS, 1) > TW_MAX_BLOCK_SIZE)
        return fail(EXIT_BAD_INPUT, "--blocks must be 1 to %d in a product", TW_MAX_BLOCK_SIZE);
    multiplication work = {.given = given, .watch = start_stopwatch()};
    if (has(given, OPTION_BETA) && !has(given, OPTION_ADD))
        return fail(EXIT_BAD_INPUT, "--beta scales the array of --add, which is missing");
    if (is_standard_stream(given->text[OPTION_ADD]) &&
        (is_standard_stream(given->operands[0]) || is_standard_stream(given->operands[1])))
        return fail(EXIT_BAD_INPUT, "standard input cannot give both an operand and --add");
    CLI_TRY(scalar_asked(given, OPTION_ALPHA, 1, &work.operands.alpha));
    CLI_TRY(scalar_asked(given, OPTION_BETA, has(given, OPTION_ADD), &work.operands.beta));
    int device;
    start_reading(given, &work.operands);
    int exit_status = device_asked(given, &device);
    if (!exit_status)
        exit_status = multiply(&work, device);
    free_factors(&work.operands);
    free_staged(&work.staged, work.context);
    tw_context_destroy(work.context);
    return exit_status;
}

const command MATMUL_COMMAND = {
    .name = "matmul",
    .operands = "A B ",
    .summary = "Multiply dense, sparse or Boolean matrices",
    .details =
        "Two dense arrays give alpha A B + beta C, with vectors and batches as in numpy.matmul.\n"
        "Two block binary files of uint16 give uint32, exact up to 2^32 - 1, where sums saturate.\n"
        "Two Boolean .npy arrays give the Boolean product. Any other product with a sparse "
        "operand\n"
        "is in f64, or in the type of --dtype. Only dense products may be complex.",
    .example = "tilework matmul a.npy b.npy -o c.npy",
    .fewest_operands = 2,
    .most_operands = 2,
    .accepts = {OPTION_OUTPUT, OPTION_PRECISION, OPTION_ALPHA, OPTION_BETA, OPTION_ADD,
                OPTION_VECTORS, OPTION_BLOCKS, OPTION_PATH, OPTION_EXPLAIN, OPTION_PANEL,
                OPTION_DEVICE, OPTION_DTYPE, OPTION_THREADS, OPTION_DIGITS, OPTION_TIME,
                OPTION_JSON},
    .run = run};
