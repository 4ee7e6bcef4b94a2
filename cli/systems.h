/* The operands of a batched command: read, given one type, and checked against each other. */
#ifndef TW_CLI_SYSTEMS_H
#define TW_CLI_SYSTEMS_H

#include "io/file.h"
#include "options.h"

typedef struct systems {
    twi_array a;      /* (..., n, n) */
    twi_array b;      /* (..., n, k), if `solves` */
    twi_array x;      /* of the broadcast shape. It shares its data with a or b where it can. */
    twi_array result; /* x, in the shape that the user expects */
    twi_array info;
    bool solves;
    int64_t n, count;
    twi_format a_format;
} systems;

/* Free them even if this fails. */
int load_systems(const options *given, bool solves, systems *loaded);
void free_systems(systems *loaded);

#endif
