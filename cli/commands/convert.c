#include "cli/common/cli.h"
#include "cli/common/output.h"
#include "io/formats/sparse.h"

/* Block binary takes the narrowest integers that hold the values, and keeps uint32 as it is. */
static tw_dtype integer_dtype(const tw_sparse *matrix) {
    const tw_bsr arrays = tw_sparse_arrays(matrix);
    const twi_array values = {.type = twi_type_of(arrays.dtype), .data = arrays.values};
    if (values.type.kind == 'u')
        return arrays.dtype;
    for (int64_t at = 0; at < arrays.blocks; ++at)
        if (twi_array_get(&values, at) > UINT16_MAX)
            return TW_U32;
    return TW_U16;
}

/* From or to block binary. */
static int convert_blocks(const options *given, twi_array *array, twi_format format,
                          tw_context *context, tw_sparse **matrix) {
    const char *from = given->operands[0], *to = given->operands[1];
    const bool to_blocks = format_for(to, format) == TWI_BLOCKS;
    twi_error error;
    if (array->rank != 2)
        return fail(EXIT_BAD_INPUT, "%s has shape %s, but block binary holds one matrix", from,
                    twi_array_shape(array).text);
    const int own_size = array->block_size ? array->block_size : TW_DETECT_BLOCKS;
    if (!twi_array_to_sparse(array, context, from, matrix, &error))
        return fail_with(&error);
    const tw_dtype dtype = has(given, OPTION_DTYPE) ? dtype_asked(given)
                           : to_blocks              ? integer_dtype(*matrix)
                                                    : tw_sparse_arrays(*matrix).dtype;
    if (!twi_sparse_recast(matrix, context, dtype, (int)value_or(given, OPTION_BLOCKS, own_size),
                           from, &error))
        return fail_with(&error);
    return write_sparse(to, format, *matrix, given);
}

static int take_values(void *source, twi_array *values, int64_t first) {
    (void)first;
    return twi_source_take(source, values->type, values->data, *values->shape)
               ? EXIT_DONE
               : fail_with(((twi_source *)source)->reader.input.error);
}

static int convert(const options *given, twi_source *source, twi_array *array, twi_error *error) {
    const char *from = given->operands[0], *to = given->operands[1];
    const bool vectors = has(given, OPTION_VECTORS),
               to_blocks = twi_format_of_name(to) == TWI_BLOCKS;
    const bool asks_complex = twi_type_of(dtype_asked(given)).kind == 'c';
    if (!twi_source_open(source, from, TWI_AN_ARRAY, given->files, error) ||
        !twi_source_begin(source,
                          (twi_load_options){vectors ? TWI_VECTORS : TWI_EITHER,
                                             float_size_asked(given), !asks_complex,
                                             has(given, OPTION_CLEAR_PADDING)},
                          array))
        return fail_with(error);
    CLI_TRY(check_type_asked(given, input_name(from), array->type));
    const twi_type type = type_asked(given, array->type);
    if (to_blocks && type.kind == 'c' &&
        !twi_format_holds(TWI_BLOCKS, &(twi_array){.type = type}, to, error))
        return fail_with(error);
    const twi_format format = source->format;
    const bool streams = format == TWI_NPY && !to_blocks &&
                         twi_array_count(array, array->rank) > CHUNK_BYTES / array->type.size;
    if (!streams && !twi_source_finish(source, array))
        return fail_with(error);
    if (array->block_size || to_blocks) {
        tw_context *context;
        tw_sparse *matrix = NULL;
        CLI_TRY(open_device_context(TW_CPU, &context));
        const int exit_status = convert_blocks(given, array, format, context, &matrix);
        tw_sparse_destroy(matrix);
        tw_context_destroy(context);
        return exit_status;
    }
    if (has(given, OPTION_BLOCKS))
        return fail(EXIT_BAD_INPUT, "--blocks needs a block binary input or output");
    array->vectors |= vectors;
    twi_array_infer_vectors(array);
    twi_array result = *array;
    result.type = type;
    output planned;
    CLI_TRY(plan_output(to, format, &result, &planned));
    if (streams)
        return stream_output(&planned, 0, take_values, source, given);
    const bool stays_list = array->sparse && planned.format == TWI_MATRIX_MARKET;
    /* A list of integers is made dense in floats, since repeated entries add up. */
    const bool ok = stays_list
                        ? twi_array_recast_list(array, type, from, error)
                        : twi_array_to_dense(array, array->sparse ? twi_promoted(type, type) : type,
                                             from, error);
    return ok ? write_output(&planned, array, given) : fail_with(error);
}

static int run(const options *given) {
    twi_source source = {0};
    twi_array array = {0};
    twi_error error;
    const int exit_status = convert(given, &source, &array, &error);
    twi_source_close(&source);
    twi_array_free(&array);
    return exit_status;
}

const command CONVERT_COMMAND = {
    .name = "convert",
    .operands = "IN OUT ",
    .summary = "Rewrite an array in another format",
    .details = "OUT ends in .npy, .txt, .mtx, .blk, .csv or .tsv, and then .gz to compress it. A\n"
               "sparse matrix becomes dense in all but .mtx and .blk. Only .npy and .mtx hold\n"
               "complex numbers.",
    .example = "tilework convert batch.txt batch.npy",
    .fewest_operands = 2,
    .most_operands = 2,
    .accepts = {OPTION_VECTORS, OPTION_BLOCKS, OPTION_CLEAR_PADDING, OPTION_DTYPE, OPTION_DIGITS},
    .run = run};
