/* The operands of a batched command: read, given one type, and checked against each other. */
#ifndef TW_CLI_SYSTEMS_H
#define TW_CLI_SYSTEMS_H

#include "io/file.h"
#include "options.h"

typedef enum result_kind { GIVES_MATRICES, GIVES_SOLUTIONS, GIVES_NUMBERS } result_kind;

/* A solve reads those before X. */
typedef enum part {
    PART_A,    /* (..., n, n) */
    PART_B,    /* (..., n, k) */
    PART_ROWS, /* (..., n, 1), like A */
    PART_COLS,
    PART_X,     /* of the broadcast shape. It shares its data with A or B where it can. */
    PART_SIGNS, /* (..., 1, 1), like X */
    PART_RANKS,
    PART_INFO,
    PARTS
} part;

typedef struct systems {
    result_kind gives;
    union {
        twi_array parts[PARTS]; /* one that is absent has no axes */
        struct {
            twi_array a, b, rows, cols, x, signs, ranks, info;
        };
    };
    twi_array result; /* in the shape that the user expects */
    int64_t n, count;
    twi_format a_format;
} systems;

/* Free them even if this fails. */
int load_systems(const options *given, result_kind gives, systems *loaded);
void free_systems(systems *loaded);

#endif
