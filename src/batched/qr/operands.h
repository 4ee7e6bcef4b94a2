/* The runs of QR and least squares, as their kernels see them.
 *
 * A QR run has Q in `out`, and R in an auxiliary operand. Either may be absent.
 *
 * A least-squares run has m >= n. It solves A X = B, or with TW_OPTION_TRANSPOSE A^T X = B. With
 * TWI_APPLIES_Q it only does what LAPACK's unmqr does: X is the top of Q^H B, or conj(Q) [B; 0],
 * and R is an output. Both are then multiplied by the power of two that stands in `tolerance`.
 * TW_OPTION_CONJUGATE turns that conj(Q) into Q. */
#ifndef TW_BATCHED_QR_OPERANDS_H
#define TW_BATCHED_QR_OPERANDS_H

#include "batched/orthogonal/operands.h"

enum { TWI_RANKS, TWI_R };

enum {
    TWI_LARGEST_SMALL_QR = 128, /* on the shorter side; above it, products do most of the work */
    TWI_TALLEST_IN_REGISTERS = 512,
    TWI_WIDEST_IN_REGISTERS = 64
};

TWI_SHARED_INLINE bool twi_only_applies_q(const twi_run *run) { return run->flags & TWI_APPLIES_Q; }

/* A^T is conj(A)^H, so a kernel that factors conj(A) meets only conjugate transposes. */
TWI_SHARED_INLINE bool twi_factors_conjugate(const twi_run *run) {
    return twi_transposes(run) != twi_conjugates(run);
}

TWI_SHARED_INLINE int64_t twi_reflectors(const twi_run *run) { return twi_min(run->m, run->n); }

/* The columns of Q, which are the rows of R. */
TWI_SHARED_INLINE int64_t twi_inner_size(const twi_run *run) {
    return run->flags & TWI_FULL ? run->m : twi_reflectors(run);
}

TWI_SHARED_INLINE int64_t twi_rows_of_b(const twi_run *run) {
    return twi_transposes(run) ? run->n : run->m;
}

TWI_SHARED_INLINE int64_t twi_rows_of_x(const twi_run *run) {
    return twi_transposes(run) ? run->m : run->n;
}

/* Whether a matrix may turn out to need its SVD. */
TWI_SHARED_INLINE bool twi_may_defer(const twi_run *run) {
    return twi_solves(run) && !twi_only_applies_q(run);
}

TWI_SHARED_INLINE void twi_report_outcome(const twi_run *run, int64_t i, int32_t status,
                                          int32_t rank) {
    if (run->info.data)
        *(int32_t *)twi_matrix_at(&run->info, i, sizeof status) = status;
    if (run->aux[TWI_RANKS].data)
        *(int32_t *)twi_matrix_at(&run->aux[TWI_RANKS], i, sizeof rank) = status ? -1 : rank;
}

/* Whether a CPU is faster with a matrix in each lane. A group must stay in the cache. */
static inline bool twi_suits_lanes(const twi_run *run) {
    return run->m * twi_max(run->n, twi_inner_size(run)) <= 48 * INT64_C(48);
}

/* Products also pay for a large Q, or a very wide R. */
static inline bool twi_is_large_qr(const twi_run *run, int64_t largest_small) {
    const int64_t inner = twi_inner_size(run);
    return inner > largest_small || (inner > TWI_WIDEST_IN_REGISTERS && run->n > 4 * largest_small);
}

/* The most rows that are factored at once: what a GPU's registers hold, or a CPU's cache. */
static inline int64_t twi_chunk_rows(const tw_context *context, const twi_run *run) {
    const int64_t n = run->n;
    if (!twi_on_gpu(context))
        return twi_max((1 << 16) / twi_parts_of(run->dtype) / twi_max(n, 1), 8 * n);
    if (n > TWI_WIDEST_IN_REGISTERS)
        return 8 * n;
    return TWI_TALLEST_IN_REGISTERS / (n > 32 || run->dtype == TW_C128 ? 2 : 1);
}

/* What a matrix costs the CPU, in bytes that it would move in the same time. */
static inline int64_t twi_qr_cost(const twi_run *run) {
    const int64_t columns = run->n + (twi_solves(run) ? run->k : twi_inner_size(run));
    const int64_t parts = twi_parts_of(run->dtype);
    return twi_product(twi_product(run->m, columns), parts * (parts * twi_reflectors(run) / 4 + 8));
}

#endif
