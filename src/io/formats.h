/* The readers and writers of single formats. A failed reader may leave data in the array. */
#ifndef TW_IO_FORMATS_H
#define TW_IO_FORMATS_H

#include "io/file.h"
#include "io/reader.h"
#include "tilework.h"

#define TWI_NPY_MAGIC "\x93NUMPY"

bool twi_read_npy(twi_reader *reader, twi_array *array);
void twi_write_npy(twi_writer *writer, const twi_array *array);

bool twi_read_batch_text(twi_reader *reader, twi_content content, int size, twi_array *array);
bool twi_batch_text_holds(const twi_array *array);
void twi_write_batch_text(twi_writer *writer, const twi_array *array, int digits);

bool twi_read_matrix_market(twi_reader *reader, int size, twi_array *array);
void twi_write_matrix_market(twi_writer *writer, const twi_array *array, int digits);

void twi_write_coordinate_header(twi_writer *writer, const twi_array *sizes, int64_t entries);
void twi_write_coordinate(twi_writer *writer, twi_type type, twi_entry entry, int digits);

enum { TWI_RECORD_HEAD = 2 * sizeof(int32_t) };

/* Whether a file's header is a block binary's: a plausible one, or unless `size` is negative one
 * that accounts for exactly that many bytes. */
bool twi_is_block_binary(twi_span start, int64_t size);
bool twi_read_block_binary(twi_reader *reader, twi_array *array);
void twi_write_block_header(twi_writer *writer, const tw_bsr *sizes, int64_t blocks, bool again);
void twi_write_block_records(twi_writer *writer, const tw_bsr *panel, int64_t first_row);

bool twi_read_table(twi_reader *reader, int size, twi_array *array);
void twi_write_table(twi_writer *writer, const twi_array *array, char separator, int digits);

/* An array seen as one matrix: a vector is a column, and leading axes stack. */
static inline int64_t twi_matrix_cols(const twi_array *array) {
    return array->rank >= 2 ? array->shape[array->rank - 1] : 1;
}

static inline int64_t twi_matrix_rows(const twi_array *array) {
    return twi_array_count(array, array->rank >= 2 ? array->rank - 1 : array->rank);
}

#endif
