#include "io/formats/bare_numbers.h"

#include <inttypes.h>

#include "core/numbers.h"
#include "io/text/number_rows.h"

/* The first rows that are not blank, from the first that holds only numbers. */
typedef struct sample {
    twi_span rows[3];
    int64_t numbers[3]; /* as from twi_count_numbers; 0 where there is no such row */
    int counts;         /* how many whole numbers come first, up to two */
    int64_t header[2];  /* those */
} sample;

static sample sample_of(twi_span text) {
    sample found = {0};
    twi_span row, word;
    for (int rows = 0; rows < TWI_COUNT_OF(found.rows) && twi_span_line(&text, &row);) {
        const int64_t numbers = twi_count_numbers(row);
        if (numbers > 0 || (numbers < 0 && (rows > 0 || !twi_has_prose(row)))) {
            found.rows[rows] = row;
            found.numbers[rows++] = numbers;
        }
    }
    twi_span rest = {found.rows[0].begin, found.rows[0].begin ? text.end : NULL};
    const bool commas_separate = twi_separator_of(found.rows[0]) == ',' || found.numbers[0] == 1;
    for (; found.counts < 2 && twi_take_value(&rest, commas_separate, &word); ++found.counts)
        if (twi_parse_integer(word, &found.header[found.counts]) == TWI_NOT_A_NUMBER)
            break;
    return found;
}

static bool has_batch_header(const sample *start) {
    return start->counts == 2 && start->numbers[0] == 1 && start->numbers[1] == 1;
}

/* Whether the first two numbers, as a count and a size, account for all the others. */
static bool has_batch_length(const sample *start, twi_span text) {
    const int64_t vectors = twi_product(start->header[0], start->header[1]);
    int64_t values = -2;
    text.begin = start->rows[0].begin;
    for (twi_span word; start->counts == 2 && twi_span_word(&text, &word);)
        ++values;
    return start->counts == 2 &&
           (values == vectors || values == twi_product(vectors, start->header[1]));
}

/* Spreadsheets name their tables with tabs .txt too. Two columns of integers could be a long batch,
 * or a damaged one. */
static bool is_table_named_text(const sample *start, twi_span text, char separator) {
    const int64_t *numbers = start->numbers;
    if (start->counts == 0 && numbers[0] == 1) /* a vector, since a count has no fraction */
        return true;
    if (start->counts < 2)
        return numbers[0] ? numbers[0] > 1 && numbers[1] > 1
                          : separator == '\t' || *text.begin == '"';
    return separator == '\t' && numbers[0] == numbers[1] && (numbers[0] > 2 || numbers[2] == 0) &&
           !has_batch_length(start, text);
}

/* Bare numbers could be a table or batch text. Only there does the name decide. */
twi_format twi_guess_array_text(twi_span text, twi_format named) {
    if (*text.begin == '%')
        return TWI_MATRIX_MARKET;
    const sample start = sample_of(text);
    if (named == TWI_CSV || named == TWI_TSV)
        return has_batch_header(&start) && start.numbers[2] > 1 ? TWI_BATCH_TEXT : named;
    if (has_batch_header(&start) && named != TWI_MATRIX_MARKET)
        return TWI_BATCH_TEXT;
    const char separator = twi_separator_of(start.numbers[0] ? start.rows[0] : text);
    if (separator == ',' || separator == ';')
        return TWI_CSV;
    if (named == TWI_MATRIX_MARKET)
        return named;
    if (named == TWI_BATCH_TEXT)
        return is_table_named_text(&start, text, separator) ? TWI_TSV : named;
    return start.counts > 0 && separator != '\t' ? TWI_BATCH_TEXT : TWI_TSV;
}

/* An edge list may start with a comment, and so Matrix Market needs its banner or its name. */
twi_format twi_guess_graph_text(twi_span text, twi_format named) {
    twi_span rest = text, word;
    if (named == TWI_MATRIX_MARKET)
        return named;
    if (twi_span_word(&rest, &word) && *word.begin == '%') {
        word.begin += 1 + twi_span_starts(word, "%%");
        word.end = word.begin + twi_min(twi_span_length(word), sizeof "matrix" - 1);
        return twi_span_is(word, "matrix") ? TWI_MATRIX_MARKET : TWI_EDGES;
    }
    const sample start = sample_of(text);
    rest = start.rows[0];
    const bool is_one_matrix = has_batch_header(&start) && start.numbers[2] != 0 &&
                               twi_take_value(&rest, true, &word) && twi_span_is(word, "1");
    return is_one_matrix ? TWI_BATCH_TEXT : TWI_EDGES;
}

/* Of the rows with two or more values. */
typedef struct tally {
    int64_t rows, integer_rows, width; /* rows of names are not counted */
    bool ends_with_names;
} tally;

static void add_row(tally *t, twi_span row) {
    twi_span words[2];
    int64_t count = 0, integer;
    double value;
    for (twi_span word; twi_take_value(&row, true, &word); ++count)
        if (count < 2)
            words[count] = word;
    if (count < 2 || *words[0].begin == '#')
        return;
    t->ends_with_names =
        !twi_any_numeral(words[1], &value) || (count <= 3 && !twi_any_numeral(words[0], &value));
    if (t->ends_with_names)
        return;
    const bool has_integers = twi_parse_integer(words[0], &integer) == TWI_NUMBER &&
                              twi_parse_integer(words[1], &integer) == TWI_NUMBER;
    t->width = t->rows++ == 0 ? count : t->width;
    t->integer_rows += has_integers && count == t->width;
}

/* Whether a text ends with names, or is a long and narrow table that starts with two columns of
 * integers and is no batch text. What starts with % is left to its banner. */
bool twi_seems_edges(twi_span text, bool is_whole) {
    enum { WIDEST = 4 };
    tally t = {0};
    const sample start = sample_of(text);
    if (*text.begin == '%')
        return true;
    if (start.numbers[0] ==
        1) /* counts above pairs, which batch text of that size would not have */
        return start.numbers[2] == 2 && start.header[start.numbers[1] == 1] > 2 &&
               !has_batch_length(&start, text);
    const bool is_batch = twi_separator_of(start.rows[0]) == ' ' && has_batch_length(&start, text);
    for (twi_span row; twi_span_line(&text, &row) && (is_whole || text.begin < text.end);)
        add_row(&t, row);
    return t.ends_with_names ||
           (t.integer_rows == t.rows && t.rows > t.width && t.width <= WIDEST && !is_batch);
}

typedef struct extent {
    int64_t rows, values;
    bool is_rectangular;
} extent;

/* Of the rows from the first of numbers. It has none if the text is too long to be in doubt. */
static extent extent_of(twi_reader *reader) {
    enum { LONGEST = 1 << 28 };
    twi_span text = twi_reader_peek(reader, LONGEST), row;
    extent found = {.is_rectangular = true};
    const sample start = sample_of(text);
    if (twi_span_length(text) >= LONGEST)
        return (extent){0};
    for (text.begin = start.rows[0].begin; twi_span_line(&text, &row);) {
        const int64_t numbers = twi_span_starts(row, "#") ? 0 : twi_count_numbers(row);
        found.is_rectangular &= numbers <= 0 || numbers == start.numbers[0];
        found.rows += numbers != 0;
        found.values += numbers < 0 ? start.numbers[0] : numbers;
    }
    return found;
}

static bool accounts_for(int64_t count, int64_t n, twi_content content, int64_t values) {
    const int64_t vectors = twi_product(count, n);
    return count > 0 && n > 0 &&
           ((content != TWI_MATRICES && values == vectors) ||
            (content != TWI_VECTORS && values == twi_product(vectors, n)));
}

/* Rows of one width are a table, unless a header accounts for them. Pairs under a size of 2 are
 * just how batch text is laid out, and so stay that even if it is damaged. */
static void weigh_batch_text(twi_source *source, const sample *start, twi_content content) {
    const int64_t count = start->header[0], n = start->header[1], width = start->numbers[0];
    const bool is_laid_out = width == 2 && n == 2, is_quoted = *start->rows[0].begin == '"';
    if (start->numbers[1] != width || (is_laid_out && start->numbers[2] != 0))
        return;
    const extent all = extent_of(&source->reader);
    if (!all.is_rectangular)
        return;
    const bool is_batch = !is_quoted && accounts_for(count, n, content, all.values - 2);
    if (!is_batch || (n == 1 && all.rows == width))
        source->format = TWI_TSV;
    if (is_batch || (is_laid_out && !is_quoted))
        twi_reader_warn(&source->reader,
                        "the numbers could be a table of %" PRId64 " by %" PRId64
                        ", or batch text with a count of %" PRId64 " and a size of %" PRId64
                        ", and are taken for %s; give a table commas or the name .csv or .tsv, or "
                        "give the count and the size a line each",
                        all.rows, width, count, n,
                        source->format == TWI_TSV ? "the table" : "batch text");
}

/* A table that would be refused is batch text, if its first row accounts for the others. */
static void weigh_table(twi_source *source, const sample *start, twi_content content) {
    if (start->numbers[0] != 2 || (start->numbers[1] == 2 && content != TWI_MATRICES))
        return;
    const extent all = extent_of(&source->reader);
    if (accounts_for(start->header[0], start->header[1], content, all.values - 2) && all.rows > 1 &&
        !(all.is_rectangular && (all.rows == 2 || content != TWI_MATRICES))) {
        source->format = TWI_BATCH_TEXT;
        source->text.has_doubtful_header = true;
    }
}

void twi_weigh_header(twi_source *source, twi_content content) {
    enum { LONG_ROWS = 1 << 20 }; /* bytes for two rows of any table that is likely to be held */
    const sample start = sample_of(twi_reader_peek(&source->reader, LONG_ROWS));
    if (start.counts > 0 && start.numbers[0] == 1 && start.numbers[1] > 1) {
        /* One size and the values of one item. No count and size could account for those. */
        const twi_content item = content == TWI_EITHER ? TWI_MATRICES : content;
        source->text.lacks_count =
            accounts_for(1, start.header[0], item, extent_of(&source->reader).values - 1);
        source->format = source->text.lacks_count ? TWI_BATCH_TEXT : source->format;
    } else if (start.counts == 2 && start.numbers[0] > 1) {
        (source->format == TWI_BATCH_TEXT ? weigh_batch_text : weigh_table)(source, &start,
                                                                            content);
    }
}
