/* A run: a batched call as kernels see it, checked and with one batch axis. */
#ifndef TW_BATCHED_RUN_H
#define TW_BATCHED_RUN_H

#include "core/anywhere.h"
#include "core/context.h"

/* Entry (i, j) of a matrix is i * row_stride + j * col_stride elements after its first. A vector is
 * a column, with a row stride of 1 if it holds indices, and a number is 1 by 1. */
typedef struct twi_operand {
    void *data;
    int64_t batch_stride, row_stride, col_stride;
} twi_operand;

/* The first element of matrix i. */
TWI_SHARED_INLINE void *twi_matrix_at(const twi_operand *operand, int64_t i, size_t element_bytes) {
    return (char *)operand->data + i * operand->batch_stride * (int64_t)element_bytes;
}

/* What a family's kernels do with A. From TWI_SOLVE on, `out` is X, which like B is n by k. */
typedef enum twi_task {
    TWI_FACTOR,           /* `out` takes the factors */
    TWI_REDUCE,           /* to a number, such as the determinant */
    TWI_SOLVE,            /* factor, and then substitute */
    TWI_SUBSTITUTE,       /* A is triangular, or holds factors */
    TWI_SUBSTITUTE_SHARED /* the same, for few matrices whose many columns are shared out */
} twi_task;

/* Beside the public options. */
enum {
    TWI_B_IS_IDENTITY = 1 << 16, /* and is not stored */
    TWI_FROM_SWAPS = 1 << 17,    /* pivots become a permutation, and not the reverse */
    TWI_VALUES_ONLY = 1 << 18,   /* no eigenvectors or singular vectors */
    TWI_FULL = 1 << 19,          /* the singular vectors, or Q, fill square matrices */
    TWI_POLAR = 1 << 20,         /* they are multiplied out into the polar factors */
    TWI_R_ALONE = 1 << 21,       /* no Q */
    TWI_LEAST_SQUARES = 1 << 22, /* the first auxiliary operand takes the ranks */
    TWI_APPLIES_Q = 1 << 23,     /* see qr/operands.h */
    TWI_KEEPS_COLUMNS = 1 << 24  /* its columns are not to be shared out */
};

/* The float inputs of an operation are A and B, and its first float output is OUT. The last operand
 * is INFO, and the others are auxiliary, in their order. A row with more than two float inputs, or
 * two auxiliary operands, needs more slots. */
enum { TWI_A, TWI_B, TWI_OUT, TWI_AUX, TWI_INFO = TWI_AUX + 2, TWI_SLOTS };

typedef struct twi_run {
    twi_task task;
    unsigned flags;
    tw_dtype dtype;
    unsigned real_slots;    /* a bit for each whose operand is TW_REAL */
    int64_t count, m, n, k; /* a size that the operation lacks is 0 */
    double tolerance;
    union {
        twi_operand operands[TWI_SLOTS];
        struct {
            twi_operand a, b, out, aux[TWI_INFO - TWI_AUX], info; /* without data if absent */
        };
    };
} twi_run;

TWI_SHARED_INLINE bool twi_solves(const twi_run *run) { return run->task >= TWI_SOLVE; }
TWI_SHARED_INLINE bool twi_has_factors(const twi_run *run) { return run->task >= TWI_SUBSTITUTE; }
TWI_SHARED_INLINE bool twi_inverts(const twi_run *run) { return run->flags & TWI_B_IS_IDENTITY; }
TWI_SHARED_INLINE bool twi_transposes(const twi_run *run) {
    return run->flags & TW_OPTION_TRANSPOSE;
}

/* conj(A) X = B is A conj(X) = conj(B), so a kernel may conjugate B and X in place of A. */
TWI_SHARED_INLINE bool twi_conjugates(const twi_run *run) {
    return run->flags & TW_OPTION_CONJUGATE;
}

TWI_SHARED_INLINE bool twi_shares_columns(const twi_run *run) {
    return run->task == TWI_SUBSTITUTE_SHARED;
}

static inline bool twi_overwrites_a(const twi_run *run) {
    return run->a.data && run->out.data == run->a.data;
}

/* Whether all systems have the same matrix, or the same factors. */
static inline bool twi_has_one_matrix(const twi_run *run) {
    return run->count == 1 ||
           !(run->a.batch_stride | run->aux[0].batch_stride | run->aux[1].batch_stride);
}

/* Whether a slot holds eigenvalues, singular values, condition numbers or logarithms. */
TWI_SHARED_INLINE bool twi_holds_reals(const twi_run *run, int slot) {
    return run->real_slots >> slot & 1;
}

/* `count` of the run's matrices, from `first` on. */
static inline twi_run twi_round_of(const twi_run *run, int64_t first, int64_t count,
                                   bool aux_holds_indices) {
    twi_run round = *run;
    for (int slot = 0; slot < TWI_SLOTS; ++slot) {
        const bool is_index = slot == TWI_INFO || (slot >= TWI_AUX && aux_holds_indices);
        const tw_dtype dtype = twi_holds_reals(run, slot) ? twi_real_type(run->dtype) : run->dtype;
        if (run->operands[slot].data)
            round.operands[slot].data = twi_matrix_at(&run->operands[slot], first,
                                                      tw_dtype_size(is_index ? TW_I32 : dtype));
    }
    round.count = count;
    return round;
}

/* Whether n by n matrices follow each other without gaps, by rows or by columns. */
static inline bool twi_is_dense(const twi_operand *operand, int64_t n) {
    return operand->batch_stride == n * n &&
           ((operand->row_stride == n && operand->col_stride == 1) ||
            (operand->row_stride == 1 && operand->col_stride == n));
}

TWI_SHARED_INLINE twi_operand twi_transposed(twi_operand operand) {
    const int64_t row_stride = operand.row_stride;
    operand.row_stride = operand.col_stride;
    operand.col_stride = row_stride;
    return operand;
}

#endif
