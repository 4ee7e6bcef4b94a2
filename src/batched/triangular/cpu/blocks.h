/* Square blocks of large matrices: packing them, and the update C -= A B. */
#ifndef TW_BATCHED_TRIANGULAR_CPU_BLOCKS_H
#define TW_BATCHED_TRIANGULAR_CPU_BLOCKS_H

#include "batched/cpu/row_layout.h"

enum {
    BLOCK = 64, /* also the length of a partial sum, so results depend on it */
    BLOCK_ENTRIES = BLOCK * BLOCK,
    ROW_GROUP = VECTOR_REGISTERS / 4 / PARTS, /* the rows of a register tile */
    LINE_ENTRIES = CACHE_LINE / sizeof(scalar),
    WIDTH_MULTIPLE = PARTS * LINE_ENTRIES /* whole cache lines, and whole vectors of each part */
};

/* Block (i, j) starts i * down + j * across entries after the first. */
typedef struct block_matrix {
    strided first;
    int64_t down, across;
} block_matrix;

static inline block_matrix blocks_of(strided matrix) {
    return (block_matrix){matrix, BLOCK * matrix.row_stride, BLOCK * matrix.col_stride};
}

static inline block_matrix transposed_blocks(block_matrix m) {
    return (block_matrix){strided_transpose(m.first), m.across, m.down};
}

static inline strided block_at(block_matrix m, int64_t i, int64_t j) {
    m.first.data += i * m.down + j * m.across;
    return m.first;
}

static inline scalar diagonal_at(block_matrix m, int64_t k) {
    return block_at(m, k / BLOCK, k / BLOCK)
        .data[k % BLOCK * (m.first.row_stride + m.first.col_stride)];
}

/* The rows in block row i of n, or the columns in that block column. */
static inline int64_t block_size(int64_t n, int64_t i) { return twi_min(n - i * BLOCK, BLOCK); }

/* Packing pads with zeros, to a WIDTH_MULTIPLE and whole row groups. */
#define twi_pack_block TWI_VARIANT(twi_pack_block)
#define twi_unpack_block TWI_VARIANT(twi_unpack_block)
void twi_pack_block(scalar *packed, int64_t pitch, strided from, int64_t rows, int64_t cols);
void twi_unpack_block(scalar *packed, int64_t pitch, strided to, int64_t rows, int64_t cols);

/* Conjugates packed rows, and their padding to a whole vector. */
static inline void conjugate_block(scalar *packed, int64_t pitch, int64_t rows, int64_t cols) {
    for (int64_t i = 0; TWI_COMPLEX && i < rows; ++i)
        for (int64_t j = 0; j < cols; j += LANES) {
            scalar_vec entries = svec_load(packed + i * pitch + j);
            conjugate_vectors(&entries, 1);
            svec_store(packed + i * pitch + j, entries);
        }
}

/* C -= A B, where A is up to BLOCK by BLOCK and has that pitch, and B and C have `pitch`. It runs
 * on into the padding. An entry's products are summed from zero in order, and then subtracted. In
 * the rows that have a bit in `one_by_one`, each is subtracted in turn. */
typedef struct block_update {
    scalar *c;
    const loose_scalar *a;
    const scalar *b;
    int64_t pitch, rows, cols, depth;
    uint64_t one_by_one;
    bool descends;    /* a and b point at the last product, which comes first */
    bool is_lower;    /* entries above the diagonal of C may be left out */
    strided ahead[2]; /* what to prefetch, by rows, in the shape of C; both or neither */
} block_update;

#define twi_update_block TWI_VARIANT(twi_update_block)
void twi_update_block(const block_update *update);

#endif
