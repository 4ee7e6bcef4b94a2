/* The small steps between the runs of the composed kernels. A step has independent items, and one
 * source serves both devices. It works on real numbers, so complex ones take it twice. */
#ifndef TW_BATCHED_QR_ITEMS_H
#define TW_BATCHED_QR_ITEMS_H

#include <math.h>

#include "batched/composer.h"
#include "batched/qr/operands.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum twi_item_step {
    TWI_MARK_SIZABLE,   /* matrices far from underflow: an item is a row, or on a GPU an entry */
    TWI_SCALE,          /* OUT = tolerance A, or A if there are marks and it has none: the same */
    TWI_TRUNCATE,       /* Y = S^+ Y: an item is an entry, or after each row one for the rank */
    TWI_FIND_FAILURES,  /* an item is a column of R, which is NaN if A's is not finite */
    TWI_SPREAD_FAILURES /* the same, and Q's column of that number */
} twi_item_step;

typedef struct twi_items {
    twi_item_step step;
    twi_run run;
    twi_operand statuses, values, y; /* the first two have no batch stride if A is shared */
} twi_items;

TWI_SHARED_INLINE int64_t twi_item_count(const twi_items *t) {
    return t->run.count * t->run.n * (t->run.k + 1);
}

TWI_SHARED_INLINE int64_t twi_place_of(const twi_operand *x, int64_t i, int64_t row, int64_t col) {
    return i * x->batch_stride + row * x->row_stride + col * x->col_stride;
}

/* The caller's arrays may have any alignment on a CPU. */
#ifdef __CUDACC__
typedef float twi_loose_f32;
typedef double twi_loose_f64;
#else
typedef float twi_loose_f32 __attribute__((aligned(1), may_alias));
typedef double twi_loose_f64 __attribute__((aligned(1), may_alias));
#endif

TWI_SHARED_INLINE double twi_entry(tw_dtype dtype, const twi_operand *x, int64_t i, int64_t row,
                                   int64_t col) {
    const int64_t at = twi_place_of(x, i, row, col);
    return dtype == TW_F32 ? ((const twi_loose_f32 *)x->data)[at]
                           : ((const twi_loose_f64 *)x->data)[at];
}

TWI_SHARED_INLINE void twi_set_entry(tw_dtype dtype, const twi_operand *x, int64_t i, int64_t row,
                                     int64_t col, double value) {
    if (dtype == TW_F32)
        ((twi_loose_f32 *)x->data)[twi_place_of(x, i, row, col)] = (float)value;
    else
        ((twi_loose_f64 *)x->data)[twi_place_of(x, i, row, col)] = value;
}

/* Value j of matrix i, or 0 if it counts as that. The values fall. */
TWI_SHARED_INLINE double twi_kept_value(const twi_items *t, int64_t i, int64_t j) {
    const double value = j < t->run.n ? twi_entry(t->run.dtype, &t->values, i, j, 0) : 0;
    return value > t->run.tolerance * twi_entry(t->run.dtype, &t->values, i, 0, 0) ? value : 0;
}

/* The row has m entries, of which an item takes one in k + 1. The statuses are the marks. */
TWI_SHARED_INLINE void twi_visit_row(const twi_items *t, int64_t i, int64_t row, int64_t first) {
    const twi_run *run = &t->run;
    int32_t *mark =
        t->statuses.data ? (int32_t *)twi_matrix_at(&t->statuses, i, sizeof *mark) : NULL;
    const double factor = t->step == TWI_SCALE && (!mark || *mark) ? run->tolerance : 1;
    for (int64_t col = first; col < run->m; col += run->k + 1) {
        const double entry = twi_entry(run->dtype, &run->a, i, row, col);
        if (t->step == TWI_SCALE)
            twi_set_entry(run->dtype, &run->out, i, row, col, factor * entry);
        else if (mark && !*mark && fabs(entry) > 0x1p-60)
            *mark = 1;
    }
}

TWI_SHARED_INLINE void twi_run_item(const twi_items *t, int64_t item) {
    const twi_run *run = &t->run;
    const int64_t c = item % (run->k + 1), j = item / (run->k + 1) % run->n,
                  i = item / (run->k + 1) / run->n;
    if (t->step <= TWI_SCALE) {
        twi_visit_row(t, i, j, c);
        return;
    }
    int32_t *status = (int32_t *)twi_matrix_at(&t->statuses, i, sizeof *status);
    if (t->step == TWI_TRUNCATE) {
        const double value = twi_kept_value(t, i, j);
        if (c < run->k)
            twi_set_entry(run->dtype, &t->y, i, j, c,
                          twi_entry(run->dtype, &t->y, i, j, c) / (value > 0 ? value : INFINITY));
        else if (value > 0 ? twi_kept_value(t, i, j + 1) == 0 : j == 0)
            twi_report_outcome(run, i, *status, (int32_t)j + (value > 0));
    } else if (t->step == TWI_FIND_FAILURES) {
        if (isnan(twi_entry(run->dtype, &run->aux[TWI_R], i, 0, j)))
            *status = TW_NOT_FINITE;
    } else {
        if (j == 0)
            twi_report_outcome(run, i, *status, 0);
        for (int64_t row = 0; *status && row < run->m; ++row) {
            twi_set_entry(run->dtype, &run->aux[TWI_R], i, row, j, NAN);
            if (run->out.data && j < run->m)
                twi_set_entry(run->dtype, &run->out, i, row, j, NAN);
        }
    }
}

/* These do nothing while the composer only finds the workspace. */
tw_status twi_compose_items(twi_composer *composer, const twi_items *items);
tw_status twi_compose_scaling(twi_composer *composer, tw_dtype dtype, int64_t count, int64_t rows,
                              int64_t cols, twi_operand to, double factor, twi_operand from);

/* For a step on rows, of `count` matrices. */
twi_run twi_rows_of(const twi_composer *composer, tw_dtype dtype, int64_t count, int64_t rows,
                    int64_t cols, twi_operand to, double factor, twi_operand from);

/* A power of two that keeps the norm of so many finite entries finite. */
double twi_shrinking_for(tw_dtype dtype, int64_t entries);

tw_status twi_run_items_on_gpu(tw_context *context, const twi_items *items);

#ifdef __cplusplus
}
#endif

#endif
