#include "systems.h"

#include <string.h>

#include "cli.h"
#include "core/numbers.h"

static const char *name_of(const options *given, int operand) {
    return input_name(given->operands[operand]);
}

static int64_t from_end(const twi_array *array, int back) {
    return back <= array->rank ? array->shape[array->rank - back] : 1;
}

static int float_size_of(const twi_array *array) {
    return array->type.kind == 'f' && array->type.size <= (int)sizeof(float) ? sizeof(float)
                                                                             : sizeof(double);
}

/* Batch text is f32 unless the other operand is wider, and must not be rounded on the way to f64.
 * So it is read second. */
static int read_operands(const options *given, systems *s) {
    const int asked = float_size_asked(given);
    twi_error error;
    twi_source a;
    twi_format b_format;
    if (!twi_source_open(&a, given->operands[0], &error))
        return fail_with(&error);
    s->a_format = a.format;
    twi_load_options for_a = {TWI_MATRICES, asked}, for_b = {TWI_VECTORS, asked};
    const bool b_first = s->gives == GIVES_SOLUTIONS && a.format == TWI_BATCH_TEXT;
    bool ok = !b_first || twi_load(given->operands[1], for_b, &s->b, &b_format, &error);
    if (ok && b_first && !asked)
        for_a.float_size = float_size_of(&s->b);
    ok = ok && twi_source_read(&a, for_a, &s->a);
    twi_reader_close(&a.reader);
    if (ok && !asked && float_size_of(&s->a) == sizeof(double))
        for_b.float_size = sizeof(double);
    if (ok && s->gives == GIVES_SOLUTIONS && !b_first)
        ok = twi_load(given->operands[1], for_b, &s->b, &b_format, &error);
    return ok ? EXIT_DONE : fail_with(&error);
}

static int mismatch(const options *given, const systems *s, const char *rule, bool hint) {
    return fail(EXIT_BAD_INPUT, "%s has shape %s and %s has shape %s: %s%s", name_of(given, 0),
                twi_array_shape(&s->a).text, name_of(given, 1), twi_array_shape(&s->b).text, rule,
                hint ? "; if its last axis holds vectors, add --vectors" : "");
}

static bool holds_vectors(const options *given, const twi_array *b) {
    return b->vectors || b->rank == 1 || has(given, OPTION_VECTORS);
}

static int check_a(const options *given, const twi_array *a) {
    if (a->rank < 2 || from_end(a, 1) != from_end(a, 2))
        return fail(EXIT_BAD_INPUT, "%s has shape %s: it must hold square matrices, (..., n, n)",
                    name_of(given, 0), twi_array_shape(a).text);
    if (has(given, OPTION_BLOCKS) && twi_array_count(a, a->rank - 2) != 1 &&
        !has(given, OPTION_FACTORED))
        return fail(EXIT_BAD_INPUT, "%s has shape %s: --blocks needs a single matrix",
                    name_of(given, 0), twi_array_shape(a).text);
    return EXIT_DONE;
}

/* Gives b, which has the rows of the whole matrix, the shape (blocks, m, k), padded with zeros. */
static int split_rows(const options *given, systems *s, int64_t m) {
    twi_array *b = &s->b;
    const bool vectors = holds_vectors(given, b), factored = has(given, OPTION_FACTORED);
    const int64_t rows = from_end(b, vectors ? 1 : 2), cols = vectors ? 1 : from_end(b, 1);
    const int64_t blocks = twi_divide_up(rows, m);
    const bool fits =
        factored ? s->n == m && twi_array_count(&s->a, s->a.rank - 2) == blocks : s->n == rows;
    if (!fits || twi_array_count(b, b->rank) != twi_product(rows, cols))
        return mismatch(given, s,
                        "with --blocks, B is one matrix or vector with a row for each row "
                        "of the whole of A",
                        false);
    twi_array padded = {.type = b->type, .rank = 3, .shape = {blocks, m, cols}};
    twi_error error;
    if (!twi_array_allocate(&padded, name_of(given, 1), &error))
        return fail_with(&error);
    memcpy(padded.data, b->data, (size_t)(rows * cols * b->type.size));
    twi_array_free(b);
    *b = padded;
    return EXIT_DONE;
}

/* Gives b a column axis if it lacks one, and sets the shapes of x and the result. */
static int match_batches(const options *given, systems *s) {
    const bool vectors = holds_vectors(given, &s->b);
    const bool hint = !vectors && from_end(&s->b, 1) == s->n;
    twi_array b = s->b;
    if (vectors && b.rank == TWI_ARRAY_RANK)
        return mismatch(given, s, "B has too many axes", false);
    if (vectors)
        b.shape[b.rank++] = 1;
    if (from_end(&b, 2) != s->n)
        return mismatch(given, s, vectors ? "B must be (..., n)" : "B must be (..., n, k)", hint);
    s->x = (twi_array){.type = b.type, .rank = (int)twi_max(s->a.rank, b.rank)};
    for (int back = 1; back <= s->x.rank; ++back) {
        const int64_t in_a = back > 2 ? from_end(&s->a, back) : 1, in_b = from_end(&b, back);
        if (in_a != in_b && in_a != 1 && in_b != 1)
            return mismatch(given, s, "their batch axes do not broadcast", hint);
        s->x.shape[s->x.rank - back] = in_a == 1 ? in_b : in_a;
    }
    s->b = b;
    s->result = s->x;
    s->result.rank -= vectors;
    s->result.vectors = vectors;
    return EXIT_DONE;
}

/* Turns A into dense floats, or with --blocks into its diagonal blocks, which a factor already is.
 */
static int convert_a(const options *given, systems *s, int size) {
    const int64_t m = has(given, OPTION_FACTORED) ? 0 : value_or(given, OPTION_BLOCKS, 0);
    twi_error error;
    if (m ? !twi_array_to_blocks(&s->a, m, size, name_of(given, 0), &error)
          : !twi_array_to_floats(&s->a, size, name_of(given, 0), &error))
        return fail_with(&error);
    s->n = from_end(&s->a, 1);
    return EXIT_DONE;
}

static int shape_factorization(const options *given, systems *s, int size) {
    CLI_TRY(convert_a(given, s, size));
    s->x = s->result = s->a;
    return EXIT_DONE;
}

/* B is checked against A first, since making A dense may take much memory. */
static int shape_solve(const options *given, systems *s, int size) {
    const int64_t m = value_or(given, OPTION_BLOCKS, 0);
    twi_error error;
    if (s->b.rank == 0)
        return mismatch(given, s, "B needs at least one axis", false);
    if (!twi_array_to_floats(&s->b, size, name_of(given, 1), &error))
        return fail_with(&error);
    if (!m) {
        CLI_TRY(match_batches(given, s));
        return convert_a(given, s, size);
    }
    s->result = s->b;
    s->result.vectors = holds_vectors(given, &s->b);
    CLI_TRY(split_rows(given, s, m));
    CLI_TRY(convert_a(given, s, size));
    s->a = (twi_array){
        .type = s->a.type, .rank = 3, .shape = {s->b.shape[0], m, m}, .data = s->a.data};
    s->x = s->b;
    return EXIT_DONE;
}

static int check_standard_input(const options *given) {
    const char *paths[] = {given->operands[0], given->operands[1], given->text[OPTION_ROWS],
                           given->text[OPTION_COLS]};
    int readers = 0;
    for (int i = 0; i < TWI_COUNT_OF(paths); ++i)
        readers += paths[i] && strcmp(paths[i], "-") == 0;
    return readers > 1 ? fail(EXIT_BAD_INPUT, "only one input can come from standard input")
                       : EXIT_DONE;
}

int load_systems(const options *given, result_kind gives, systems *s) {
    const bool solves = gives == GIVES_SOLUTIONS;
    twi_array *a = &s->a, *b = &s->b, *x = &s->x;
    *s = (systems){.gives = gives};
    if (solves)
        CLI_TRY(check_standard_input(given));
    CLI_TRY(read_operands(given, s));
    CLI_TRY(check_a(given, a));
    s->n = from_end(a, 1);
    const int widest = (int)twi_max(float_size_of(a), solves ? float_size_of(b) : 0);
    const int size = float_size_asked(given) ? float_size_asked(given) : widest;
    CLI_TRY(solves ? shape_solve(given, s, size) : shape_factorization(given, s, size));

    s->count = twi_array_count(x, x->rank - 2);
    twi_error error;
    if (solves && twi_array_count(b, b->rank - 2) == s->count)
        x->data = b->data;
    else if (solves && !twi_array_allocate(x, "the solution", &error))
        return fail_with(&error);
    s->result.data = x->data;
    return EXIT_DONE;
}

void free_systems(systems *s) {
    if (s->signs.data)
        twi_array_free(&s->result);
    if (s->x.data == s->a.data || s->x.data == s->b.data)
        s->x.data = NULL;
    for (int which = 0; which < PARTS; ++which)
        twi_array_free(&s->parts[which]);
}
