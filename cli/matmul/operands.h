/* The operands of matmul: read concurrently, given one type and block size, and checked. */
#ifndef TW_CLI_MATMUL_OPERANDS_H
#define TW_CLI_MATMUL_OPERANDS_H

#include "cli/common/background.h"
#include "cli/common/options.h"
#include "io/formats/file.h"

/* A sparse matrix or a dense array, which has one or two axes if the other operand is sparse. */
typedef struct factor {
    const char *path, *name;
    twi_load_options how;
    twi_client *files;
    tw_context *host;
    twi_format format;
    twi_array array; /* of a sparse one, only the sizes */
    tw_sparse *sparse;
    double seconds;
    bool ok;
    background reading;
    twi_error error;
} factor;

typedef struct factors {
    factor a, own_b, addend; /* the last has a path only with --add */
    factor *b;               /* a, where one file is squared */
    twi_complex alpha, beta;
    tw_dtype dtype;
} factors;

static inline bool are_dense(const factors *loaded) {
    return !loaded->a.sparse && !loaded->b->sparse;
}

/* The result is complex if an operand is, or alpha or beta. Once reading has started, free the
 * factors whatever else fails. */
void start_reading(const options *given, factors *loading);
int finish_reading(const options *given, factors *loading);
void free_factors(factors *loaded);

#endif
