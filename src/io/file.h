/* Arrays from and to files in any supported format. docs/formats.md describes the formats. */
#ifndef TW_IO_FILE_H
#define TW_IO_FILE_H

#include "io/array.h"
#include "io/reader.h"
#include "io/writer.h"

typedef enum twi_format {
    TWI_NO_FORMAT,
    TWI_NPY,
    TWI_BATCH_TEXT,
    TWI_MATRIX_MARKET,
    TWI_CSV,
    TWI_TSV,
    TWI_BLOCKS
} twi_format;

/* Batch text has one header for both matrices and vectors. */
typedef enum twi_content { TWI_EITHER, TWI_MATRICES, TWI_VECTORS } twi_content;

typedef struct twi_load_options {
    twi_content content;
    int float_size;    /* that text is parsed to, or 0 for the format's default */
    bool keeps_blocks; /* a block binary file gives its records, and not a list of entries */
} twi_load_options;

/* A file whose format has been recognised by its content. */
typedef struct twi_source {
    twi_reader reader;
    twi_format format;
} twi_source;

/* A source that opened is closed with twi_reader_close. If reading fails, the array holds nothing.
 */
bool twi_source_open(twi_source *source, const char *path, twi_error *error);
bool twi_source_read(twi_source *source, twi_load_options options, twi_array *array);

/* The same for a graph. Any text that could be a list of edges, even an empty one, is TWI_TSV. */
bool twi_graph_source_open(twi_source *source, const char *path, twi_error *error);

/* Opens, reads and closes. */
bool twi_load(const char *path, twi_load_options options, twi_array *array, twi_format *format,
              twi_error *error);

twi_format twi_format_of_name(const char *path);

/* Whether the format can hold the array with its shape; if not, `error` says why. */
bool twi_format_holds(twi_format format, const twi_array *array, const char *name,
                      twi_error *error);

/* Writes an array that the format holds; TSV also takes any dense one, as its rows. Only Matrix
 * Market takes a list of entries. See sparse_writer.h for block binary. */
void twi_write(twi_writer *writer, twi_format format, const twi_array *array, int digits);

#endif
