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

typedef enum twi_parsed { TWI_NUMBER, TWI_NOT_A_NUMBER, TWI_TOO_LARGE } twi_parsed;

/* Rounds once, to a float of `size` bytes. Takes a leading +, and Fortran's exponent letter D. */
twi_parsed twi_parse_real(twi_span text, int size, double *value);
twi_parsed twi_parse_integer(twi_span text, int64_t *value);

enum { TWI_MAX_DIGITS = 100, TWI_NUMBER_ROOM = 320 + TWI_MAX_DIGITS };

/* Writes `digits` decimals, or if that is negative the shortest text that reads back to the same
 * float of `size` bytes. `to` has TWI_NUMBER_ROOM bytes. Returns the end of the text. */
char *twi_print_real(char *to, double value, int size, int digits);
char *twi_print_integer(char *to, int64_t value);

#ifdef __cplusplus
}
#endif

#endif
