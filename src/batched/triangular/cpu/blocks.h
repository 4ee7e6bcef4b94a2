/* Square blocks of large matrices: packing them, and the update C -= A B. */
#ifndef TW_BATCHED_TRIANGULAR_CPU_BLOCKS_H
#define TW_BATCHED_TRIANGULAR_CPU_BLOCKS_H

#include "batched/cpu/row_layout.h"

enum {
    BLOCK = 64, /* also the length of a partial sum, so results depend on it */
    BLOCK_ENTRIES = BLOCK * BLOCK,
    ROW_GROUP = VECTOR_REGISTERS / 4, /* the rows of a register tile */
    LINE_ENTRIES = CACHE_LINE / sizeof(real)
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

static inline real diagonal_at(block_matrix m, int64_t k) {
    return block_at(m, k / BLOCK, k / BLOCK)
        .data[k % BLOCK * (m.first.row_stride + m.first.col_stride)];
}

/* The rows in block row i of n, or the columns in that block column. */
static inline int64_t block_size(int64_t n, int64_t i) { return twi_min(n - i * BLOCK, BLOCK); }

/* Packing pads with zeros, to whole cache lines and row groups. */
#define twi_pack_block TWI_VARIANT(twi_pack_block)
#define twi_unpack_block TWI_VARIANT(twi_unpack_block)
void twi_pack_block(real *packed, int64_t pitch, strided from, int64_t rows, int64_t cols);
void twi_unpack_block(real *packed, int64_t pitch, strided to, int64_t rows, int64_t cols);

/* C -= A B, where A is up to BLOCK by BLOCK and has that pitch, and B and C have `pitch`. It runs
 * on into the padding. An entry's products are summed from zero in order, and then subtracted. In
 * the rows that have a bit in `one_by_one`, each is subtracted in turn. */
typedef struct block_update {
    real *c;
    const loose_real *a;
    const real *b;
    int64_t pitch, rows, cols, depth;
    uint64_t one_by_one;
    bool descends;    /* a and b point at the last product, which comes first */
    bool is_lower;    /* entries above the diagonal of C may be left out */
    strided ahead[2]; /* what to prefetch, by rows, in the shape of C; both or neither */
} block_update;

#define twi_update_block TWI_VARIANT(twi_update_block)
void twi_update_block(const block_update *update);

#endif
