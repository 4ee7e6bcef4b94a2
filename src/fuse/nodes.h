/* Appends nodes to scalar code. A repeat gives the earlier node, and constants are folded. */
#ifndef TW_FUSE_NODES_H
#define TW_FUSE_NODES_H

#include "fuse/scalar.h"

typedef struct twi_builder {
    twi_scalar_code *code; /* with room for all that is added */
    tw_dtype dtype;
    int *table; /* a hash table of 1 + each node, whose length is a power of two */
    size_t table_length;
} twi_builder;

int twi_add_node(twi_builder *to, twi_node node, const int *arguments);
int twi_add_number(twi_builder *to, double value);

/* For an entrywise kind or TWI_MULTIPLY_ADD. 0 x is 0, whatever x holds. */
int twi_add_arithmetic(twi_builder *to, int kind, int a, int b, int c);

#endif
