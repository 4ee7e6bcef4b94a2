/* Arrays to files in any dense format, all at once or a few values at a time. */
#ifndef TW_IO_FORMATS_SINK_H
#define TW_IO_FORMATS_SINK_H

#include "io/formats/file.h"
#include "io/stream/writer.h"

/* Whether the format can hold the array with its shape; if not, `error` says why. */
bool twi_format_holds(twi_format format, const twi_array *array, const char *name,
                      twi_error *error);

/* Failures show in the writer. */
typedef struct twi_sink {
    twi_writer *writer;
    twi_client *client;
    twi_format format;
    twi_array whole; /* it has data only where Matrix Market's columns must be gathered */
    int64_t total, added;

    int64_t cols, paragraph; /* values on a line, and between blank lines or 0 */
    char separator;
    char *text; /* room for printing */
    int64_t text_bytes;
} twi_sink;

/* Writes the header of a dense array that the format holds. TSV takes any, as its rows, and
 * shows complex numbers as 1+2j. */
void twi_sink_open(twi_sink *sink, twi_writer *writer, twi_format format, const twi_array *array,
                   twi_client *client);

/* Values come in row-major order. Any beyond the array's size are padding, and are dropped. */
void twi_sink_add(twi_sink *sink, const void *values, int64_t count);
void twi_sink_close(twi_sink *sink);

/* All of the above. Matrix Market also takes a list of entries. See sparse_writer.h for others. */
void twi_write(twi_writer *writer, twi_format format, const twi_array *array, twi_client *client);

#endif
