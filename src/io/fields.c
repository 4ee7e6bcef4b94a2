#include "io/fields.h"

#include "io/numerals.h"

static const char *skip_blanks(twi_span text) {
    for (int length = 1; length > 0 && !twi_is_line_end(*text.begin); text.begin += length)
        length = twi_is_space(*text.begin) || *text.begin == ',' || *text.begin == ';' ? 1
                 : twi_span_starts(text, "\"\"") && text.begin[2] != '"' ? 2
                                                                         : twi_hidden_space(text);
    return text.begin;
}

/* A spreadsheet's errors, such as #N/A, start like comments too. */
static bool is_comment(twi_span row, const char *content) {
    if ((*content != '#' && *content != '%') || content != twi_span_trim(row).begin)
        return false;
    twi_span word = {content, content};
    while (skip_blanks((twi_span){word.end, row.end}) == word.end && word.end < row.end)
        ++word.end;
    return !twi_is_placeholder(word);
}

bool twi_take_row(twi_span *text, twi_span *row) {
    for (const char *at = text->begin; at < text->end; text->begin = at) {
        const char *content = twi_is_digit(*at) || twi_is_letter(*at) ? at : skip_blanks(*text);
        *row = (twi_span){at, content};
        while (!twi_is_line_end(*row->end))
            ++row->end;
        at = row->end + 1;
        if (content == row->end || is_comment(*row, content))
            continue;
        while (twi_is_space(row->end[-1]))
            --row->end;
        text->begin = at;
        return true;
    }
    return false;
}

static bool separates(char c, char separator) {
    return separator == ' ' ? twi_is_space(c) : c == separator;
}

static const char *skip_padding(const char *at, const char *end, char separator) {
    while (at < end && twi_is_space(*at) && (separator == ' ' || *at != separator))
        ++at;
    return at;
}

/* Returns where a well-formed quoted field ends, or NULL, for then its quote is a character. */
static const char *take_quoted(twi_span row, char separator, twi_field *field) {
    *field = (twi_field){.text = {row.begin + 1, row.begin + 1}};
    const char *at = field->text.begin;
    for (; at < row.end && (*at != '"' || (at + 1 < row.end && at[1] == '"')); ++at)
        if (*at == '"') {
            field->has_escapes = true;
            ++at;
        }
    if (at == row.end)
        return NULL;
    field->text.end = at++;
    at = separator == ' ' ? at : skip_padding(at, row.end, separator);
    return at == row.end || separates(*at, separator) ? at : NULL;
}

bool twi_take_field(twi_span *row, char separator, twi_field *field) {
    if (row->begin > row->end)
        return false;
    row->begin = skip_padding(row->begin, row->end, separator);
    const char *end =
        row->begin < row->end && *row->begin == '"' ? take_quoted(*row, separator, field) : NULL;
    if (!end) {
        for (end = row->begin; end < row->end && !separates(*end, separator);)
            ++end;
        *field =
            (twi_field){.text = twi_span_trim((twi_span){row->begin, end}),
                        .is_unclosed = row->begin < end && *row->begin == '"' &&
                                       !twi_span_find((twi_span){row->begin + 1, row->end}, '"')};
    }
    row->begin = end + 1;
    return true;
}

twi_field twi_field_at(twi_span row, char separator, int64_t index) {
    twi_field field = {.text = {row.begin, row.begin}};
    for (; index >= 0; --index)
        if (!twi_take_field(&row, separator, &field))
            return (twi_field){.text = {row.end, row.end}};
    return field;
}

int64_t twi_count_fields(twi_span row, char separator) {
    int64_t count = 0;
    for (twi_field field; twi_take_field(&row, separator, &field);)
        ++count;
    return count;
}

twi_span twi_unescape(twi_field field) {
    if (!field.has_escapes)
        return field.text;
    char *to = (char *)field.text.begin;
    for (const char *at = field.text.begin; at < field.text.end; ++at) {
        *to++ = *at;
        at += *at == '"';
    }
    return (twi_span){field.text.begin, to};
}
