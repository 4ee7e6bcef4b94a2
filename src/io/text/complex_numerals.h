/* Complex numbers as NumPy, R, Octave and spreadsheets write them in text. Tables of them are not
 * read, and are known so that the refusal can say why. */
#ifndef TW_IO_TEXT_COMPLEX_NUMERALS_H
#define TW_IO_TEXT_COMPLEX_NUMERALS_H

#include "io/array.h"
#include "io/span.h"

#define TWI_COMPLEX_FORMATS "complex numbers are read only from .npy, .npz and Matrix Market files"
#define TWI_COMPLEX_IN_TEXT "a complex number, and " TWI_COMPLEX_FORMATS

/* Parses 1+2j, 1-i or 2j, in brackets or not. False for a real number, as for any other word. */
bool twi_parse_complex(twi_span word, twi_complex *value);

static inline bool twi_is_complex_numeral(twi_span word) {
    twi_complex value;
    return twi_parse_complex(word, &value);
}

/* For a message: what a word is that is no real number. */
static inline const char *twi_instead_of_real(twi_span word) {
    return twi_is_complex_numeral(word) ? TWI_COMPLEX_IN_TEXT : "not a number";
}

/* A complex number in a row of numbers near the top of a text, or an empty span. Such rows could
 * otherwise pass for titles. In edges, weights and names such as (0,1) do not count. */
twi_span twi_find_complex_row(twi_span text, bool may_be_edges);

#endif
