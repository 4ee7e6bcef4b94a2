/* Numbers to and from text: correctly rounded, and the same in every locale. */
#ifndef TW_IO_NUMBER_H
#define TW_IO_NUMBER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct twi_span {
    const char *begin, *end;
} twi_span;

static inline bool twi_is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

typedef enum twi_parsed { TWI_NUMBER, TWI_NOT_A_NUMBER, TWI_TOO_LARGE } twi_parsed;

/* Rounds once, to a float of `size` bytes. Takes a leading +, and Fortran's exponent letter D. */
twi_parsed twi_parse_real(twi_span text, int size, double *value);
twi_parsed twi_parse_integer(twi_span text, int64_t *value);

/* Parses `count` numbers between white space into floats of `size` bytes. Returns the end of the
 * last, or NULL if a word is none. A zero ends the text or follows it, before eight more bytes. */
const char *twi_parse_reals(twi_span text, int size, void *to, int64_t count);

enum { TWI_MAX_DIGITS = 100, TWI_NUMBER_ROOM = 320 + TWI_MAX_DIGITS };

/* Writes `digits` decimals, or if that is negative the shortest text that reads back to the same
 * float of `size` bytes. `to` has TWI_NUMBER_ROOM bytes. Returns the end of the text. */
char *twi_print_real(char *to, double value, int size, int digits);
char *twi_print_integer(char *to, int64_t value);
char *twi_print_unsigned(char *to, uint64_t value);

#ifdef __cplusplus
}
#endif

#endif
