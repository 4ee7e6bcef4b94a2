/* The rows and fields of a text in memory. A separator of ' ' stands for any run of white space. */
#ifndef TW_IO_FIELDS_H
#define TW_IO_FIELDS_H

#include "io/span.h"

/* Takes the next row off a text that ends with a line end. Comments, and rows of nothing but
 * separators, are passed over. The row has no line end, and nothing blank at its own end. */
bool twi_take_row(twi_span *text, twi_span *row);

typedef struct twi_field {
    twi_span text;    /* without quotes, or the spaces around it */
    bool has_escapes; /* each quote within it is doubled */
    bool is_unclosed; /* it starts with a quote, and no other follows in the row */
} twi_field;

/* Takes the next field off a row; false after the last. */
bool twi_take_field(twi_span *row, char separator, twi_field *field);

/* Field `index`, counted from 0, or an empty one. */
twi_field twi_field_at(twi_span row, char separator, int64_t index);
int64_t twi_count_fields(twi_span row, char separator);

/* Undoes the escapes in place. */
twi_span twi_unescape(twi_field field);

#endif
