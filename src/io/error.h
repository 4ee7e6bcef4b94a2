/* Failures of file work, as one message for the user. */
#ifndef TW_IO_ERROR_H
#define TW_IO_ERROR_H

#include <stdbool.h>

typedef enum twi_fault {
    TWI_BAD_INPUT = 1, /* the file or the request is wrong */
    TWI_UNREADABLE,    /* the system refused to read; see `number` */
    TWI_UNWRITABLE,    /* the system refused to write; see `number` */
    TWI_NO_MEMORY
} twi_fault;

typedef struct twi_error {
    twi_fault fault;
    int number; /* errno when it was raised */
    char message[1024];
} twi_error;

void twi_error_set(twi_error *error, twi_fault fault, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Sets the error and is false, so that a failing function can return it. */
#define TWI_RAISE(...) (twi_error_set(__VA_ARGS__), false)

#endif
