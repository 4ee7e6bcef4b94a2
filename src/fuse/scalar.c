/* Turns the steps of a stage into nodes, one for each entry and each term. */
#include <stdlib.h>

#include "core/numbers.h"
#include "fuse/nodes.h"

typedef int part;
#define TWI_STEP(kind, a, b, c) twi_add_arithmetic(to, kind, a, b, c)
#define TWI_PART(number) twi_add_number(to, number)
#define TWI_FORMULA static
#include "fuse/complex_steps.h"

enum { LONG_SUM = 16, NODES_OF_A_LONG_STEP = 48 };

typedef struct expansion {
    twi_builder to;
    const tw_program *program;
    bool is_for_gpu;
    int zero;      /* the imaginary part of a real entry, in a complex program */
    int **entries; /* the nodes of each step that has been met, by rows */
    int *unused;   /* of the array that these point into */
} expansion;

typedef struct matrix {
    int *at, rows, cols;
    bool is_complex;
} matrix;

static int64_t size_of_step(const tw_program *program, int s) {
    const twi_step *step = &program->steps[s];
    int64_t read = 0, written = twi_reals(step);
    for (int i = 0; i < TW_MAX_STEP_OPERANDS && step->operands[i]; ++i)
        for (int x = step->operands[i];; x = program->steps[x].operands[0]) {
            read += twi_reals(&program->steps[x]);
            if (!twi_is_view(&program->steps[x]))
                break;
        }
    for (int i = 1; i <= twi_results_of(step); ++i)
        written += twi_reals(step + i);
    const twi_step *a = &program->steps[step->operands[0]];
    if (step->kind == TW_STEP_PRODUCT) /* with a store, and a number that is folded */
        return read + twi_product(written, (2 + (int64_t)a->cols) * twi_step_parts(a));
    if (twi_is_entrywise(step->kind) && twi_meets_complex(program, step))
        return read + written * (twi_is_long(step->kind) ? NODES_OF_A_LONG_STEP : 6);
    /* Each column of a solve has the whole matrix among its arguments. */
    return step->kind == TW_STEP_CALL
               ? read + twi_product(twi_reals(a) + written, 8 + twi_max(step[1].cols, a->cols))
               : read + 2 * written;
}

int64_t twi_scalar_size(const twi_plan *plan, const twi_stage *stage) {
    int64_t size = 4 + size_of_step(plan->program, plan->program->status);
    for (int at = stage->first; at < stage->last; ++at)
        size += twi_min(size_of_step(plan->program, plan->order[at]), INT32_MAX);
    return size;
}

static int reals_of(matrix a) { return a.rows * a.cols * (1 + a.is_complex); }

static matrix new_matrix(expansion *x, int rows, int cols, bool is_complex) {
    const matrix made = {x->unused, rows, cols, is_complex};
    x->unused += reals_of(made);
    return made;
}

static matrix new_value(expansion *x, int s) {
    const twi_step *step = &x->program->steps[s];
    const matrix made = new_matrix(x, step->rows, step->cols, step->is_complex);
    x->entries[s] = made.at;
    return made;
}

/* One row or column stands for all. */
static int *place_of(matrix a, int i, int j) {
    return a.at + ((a.rows > 1 ? i : 0) * a.cols + (a.cols > 1 ? j : 0)) * (1 + a.is_complex);
}

static parts entry_of(const expansion *x, matrix a, int i, int j) {
    if (!a.at)
        return (parts){0, 0};
    const int *at = place_of(a, i, j);
    return (parts){at[0], a.is_complex ? at[1] : x->zero};
}

static void set_entry(matrix c, int i, int j, parts z) {
    *place_of(c, i, j) = z.re;
    if (c.is_complex)
        place_of(c, i, j)[1] = z.im;
}

/* Constants and views are expanded when they are first read. */
static matrix value_of(expansion *x, int s) { // NOLINT(misc-no-recursion)
    const twi_step *step = &x->program->steps[s];
    if (x->entries[s] || !s)
        return (matrix){x->entries[s], step->rows, step->cols, step->is_complex};
    if (step->kind == TW_STEP_CONSTANT) {
        const matrix c = new_value(x, s);
        for (int e = 0; e < reals_of(c); ++e)
            c.at[e] = twi_add_number(&x->to, x->program->constants[step->index + e]);
        return c;
    }
    const matrix a = value_of(x, step->operands[0]), c = new_value(x, s);
    for (int e = 0; a.at && e < c.rows * c.cols; ++e) {
        const int i = e / c.cols, j = e % c.cols;
        const parts z = step->kind == TW_STEP_TRANSPOSE  ? entry_of(x, a, j, i)
                        : step->kind == TW_STEP_DIAGONAL ? entry_of(x, a, j, j)
                        : twi_is_part(step) ? entry_of(x, a, i, j)
                                            : entry_of(x, a, step->first[0] + i * step->strides[0],
                                                       step->first[1] + j * step->strides[1]);
        set_entry(c, i, j, step->kind == TW_STEP_IMAG ? (parts){z.im, z.im} : z);
    }
    return c;
}

static int computed_entries(const expansion *x, matrix a) {
    int count = 0;
    for (int e = 0; e < reals_of(a); ++e)
        count += !twi_is_leaf(&x->to.code->nodes[a.at[e]]);
    return count;
}

/* Entry (i, j) of a product. For each part, the terms that are subtracted have a sum of their own,
 * so no factor is negated, and the two triangles of A^H A share their sums. */
static parts inner_product(expansion *x, unsigned flags, matrix a, matrix b, int i, int j) {
    const int zero = twi_add_number(&x->to, 0), count = 1 + a.is_complex;
    const int conjugates_a = (flags & TWI_CONJUGATES_A) != 0,
              conjugates_b = (flags & TWI_CONJUGATES_B) != 0;
    int sums[2][2] = {{zero, zero}, {zero, zero}};
    for (int k = 0; k < a.cols; ++k)
        for (int term = 0; term < count * count; ++term) {
            const int p = term / 2, q = term % 2; /* the parts of A's entry and of B's */
            int *sum = &sums[p ^ q][(p & q) ^ (p & conjugates_a) ^ (q & conjugates_b)];
            *sum = twi_add_arithmetic(&x->to, TWI_MULTIPLY_ADD, place_of(a, i, k)[p],
                                      place_of(b, k, j)[q], *sum);
            x->to.code->nodes[*sum].ends_tree |= x->is_for_gpu && a.cols > LONG_SUM;
        }
    for (int p = 0; a.is_complex && p < 2; ++p)
        sums[p][0] = twi_add_arithmetic(&x->to, TW_STEP_SUBTRACT, sums[p][0], sums[p][1], 0);
    return (parts){sums[0][0], sums[1][0]};
}

/* C takes the registers of the operand that holds more of them, a row or a column at a time. */
static void multiply(expansion *x, unsigned flags, matrix a, matrix b, matrix c) {
    const bool by_columns = computed_entries(x, b) > computed_entries(x, a);
    for (int e = 0; e < c.rows * c.cols; ++e) {
        const int i = by_columns ? e % c.rows : e / c.cols,
                  j = by_columns ? e / c.rows : e % c.cols;
        set_entry(c, i, j, inner_product(x, flags, a, b, i, j));
    }
}

static int place_of_call(twi_scalar_code *code, const twi_scalar_call *call) {
    for (int i = 0; i < code->call_count; ++i) {
        const twi_scalar_call *old = &code->calls[i];
        if (old->operation == call->operation && old->flags == call->flags &&
            old->is_complex == call->is_complex && old->tolerance == call->tolerance &&
            !memcmp(old->rows, call->rows, sizeof old->rows) &&
            !memcmp(old->cols, call->cols, sizeof old->cols))
            return i;
    }
    code->calls[code->call_count] = *call;
    return code->call_count++;
}

static bool is_named(const tw_operation *operation, const char *start) {
    return strncmp(operation->name, start, strlen(start)) == 0;
}

/* Fills the outputs among `operands`, which has the row's. What is in a triangle that is not read
 * is left out, so that nothing computes it, as is the imaginary part of a Hermitian diagonal. */
static void call(expansion *x, twi_scalar_call what, const matrix *operands) {
    const tw_operation *operation = what.operation;
    const bool has_triangle = operation->flags & TW_OPTION_UPPER,
               is_upper = what.flags & TW_OPTION_UPPER,
               is_hermitian = operation->structure != TW_TRIANGULAR;
    int *const arguments = x->unused, count = 0;
    for (int o = 0; o < operation->operand_count; ++o) {
        const matrix a = operands[o];
        what.rows[o] = a.rows;
        what.cols[o] = a.cols;
        for (int e = 0; o < operation->input_count && e < reals_of(a); ++e) {
            const int entry = e >> a.is_complex, above = entry % a.cols - entry / a.cols;
            const bool has_diagonal = !(is_hermitian && a.is_complex && e % 2);
            const bool is_read = o > 0 || !has_triangle || (is_upper ? above > 0 : above < 0) ||
                                 (above == 0 && has_diagonal);
            arguments[count++] = is_read ? a.at[e] : twi_add_number(&x->to, 0);
        }
    }
    const twi_node made = {TWI_CALL, place_of_call(x->to.code, &what), .count = count};
    const int node = twi_add_node(&x->to, made, arguments);
    const bool is_factor = operation == tw_operation_named("cholesky");
    for (int o = operation->input_count; o < operation->operand_count; ++o)
        for (int e = 0; e < reals_of(operands[o]); ++e) {
            /* The other triangle of a Cholesky factor is all 0, or all NaN. */
            const int shift = operands[o].is_complex, n = operands[o].cols, entry = e >> shift;
            const bool is_outside =
                is_factor && (is_upper ? entry % n < entry / n : entry % n > entry / n);
            const twi_node result = {TWI_RESULT, o, is_outside ? (is_upper ? n : 1) << shift : e,
                                     .count = 1};
            operands[o].at[e] = twi_add_node(&x->to, result, &node);
        }
}

/* X = A^-1 B from factors, a column at a time. Without a B it is the identity. */
static void substitute(expansion *x, twi_scalar_call what, const matrix *operands) {
    const int inputs = what.operation->input_count, n = operands[0].rows;
    const matrix b = operands[1], solution = operands[inputs];
    matrix own[TW_MAX_OPERANDS];
    memcpy(own, operands, sizeof own);
    own[1] = new_matrix(x, n, 1, what.is_complex);
    own[inputs] = new_matrix(x, n, 1, what.is_complex);
    for (int o = 2; o < inputs; ++o)
        for (int i = 0; !operands[o].at && i < n; ++i) { /* an absent permutation */
            own[o] = i ? own[o] : new_matrix(x, 1, n, false);
            own[o].at[i] = twi_add_number(&x->to, i);
        }
    for (int j = 0; j < solution.cols; ++j) {
        for (int i = 0; i < n; ++i)
            set_entry(own[1], i, 0,
                      b.at ? entry_of(x, b, i, j)
                           : (parts){twi_add_number(&x->to, i == j), x->zero});
        call(x, what, own);
        for (int i = 0; i < n; ++i)
            set_entry(solution, i, j, entry_of(x, own[inputs], i, 0));
        own[inputs + 1] =
            j ? own[inputs + 1] : new_matrix(x, 1, 1, false); /* the first gives the status */
    }
}

static void factor_and_substitute(expansion *x, twi_scalar_call what, const matrix *operands) {
    const int inputs = what.operation->input_count, n = operands[0].rows;
    const bool is_lu = is_named(what.operation, "lu");
    const matrix factors = new_matrix(x, n, n, what.is_complex), rows = new_matrix(x, 1, n, false),
                 cols = new_matrix(x, 1, n, false);
    const matrix b = inputs == 2 ? operands[1] : (matrix){0}, solution = operands[inputs];
    const matrix info = operands[inputs + 1], ignored = new_matrix(x, 1, 1, false);
    const twi_scalar_call first = {tw_operation_named(is_lu ? "lu" : "cholesky"),
                                   what.flags & ~(TW_OPTION_TRANSPOSE | TW_OPTION_CONJUGATE),
                                   .tolerance = what.tolerance, .is_complex = what.is_complex};
    call(x, first,
         (matrix[TW_MAX_OPERANDS]){operands[0], factors, is_lu ? rows : info, cols, info});
    what.operation = tw_operation_named(is_lu ? "lu_solve_factored" : "cholesky_solve_factored");
    const matrix moved = what.flags & TW_OPTION_COMPLETE ? cols : (matrix){0};
    what.flags &= what.operation->flags;
    substitute(x, what,
               is_lu ? (matrix[TW_MAX_OPERANDS]){factors, b, rows, moved, solution, ignored}
                     : (matrix[TW_MAX_OPERANDS]){factors, b, solution, ignored});
}

static void expand_call(expansion *x, int s) {
    const twi_step *step = &x->program->steps[s];
    const tw_operation *operation = step->operation;
    const twi_scalar_call what = {operation, step->flags, .tolerance = step->tolerance,
                                  .is_complex = step->is_complex};
    matrix operands[TW_MAX_OPERANDS] = {0};
    for (int o = 0; o < operation->operand_count; ++o)
        operands[o] = o < operation->input_count ? value_of(x, step->operands[o])
                                                 : new_value(x, s + 1 + o - operation->input_count);
    const bool solves = strstr(operation->name, "solve") || strstr(operation->name, "_inverse");
    if (!x->is_for_gpu || !solves)
        call(x, what, operands);
    else if (operation->structure == TW_TRIANGULAR)
        substitute(x, what, operands);
    else
        factor_and_substitute(x, what, operands);
}

static void expand(expansion *x, int s) {
    const twi_step *step = &x->program->steps[s];
    matrix in[TW_MAX_STEP_OPERANDS];
    for (int i = 0; i < TW_MAX_STEP_OPERANDS; ++i)
        in[i] = value_of(x, step->operands[i]);
    const matrix c = new_value(x, s);
    if (step->kind == TW_STEP_PRODUCT) {
        multiply(x, step->flags, in[0], in[1], c);
    } else if (step->kind == TW_STEP_CONCAT_ROWS || step->kind == TW_STEP_CONCAT_COLS) {
        int row = 0, col = 0;
        for (const matrix *a = in; a < in + TW_MAX_STEP_OPERANDS && a->at; ++a) {
            for (int e = 0; e < a->rows * a->cols; ++e)
                set_entry(c, row + e / a->cols, col + e % a->cols,
                          entry_of(x, *a, e / a->cols, e % a->cols));
            row += step->kind == TW_STEP_CONCAT_ROWS ? a->rows : 0;
            col += step->kind == TW_STEP_CONCAT_COLS ? a->cols : 0;
        }
    } else {
        const int kind = step->kind == TW_STEP_OUTPUT ? TWI_STEP_COPY : step->kind;
        for (int e = 0; e < c.rows * c.cols; ++e) {
            parts own[3];
            for (int i = 0; i < 3; ++i)
                own[i] = entry_of(x, in[i], e / c.cols, e % c.cols);
            if (twi_meets_complex(x->program, step))
                set_entry(c, e / c.cols, e % c.cols,
                          complex_step(&x->to, kind, own[0], own[1], own[2], !in[1].is_complex));
            else
                c.at[e] = twi_add_arithmetic(&x->to, kind, own[0].re, own[1].re, own[2].re);
        }
    }
}

static void expand_stage(expansion *x, const twi_plan *plan, const twi_stage *stage) {
    if (twi_is_complex(x->program->scalar_dtype))
        x->zero = twi_add_number(&x->to, 0);
    for (int o = 0; o < stage->inputs; ++o) {
        const matrix a = new_value(x, stage->operands[o]);
        for (int e = 0; e < reals_of(a); ++e)
            a.at[e] = twi_add_node(&x->to, (twi_node){TWI_LOAD, o, .entry = e}, NULL);
    }
    for (int at = stage->first; at < stage->last; ++at)
        (twi_step_at(plan, at)->kind == TW_STEP_CALL ? expand_call : expand)(x, plan->order[at]);
    for (int o = stage->inputs; o < stage->operand_count; ++o) {
        const matrix c = value_of(x, stage->operands[o]);
        for (int e = 0; e < reals_of(c); ++e)
            twi_add_node(&x->to, (twi_node){TWI_STORE, o, e, .count = 1}, &c.at[e]);
    }
    if (stage->reports)
        twi_add_node(&x->to, (twi_node){TWI_REPORT, .count = 1},
                     value_of(x, x->program->status).at);
}

bool twi_scalarize(const twi_plan *plan, const twi_stage *stage, twi_scalar_code *code) {
    const size_t size = (size_t)twi_scalar_size(plan, stage), steps = (size_t)plan->program->count;
    size_t table_length = 1;
    while (table_length < 4 * size)
        table_length *= 2;
    *code = (twi_scalar_code){.nodes = malloc(2 * size * sizeof *code->nodes),
                              .arguments = malloc(4 * size * sizeof *code->arguments),
                              .calls = malloc(2 * steps * sizeof *code->calls)};
    int *table = calloc(table_length, sizeof *table), *room = calloc(2 * size, sizeof *room);
    expansion x = {{code, plan->program->dtype, table, table_length},
                   plan->program,
                   plan->target.capability,
                   .entries = (int **)calloc(steps, sizeof *x.entries),
                   .unused = room};
    const bool ok = code->nodes && code->arguments && code->calls && table && room && x.entries;
    if (ok)
        expand_stage(&x, plan, stage);
    free((void *)x.entries);
    free(room);
    free(table);
    return ok;
}

void twi_free_scalar_code(twi_scalar_code *code) {
    free(code->nodes);
    free(code->arguments);
    free(code->calls);
    free(code->order);
    free(code->live);
}
