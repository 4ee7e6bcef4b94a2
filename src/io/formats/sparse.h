/* Between arrays as files hold them and the library's sparse matrices. */
#ifndef TW_IO_FORMATS_SPARSE_H
#define TW_IO_FORMATS_SPARSE_H

#include "io/array.h"
#include "tilework.h"

/* A row-major view of a dense array of one or two axes. A vector is a column. */
tw_view twi_view_of(const twi_array *array);

/* True for TW_OK; otherwise raises the context's message, after `name`. */
bool twi_succeeded(tw_status status, const tw_context *context, const char *name, twi_error *error);

/* Makes a matrix, on a CPU context, of a list or a dense array of two axes, and frees the array. A
 * list keeps its type and any block size. A dense array gets blocks of 1, and is f64 unless it is
 * f32. A complex one is refused. */
bool twi_array_to_sparse(twi_array *array, tw_context *context, const char *name,
                         tw_sparse **matrix, twi_error *error);

/* The same for a list that may be complex, which then gives the magnitudes of its entries. */
bool twi_array_to_sparse_pattern(twi_array *array, tw_context *context, const char *name,
                                 tw_sparse **matrix, twi_error *error);

/* Replaces a matrix by one with this type and block size, unless it has them. */
bool twi_sparse_recast(tw_sparse **matrix, tw_context *context, tw_dtype dtype, int block_size,
                       const char *name, twi_error *error);

/* Turns the records of a block file into a list of f64 entries. */
bool twi_array_list_entries(twi_array *array, const char *name, twi_error *error);

#endif
