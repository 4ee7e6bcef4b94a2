/* The CPU's kernels for dense products, each built for every type and instruction set. */
#ifndef TW_GEMM_CPU_DISPATCH_H
#define TW_GEMM_CPU_DISPATCH_H

#include "gemm/gemm.h"

/* Every kernel's tiles divide a rectangle of C of this many rows, and bytes of a row. */
enum { TWI_TILE_ROWS = 12, TWI_TILE_ROW_BYTES = 128 };

/* The largest block along k, after which C is updated, in real numbers. Its packed rows of A fill
 * half of L1. */
enum { TWI_F32_BLOCK_K = 384, TWI_F64_BLOCK_K = 256 };

/* A batch on one thread. The workspace holds this many bytes for packed A, and then a packed block
 * of B, block_k by block_cols. */
enum { TWI_PACKED_A_BYTES = 104 << 10 };
typedef void twi_packed_product(const twi_gemm *product, int64_t block_k, int64_t block_cols,
                                void *workspace);

/* The same without workspace. */
typedef void twi_blocked_product(const twi_gemm *product, int64_t block_k);

/* The same without blocks. Small products have sizes up to the first of these, or a k up to the
 * second. */
enum { TWI_MOST_SMALL = 32, TWI_MOST_SMALL_K = 8 };
typedef void twi_batch_product(const twi_gemm *product);

/* The two kernels for a matrix times a few vectors. Their prefetches are as many as their loads,
 * and would halve their speed on operands that are in the cache. */
typedef void twi_dot_products(const twi_gemm *product, bool prefetches);
typedef void twi_small_m_product(const twi_gemm *product, int64_t block_k, bool prefetches);

/* The kernel of dot products copies rows of A that are not contiguous, each padded to a cache line.
 */
enum { TWI_DOTS_COPIED_BYTES = 32 << 10 };
static inline bool twi_dots_can_copy_a(const twi_gemm *p) {
    return twi_product(p->m, twi_round_up(p->k * twi_gemm_entry_bytes(p), 64)) <=
           TWI_DOTS_COPIED_BYTES;
}

/* What reading or packing an entry costs, in f32 multiply-adds. */
enum { TWI_WORK_PER_ENTRY = 16 };

/* The work of a batch, in shares that each pay for waking a thread. */
static inline double twi_gemm_shares(const twi_gemm *p) {
    enum { WORK_PER_THREAD = 1 << 19 };
    const double m = (double)p->m, n = (double)p->n, k = (double)p->k;
    return (double)(p->count * twi_gemm_entry_bytes(p)) / 4 / WORK_PER_THREAD *
           (m * n * k * twi_parts_of(p->dtype) + TWI_WORK_PER_ENTRY * (m * n + (m + n) * k));
}

#endif
