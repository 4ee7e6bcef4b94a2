/* Arrays from files in any supported format. docs/formats.md describes the formats. */
#ifndef TW_IO_FORMATS_FILE_H
#define TW_IO_FORMATS_FILE_H

#include "io/array.h"
#include "io/text/numerals.h"

typedef enum twi_format {
    TWI_NO_FORMAT,
    TWI_NPY,
    TWI_BATCH_TEXT,
    TWI_MATRIX_MARKET,
    TWI_CSV,
    TWI_TSV,
    TWI_BLOCKS,
    /* These are only read. The sparse ones are known once they have been. */
    TWI_NPZ,
    TWI_SPARSE_NPZ,
    TWI_OCTAVE,
    TWI_SPARSE_OCTAVE,
    /* From here on they hold graphs. */
    TWI_EDGES, /* any text that could be a list of edges, even an empty one */
    TWI_DIMACS,
    TWI_METIS,
    TWI_ADJACENCY_LIST
} twi_format;

static inline bool twi_holds_graph(twi_format format) { return format >= TWI_EDGES; }

const char *twi_format_name(twi_format format);

twi_format twi_format_of_name(const char *path);

/* Batch text has one header for both matrices and vectors. */
typedef enum twi_content { TWI_EITHER, TWI_MATRICES, TWI_VECTORS } twi_content;

typedef struct twi_load_options {
    twi_content content;
    int float_size;      /* that each number of a text is parsed to, or 0 for the default */
    bool keeps_blocks;   /* a block binary file gives its records, and not a list of entries */
    bool clears_padding; /* of such a file, where a value is otherwise an error */
} twi_load_options;

/* A file whose format has been recognised by its content. */
typedef struct twi_source {
    twi_reader reader;
    twi_format format;

    bool is_pending; /* a header has been read, and the values have not */
    twi_array header;
    int64_t taken; /* values */
    struct {
        bool is_swapped, is_fortran;
        int64_t start;    /* of the data */
        twi_array slab;   /* of a file in Fortran order: some of the leading axis, reordered */
        int64_t slab_end; /* the value after it */
    } npy;
    struct {
        twi_notation notation;
        bool may_be_vectors, knows_commas, commas_separate;
        bool lacks_count;         /* the header is the size of one item */
        bool has_doubtful_header; /* it looks like a row of a table */
        bool is_column;    /* the caller knows a table to be one column, so no comma parts values */
        bool doubts_names; /* any width will do, so no shape would show that a column is lost */
    } text;
} twi_source;

typedef enum twi_expected { TWI_AN_ARRAY, TWI_A_GRAPH, TWI_ANYTHING } twi_expected;

/* Close it even if this fails, and do not move it. Closing one that is all zeros does nothing. */
bool twi_source_open(twi_source *source, const char *path, twi_expected expected,
                     twi_client *client, twi_error *error);
void twi_source_close(twi_source *source);

/* Gives the array its type and shape. The values of .npy and batch text are left pending, and those
 * of other formats are read. It may refine the format. Free the array even if these fail. */
bool twi_source_begin(twi_source *source, twi_load_options options, twi_array *array);

/* Reads all values, if they are pending. Batch text is parsed to the array's type. */
bool twi_source_finish(twi_source *source, twi_array *array);

/* Or reads the next few, in row-major order, as the header's type or as floats, which may
 * be complex. */
bool twi_source_take(twi_source *source, twi_type type, void *to, int64_t count);

/* Opens, reads and closes. If that fails, the array holds nothing. */
bool twi_load(const char *path, twi_load_options options, twi_client *client, twi_array *array,
              twi_format *format, twi_error *error);

#endif
