/* Reads batch text: a count, a size n, and then n * n values for each matrix or n for each vector.
 * It goes by blocks. Threads share out one of plain numbers, and any other is read word by word. */
#include <inttypes.h>
#include <stdio.h>

#include "core/numbers.h"
#include "io/formats/formats.h"
#include "io/text/number_rows.h"

enum { PARTS = 64, PART_BYTES = 1 << 16, BLOCK_BYTES = PARTS * PART_BYTES };

static const char *last_of(twi_span text, bool (*is_wanted)(char)) {
    while (text.end > text.begin && !is_wanted(text.end[-1]))
        --text.end;
    while (text.end > text.begin && is_wanted(text.end[-1]))
        --text.end;
    return text.end > text.begin ? text.end : NULL;
}

static bool is_gap(char c) { return twi_is_space(c) || c == ';'; }
static bool is_comma(char c) { return c == ','; }

/* The next text, cut where no word or line end is split. It is empty at the end. */
static twi_span next_block(twi_reader *reader) {
    twi_span block = twi_reader_peek(reader, BLOCK_BYTES);
    if (twi_span_length(block) < BLOCK_BYTES)
        return block;
    block.end = block.begin + BLOCK_BYTES - 1;
    const char *cut = last_of(block, twi_is_line_end);
    cut = cut ? cut : last_of(block, is_gap);
    cut = cut ? cut : last_of(block, is_comma);
    return (twi_span){block.begin, cut ? cut : block.end - (block.end[-1] == '\r')};
}

static void advance(twi_reader *reader, const char *to) {
    twi_reader_skip(reader, to, twi_line_of((twi_span){reader->at, to}, to) - 1);
}

/* Consumes the next word of what is left of a block, or else all of that. */
static bool take_word(twi_reader *reader, twi_span *block, bool commas_separate, twi_span *word) {
    const bool has_word = twi_take_value(block, commas_separate, word);
    advance(reader, block->begin);
    reader->line = has_word ? reader->next_line : reader->line;
    return has_word;
}

static bool next_word(twi_reader *reader, bool commas_separate, twi_span *word) {
    for (twi_span block; block = next_block(reader), block.begin < block.end;)
        if (take_word(reader, &block, commas_separate, word))
            return true;
    return false;
}

static void skip_titles(twi_reader *reader) {
    twi_span block = next_block(reader), row;
    for (int titles = 0; titles < TWI_MOST_TITLE_ROWS && twi_span_line(&block, &row);) {
        const int64_t numbers = twi_count_numbers(row);
        if (numbers > 0 || (numbers < 0 && !twi_has_prose(row)) || block.begin == block.end)
            return;
        reader->line = reader->next_line;
        if (numbers < 0 && *row.begin != '#') {
            twi_reader_note(reader, row, "a title");
            ++titles;
        }
        advance(reader, block.begin);
    }
}

static bool read_count(twi_reader *reader, const char *what, int64_t *value) {
    twi_span word;
    if (!next_word(reader, true, &word))
        return TWI_REJECT(reader, "the file ends before %s", what);
    return twi_reader_count(reader, word, what, value);
}

static bool reject_count(twi_source *source, const char *found) {
    static const char *const nouns[2][2] = {{"matrix", "matrices"}, {"vector", "vectors"}};
    const twi_array *array = &source->header;
    const int64_t values = twi_array_count(array, array->rank);
    return TWI_REJECT(&source->reader,
                      "%s: the header promises %" PRId64 " %s of size %" PRId64 ", or %s%" PRId64
                      " values",
                      found, array->shape[0], nouns[array->vectors][array->shape[0] != 1],
                      array->shape[1], values == INT64_MAX ? "over " : "", values);
}

bool twi_begin_batch_text(twi_source *source, twi_content content, int size) {
    twi_reader *reader = &source->reader;
    int64_t count = 1, n;
    skip_titles(reader);
    twi_span block = next_block(reader), row;
    reader->line = reader->next_line;
    if ((source->text.lacks_count || source->text.has_doubtful_header) &&
        twi_span_line(&block, &row))
        twi_reader_note(reader, row,
                        source->text.lacks_count ? "the size" : "the count and the size");
    if ((!source->text.lacks_count && !read_count(reader, "the count", &count)) ||
        !read_count(reader, "the size", &n))
        return false;
    const bool vectors = content == TWI_VECTORS;
    source->header = (twi_array){.type = twi_float(size),
                                 .rank = vectors ? 2 : 3,
                                 .shape = {count, n, n},
                                 .vectors = vectors};
    source->text.may_be_vectors = content == TWI_EITHER;
    const int64_t fewest = twi_array_count(&source->header, content == TWI_MATRICES ? 3 : 2);
    return !twi_reader_falls_short(reader, twi_product(fewest, 2)) ||
           reject_count(source, "the file is too short");
}

typedef struct part {
    twi_span text;
    int64_t first, words, line_ends;
    bool is_plain;
} part;

typedef struct parsing {
    part *parts;
    char *to;
    int size;
} parsing;

/* The byte before a part is white space, or the part starts with some. */
static int64_t count_words(twi_span text) {
    enum { RUN = 240 };
    int64_t words = !twi_is_space(*text.begin);
    for (int64_t left = twi_span_length(text) - 1; left > 0; left -= RUN) {
        const unsigned char *run = (const unsigned char *)text.end - 1 - left;
        uint8_t starts = 0; /* narrow, so that the loop is vectorised well */
        for (int i = 0, count = (int)twi_min(left, RUN); i < count; ++i)
            starts += (run[i] <= ' ') & (run[i + 1] > ' ');
        words += starts;
    }
    return words;
}

static void count_parts(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const parsing *job = argument;
    for (part *own = job->parts + first; own < job->parts + last; ++own)
        own->words = count_words(own->text);
}

/* Each part then ends with its last word. */
static void parse_parts(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const parsing *job = argument;
    for (part *own = job->parts + first; own < job->parts + last; ++own) {
        const char *end =
            twi_parse_reals(own->text, job->size, job->to + own->first * job->size, own->words);
        own->is_plain = end != NULL;
        own->text.end = end ? end : own->text.end;
        own->line_ends = twi_line_of(own->text, own->text.end) - 1;
    }
}

/* Each part but the last ends with a word. */
static int split(twi_span block, part *parts) {
    int count = 0;
    for (const char *end; block.begin < block.end; block.begin = end) {
        end = block.begin + twi_min(PART_BYTES, twi_span_length(block));
        while (end < block.end && (twi_is_space(end[-1]) || !twi_is_space(*end)))
            ++end;
        parts[count++] = (part){.text = {block.begin, end}};
    }
    return count;
}

/* Reads as many parts of a block as hold only plain numbers, and returns how many those were. */
static int64_t read_plain(twi_source *source, twi_span block, parsing job, int64_t most) {
    twi_reader *reader = &source->reader;
    part parts[PARTS];
    int count = split(block, job.parts = parts), used = 0;
    int64_t total = 0, found = 0;
    twi_share_out(reader->input.client, twi_span_length(block), count, count_parts, &job);
    for (; used < count && total < most; total += parts[used++].words) {
        parts[used].first = total;
        parts[used].words = twi_min(parts[used].words, most - total);
    }
    twi_share_out(reader->input.client, twi_span_length(block), used, parse_parts, &job);
    for (const part *own = parts;
         own < parts + used && own->is_plain && own->words > 0 && own->text.begin == reader->at;
         found += own++->words) {
        if (!source->text.notation.decimal_mark && twi_span_find(own->text, '.'))
            source->text.notation.decimal_mark = '.';
        twi_reader_skip(reader, own->text.end, own->line_ends);
        reader->line = reader->next_line;
    }
    return found;
}

/* In the first row that has one, a comma either parts values or lies within one. */
static void judge_commas(twi_source *source, twi_span block) {
    twi_span row, word;
    double value;
    while (!source->text.knows_commas && twi_span_line(&block, &row)) {
        twi_span values = row;
        if (!twi_span_find(row, ','))
            continue;
        twi_take_value(&values, false, &word);
        const bool is_one_value = source->header.shape[1] == 1 && twi_any_numeral(word, &value) &&
                                  twi_span_length(twi_span_trim(values)) == 0;
        source->text.commas_separate = twi_separator_of(row) == ',' && !is_one_value;
        source->text.knows_commas = true;
    }
}

/* Returns how many values were read, or -1. */
static int64_t read_words(twi_source *source, twi_span block, parsing job, int64_t most) {
    twi_notation *notation = &source->text.notation;
    twi_array values = {.type = twi_float(job.size), .data = job.to};
    twi_span word;
    judge_commas(source, block);
    const bool commas_separate = source->text.commas_separate;
    for (twi_span rest = block;
         !notation->decimal_mark && twi_take_value(&rest, commas_separate, &word);)
        twi_survey(notation, word);
    twi_settle(notation, twi_span_find(block, ';'));
    int64_t found = 0;
    for (double value; found < most && take_word(&source->reader, &block, commas_separate, &word);
         twi_array_set(&values, found++, value))
        if (!twi_read_numeral(&source->reader, notation, word, job.size, &value))
            return -1;
    return found;
}

/* Returns how many values were read, which is fewer than `most` at the end, or -1. */
static int64_t read_values(twi_source *source, int size, char *to, int64_t most) {
    int64_t found = 0;
    for (twi_span block;
         found < most && (block = next_block(&source->reader), block.begin < block.end);) {
        const parsing job = {NULL, to + found * size, size};
        /* Until the decimal mark is known, a comma anywhere may change what a point means. */
        const char mark = source->text.notation.decimal_mark;
        const bool may_be_plain = mark == '.' || (!mark && !twi_span_find(block, ','));
        int64_t some = may_be_plain ? read_plain(source, block, job, most - found) : 0;
        some = some ? some : read_words(source, block, job, most - found);
        if (some < 0)
            return -1;
        found += some;
    }
    source->taken += found;
    return source->reader.input.failed ? -1 : found;
}

static bool check_end(twi_source *source, bool is_short) {
    twi_span word;
    char cause[64];
    snprintf(cause, sizeof cause, "the file ends after %" PRId64 " values", source->taken);
    if (is_short)
        return reject_count(source, cause);
    if (source->taken < twi_array_count(&source->header, source->header.rank))
        return true;
    return next_word(&source->reader, true, &word)
               ? reject_count(source, "there are surplus values")
               : !source->reader.input.failed;
}

bool twi_take_batch_text(twi_source *source, int size, void *to, int64_t count) {
    const int64_t found = read_values(source, size, to, count);
    return found >= 0 && check_end(source, found < count);
}

bool twi_finish_batch_text(twi_source *source, twi_array *array) {
    enum { VALUES_AT_ONCE = 1 << 22 };
    const twi_input *input = &source->reader.input;
    const int64_t total = twi_array_count(array, array->rank), size = array->type.size;
    int64_t capacity = 0, asked, found;
    const bool is_plausible = input->size_is_exact && total <= input->most_bytes / 2;
    do {
        asked = twi_min(total - source->taken, VALUES_AT_ONCE);
        if (!twi_array_grow(array, &capacity, (is_plausible ? total : source->taken + asked) * size,
                            twi_product(total, size), input->name, input->error))
            return false;
        found = read_values(source, (int)size, (char *)array->data + source->taken * size, asked);
    } while (found == asked && source->taken < total);
    if (found >= 0 && source->taken < total && source->text.may_be_vectors &&
        source->taken == twi_array_count(array, 2)) {
        array->rank = 2;
        array->vectors = true;
        return true;
    }
    return found >= 0 && check_end(source, source->taken < total);
}
