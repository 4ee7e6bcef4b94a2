/* Chooses which matrix of a complex product to expand, and cuts the product into rounds. */
#include "gemm/gpu/real_form.h"

#include "batched/strided_copy.h"

enum { ALIGNMENT = 256 };

/* An operand that is not contiguous along the right axis is copied. */
typedef struct form {
    twi_gemm p;
    bool expands_c, copies_a, copies_b;
} form;

/* The bytes of workspace for each matrix. */
typedef struct buffers {
    int64_t a, b, c;
} buffers;

static int64_t count_of(const twi_gemm *p, twi_operand x) { return x.batch_stride ? p->count : 1; }

static int64_t bytes_of(const twi_gemm *p, int64_t count, int64_t rows, int64_t cols) {
    const int64_t entries = twi_min(twi_product(twi_product(count, rows), cols), INT64_C(1) << 54);
    return twi_round_up(entries * twi_gemm_entry_bytes(p), ALIGNMENT);
}

static buffers buffers_of(const form *f) {
    const twi_gemm *p = &f->p;
    const int64_t of_b = f->expands_c ? f->copies_b : 2;
    return (buffers){f->copies_a * bytes_of(p, count_of(p, p->a), p->m, p->k),
                     of_b * bytes_of(p, count_of(p, p->b), p->k, p->n),
                     f->expands_c ? 2 * bytes_of(p, p->count, p->m, p->n) : 0};
}

static int64_t total_bytes(const form *f) {
    const buffers bytes = buffers_of(f);
    return bytes.a + bytes.b + bytes.c;
}

/* The one that moves the fewest bytes. Only an expanded C can take a complex alpha after the sums,
 * where it cannot overflow early. */
static form best_form(const twi_gemm *product) {
    const twi_gemm by_rows = twi_gemm_by_rows(product);
    const form expanding_c = {by_rows, true, by_rows.a.row_stride != 1, by_rows.b.col_stride != 1},
               expanding_b = {by_rows, false, by_rows.a.col_stride != 1, false};
    return by_rows.c.col_stride == 1 && product->imaginary_alpha == 0 &&
                   total_bytes(&expanding_b) <= total_bytes(&expanding_c)
               ? expanding_b
               : expanding_c;
}

static twi_operand dense(void *data, bool is_shared, int64_t rows, int64_t cols, bool by_columns) {
    return (twi_operand){data, is_shared ? 0 : rows * cols, by_columns ? 1 : cols,
                         by_columns ? rows : 1};
}

/* The real matrix whose rows, or columns, have the parts of x's entries side by side. */
static twi_operand as_real(twi_operand x, bool by_columns) {
    return (twi_operand){x.data, 2 * x.batch_stride, by_columns ? 1 : 2 * x.row_stride,
                         by_columns ? 2 * x.col_stride : 1};
}

static bool is_by_columns(twi_operand x) { return twi_abs(x.row_stride) < twi_abs(x.col_stride); }

/* A round: its operands, where they are after any copy, and the real product. */
typedef struct steps {
    twi_operand a, b;
    twi_gemm real;
} steps;

static steps steps_of(const form *f, char *workspace) {
    const twi_gemm *p = &f->p;
    const buffers bytes = buffers_of(f);
    char *const for_b = workspace ? workspace + bytes.a : NULL;
    steps s = {f->copies_a ? dense(workspace, !p->a.batch_stride, p->m, p->k, f->expands_c) : p->a,
               f->copies_b ? dense(for_b, !p->b.batch_stride, p->k, p->n, false) : p->b,
               {twi_real_type(p->dtype), p->precision, p->count, p->m, 2 * p->n, p->k, .alpha = 1}};
    s.real.a = as_real(s.a, f->expands_c);
    if (f->expands_c) {
        s.real.m *= 2;
        s.real.b = as_real(s.b, false);
        s.real.c = dense(for_b ? for_b + bytes.b : NULL, false, s.real.m, s.real.n, false);
    } else {
        s.real.k *= 2;
        s.real.b = dense(for_b, !p->b.batch_stride, s.real.k, s.real.n, is_by_columns(p->b));
        s.real.c = as_real(p->c, false);
        s.real.alpha = p->alpha;
        s.real.beta = p->imaginary_beta == 0 ? p->beta : 1;
    }
    return s;
}

static tw_status copy(tw_context *context, const twi_gemm *p, twi_operand to, twi_operand from,
                      int64_t rows, int64_t cols) {
    const twi_strided_copy whole = {to.data,
                                    from.data,
                                    (int)twi_gemm_entry_bytes(p),
                                    3,
                                    {{count_of(p, from), to.batch_stride, from.batch_stride},
                                     {rows, to.row_stride, from.row_stride},
                                     {cols, to.col_stride, from.col_stride}}};
    return twi_copy_strided(context, whole);
}

static tw_status launch_round(tw_context *context, const form *f, char *workspace) {
    const twi_gemm *p = &f->p;
    const steps s = steps_of(f, workspace);
    if (f->copies_a)
        TWI_TRY(copy(context, p, s.a, p->a, p->m, p->k));
    if (f->copies_b)
        TWI_TRY(copy(context, p, s.b, p->b, p->k, p->n));
    if (!f->expands_c)
        TWI_TRY(twi_expand_b(context, p, s.real.b.data, is_by_columns(p->b)));
    if (!f->expands_c && p->imaginary_beta != 0)
        TWI_TRY(twi_scale_c(context, p));
    TWI_TRY(twi_launch_product(context, &s.real, workspace + total_bytes(f)));
    return f->expands_c ? twi_combine_parts(context, p, s.real.c.data) : TW_OK;
}

static void advance(twi_operand *x, int64_t bytes) {
    if (x->data)
        x->data = (char *)x->data + bytes;
}

/* Halves the batch, or else the longer side of the largest buffer. */
static void halve(const form *whole, form halves[2]) {
    const twi_gemm *p = &whole->p;
    const buffers bytes = buffers_of(whole);
    twi_gemm *first = &halves[0].p, *second = &halves[1].p;
    halves[0] = halves[1] = *whole;
    const int64_t most = twi_max(twi_max(bytes.a, bytes.b), bytes.c);
    const int64_t m = most == bytes.b ? 0 : p->m, n = m && most == bytes.a ? 0 : p->n,
                  k = m && n ? 0 : p->k;
    const int64_t longest = twi_max(twi_max(m, n), k), length = twi_round_up(longest / 2, 128),
                  skipped = length * twi_gemm_entry_bytes(p);
    if (p->count > 1 && (m && n ? true : m ? p->a.batch_stride : p->b.batch_stride)) {
        first->count = p->count / 2;
        *second = twi_gemm_from(p, first->count, p->count - first->count);
    } else if (longest == m) {
        second->m -= first->m = length;
        advance(&second->a, skipped * p->a.row_stride);
        advance(&second->c, skipped * p->c.row_stride);
    } else if (longest == n) {
        second->n -= first->n = length;
        advance(&second->b, skipped * p->b.col_stride);
        advance(&second->c, skipped * p->c.col_stride);
    } else {
        second->k -= first->k = length;
        advance(&second->a, skipped * p->a.col_stride);
        advance(&second->b, skipped * p->b.row_stride);
        second->beta = 1;
        second->imaginary_beta = 0;
    }
}

static bool add_costs(const tw_context *context, const form *f, twi_gemm_cost *cost) {
    if (total_bytes(f) > TWI_ROUND_BYTES) {
        form halves[2];
        halve(f, halves);
        return add_costs(context, halves, cost) && add_costs(context, halves + 1, cost);
    }
    const steps s = steps_of(f, NULL);
    twi_gemm_cost own;
    if (!twi_estimate_product(context, &s.real, &own))
        return false;
    cost->bytes = twi_max(cost->bytes, total_bytes(f) + own.bytes);
    cost->nanoseconds += own.nanoseconds + twi_pass_nanoseconds(2 * total_bytes(f));
    return true;
}

static tw_status launch_rounds(tw_context *context, const form *f, char *workspace) {
    if (total_bytes(f) <= TWI_ROUND_BYTES)
        return launch_round(context, f, workspace);
    form halves[2];
    halve(f, halves);
    TWI_TRY(launch_rounds(context, halves, workspace));
    return launch_rounds(context, halves + 1, workspace);
}

bool twi_estimate_real_form(const tw_context *context, const twi_gemm *product,
                            twi_gemm_cost *cost) {
    const form best = best_form(product);
    *cost = (twi_gemm_cost){0};
    return add_costs(context, &best, cost);
}

tw_status twi_launch_real_form(tw_context *context, const twi_gemm *product, char *workspace) {
    const form best = best_form(product);
    return launch_rounds(context, &best, workspace);
}
