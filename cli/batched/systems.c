#include "cli/batched/systems.h"

#include <inttypes.h>

#include "cli/batched/columns.h"
#include "cli/common/cli.h"
#include "cli/common/output.h"
#include "core/host_memory.h"
#include "core/numbers.h"
#include "io/text/number_rows.h"

static const char *name_of(const options *given, int operand) {
    return input_name(given->operands[operand]);
}

static int64_t from_end(const twi_array *array, int back) {
    return back <= array->rank ? array->shape[array->rank - back] : 1;
}

/* Batch text is f32 unless the other operand is wider, and so is parsed once both are open. */
static int begin_part(const options *given, twi_content content, twi_source *source,
                      twi_array *array, twi_error *error) {
    if (!twi_source_begin(source, (twi_load_options){content, float_size_asked(given)}, array))
        return fail_with(error);
    /* Reading all of a file that is too short shows where it ends. */
    const int64_t values = twi_array_count(array, array->rank);
    const bool is_read_now =
        values > source->reader.input.most_bytes ||
        (source->format == TWI_NPY && values <= CHUNK_BYTES / array->type.size);
    return !is_read_now || twi_source_finish(source, array) ? EXIT_DONE : fail_with(error);
}

int open_part(const options *given, const char *path, twi_content content, twi_source *source,
              twi_array *array, twi_error *error) {
    return twi_source_open(source, path, TWI_AN_ARRAY, given->files, error)
               ? begin_part(given, content, source, array, error)
               : fail_with(error);
}

static bool starts_with_pairs(twi_reader *reader) {
    enum { ENOUGH_BYTES = 4096 };
    twi_span text = twi_reader_peek(reader, ENOUGH_BYTES), row;
    int pairs = 0;
    while (pairs < 2 && twi_span_line(&text, &row) && twi_count_numbers(row) == 2)
        ++pairs;
    return pairs == 2;
}

/* The rows "1 2", "3 4" and "5 6" are a matrix, but also the batch text of a square one. Where
 * matrices must be square, the readers can take them for that. */
static int begin_rectangles(const options *given, systems *s) {
    twi_source *source = &s->sources[PART_A];
    const bool has_pairs = source->format == TWI_BATCH_TEXT && starts_with_pairs(&source->reader);
    CLI_TRY(
        begin_part(given, is_table(source) ? TWI_EITHER : TWI_MATRICES, source, &s->a, &s->error));
    if (has_pairs && source->format == TWI_BATCH_TEXT && from_end(&s->a, 1) == 2)
        twi_reader_warn(
            &source->reader,
            "the numbers could be a table of two columns, and are taken for batch text; name "
            "a table .csv or .tsv, and give a count and a size a line each");
    if (is_table(source) && s->a.rank == 1)
        s->a.shape[s->a.rank++] = 1;
    return EXIT_DONE;
}

/* A table may hold the m observations in a row. */
static int begin_observations(const options *given, systems *s) {
    twi_source *source = &s->sources[PART_B];
    twi_array *b = &s->b;
    const int64_t m = from_end(&s->a, 2);
    expect_column(source, m);
    CLI_TRY(begin_part(given, TWI_VECTORS, source, b, &s->error));
    if (is_table(source) && !has(given, OPTION_VECTORS) && m > 1 && b->shape[0] == 1 &&
        b->shape[1] == m) {
        b->rank = 1;
        b->shape[0] = m;
    }
    return EXIT_DONE;
}

/* Both files are opened first, since one may show how the other writes its numbers. */
static int open_rectangles(const options *given, systems *s) {
    const int files = 1 + solves(s);
    for (int which = 0; which < files; ++which)
        if (!twi_source_open(&s->sources[which], given->operands[which], TWI_AN_ARRAY, given->files,
                             &s->error))
            return fail_with(&s->error);
    if (s->weighs_tables)
        CLI_TRY(settle_columns(s->sources, given->operands, files));
    CLI_TRY(begin_rectangles(given, s));
    return solves(s) ? begin_observations(given, s) : EXIT_DONE;
}

static int open_squares(const options *given, systems *s) {
    CLI_TRY(
        open_part(given, given->operands[0], TWI_MATRICES, &s->sources[PART_A], &s->a, &s->error));
    return solves(s) ? open_part(given, given->operands[1], TWI_VECTORS, &s->sources[PART_B], &s->b,
                                 &s->error)
                     : EXIT_DONE;
}

static bool may_stream(const systems *s, int which, int size) {
    const twi_array *array = &s->parts[which];
    const double bytes = (double)twi_array_count(array, array->rank) * size;
    return is_streamed(s, which) && s->count > 1 && batch_of(array) == s->count &&
           bytes > CHUNK_BYTES && twi_host_can_hold(bytes / (double)s->count);
}

/* Makes an operand dense, of that type: as it is read if it may be streamed, and otherwise now.
 * With `m`, it becomes its diagonal blocks. */
static int make_dense(const options *given, systems *s, int which, twi_type type, int64_t m) {
    twi_array *array = &s->parts[which];
    const bool streams = may_stream(s, which, type.size);
    if (streams || (is_streamed(s, which) && s->sources[which].format == TWI_BATCH_TEXT))
        array->type = streams ? type : twi_part_type(type);
    const char *name = name_of(given, which);
    return streams || (twi_source_finish(&s->sources[which], array) &&
                       (m ? twi_array_to_blocks(array, m, type, name, &s->error)
                          : twi_array_to_dense(array, type, name, &s->error)))
               ? EXIT_DONE
               : fail_with(&s->error);
}

static int mismatch(const options *given, const systems *s, const char *rule, bool hint) {
    return fail(EXIT_BAD_INPUT, "%s has shape %s and %s has shape %s: %s%s", name_of(given, 0),
                twi_array_shape(&s->a).text, name_of(given, 1), twi_array_shape(&s->b).text, rule,
                hint ? "; if its last axis holds vectors, add --vectors" : "");
}

static int check_blocks(const options *given, const systems *s) {
    const twi_array *a = &s->a;
    const char *rule =
        twi_array_count(a, a->rank - 2) != 1 ? "a single matrix"
        : from_end(a, 1) != from_end(a, 2)   ? "a square matrix"
        : s->needs_whole_blocks && from_end(a, 1) % given->value[OPTION_BLOCKS]
            ? "a size that divides n, since padding would change the last block's results"
            : NULL;
    return rule ? fail(EXIT_BAD_INPUT, "%s has shape %s: --blocks needs %s", name_of(given, 0),
                       twi_array_shape(a).text, rule)
                : EXIT_DONE;
}

static int check_a(const options *given, const systems *s) {
    const twi_array *a = &s->a;
    if (a->rank < 2 || (!takes_rectangles(s) && from_end(a, 1) != from_end(a, 2)))
        return fail(EXIT_BAD_INPUT, "%s has shape %s: it must hold %s%s", name_of(given, 0),
                    twi_array_shape(a).text,
                    takes_rectangles(s) ? "matrices, (..., m, n)" : "square matrices, (..., n, n)",
                    solves(s) && a->rank >= 2 ? "; for least squares, use tilework lstsq" : "");
    return has(given, OPTION_BLOCKS) && !has(given, OPTION_FACTORED) ? check_blocks(given, s)
                                                                     : EXIT_DONE;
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

/* The rule that B's rows break, with the likeliest cause for a table. */
static const char *rule_for_rows(const systems *s, bool vectors, int64_t rows) {
    const twi_source *a = &s->sources[PART_A], *b = &s->sources[PART_B];
    if (!takes_rectangles(s))
        return vectors ? "B must be (..., n)" : "B must be (..., n, k)";
    if (a->format == TWI_BATCH_TEXT || b->format == TWI_BATCH_TEXT)
        return "B needs a value for each row of A; in batch text the first two numbers are a count "
               "and a size, so name a table .csv or .tsv";
    if (is_table(a) && is_table(b) && (rows == s->m + 1 || rows == s->m - 1))
        return "B needs a value for each row of A; blank rows are skipped, and a header of bare "
               "numbers counts as a row";
    return vectors ? "B needs a value for each row of A" : "B needs a row for each row of A";
}

/* Gives b a column axis if it lacks one, and sets the shapes of x and the result. */
static int match_batches(const options *given, systems *s, twi_type type) {
    const bool vectors = holds_vectors(given, &s->b);
    const bool hint = !vectors && from_end(&s->b, 1) == s->m;
    twi_array b = s->b;
    if (vectors && b.rank == TWI_ARRAY_RANK)
        return mismatch(given, s, "B has too many axes", false);
    if (vectors)
        b.shape[b.rank++] = 1;
    if (from_end(&b, 2) != s->m)
        return mismatch(given, s, rule_for_rows(s, vectors, from_end(&b, 2)), hint);
    *s->x = (twi_array){.type = type, .rank = (int)twi_max(s->a.rank, b.rank)};
    for (int back = 1; back <= s->x->rank; ++back) {
        const int64_t in_a = back > 2 ? from_end(&s->a, back) : 1, in_b = from_end(&b, back);
        if (in_a != in_b && in_a != 1 && in_b != 1)
            return mismatch(given, s, "their batch axes do not broadcast", hint);
        s->x->shape[s->x->rank - back] = in_a == 1 ? in_b : in_a;
    }
    s->x->shape[s->x->rank - 2] = s->n;
    s->b = b;
    s->result = *s->x;
    s->result.rank -= vectors;
    s->result.vectors = vectors;
    return EXIT_DONE;
}

/* A factor already is the diagonal blocks. */
static int convert_a(const options *given, systems *s, twi_type type) {
    const int64_t m = has(given, OPTION_FACTORED) ? 0 : value_or(given, OPTION_BLOCKS, 0);
    CLI_TRY(make_dense(given, s, PART_A, type, m));
    s->m = from_end(&s->a, 2);
    s->n = from_end(&s->a, 1);
    return EXIT_DONE;
}

static int shape_factorization(const options *given, systems *s, twi_type type) {
    s->count = batch_of(&s->a);
    CLI_TRY(convert_a(given, s, type));
    *s->x = s->result = s->a;
    return EXIT_DONE;
}

/* B is checked against A first, since making A dense may take much memory. */
static int shape_solve(const options *given, systems *s, twi_type type) {
    const int64_t m = value_or(given, OPTION_BLOCKS, 0);
    if (s->b.rank == 0)
        return mismatch(given, s, "B needs at least one axis", false);
    if (!m) {
        if (s->b.sparse) /* it is about to get another shape */
            CLI_TRY(make_dense(given, s, PART_B, type, 0));
        CLI_TRY(match_batches(given, s, type));
        s->count = batch_of(s->x);
        CLI_TRY(make_dense(given, s, PART_B, type, 0));
        return convert_a(given, s, type);
    }
    CLI_TRY(make_dense(given, s, PART_B, type, 0));
    s->result = s->b;
    s->result.vectors = holds_vectors(given, &s->b);
    CLI_TRY(split_rows(given, s, m));
    s->count = s->b.shape[0];
    CLI_TRY(convert_a(given, s, type));
    s->a = (twi_array){.type = s->a.type, .rank = 3, .shape = {s->count, m, m}, .data = s->a.data};
    *s->x = s->b;
    return EXIT_DONE;
}

int check_standard_input(const options *given) {
    const char *paths[] = {given->operands[0], given->operands[1], given->text[OPTION_ROWS],
                           given->text[OPTION_COLS], given->text[OPTION_BLOCK_SIZES]};
    int readers = 0;
    for (int i = 0; i < TWI_COUNT_OF(paths); ++i)
        readers += paths[i] && strcmp(paths[i], "-") == 0;
    return readers > 1 ? fail(EXIT_BAD_INPUT, "only one input can come from standard input")
                       : EXIT_DONE;
}

int load_systems(const options *given, systems *s) {
    enum { MOST_EMPTY = 1 << 28 }; /* no file's size limits these, and each has a status */
    s->x = &s->parts[result_part(s)];
    if (solves(s))
        CLI_TRY(check_standard_input(given));
    CLI_TRY(takes_rectangles(s) ? open_rectangles(given, s) : open_squares(given, s));
    CLI_TRY(check_a(given, s));
    s->m = from_end(&s->a, 2);
    s->n = from_end(&s->a, 1);
    for (int which = PART_A; which <= PART_A + solves(s); ++which)
        CLI_TRY(check_type_asked(given, name_of(given, which), s->parts[which].type));
    const twi_type type =
        type_asked(given, twi_promoted(s->a.type, solves(s) ? s->b.type : s->a.type));
    if (type.kind == 'c' && has(given, OPTION_PROPER))
        return fail(
            EXIT_BAD_INPUT,
            "--proper needs real matrices: a complex U can have any determinant of magnitude 1");
    CLI_TRY(solves(s) ? shape_solve(given, s, type) : shape_factorization(given, s, type));
    s->x->data = s->result.data = NULL;
    s->count = batch_of(s->x);
    if (s->count > MOST_EMPTY && twi_array_count(s->x, s->x->rank) == 0)
        return fail(EXIT_BAD_INPUT, "%s: a batch of empty systems is limited to %d, not %" PRId64,
                    name_of(given, 0), MOST_EMPTY, s->count);
    return EXIT_DONE;
}

void free_systems(systems *s) {
    twi_array_free(&s->sizes);
    for (int which = 0; is_input(s, which); ++which) {
        twi_array_free(&s->parts[which]);
        twi_source_close(&s->sources[which]);
    }
}
