#include "cli/common/output.h"

#include <unistd.h>

#include "cli/common/cli.h"
#include "core/numbers.h"
#include "io/formats/sparse_writer.h"

/* The nearest to a format that is only read. */
static twi_format written_for(twi_format read) {
    if (read == TWI_SPARSE_NPZ || read == TWI_SPARSE_OCTAVE)
        return TWI_MATRIX_MARKET;
    return read == TWI_NPZ ? TWI_NPY : read == TWI_OCTAVE ? TWI_TSV : read;
}

twi_format format_for(const char *path, twi_format usual) {
    usual = written_for(usual);
    if (path && twi_format_of_name(path) != TWI_NO_FORMAT)
        return twi_format_of_name(path);
    const bool needs_text = !path || (is_standard_stream(path) && isatty(STDOUT_FILENO));
    return (usual == TWI_NPY || usual == TWI_BLOCKS) && needs_text ? TWI_TSV : usual;
}

twi_format sparse_format_for(const char *path, twi_format usual, const tw_bsr *sizes) {
    const twi_format format = format_for(path, usual);
    const bool is_named = path && twi_format_of_name(path) != TWI_NO_FORMAT;
    twi_error ignored;
    return is_named || twi_format_holds_sparse(format, sizes, "", &ignored) ? format : TWI_TSV;
}

int plan_output(const char *path, twi_format usual, const twi_array *array, output *planned) {
    *planned = (output){path, *array, format_for(path, usual)};
    twi_error error;
    if (twi_format_holds(planned->format, array, path ? path : "-", &error))
        return EXIT_DONE;
    /* Complex numbers in a table are only for reading by eye. */
    planned->format = array->type.kind == 'c' ? format_for(path, TWI_NPY) : TWI_TSV;
    return path && twi_format_of_name(path) != TWI_NO_FORMAT ? fail_with(&error) : EXIT_DONE;
}

int open_outputs(output *outputs, int count) {
    for (output *own = outputs; own < outputs + count; ++own) {
        if (!twi_writer_open(&own->writer, own->path ? own->path : "-", &own->error))
            return fail_with(&own->error);
        for (const output *other = outputs; other < own; ++other)
            if (twi_writers_collide(&other->writer, &own->writer))
                return fail(EXIT_BAD_INPUT, "two outputs both name %s", other->writer.name);
    }
    return EXIT_DONE;
}

/* This waits for the first values, so that a header which lies is not taken for a full disk. Text
 * has at least a digit and a space for each value. */
static int start_output(output *opened, const options *given) {
    if (opened->sink.writer)
        return EXIT_DONE;
    const twi_array *array = &opened->array;
    const double bytes = (double)twi_array_count(array, array->rank) *
                         (opened->format == TWI_NPY ? array->type.size : 2);
    opened->writer.largest_stream = 0x1p46; /* arrays grow only as their inputs do, unlike pairs */
    if (!twi_writer_has_room(&opened->writer, bytes, "the result"))
        return fail_with(&opened->error);
    twi_sink_open(&opened->sink, &opened->writer, opened->format, array, given->files);
    return EXIT_DONE;
}

int add_to_output(output *opened, const void *values, int64_t count, const options *given) {
    CLI_TRY(start_output(opened, given));
    twi_sink_add(&opened->sink, values, count);
    return opened->writer.failed ? fail_with(&opened->error) : EXIT_DONE;
}

int commit_outputs(output *outputs, int count, const options *given) {
    for (output *own = outputs; own < outputs + count; ++own) {
        if (!own->array.sparse)
            CLI_TRY(start_output(own, given));
        if (!twi_writer_finish(&own->writer))
            return fail_with(&own->error);
    }
    for (output *own = outputs; own < outputs + count; ++own)
        if (!twi_writer_commit(&own->writer))
            return fail_with(&own->error);
    return EXIT_DONE;
}

void close_outputs(output *outputs, int count) {
    for (output *own = outputs; own < outputs + count; ++own) {
        twi_sink_close(&own->sink);
        twi_writer_close(&own->writer);
    }
}

static int write_whole(output *planned, const options *given) {
    const twi_array *array = &planned->array;
    CLI_TRY(open_outputs(planned, 1));
    if (array->sparse)
        twi_write(&planned->writer, planned->format, array, given->files);
    else
        CLI_TRY(add_to_output(planned, array->data, twi_array_count(array, array->rank), given));
    return commit_outputs(planned, 1, given);
}

int write_output(output *planned, const twi_array *array, const options *given) {
    planned->array = *array;
    const int exit_status = write_whole(planned, given);
    close_outputs(planned, 1);
    return exit_status;
}

static int write_items(output *planned, twi_array *items, value_maker *fill, void *job,
                       const options *given) {
    const int64_t total = twi_array_count(&planned->array, planned->array.rank);
    items->shape[0] = 1;
    const int64_t item = twi_max(twi_array_count(items, items->rank), 1);
    items->shape[0] = twi_min(twi_max(CHUNK_BYTES / items->type.size / item, 1), total / item);
    if (!twi_array_allocate(items, "the result", &planned->error))
        return fail_with(&planned->error);
    CLI_TRY(open_outputs(planned, 1));
    for (int64_t first = 0; first < total; first += items->shape[0] * item) {
        items->shape[0] = twi_min(items->shape[0], (total - first) / item);
        CLI_TRY(fill(job, items, first));
        CLI_TRY(add_to_output(planned, items->data, items->shape[0] * item, given));
    }
    return commit_outputs(planned, 1, given);
}

int stream_output(output *planned, int item_axes, value_maker *fill, void *job,
                  const options *given) {
    const twi_array *array = &planned->array;
    twi_array items = {.type = array->type, .rank = 1 + item_axes};
    memcpy(items.shape + 1, array->shape + array->rank - item_axes,
           (size_t)item_axes * sizeof *items.shape);
    const int exit_status =
        twi_array_count(array, array->rank) < INT64_MAX
            ? write_items(planned, &items, fill, job, given)
            : fail(EXIT_BAD_INPUT, "shape %s has 2^63 or more values", twi_array_shape(array).text);
    twi_array_free(&items);
    close_outputs(planned, 1);
    return exit_status;
}

int write_sparse(const char *path, twi_format usual, const tw_sparse *matrix,
                 const options *given) {
    const tw_bsr sizes = tw_sparse_arrays(matrix);
    twi_error error;
    return twi_save_sparse(path ? path : "-", sparse_format_for(path, usual, &sizes), matrix,
                           given->files, &error)
               ? EXIT_DONE
               : fail_with(&error);
}
