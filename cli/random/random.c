#include "cli/random/random.h"

#include <complex.h>

/* The output function of SplitMix64. */
static uint64_t scramble(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

uint64_t random_bits(uint64_t seed, int64_t index) {
    return scramble(scramble(seed) + (uint64_t)(index + 1) * 0x9e3779b97f4a7c15);
}

double random_uniform(const twi_array *array, uint64_t seed, int64_t index) {
    const uint64_t bits = random_bits(seed, index);
    /* No more bits than the type holds, or rounding could give 1. */
    return twi_part_type(array->type).size == sizeof(float) ? (double)(bits >> 39) * 0x1p-24 - 1
                                                            : (double)(bits >> 11) * 0x1p-52 - 1;
}

static twi_complex random_scalar(const twi_array *array, uint64_t seed, int64_t index) {
    if (array->type.kind != 'c')
        return random_uniform(array, seed, index);
    return twi_complex_of(random_uniform(array, seed, 2 * index),
                          random_uniform(array, seed, 2 * index + 1));
}

void fill_uniform(twi_array *array, uint64_t seed, int64_t first) {
    const int64_t count = twi_array_count(array, array->rank);
    for (int64_t index = 0; index < count; ++index)
        twi_array_set_scalar(array, index, random_scalar(array, seed, first + index));
}

void fill_positive_definite(twi_array *array, uint64_t seed, int64_t first) {
    const int64_t n = array->shape[1], count = twi_array_count(array, 3);
    for (int64_t start = 0; start < count; start += n * n)
        for (int64_t i = 0; i < n; ++i)
            for (int64_t j = 0; j <= i; ++j) {
                const twi_complex drawn = random_scalar(array, seed, first + start + i * n + j);
                const twi_complex value = i == j ? creal(drawn) + dominant_shift(array, n) : drawn;
                twi_array_set_scalar(array, start + i * n + j, value);
                twi_array_set_scalar(array, start + j * n + i, twi_hermitian_mirror(value));
            }
}
