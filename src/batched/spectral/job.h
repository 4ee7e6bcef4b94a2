/* Eigenvalues, SVDs and QR of large matrices, spread over a device as in LAPACK's syevd and gesdd:
 * reflectors reduce a matrix, divide and conquer diagonalizes what is left, and the reflectors are
 * applied to its vectors. All of it is in f64 or c128. Complex reflectors leave a real matrix to
 * diagonalize. The host runs a series of steps and products. Each step has items that are
 * independent, and one source serves both devices. */
#ifndef TW_BATCHED_SPECTRAL_JOB_H
#define TW_BATCHED_SPECTRAL_JOB_H

#include "batched/qr/operands.h"

enum {
    TWI_SPECTRAL_PADDING = 64,   /* rows and columns are padded with zeros to a multiple of this */
    TWI_PANEL_COLUMNS = 64,      /* two for each reflector between updates of the trailing matrix */
    TWI_LARGEST_SMALL_MERGE = 64 /* its step multiplies the vectors itself */
};

typedef enum twi_spectral_step {
    TWI_FIND_MAXIMA,      /* an item is a column */
    TWI_JOIN_MAXIMA,      /* there is one */
    TWI_LOAD_SCALED,      /* a column, with the padding */
    TWI_MULTIPLY_TILES,   /* a tile of the matrix or the panel */
    TWI_REFLECT,          /* a span of rows or columns */
    TWI_START_LEAVES,     /* a column of the vectors */
    TWI_SORT_POLES,       /* the same */
    TWI_DEFLATE,          /* a merge */
    TWI_FIND_ROOTS,       /* a column */
    TWI_FIND_WEIGHTS,     /* the same */
    TWI_FIND_VECTORS,     /* the same */
    TWI_MAKE_COMPLEX,     /* the same */
    TWI_EXTEND_VECTORS,   /* a column of U */
    TWI_COPY_REFLECTORS,  /* a reflector */
    TWI_SOLVE_REFLECTORS, /* a span of columns */
    TWI_SCALE_VECTORS,    /* a column */
    TWI_REFLECT_PANEL,    /* a chunk of a column */
    TWI_START_Q,          /* a column */
    TWI_STORE_QR,         /* the same */
    TWI_STORE_RESULTS     /* a column of the left vectors, or a value */
} twi_spectral_step;

/* Arrays with an entry for each column of the vectors. Those after the first line are one merge's.
 */
// clang-format off
typedef enum twi_spectral_list {
    TWI_DIAGONAL, TWI_OFF_DIAGONAL, TWI_LEFT_HEADS, TWI_RIGHT_HEADS, TWI_MAXIMA, TWI_FOUND, TWI_FIRSTS, TWI_LASTS, TWI_SCALARS,
    TWI_POLES, TWI_Z, TWI_FIRST_ROW, TWI_LAST_ROW, TWI_ORDER, TWI_SORTED_POLES, TWI_SORTED_Z,
    TWI_NEXT_POLES, TWI_ORIGINS, TWI_OFFSETS, TWI_WEIGHTS, TWI_ROTATIONS, TWI_ROTATED, TWI_ROTATED_WITH, TWI_COSINES, TWI_SINES,
    TWI_LISTS
} twi_spectral_list;
// clang-format on

/* A matrix by columns in the memory of one problem. Both numbers count doubles. */
typedef struct twi_columns {
    int64_t offset, pitch;
} twi_columns;

/* Side 0 is the rows and the left vectors, and side 1 the columns and the right vectors. A
 * Hermitian matrix has its reflectors and vectors on side 0. */
typedef struct twi_spectral_job {
    twi_run run;
    bool is_svd;    /* true in a QR too, whose matrix is loaded and reflected in the same way */
    int lengths[2]; /* m and n */
    int size;       /* of the vectors that are merged: n, or for an SVD one more */
    int tile, span; /* as the device likes them */

    double *memory;
    int64_t stride; /* from one problem to the next */
    twi_columns a, lists, panels[2], partial_sums, panel_sums, tile_forms;
    twi_columns vectors[2], spare, merged, reflectors, gram, coefficients;

    /* What the step works on. */
    int side;
    int number; /* of a half-step of the reduction, or -1 before the first; or of a first reflector
                 */
    int count;  /* of merges or reflectors */
    int width;  /* the columns of the vectors that reflectors meet */
    twi_columns extended;
    bool reverses;  /* the reflectors, which transposes their product */
    int column;     /* of a QR's panel, or -1 before the first */
    int chunk_rows; /* of such a column, in an item */
} twi_spectral_job;

/* A complex problem has its real parts in the first half of its memory, and its imaginary parts at
 * the same places in the second. So the real steps and products serve it as they are. */
TWI_SHARED_INLINE int64_t twi_between_parts(const twi_spectral_job *job) { return job->stride / 2; }

/* One reflector of the reduction, and its product with B, which is A or for side 1 its transpose.
 * It starts in row `head` of B, and meets the columns from `first` on. Its place in the panels,
 * which are used in turn, follows `earlier` columns whose update of A is still to come. */
typedef struct twi_half_step {
    int side, other, index, head, first, slot, earlier;
} twi_half_step;

TWI_SHARED_INLINE twi_half_step twi_half_step_of(const twi_spectral_job *job) {
    const int number = job->number, columns = job->is_svd ? number : 2 * number;
    const int side = job->is_svd && number & 1, index = job->is_svd ? number >> 1 : number;
    const twi_half_step step = {side,
                                job->is_svd && !side,
                                index,
                                job->is_svd ? index + side : index + 1,
                                index + 1,
                                columns & (2 * TWI_PANEL_COLUMNS - 1),
                                number < 0 ? 0 : columns % TWI_PANEL_COLUMNS};
    return step;
}

TWI_SHARED_INLINE int twi_padded(int length) {
    return (length + TWI_SPECTRAL_PADDING - 1) & -TWI_SPECTRAL_PADDING;
}

/* The tiles of one side from that index on, and the tiles of A that a half-step reads. */
TWI_SHARED_INLINE int twi_tiles_from(const twi_spectral_job *job, int side, int index) {
    return (job->lengths[side] + job->tile - 1) / job->tile - index / job->tile;
}

TWI_SHARED_INLINE int64_t twi_tiles_of(const twi_spectral_job *job, twi_half_step step) {
    const int64_t down = twi_tiles_from(job, step.side, step.head);
    return job->is_svd ? down * twi_tiles_from(job, step.other, step.first) : down * (down + 1) / 2;
}

/* Where part j of `parts` starts. */
TWI_SHARED_INLINE int twi_boundary(const twi_spectral_job *job, int j, int parts) {
    return (int)((int64_t)j * job->size / parts);
}

#endif
