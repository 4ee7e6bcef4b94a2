#include "io/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void twi_error_set(twi_error *error, twi_fault fault, const char *format, ...) {
    error->fault = fault;
    error->number = errno;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}
