#include "io/formats/file.h"

#include "io/formats/bare_numbers.h"
#include "io/formats/formats.h"
#include "io/formats/sparse.h"

bool twi_source_open(twi_source *source, const char *path, twi_expected expected,
                     twi_client *client, twi_error *error) {
    *source = (twi_source){0};
    return twi_reader_open(&source->reader, path, twi_is_block_binary, client, error) &&
           twi_recognise(&source->reader, path, expected, &source->format);
}

void twi_source_close(twi_source *source) {
    if (source->reader.input.name)
        twi_reader_close(&source->reader);
    twi_array_free(&source->npy.slab);
}

static bool read_whole(twi_source *source, int size, twi_load_options options, twi_array *array) {
    twi_reader *reader = &source->reader;
    if (source->format == TWI_MATRIX_MARKET)
        return twi_read_matrix_market(reader, size, array);
    if (source->format == TWI_NPZ || source->format == TWI_OCTAVE) {
        const bool is_npz = source->format == TWI_NPZ;
        const bool ok = is_npz ? twi_read_npz(reader, options.float_size, array)
                               : twi_read_octave(reader, size, array);
        if (array->sparse)
            source->format = is_npz ? TWI_SPARSE_NPZ : TWI_SPARSE_OCTAVE;
        return ok;
    }
    if (source->format != TWI_BLOCKS)
        return twi_read_table(source, size, array);
    if (!twi_read_block_binary(reader, array))
        return false;
    if (options.clears_padding)
        twi_clear_record_padding(array);
    return options.keeps_blocks || reader->input.failed ||
           twi_array_list_entries(array, reader->input.name, reader->input.error);
}

bool twi_source_begin(twi_source *source, twi_load_options options, twi_array *array) {
    if (!source->text.is_column && (source->format == TWI_BATCH_TEXT || source->format == TWI_CSV ||
                                    source->format == TWI_TSV))
        twi_weigh_header(source, options.content);
    const int usual = source->format == TWI_BATCH_TEXT ? sizeof(float) : sizeof(double);
    const int size = options.float_size ? options.float_size : usual;
    *array = (twi_array){0};
    source->is_pending = source->format == TWI_NPY || source->format == TWI_BATCH_TEXT;
    const bool ok = !source->is_pending ? read_whole(source, size, options, array)
                    : source->format == TWI_NPY
                        ? twi_begin_npy(source)
                        : twi_begin_batch_text(source, options.content, size);
    if (source->is_pending)
        *array = source->header;
    else
        twi_reader_release(&source->reader);
    return ok && !source->reader.input.failed;
}

bool twi_source_finish(twi_source *source, twi_array *array) {
    if (!source->is_pending)
        return true;
    source->is_pending = false;
    return (source->format == TWI_NPY ? twi_finish_npy : twi_finish_batch_text)(source, array) &&
           !source->reader.input.failed;
}

/* Batch text is real. Going backwards, no value is overwritten before it has been widened. */
static bool take_text(twi_source *source, twi_type type, void *to, int64_t count) {
    twi_array parts = {.type = twi_part_type(type), .data = to};
    if (!twi_take_batch_text(source, parts.type.size, to, count))
        return false;
    for (int64_t at = type.kind == 'c' ? count - 1 : -1; at >= 0; --at) {
        twi_array_set(&parts, 2 * at, twi_array_get(&parts, at));
        twi_array_set(&parts, 2 * at + 1, 0);
    }
    return true;
}

bool twi_source_take(twi_source *source, twi_type type, void *to, int64_t count) {
    return (source->format == TWI_NPY ? twi_take_npy : take_text)(source, type, to, count) &&
           !source->reader.input.failed;
}

bool twi_load(const char *path, twi_load_options options, twi_client *client, twi_array *array,
              twi_format *format, twi_error *error) {
    twi_source source;
    *array = (twi_array){0};
    const bool ok = twi_source_open(&source, path, TWI_AN_ARRAY, client, error) &&
                    twi_source_begin(&source, options, array) && twi_source_finish(&source, array);
    *format = source.format;
    twi_source_close(&source);
    if (!ok)
        twi_array_free(array);
    return ok;
}
