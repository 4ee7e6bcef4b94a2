/* Fused programs from C: what is refused, and two programs at sizes that take each way of running,
 * in each layout, with buffers and workspace of exactly the needed size. */
#include <complex.h>
#include <math.h>

#include "device_arrays.h"

static tw_program *program;

static tw_status try_step(tw_step step, int32_t *number) {
    step.size = sizeof step;
    return tw_program_add(context, program, &step, number);
}

static int32_t add(tw_step step) {
    int32_t number;
    CHECK(try_step(step, &number) == TW_OK);
    return number;
}

#define STEP(name, ...) add((tw_step){.kind = TW_STEP_##name, __VA_ARGS__})
#define OF(name, ...) STEP(name, .operands = {__VA_ARGS__})

static bool says(tw_status status, const char *words) {
    return status == TW_ERROR_ARGUMENT && strstr(tw_context_message(context), words);
}

#define REFUSED(words, name, ...)                                                                  \
    CHECK(says(try_step((tw_step){.kind = TW_STEP_##name, __VA_ARGS__}, NULL), words))

static void test_bad_steps(void) {
    CHECK(says(tw_program_create(context, TW_I32, &program), "not f32, f64, c64 or c128") &&
          !program);
    CHECK(tw_program_create(context, TW_F64, &program) == TW_OK);
    const tw_operation *qr = tw_operation_named("qr"), *lu = tw_operation_named("lu");
    const int32_t a = STEP(INPUT, .rows = 3, .cols = 2), t = OF(TRANSPOSE, a);
    const int32_t call = STEP(CALL, .operands = {a}, .operation = qr);
    CHECK(OF(TRANSPOSE, a) == t && OF(TRANSPOSE, t) == a);
    CHECK(STEP(CALL, .operands = {a}, .operation = qr) == call &&
          STEP(INPUT, .rows = 3, .cols = 2) != a);
    REFUSED("1 to 2^31 - 1 entries", INPUT, .rows = 0, .cols = 2);
    REFUSED("1 to 2^31 - 1 entries", INPUT, .rows = 1 << 16, .cols = 1 << 16);
    REFUSED("values are NULL", CONSTANT, .rows = 1, .cols = 1);
    REFUSED("no earlier step", ADD, .operands = {a});
    REFUSED("no earlier step", ADD, .operands = {a, 99});
    REFUSED("3 by 2 and 2 by 3", ADD, .operands = {a, t});
    REFUSED("3 by 2 and 2 by 3", CONCAT_ROWS, .operands = {a, t});
    REFUSED("cannot multiply", PRODUCT, .operands = {a, a});
    REFUSED("no tw_precision", PRODUCT, .operands = {a, t}, .flags = 7);
    REFUSED("rows 1 to 3", SLICE, .operands = {a}, .rows = 2, .cols = 1, .first = {1, 0},
            .strides = {2, 1});
    REFUSED("must be 1 by 1", CHECK, .operands = {a});
    REFUSED("no row of the table", CALL, .operands = {a});
    REFUSED("square matrices", CALL, .operands = {a}, .operation = lu);
    REFUSED("at most 1 operands", CALL, .operands = {a, a}, .operation = qr);
    REFUSED("does not take the flags", CALL, .operands = {a}, .operation = qr,
            .flags = TW_OPTION_UPPER);
    REFUSED("is required", CALL, .operands = {a}, .operation = tw_operation_named("lstsq"));
    REFUSED("has no output 3", RESULT, .operands = {call}, .index = 3);
    REFUSED("no call", RESULT, .operands = {a});
    REFUSED("a call, not a result", EXP, .operands = {call});
    REFUSED("needs a program of c64 or c128", COMPLEX, .operands = {a, a});
    CHECK(says(try_step((tw_step){.kind = (tw_step_kind)31}, NULL), "no tw_step_kind"));
    CHECK(says(tw_program_add(context, program, &(tw_step){0}, NULL), "step.size"));
    tw_program_destroy(program);
}

static void test_bad_complex_steps(void) {
    CHECK(tw_program_create(context, TW_C64, &program) == TW_OK);
    const int32_t z = STEP(INPUT, .rows = 2, .cols = 2),
                  x = STEP(INPUT, .rows = 2, .cols = 2, .flags = TW_REAL);
    CHECK(OF(CONJUGATE, OF(CONJUGATE, z)) == z && OF(CONJUGATE, x) == x && OF(REAL, x) == x);
    CHECK(OF(TRANSPOSE, OF(CONJUGATE, z)) == OF(CONJUGATE, OF(TRANSPOSE, z)));
    OF(LESS, OF(ABS, z), OF(IMAG, z));
    REFUSED("neither 0 nor TW_REAL", INPUT, .rows = 1, .cols = 1, .flags = TW_INDEX);
    REFUSED("operand 1 of the less is complex", LESS, .operands = {x, z});
    REFUSED("operand 0 of the floor is complex", FLOOR, .operands = {z});
    REFUSED("operand 0 of the where is complex", WHERE, .operands = {z, x, x});
    REFUSED("operand 0 of the complex is complex", COMPLEX, .operands = {z, x});
    REFUSED("the imag is real", IMAG, .operands = {x});
    REFUSED("for real matrices", CALL, .operands = {z}, .operation = tw_operation_named("polar"),
            .flags = TW_OPTION_PROPER);
    const tw_view reals = tw_row_major(NULL, TW_F32, 5, 2, 2);
    size_t bytes;
    CHECK(says(tw_program_workspace(context, program, (tw_view[]){reals, reals}, &bytes),
               "input 0 is f32, but its value is c64"));
    tw_program_destroy(program);
}

/* For A of n by n and a shared b, it gives x = A^-1 b and the transpose of C = 2 A - x x^T. */
static void make_program(int n) {
    CHECK(tw_program_create(context, TW_F64, &program) == TW_OK);
    const int32_t a = STEP(INPUT, .rows = n, .cols = n), b = STEP(INPUT, .rows = n, .cols = 1);
    const int32_t solve =
        STEP(CALL, .operands = {a, b}, .operation = tw_operation_named("cholesky_solve"));
    const int32_t x = STEP(RESULT, .operands = {solve}, .index = 0);
    OF(CHECK, STEP(RESULT, .operands = {solve}, .index = 1));
    const int32_t twice =
        OF(MULTIPLY, STEP(CONSTANT, .rows = 1, .cols = 1, .values = (double[]){2}), a);
    OF(OUTPUT, x);
    OF(OUTPUT, OF(TRANSPOSE, OF(SUBTRACT, twice, OF(PRODUCT, x, OF(TRANSPOSE, x)))));
}

typedef tw_view layout(const void *data, tw_dtype dtype, int64_t batch, int64_t rows, int64_t cols);

static double *at(tw_view view, int64_t m, int i, int j) {
    return (double *)view.data + m * view.strides[0] + i * view.strides[1] + j * view.strides[2];
}

static size_t bytes_of(tw_view view) {
    return (size_t)(view.shape[0] * view.shape[1] * view.shape[2]) * tw_dtype_size(view.dtype);
}

static void check_item(const tw_view *host, int64_t m, int n) {
    for (int i = 0; i < n; ++i) {
        double residual = -*at(host[1], 0, i, 0);
        for (int j = 0; j < n; ++j) {
            const double a = *at(host[0], m, i, j),
                         xx = *at(host[2], m, i, 0) * *at(host[2], m, j, 0);
            residual += a * *at(host[2], m, j, 0);
            CHECK(m == 1 ? isnan(*at(host[3], m, j, i))
                         : fabs(2 * a - xx - *at(host[3], m, j, i)) < 1e-12);
        }
        CHECK(m == 1 ? isnan(residual) : fabs(residual) < 1e-12);
    }
}

static void test_run(int n, int64_t count, layout *lay_out) {
    const int64_t counts[] = {count, 1, count, count};
    tw_view host[4], views[4];
    for (int i = 0; i < 4; ++i) {
        host[i] = lay_out(NULL, TW_F64, counts[i], n, i % 3 ? 1 : n);
        host[i].data = calloc(1, bytes_of(host[i]));
        for (int64_t e = 0; i < 2 && e < counts[i] * n * n; ++e) {
            const int m = (int)(e / n / n), row = (int)(e / n % n), col = (int)(e % n);
            *at(host[i], m, row, i ? 0 : col) = i ? row : m == 1 ? -1 : spd_entry(m, n, row, col);
        }
        views[i] = host[i];
        views[i].data = upload(host[i].data, bytes_of(host[i]));
    }
    int32_t *expected = calloc((size_t)count, sizeof *expected),
            *info = upload(host[0].data, (size_t)count * sizeof *info);
    size_t bytes = 0;
    CHECK(expected && tw_program_workspace(context, program, views, &bytes) == TW_OK);
    CHECK(tw_context_reserve_workspace(context, bytes) == TW_OK);
    CHECK(tw_program_run(context, program, views, info) == TW_OK);
    expected[1] = 1;
    CHECK(holds(info, expected, (size_t)count * sizeof *info));
    CHECK(tw_program_run(context, program, views, NULL) == TW_OK);
    for (int i = 2; i < 4; ++i)
        CHECK(tw_copy(context, host[i].data, views[i].data, bytes_of(host[i])) == TW_OK);
    CHECK(tw_context_synchronize(context) == TW_OK);
    for (int64_t m = 0; m < count; ++m)
        check_item(host, m, n);
    for (int i = 0; i < 4; ++i) {
        free(host[i].data);
        tw_free(context, views[i].data);
    }
    free(expected);
    tw_free(context, info);
}

/* For a complex H and a real shared b, it gives |x| and x = (H^H H + diag b)^-1 (2 - i) b. */
static void make_complex_program(int n) {
    CHECK(tw_program_create(context, TW_C128, &program) == TW_OK);
    const int32_t h = STEP(INPUT, .rows = n, .cols = n),
                  b = STEP(INPUT, .rows = n, .cols = 1, .flags = TW_REAL);
    double *ones = calloc((size_t)n * (size_t)n, sizeof *ones);
    CHECK(ones);
    for (int i = 0; i < n; ++i)
        ones[i * n + i] = 1;
    const int32_t identity = STEP(CONSTANT, .rows = n, .cols = n, .values = ones, .flags = TW_REAL);
    const int32_t scale = STEP(CONSTANT, .rows = 1, .cols = 1, .values = (double[]){2, -1});
    const int32_t gram = OF(PRODUCT, OF(TRANSPOSE, OF(CONJUGATE, h)), h);
    const int32_t solve =
        STEP(CALL, .operands = {OF(ADD, gram, OF(MULTIPLY, identity, b)), OF(MULTIPLY, scale, b)},
             .operation = tw_operation_named("cholesky_solve"));
    const int32_t x = STEP(RESULT, .operands = {solve}, .index = 0);
    OF(CHECK, STEP(RESULT, .operands = {solve}, .index = 1));
    OF(OUTPUT, OF(ABS, x));
    OF(OUTPUT, x);
    free(ones);
}

static double _Complex *complex_at(tw_view view, int64_t m, int i, int j) {
    return (double _Complex *)view.data + m * view.strides[0] + i * view.strides[1] +
           j * view.strides[2];
}

static void check_complex_item(const tw_view *host, int64_t m, int n) {
    for (int i = 0; i < n; ++i) {
        const double _Complex x = *complex_at(host[3], m, i, 0);
        double _Complex residual = (x - (2 - I)) * *at(host[1], 0, i, 0);
        for (int e = 0; e < n * n; ++e)
            residual += conj(*complex_at(host[0], m, e / n, i)) *
                        *complex_at(host[0], m, e / n, e % n) * *complex_at(host[3], m, e % n, 0);
        const double size = *at(host[2], m, i, 0);
        CHECK(m == 1 ? isnan(creal(x)) && isnan(cimag(x)) && isnan(size)
                     : cabs(residual) < 1e-12 && fabs(size - cabs(x)) < 1e-14);
    }
}

static void test_complex_run(int n, int64_t count, layout *lay_out) {
    tw_view host[4], views[4];
    for (int i = 0; i < 4; ++i) {
        host[i] = lay_out(NULL, i % 3 ? TW_F64 : TW_C128, i == 1 ? 1 : count, n, i ? 1 : n);
        host[i].data = calloc(1, bytes_of(host[i]));
        for (int e = 0; i == 0 && e < count * n * n; ++e)
            *complex_at(host[0], e / n / n, e / n % n, e % n) =
                e / n / n == 1 ? NAN : cexp(I * (e % 101) * (e % 7)) / n;
        for (int row = 0; i == 1 && row < n; ++row)
            *at(host[1], 0, row, 0) = 1 + row % 3;
        views[i] = host[i];
        views[i].data = upload(host[i].data, bytes_of(host[i]));
    }
    size_t bytes = 0;
    CHECK(tw_program_workspace(context, program, views, &bytes) == TW_OK);
    CHECK(tw_context_reserve_workspace(context, bytes) == TW_OK);
    CHECK(tw_program_run(context, program, views, NULL) == TW_OK);
    for (int i = 2; i < 4; ++i)
        CHECK(tw_copy(context, host[i].data, views[i].data, bytes_of(host[i])) == TW_OK);
    CHECK(tw_context_synchronize(context) == TW_OK);
    for (int64_t m = 0; m < count; ++m)
        check_complex_item(host, m, n);
    for (int i = 0; i < 4; ++i) {
        free(host[i].data);
        tw_free(context, views[i].data);
    }
}

static void test_bad_runs(void) {
    make_program(2);
    double zeros[100] = {0}, *memory = upload(zeros, sizeof zeros);
    const tw_view a = tw_row_major(memory, TW_F64, 5, 2, 2),
                  b = tw_row_major(memory + 20, TW_F64, 5, 2, 1);
    const tw_view x = tw_row_major(memory + 30, TW_F64, 5, 2, 1),
                  c = tw_row_major(memory + 40, TW_F64, 5, 2, 2);
    const tw_view few = tw_row_major(memory + 60, TW_F64, 4, 2, 1),
                  narrow = tw_row_major(memory, TW_F32, 5, 2, 2);
    CHECK(says(tw_program_run(context, program, (tw_view[]){b, b, x, c}, NULL),
               "input 0 must be (..., 2, 2)"));
    CHECK(says(tw_program_run(context, program, (tw_view[]){narrow, b, x, c}, NULL),
               "program is f64"));
    CHECK(
        says(tw_program_run(context, program, (tw_view[]){a, few, x, c}, NULL), "must broadcast"));
    CHECK(says(tw_program_run(context, program, (tw_view[]){a, b, b, c}, NULL),
               "output 0 overlaps input 1"));
    CHECK(says(tw_program_run(context, program, (tw_view[]){a, b, x, c}, (int32_t *)memory),
               "info overlaps"));
    CHECK(holds(memory, zeros, sizeof zeros));
    const char *text;
    CHECK(tw_program_explain(context, program, (tw_view[]){a, b, x, c}, &text) == TW_OK);
    CHECK(strstr(text, "cholesky_solve"));
    REFUSED("takes no more steps", INPUT, .rows = 1, .cols = 1);
    tw_free(context, memory);
    tw_program_destroy(program);
}

static void test_device(int device) {
    static const int SIZES[] = {1, 3, 4, 8, 11, 13, 40, 300};
    layout *const layouts[] = {tw_row_major, tw_column_major, tw_interleaved};
    CHECK(tw_context_create(device, &context) == TW_OK);
    test_bad_steps();
    test_bad_complex_steps();
    test_bad_runs();
    for (size_t i = 0; i < sizeof SIZES / sizeof *SIZES; ++i) {
        make_program(SIZES[i]);
        for (int way = 0; way < 6; ++way) {
            CHECK(tw_context_force_kernel(context, "fuse", way / 3 ? "calls" : NULL) == TW_OK);
            test_run(SIZES[i], SIZES[i] > 40 ? 3 : 333, layouts[way % 3]);
        }
        tw_program_destroy(program);
    }
    for (size_t i = 0; SIZES[i] < 40; ++i) {
        make_complex_program(SIZES[i]);
        for (int way = 0; way < 6; ++way) {
            CHECK(tw_context_force_kernel(context, "fuse", way / 3 ? "calls" : NULL) == TW_OK);
            test_complex_run(SIZES[i], 77, layouts[way % 3]);
        }
        tw_program_destroy(program);
    }
    tw_context_destroy(context);
}

int main(void) {
    on_each_device(test_device);
    return EXIT_SUCCESS;
}
