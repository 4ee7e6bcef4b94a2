/* The arrays that go with a batch: statuses, permutations, ranks and determinants. */
#ifndef TW_CLI_LISTS_H
#define TW_CLI_LISTS_H

#include "systems.h"

/* Reads the permutations of given factors, and makes room for the lists that are to be written. */
int prepare_lists(const options *given, systems *s);

/* The part as the user gets it, without the axes that made it a batch of matrices. */
twi_array list_of(const systems *s, part which);

/* Puts each sign before its logarithm in the result. */
void pair_signs(systems *s);

#endif
