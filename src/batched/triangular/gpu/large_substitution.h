/* Substitution with large triangles, spread over the whole GPU, for all three families. */
#ifndef TW_BATCHED_TRIANGULAR_GPU_LARGE_SUBSTITUTION_H
#define TW_BATCHED_TRIANGULAR_GPU_LARGE_SUBSTITUTION_H

#include "batched/gpu/large.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    /* To this n, each term is subtracted from its entry in turn, as in the kernels that share those
     * sizes. Above it the terms are summed from zero, or many small ones would be lost beside a
     * dominant entry. A new sum starts after every chunk. */
    TWI_LARGEST_SEQUENTIAL = 256,
    TWI_CHUNK_TILES = 8,
    TWI_MOST_TRSV_COLUMNS = 8
};

/* How an unknown is divided by its diagonal entry. */
typedef enum twi_division { TWI_UNIT_DIAGONAL, TWI_BY_DIVISION, TWI_BY_RECIPROCAL } twi_division;

/* X[cols] = U^-1 L^-1 B[rows], where any of the four may be without data. `statuses` are those of
 * a factorization that has checked the diagonal already. */
typedef struct twi_triangles {
    twi_operand lower, upper, rows, cols, statuses;
    twi_division of_lower, of_upper;
    bool conjugates_upper; /* U is the conjugate of `upper` */
} twi_triangles;

/* One pass, Y = T^-1 Y, on some columns of some matrices. Back substitution takes the rows and
 * columns in reverse, so T is always a lower triangle. The columns of systems that share a matrix
 * are numbered through. */
typedef struct twi_substitution {
    twi_operand t, b, x, rows, cols; /* B is the identity if it has no data */
    twi_division division;
    bool is_reversed, is_first, is_last; /* the first pass reads B, and the last writes X */
    /* Y is conjugated throughout a pass with conj(T). So it is on the way in, unless the pass
     * before had it so, and into X. */
    bool conjugates_in, conjugates_out;
    int n, matrices, columns;
    int64_t k, first_column;
    const int32_t *statuses;
    int *counters; /* the tickets, and then for each TWI_TILE columns the finished rows of tiles */
    void *y;
} twi_substitution;

/* Finds the statuses of `matrices`, and reports those of `systems`. It also zeroes some memory. */
typedef struct twi_triangles_check {
    twi_triangles triangles;
    twi_operand info;
    int n, matrices;
    int64_t systems, zeroed_bytes;
    int32_t *statuses;
    void *zeroed;
} twi_triangles_check;

tw_status TWI_VARIANT(twi_check_triangles)(tw_context *context, const twi_triangles_check *check);

/* For many columns, with Y by rows and padded to whole tiles. */
tw_status TWI_VARIANT(twi_trsm)(tw_context *context, const twi_substitution *pass);

/* For few, with Y by columns and 2 scalars to an entry, which start as zeros. */
tw_status TWI_VARIANT(twi_trsv)(tw_context *context, const twi_substitution *pass);

/* Solves a run whose A holds those triangles. */
int64_t TWI_VARIANT(twi_substitution_bytes)(const twi_run *run);
tw_status TWI_VARIANT(twi_substitute)(tw_context *context, const twi_run *run,
                                      const twi_triangles *triangles, char *workspace);

#ifdef __cplusplus
}
#endif

#endif
