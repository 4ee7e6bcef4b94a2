/* The arrays that go with a batch: statuses, permutations, values and further factors. */
#ifndef TW_CLI_BATCHED_AUXILIARY_H
#define TW_CLI_BATCHED_AUXILIARY_H

#include "cli/batched/systems.h"

/* Opens the permutations of given factors, and gives every output its type and shape. */
int prepare_auxiliary(const options *given, systems *s);

/* Reads and checks the next permutations of a streamed list. */
int take_permutations(systems *s, int which, int64_t first, int64_t count, int32_t *permutations);

/* Checks and copies that of one matrix, which is n entries from `start`. */
int copy_permutation(const char *name, const twi_array *read, int64_t start, int64_t n,
                     int64_t matrix, int32_t *permutation);

twi_type type_of_part(const systems *s, int which);

/* The part as the user gets it, without the axes that made it a batch of matrices. */
twi_array as_written(const systems *s, int which);

#endif
