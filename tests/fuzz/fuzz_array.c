/* Reads any bytes as an array. One that is accepted must stream to the same values, and must come
 * back the same after it has been written. */
#include <complex.h>
#include <math.h>

#include "core/numbers.h"
#include "harness.h"
#include "io/formats/sink.h"
#include "io/formats/sparse.h"

enum { LARGEST_SIDE = 1 << 16 };

static bool is_same_part(double a, double b) { return a == b || (isnan(a) && isnan(b)); }

static bool is_same(const twi_array *one, int64_t i, const twi_array *other, int64_t j) {
    const twi_complex a = twi_array_get_scalar(one, i), b = twi_array_get_scalar(other, j);
    return is_same_part(creal(a), creal(b)) && is_same_part(cimag(a), cimag(b));
}

static void compare_streamed(const twi_array *whole) {
    enum { PIECE = 5 };
    twi_source source;
    twi_array header;
    const twi_load_options how = {.content = whole->vectors ? TWI_VECTORS : TWI_MATRICES};
    REQUIRE(opens(&source, TWI_AN_ARRAY) && twi_source_begin(&source, how, &header));
    twi_complex room[PIECE];
    const twi_array piece = {.type = header.type, .data = room};
    for (int64_t at = 0, total = twi_array_count(whole, whole->rank); at < total; ++at) {
        REQUIRE(at % PIECE ||
                twi_source_take(&source, piece.type, room, twi_min(PIECE, total - at)));
        REQUIRE(is_same(&piece, at % PIECE, whole, at));
    }
    twi_source_close(&source);
}

static void compare_rewritten(const twi_array *array) {
    twi_writer writer;
    twi_array again;
    twi_format format;
    REQUIRE(twi_writer_open(&writer, path, &error));
    twi_write(&writer, FUZZED_FORMAT, array, &client);
    REQUIRE(twi_writer_finish(&writer) && twi_writer_commit(&writer));
    twi_writer_close(&writer);
    REQUIRE(twi_load(path, (twi_load_options){0}, &client, &again, &format, &error));
    const int64_t count = twi_array_count(array, array->rank);
    REQUIRE(format == FUZZED_FORMAT && twi_array_count(&again, again.rank) == count);
    for (int64_t at = 0; at < count; ++at)
        REQUIRE(is_same(&again, at, array, at));
    twi_array_free(&again);
}

/* Indices and padding are checked only when a matrix is made of them. */
static void assemble(twi_array *array) {
    tw_context *context;
    tw_sparse *matrix = NULL;
    if (array->shape[0] > LARGEST_SIDE && array->shape[0] <= INT32_MAX)
        return;
    REQUIRE(tw_context_create(TW_CPU, &context) == TW_OK);
    succeeds(twi_array_to_sparse_pattern(array, context, path, &matrix, &error));
    tw_sparse_destroy(matrix);
    tw_context_destroy(context);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    twi_source source;
    twi_array array = {0};
    write_file(data, size);
    const bool is_read =
        opens(&source, TWI_AN_ARRAY) &&
        succeeds(twi_source_begin(&source, (twi_load_options){.keeps_blocks = true}, &array) &&
                 twi_source_finish(&source, &array));
    twi_source_close(&source);
    if (is_read && is_fuzzed(source.format) &&
        (FUZZED_FORMAT == TWI_NPY || FUZZED_FORMAT == TWI_BATCH_TEXT))
        compare_streamed(&array);
    if (is_read && array.sparse)
        assemble(&array);
    else if (is_read && is_fuzzed(source.format) &&
             FUZZED_FORMAT < TWI_NPZ) /* the later ones are only read */
        compare_rewritten(&array);
    twi_array_free(&array);
    return 0;
}
