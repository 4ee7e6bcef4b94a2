/* Where a command's results go, and in which format. */
#ifndef TW_CLI_OUTPUT_H
#define TW_CLI_OUTPUT_H

#include "io/file.h"
#include "options.h"

typedef struct output {
    const char *path; /* NULL for text on standard output */
    const twi_array *array;
    twi_format format;
} output;

/* The format that a path's extension names, or else `usual` where it suits the destination. */
twi_format format_for(const char *path, twi_format usual);

/* The same for a sparse matrix, with TSV where an unnamed format cannot hold it. */
twi_format sparse_format_for(const char *path, twi_format usual, const tw_bsr *sizes);

/* Settles the format for an array whose shape is known, or refuses. */
int plan_output(const char *path, twi_format usual, const twi_array *array, output *planned);

enum { MOST_OUTPUTS = 5 };

/* No file appears unless all could be written. */
int write_outputs(const output *outputs, int count, const options *given);
int write_sparse(const char *path, twi_format usual, const tw_sparse *matrix, const options *given);

#endif
