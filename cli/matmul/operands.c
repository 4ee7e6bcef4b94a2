#include "cli/matmul/operands.h"

#include <complex.h>
#include <string.h>

#include "cli/common/cli.h"
#include "core/clock.h"
#include "core/numbers.h"
#include "io/formats/sparse.h"
#include "sparse/bsr.h"

static void *read_factor(void *argument) {
    factor *f = argument;
    const double start = twi_now();
    f->ok = twi_load(f->path, f->how, f->files, &f->array, &f->format, &f->error) &&
            (!f->array.sparse || !f->how.keeps_blocks ||
             twi_array_to_sparse(&f->array, f->host, f->name, &f->sparse, &f->error));
    f->seconds = twi_now() - start;
    return NULL;
}

static void start_factor(const options *given, const char *path, twi_load_options how, factor *f) {
    *f = (factor){.path = path, .name = input_name(path), .how = how, .files = given->files};
    f->how.float_size = has(given, OPTION_DTYPE) ? float_size_asked(given) : (int)sizeof(double);
    if (!twi_succeeded(tw_context_create(TW_CPU, &f->host), NULL, f->name, &f->error))
        return;
    tw_context_set_threads(f->host, (int)value_or(given, OPTION_THREADS, 0));
    start_background(&f->reading, read_factor, f);
}

void start_reading(const options *given, factors *loading) {
    const bool squares = strcmp(given->operands[0], given->operands[1]) == 0;
    const twi_load_options operand = {.keeps_blocks = true};
    loading->b = squares ? &loading->a : &loading->own_b;
    start_factor(given, given->operands[0], operand, &loading->a);
    if (!squares)
        start_factor(given, given->operands[1], operand, &loading->own_b);
    if (has(given, OPTION_ADD))
        start_factor(given, given->text[OPTION_ADD], (twi_load_options){0}, &loading->addend);
}

static int check_factor(const options *given, factor *f) {
    twi_array *array = &f->array;
    if (array->type.kind == 'c')
        return fail(EXIT_BAD_INPUT,
                    "%s is complex, and the other operand is sparse: " TWI_NO_COMPLEX_SPARSE,
                    f->name);
    if (array->rank == 0 || twi_array_count(array, array->rank - 2) != 1)
        return fail(EXIT_BAD_INPUT, "%s has shape %s: it must hold one matrix or vector", f->name,
                    twi_array_shape(array).text);
    if (array->rank > 2) {
        memmove(array->shape, array->shape + array->rank - 2, 2 * sizeof *array->shape);
        array->rank = 2;
    }
    if (f->sparse && twi_dtype_of(array->type) == TW_U32 && !has(given, OPTION_DTYPE))
        return fail(
            EXIT_BAD_INPUT,
            "%s holds uint32, and only uint16 has an exact product; choose --dtype f32 or f64",
            f->name);
    return EXIT_DONE;
}

static int check_shapes(const options *given, const factor *a, const factor *b) {
    if (a->array.shape[a->array.rank - 1] != b->array.shape[0])
        return fail(EXIT_BAD_INPUT,
                    "%s has shape %s and %s has shape %s: the second needs a row for each column "
                    "of the first",
                    a->name, twi_array_shape(&a->array).text, b->name,
                    twi_array_shape(&b->array).text);
    const int left = a->array.block_size, right = b->array.block_size;
    if (left && right && left != right && !has(given, OPTION_BLOCKS))
        return fail(EXIT_BAD_INPUT,
                    "%s has blocks of %d, but %s has blocks of %d; --blocks M converts both",
                    a->name, left, b->name, right);
    return EXIT_DONE;
}

static int recast(factor *f, tw_dtype dtype, int block_size) {
    const bool ok =
        f->sparse ? twi_sparse_recast(&f->sparse, f->host, dtype, block_size, f->name, &f->error)
                  : dtype == TW_U16 ||
                        twi_array_to_dense(&f->array, twi_type_of(dtype), f->name, &f->error);
    return ok ? EXIT_DONE : fail_with(&f->error);
}

static int greatest_common_divisor(int x, int y) {
    return y ? greatest_common_divisor(y, x % y) : x;
}

/* A size that was not given adds no zeros, so that the result's pattern never rests on a guess. */
static int unify(const options *given, factors *loaded) {
    factor *a = &loaded->a, *b = loaded->b;
    const bool integers =
        twi_dtype_of(a->array.type) == TW_U16 && twi_dtype_of(b->array.type) == TW_U16;
    loaded->dtype = has(given, OPTION_DTYPE) ? dtype_asked(given) : integers ? TW_U16 : TW_F64;
    int size = (int)value_or(given, OPTION_BLOCKS,
                             a->array.block_size ? a->array.block_size : b->array.block_size);
    if (size == 0) {
        CLI_TRY(recast(a, loaded->dtype, TW_DETECT_FULL_BLOCKS));
        if (b != a)
            CLI_TRY(recast(b, loaded->dtype, TW_DETECT_FULL_BLOCKS));
        size = greatest_common_divisor(tw_sparse_arrays(a->sparse).block_size,
                                       tw_sparse_arrays(b->sparse).block_size);
    }
    CLI_TRY(recast(a, loaded->dtype, size));
    return recast(b, loaded->dtype, size);
}

/* Text was read in f64, in case the other operand needs that. */
static twi_type own_type(const factor *f) {
    return f->format == TWI_BATCH_TEXT ? twi_type_of(TW_F32) : f->array.type;
}

/* A factor leaves the precision as it is. */
static twi_type type_of_scalar(twi_complex value) {
    return twi_type_of(cimag(value) != 0 ? TW_C64 : TW_F32);
}

static int unify_dense(const options *given, factors *loaded) {
    factor *a = &loaded->a, *b = loaded->b, *addend = &loaded->addend;
    if (a->array.type.kind == 'b' && b->array.type.kind == 'b' && !has(given, OPTION_DTYPE)) {
        loaded->dtype = TW_BOOL;
        return EXIT_DONE;
    }
    const char *const names[] = {a->name, b->name, "--alpha", "--beta", addend->name};
    const twi_type types[] = {own_type(a), own_type(b), type_of_scalar(loaded->alpha),
                              type_of_scalar(loaded->beta), own_type(addend)};
    twi_type common = *types;
    for (int i = 0; i < TWI_COUNT_OF(types) - !addend->path; ++i) {
        CLI_TRY(check_type_asked(given, names[i], types[i]));
        common = twi_promoted(common, types[i]);
    }
    loaded->dtype = twi_dtype_of(type_asked(given, common));
    CLI_TRY(recast(a, loaded->dtype, 0));
    CLI_TRY(recast(b, loaded->dtype, 0));
    return addend->path ? recast(addend, loaded->dtype, 0) : EXIT_DONE;
}

int finish_reading(const options *given, factors *loading) {
    factor *const all[] = {&loading->a, loading->b, &loading->addend};
    for (int i = 0; i < 2 + has(given, OPTION_ADD); ++i) {
        await_background(&all[i]->reading);
        if (!all[i]->ok)
            return fail_with(&all[i]->error);
    }
    if (are_dense(loading))
        return unify_dense(given, loading);
    CLI_TRY(check_sparse_type_asked(given));
    CLI_TRY(check_factor(given, &loading->a));
    CLI_TRY(check_factor(given, loading->b));
    CLI_TRY(check_shapes(given, &loading->a, loading->b));
    return unify(given, loading);
}

static void free_factor(factor *f) {
    await_background(&f->reading);
    twi_array_free(&f->array);
    tw_sparse_destroy(f->sparse);
    tw_context_destroy(f->host);
}

void free_factors(factors *loaded) {
    free_factor(&loaded->a);
    free_factor(&loaded->own_b);
    free_factor(&loaded->addend);
}
