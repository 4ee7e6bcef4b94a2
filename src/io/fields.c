#include "io/fields.h"

#include <string.h>

static bool is_blank(char c) { return twi_is_space(c) || c == ',' || c == ';'; }

bool twi_take_row(twi_span *text, twi_span *row) {
    for (const char *at = text->begin; at < text->end; text->begin = at) {
        const char *content = at;
        while (!twi_is_line_end(*content) && is_blank(*content))
            ++content;
        *row = (twi_span){at, content};
        while (!twi_is_line_end(*row->end))
            ++row->end;
        at = row->end + 1;
        const bool is_comment =
            (*content == '#' || *content == '%') && content == twi_span_trim(*row).begin;
        if (content == row->end || is_comment)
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

bool twi_spans_equal(twi_span a, twi_span b) {
    return twi_span_length(a) == twi_span_length(b) &&
           memcmp(a.begin, b.begin, (size_t)twi_span_length(a)) == 0;
}

bool twi_field_number(twi_span text, double *value) {
    char pointed[64];
    const char *comma = twi_span_find(text, ',');
    const size_t length = (size_t)twi_span_length(text);
    if (comma && length <= sizeof pointed) {
        memcpy(pointed, text.begin, length);
        pointed[comma - text.begin] = '.';
        text = (twi_span){pointed, pointed + length};
    }
    return length > 0 && twi_parse_real(text, sizeof *value, value) == TWI_NUMBER;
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

int64_t twi_line_of(twi_span text, const char *at) {
    enum { BLOCK = 240 };
    int64_t line = 1;
    for (const char *block = text.begin; block < at; block += BLOCK) {
        uint8_t ends = 0; /* narrow, so that the loop is vectorised well */
        for (int i = 0, count = at - block < BLOCK ? (int)(at - block) : BLOCK; i < count; ++i)
            ends += (block[i] == '\n') | ((block[i] == '\r') & (block[i + 1] != '\n'));
        line += ends;
    }
    return line;
}
