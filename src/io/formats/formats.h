/* The readers and writers of single formats. A failed reader may leave data in the array. */
#ifndef TW_IO_FORMATS_FORMATS_H
#define TW_IO_FORMATS_FORMATS_H

#include "io/formats/file.h"
#include "io/stream/writer.h"
#include "tilework.h"

bool twi_recognise(twi_reader *reader, const char *path, twi_expected expected, twi_format *format);

#define TWI_NPY_MAGIC "\x93NUMPY"

bool twi_begin_npy(twi_source *source);
bool twi_finish_npy(twi_source *source, twi_array *array);
bool twi_take_npy(twi_source *source, twi_type type, void *to, int64_t count);
bool twi_read_npy_header(twi_source *source);
void twi_write_npy_header(twi_writer *writer, const twi_array *array);

bool twi_begin_batch_text(twi_source *source, twi_content content, int size);
bool twi_finish_batch_text(twi_source *source, twi_array *array);
bool twi_take_batch_text(twi_source *source, int size, void *to, int64_t count);

bool twi_read_matrix_market(twi_reader *reader, int size, twi_array *array);
void twi_write_array_header(twi_writer *writer, twi_type type, int64_t rows, int64_t cols,
                            bool is_hermitian);
void twi_write_coordinate_header(twi_writer *writer, const twi_array *sizes, int64_t entries);
void twi_write_coordinate(twi_writer *writer, twi_type type, twi_entry entry, int digits);
void twi_write_list(twi_writer *writer, const twi_array *list, int digits);

enum { TWI_RECORD_HEAD = 2 * sizeof(int32_t) };

/* Whether a file's header is a block binary's: a plausible one, or unless `size` is negative one
 * that accounts for exactly that many bytes. */
bool twi_is_block_binary(twi_span start, int64_t size);
bool twi_read_block_binary(twi_reader *reader, twi_array *array);
void twi_clear_record_padding(twi_array *array);
void twi_write_block_header(twi_writer *writer, const tw_bsr *sizes, int64_t blocks, bool again);
void twi_write_block_records(twi_writer *writer, const tw_bsr *panel, int64_t first_row);

bool twi_read_table(twi_source *source, int size, twi_array *array);

/* A sparse matrix has parts of that size, or with 0 the nearest to its own type. */
bool twi_read_npz(twi_reader *reader, int float_size, twi_array *array);

bool twi_read_octave(twi_reader *reader, int size, twi_array *array);

/* Whether a whole Octave file is to be read as an edge list, whose comments are its header. */
bool twi_octave_may_list_edges(twi_span text, bool is_asked);

#endif
