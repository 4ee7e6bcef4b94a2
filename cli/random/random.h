/* Seeded test data. Each value depends only on the seed and its place, on every machine. */
#ifndef TW_CLI_RANDOM_RANDOM_H
#define TW_CLI_RANDOM_RANDOM_H

#include "io/array.h"

uint64_t random_bits(uint64_t seed, int64_t index);

/* Uniform in [-1, 1), and exact in the type of the array's real part. */
double random_uniform(const twi_array *array, uint64_t seed, int64_t index);

/* Fills a dense array of floats with values whose parts are uniform in [-1, 1). `first` is the
 * place of its first value, where it is a piece of a larger one. */
void fill_uniform(twi_array *array, uint64_t seed, int64_t first);

/* Added to a uniform diagonal entry, it outweighs the rest of a row of n: it is n + 1, or 2n + 1
 * for complex numbers. */
static inline double dominant_shift(const twi_array *array, int64_t n) {
    return (double)(twi_parts(array->type) * n) + 1;
}

/* Fills a batch (count, n, n) with symmetric or Hermitian matrices: uniform, but with that shift of
 * the diagonal, so that they are positive definite. */
void fill_positive_definite(twi_array *array, uint64_t seed, int64_t first);

#endif
