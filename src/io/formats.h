/* The readers and writers of single formats. A failed reader may leave data in the array. */
#ifndef TW_IO_FORMATS_H
#define TW_IO_FORMATS_H

#include "io/file.h"
#include "io/reader.h"

#define TWI_NPY_MAGIC "\x93NUMPY"

bool twi_read_npy(twi_reader *reader, twi_array *array);
void twi_write_npy(twi_writer *writer, const twi_array *array);

bool twi_read_batch_text(twi_reader *reader, twi_content content, int size, twi_array *array);
bool twi_batch_text_holds(const twi_array *array);
void twi_write_batch_text(twi_writer *writer, const twi_array *array, int digits);

bool twi_read_matrix_market(twi_reader *reader, int size, twi_array *array);
void twi_write_matrix_market(twi_writer *writer, const twi_array *array, int digits);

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
