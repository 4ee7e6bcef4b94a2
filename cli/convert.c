#include "cli.h"
#include "output.h"

static int convert(const options *given, twi_array *array) {
    const char *from = given->operands[0], *to = given->operands[1];
    const bool vectors = has(given, OPTION_VECTORS);
    const int size = float_size_asked(given);
    twi_error error;
    twi_format format;
    if (!twi_load(from, (twi_load_options){vectors ? TWI_VECTORS : TWI_EITHER, size}, array,
                  &format, &error))
        return fail_with(&error);
    array->vectors |= vectors;
    twi_array_infer_vectors(array);
    output planned;
    CLI_TRY(plan_output(to, format, array, &planned));
    const bool changes = array->sparse ? planned.format != TWI_MATRIX_MARKET : size != 0;
    if (changes && !twi_array_to_floats(array, size ? size : array->type.size, from, &error))
        return fail_with(&error);
    return write_outputs(&planned, 1, given);
}

static int run(const options *given) {
    twi_array array;
    const int exit_status = convert(given, &array);
    twi_array_free(&array);
    return exit_status;
}

const command CONVERT_COMMAND = {
    .name = "convert",
    .operands = "IN OUT ",
    .summary = "Rewrite an array in another format",
    .details = "OUT ends in .npy, .txt, .mtx, .csv or .tsv, and then .gz to compress it. A sparse\n"
               "matrix becomes dense in all but .mtx.",
    .example = "tilework convert batch.txt batch.npy",
    .fewest_operands = 2,
    .most_operands = 2,
    .accepts = {OPTION_VECTORS, OPTION_DTYPE, OPTION_DIGITS},
    .run = run};
