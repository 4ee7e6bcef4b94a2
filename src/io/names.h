/* The names of a graph's nodes. */
#ifndef TW_IO_NAMES_H
#define TW_IO_NAMES_H

#include "io/fields.h"

enum { TWI_LONGEST_NAME = (1 << 14) - 1 };

/* In rising order. With neither numbers nor text, node v is named first + v. */
typedef struct twi_names {
    int64_t count, first;
    int64_t *numbers;
    char *text; /* name v runs from starts[v] up to starts[v + 1] */
    int64_t *starts;
} twi_names;

void twi_names_free(twi_names *names);

/* Names as a file has them, with repeats: integers, or if there is a text the places in it. */
typedef struct twi_mentions {
    const char *text;
    int64_t *keys, count;
} twi_mentions;

static inline int64_t twi_text_key(const char *text, twi_span name) {
    return (name.begin - text) * (TWI_LONGEST_NAME + 1) + twi_span_length(name);
}

/* Whether the text is an integer as it would be printed, of any size. */
bool twi_is_plain_integer(twi_span text);

/* Finds the distinct names, and replaces each key by its node. Free the names even if it fails. */
bool twi_number_nodes(twi_mentions mentions, twi_names *names, const char *file, twi_error *error);

#endif
