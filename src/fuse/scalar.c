/* Turns the steps of a stage into nodes, one for each entry and each term. */
#include <stdlib.h>

#include "core/numbers.h"
#include "fuse/nodes.h"

enum { LONG_SUM = 16 };

typedef struct expansion {
    twi_builder to;
    const tw_program *program;
    bool is_for_gpu;
    int **entries; /* the nodes of each step that has been met, by rows */
    int *unused;   /* of the array that these point into */
} expansion;

typedef struct matrix {
    int *at, rows, cols;
} matrix;

static int64_t size_of_step(const tw_program *program, int s) {
    const twi_step *step = &program->steps[s];
    int64_t read = 0, written = twi_entries(step);
    for (int i = 0; i < TW_MAX_STEP_OPERANDS && step->operands[i]; ++i)
        for (int x = step->operands[i];; x = program->steps[x].operands[0]) {
            read += twi_entries(&program->steps[x]);
            if (!twi_is_view(&program->steps[x]))
                break;
        }
    for (int i = 1; i <= twi_results_of(step); ++i)
        written += twi_entries(step + i);
    const twi_step *a = &program->steps[step->operands[0]];
    if (step->kind == TW_STEP_PRODUCT) /* with a store, and a number that is folded */
        return read + twi_product(written, 2 + (int64_t)a->cols);
    /* Each column of a solve has the whole matrix among its arguments. */
    return step->kind == TW_STEP_CALL
               ? read + twi_product(twi_entries(a) + written, 8 + twi_max(step[1].cols, a->cols))
               : read + 2 * written;
}

int64_t twi_scalar_size(const twi_plan *plan, const twi_stage *stage) {
    int64_t size = 4 + size_of_step(plan->program, plan->program->status);
    for (int at = stage->first; at < stage->last; ++at)
        size += twi_min(size_of_step(plan->program, plan->order[at]), INT32_MAX);
    return size;
}

static matrix new_matrix(expansion *x, int rows, int cols) {
    x->unused += rows * cols;
    return (matrix){x->unused - rows * cols, rows, cols};
}

static matrix new_value(expansion *x, int s) {
    const matrix made = new_matrix(x, x->program->steps[s].rows, x->program->steps[s].cols);
    x->entries[s] = made.at;
    return made;
}

/* One row or column stands for all. */
static int entry_of(matrix a, int i, int j) {
    return a.at[(a.rows > 1 ? i : 0) * a.cols + (a.cols > 1 ? j : 0)];
}

/* Constants and views are expanded when they are first read. */
static matrix value_of(expansion *x, int s) { // NOLINT(misc-no-recursion)
    const twi_step *step = &x->program->steps[s];
    if (x->entries[s] || !s)
        return (matrix){x->entries[s], step->rows, step->cols};
    if (step->kind == TW_STEP_CONSTANT) {
        const matrix c = new_value(x, s);
        for (int e = 0; e < c.rows * c.cols; ++e)
            c.at[e] = twi_add_number(&x->to, x->program->constants[step->index + e]);
        return c;
    }
    const matrix a = value_of(x, step->operands[0]), c = new_value(x, s);
    for (int e = 0; a.at && e < c.rows * c.cols; ++e) {
        const int i = e / c.cols, j = e % c.cols;
        c.at[e] = step->kind == TW_STEP_TRANSPOSE ? entry_of(a, j, i)
                  : step->kind == TW_STEP_DIAGONAL
                      ? entry_of(a, j, j)
                      : entry_of(a, step->first[0] + i * step->strides[0],
                                 step->first[1] + j * step->strides[1]);
    }
    return c;
}

static int computed_entries(const expansion *x, matrix a) {
    int count = 0;
    for (int e = 0; e < a.rows * a.cols; ++e)
        count += !twi_is_leaf(&x->to.code->nodes[a.at[e]]);
    return count;
}

/* C takes the registers of the operand that holds more of them, a row or a column at a time. */
static void multiply(expansion *x, matrix a, matrix b, matrix c) {
    const bool by_columns = computed_entries(x, b) > computed_entries(x, a);
    for (int e = 0; e < c.rows * c.cols; ++e) {
        const int i = by_columns ? e % c.rows : e / c.cols,
                  j = by_columns ? e / c.rows : e % c.cols;
        int sum = twi_add_number(&x->to, 0);
        for (int k = 0; k < a.cols; ++k) {
            sum = twi_add_arithmetic(&x->to, TWI_MULTIPLY_ADD, entry_of(a, i, k), entry_of(b, k, j),
                                     sum);
            x->to.code->nodes[sum].ends_tree |= x->is_for_gpu && a.cols > LONG_SUM;
        }
        c.at[i * c.cols + j] = sum;
    }
}

static int place_of_call(twi_scalar_code *code, const twi_scalar_call *call) {
    for (int i = 0; i < code->call_count; ++i) {
        const twi_scalar_call *old = &code->calls[i];
        if (old->operation == call->operation && old->flags == call->flags &&
            old->tolerance == call->tolerance && !memcmp(old->rows, call->rows, sizeof old->rows) &&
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
 * is left out, so that nothing computes it. */
static void call(expansion *x, twi_scalar_call what, const matrix *operands) {
    const tw_operation *operation = what.operation;
    const bool has_triangle = operation->flags & TW_OPTION_UPPER,
               is_upper = what.flags & TW_OPTION_UPPER;
    int *const arguments = x->unused, count = 0;
    for (int o = 0; o < operation->operand_count; ++o) {
        const matrix a = operands[o];
        what.rows[o] = a.rows;
        what.cols[o] = a.cols;
        for (int e = 0; o < operation->input_count && e < a.rows * a.cols; ++e) {
            const int above = e % a.cols - e / a.cols;
            const bool is_read = o > 0 || !has_triangle || (is_upper ? above >= 0 : above <= 0);
            arguments[count++] = is_read ? a.at[e] : twi_add_number(&x->to, 0);
        }
    }
    const twi_node made = {TWI_CALL, place_of_call(x->to.code, &what), .count = count};
    const int node = twi_add_node(&x->to, made, arguments);
    const bool is_factor = operation == tw_operation_named("cholesky");
    for (int o = operation->input_count; o < operation->operand_count; ++o)
        for (int e = 0, n = operands[o].cols; e < operands[o].rows * n; ++e) {
            /* The other triangle of a Cholesky factor is all 0, or all NaN. */
            const bool is_outside = is_factor && (is_upper ? e % n < e / n : e % n > e / n);
            const twi_node result = {TWI_RESULT, o, is_outside ? (is_upper ? n : 1) : e,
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
    own[1] = new_matrix(x, n, 1);
    own[inputs] = new_matrix(x, n, 1);
    for (int o = 2; o < inputs; ++o)
        for (int i = 0; !operands[o].at && i < n; ++i) { /* an absent permutation */
            own[o] = i ? own[o] : new_matrix(x, 1, n);
            own[o].at[i] = twi_add_number(&x->to, i);
        }
    for (int j = 0; j < solution.cols; ++j) {
        for (int i = 0; i < n; ++i)
            own[1].at[i] = b.at ? entry_of(b, i, j) : twi_add_number(&x->to, i == j);
        call(x, what, own);
        for (int i = 0; i < n; ++i)
            solution.at[i * solution.cols + j] = own[inputs].at[i];
        own[inputs + 1] =
            j ? own[inputs + 1] : new_matrix(x, 1, 1); /* the first gives the status */
    }
}

static void factor_and_substitute(expansion *x, twi_scalar_call what, const matrix *operands) {
    const int inputs = what.operation->input_count, n = operands[0].rows;
    const bool is_lu = is_named(what.operation, "lu");
    const matrix factors = new_matrix(x, n, n), rows = new_matrix(x, 1, n),
                 cols = new_matrix(x, 1, n);
    const matrix b = inputs == 2 ? operands[1] : (matrix){0}, solution = operands[inputs];
    const matrix info = operands[inputs + 1], ignored = new_matrix(x, 1, 1);
    const twi_scalar_call first = {tw_operation_named(is_lu ? "lu" : "cholesky"),
                                   what.flags & ~TW_OPTION_TRANSPOSE, .tolerance = what.tolerance};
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
    const twi_scalar_call what = {operation, step->flags, .tolerance = step->tolerance};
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
        multiply(x, in[0], in[1], c);
    } else if (step->kind == TW_STEP_CONCAT_ROWS || step->kind == TW_STEP_CONCAT_COLS) {
        int *corner = c.at;
        for (const matrix *a = in; a < in + TW_MAX_STEP_OPERANDS && a->at; ++a) {
            for (int e = 0; e < a->rows * a->cols; ++e)
                corner[e / a->cols * c.cols + e % a->cols] = a->at[e];
            corner += step->kind == TW_STEP_CONCAT_ROWS ? a->rows * c.cols : a->cols;
        }
    } else {
        for (int e = 0; e < c.rows * c.cols; ++e) {
            int own[3];
            for (int i = 0; i < 3; ++i)
                own[i] = in[i].at ? entry_of(in[i], e / c.cols, e % c.cols) : 0;
            c.at[e] = twi_add_arithmetic(&x->to,
                                         step->kind == TW_STEP_OUTPUT ? TWI_STEP_COPY : step->kind,
                                         own[0], own[1], own[2]);
        }
    }
}

static void expand_stage(expansion *x, const twi_plan *plan, const twi_stage *stage) {
    for (int o = 0; o < stage->inputs; ++o) {
        const matrix a = new_value(x, stage->operands[o]);
        for (int e = 0; e < a.rows * a.cols; ++e)
            a.at[e] = twi_add_node(&x->to, (twi_node){TWI_LOAD, o, .entry = e}, NULL);
    }
    for (int at = stage->first; at < stage->last; ++at)
        (twi_step_at(plan, at)->kind == TW_STEP_CALL ? expand_call : expand)(x, plan->order[at]);
    for (int o = stage->inputs; o < stage->operand_count; ++o) {
        const matrix c = value_of(x, stage->operands[o]);
        for (int e = 0; e < c.rows * c.cols; ++e)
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
                   (int **)calloc(steps, sizeof *x.entries),
                   room};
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
