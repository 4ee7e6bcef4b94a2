/* Tells a file's format from its content. */
#include <string.h>

#include "core/numbers.h"
#include "io/formats.h"
#include "io/number_rows.h"

enum { SNIFF_BYTES = 1 << 16 };

twi_format twi_format_of_name(const char *path) {
    static const char *const EXTENSIONS[] = {
        [TWI_NPY] = ".npy", [TWI_BATCH_TEXT] = ".txt", [TWI_MATRIX_MARKET] = ".mtx",
        [TWI_CSV] = ".csv", [TWI_TSV] = ".tsv",        [TWI_BLOCKS] = ".blk"};
    for (int format = TWI_NPY; format < TWI_COUNT_OF(EXTENSIONS); ++format)
        if (twi_has_extension(path, EXTENSIONS[format]))
            return (twi_format)format;
    return TWI_NO_FORMAT;
}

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
    if (start->counts < 2)
        return numbers[0] ? numbers[0] > 1 && numbers[1] > 1 : separator == '\t';
    return separator == '\t' && numbers[0] == numbers[1] && (numbers[0] > 2 || numbers[2] == 0) &&
           !has_batch_length(start, text);
}

/* Bare numbers could be a table or batch text. Only there does the name decide. */
static twi_format recognise_text(twi_span text, twi_format named) {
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
static twi_format recognise_graph_text(twi_span text, twi_format named) {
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
static bool seems_edges(twi_span text, bool is_whole) {
    enum { WIDEST = 4 };
    tally t = {0};
    const sample start = sample_of(text);
    if (*text.begin == '%' || start.numbers[0] == 1)
        return *text.begin == '%';
    const bool is_batch = twi_separator_of(start.rows[0]) == ' ' && has_batch_length(&start, text);
    for (twi_span row; twi_span_line(&text, &row) && (is_whole || text.begin < text.end);)
        add_row(&t, row);
    return t.ends_with_names ||
           (t.integer_rows == t.rows && t.rows > t.width && t.width <= WIDEST && !is_batch);
}

static bool refuse_foreign(twi_reader *reader, twi_span start) {
    static const char *const FOREIGN[][2] = {
        {"PK\x03\x04", "a zip archive, such as .npz or .xlsx"},
        {"\xd0\xcf\x11\xe0", "an Office document, such as .xls"},
        {"\x89HDF", "an HDF5 file"},
        {"MATLAB 5.0 MAT", "a MATLAB file"},
        {"MATLAB 7.3 MAT", "a MATLAB file"},
        {"BZh91AY", "compressed by bzip2"},
        {"\xfd\x37zXZ", "compressed by xz"},
        {"\x28\xb5\x2f\xfd", "compressed by zstd"}};
    for (int i = 0; i < TWI_COUNT_OF(FOREIGN); ++i)
        if (twi_span_starts(start, FOREIGN[i][0]))
            return TWI_REJECT(reader,
                              "byte 0: this is %s; save the array alone, as .npy or .csv, plain or "
                              "gzipped",
                              FOREIGN[i][1]);
    return true;
}

bool twi_recognise(twi_reader *reader, const char *path, twi_expected expected,
                   twi_format *format) {
    const twi_input *input = &reader->input;
    twi_span text = twi_reader_peek(reader, SNIFF_BYTES);
    const twi_format named = twi_format_of_name(path);
    *format = TWI_NPY;
    if (twi_span_starts(text, TWI_NPY_MAGIC))
        return true;
    *format = TWI_BLOCKS;
    if (twi_is_block_binary(text, -1) || (named == TWI_BLOCKS && twi_span_find(text, '\0')) ||
        (input->size_is_exact && twi_is_block_binary(text, input->most_bytes)))
        return true;
    if (!refuse_foreign(reader, text))
        return false;
    twi_reader_expect_text(reader);
    text = twi_reader_peek(reader, SNIFF_BYTES);
    const bool is_whole = twi_span_length(text) < SNIFF_BYTES;
    text.end = text.begin + twi_min(twi_span_length(text), SNIFF_BYTES);
    const char *zero = twi_span_find(text, '\0');
    if (zero)
        return TWI_REJECT(reader,
                          "byte %d: with a zero there, the file is neither text nor a .npy array, "
                          "and as block binary its header is truncated or damaged",
                          (int)(zero - text.begin));
    text = twi_span_trim(text);
    const bool may_be_edges = expected == TWI_A_GRAPH && named != TWI_NPY &&
                              named != TWI_MATRIX_MARKET && named != TWI_BLOCKS;
    if (text.begin == text.end && is_whole && !may_be_edges)
        return TWI_REJECT(reader, "the file is empty");
    const bool is_graph =
        expected == TWI_A_GRAPH || (expected == TWI_ANYTHING && seems_edges(text, is_whole));
    *format = (is_graph ? recognise_graph_text : recognise_text)(text, named);
    return !input->failed;
}
