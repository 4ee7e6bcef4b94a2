#include "io/text/complex_numerals.h"

#include <string.h>

#include "io/text/fields.h"
#include "io/text/number_rows.h"

static bool is_real(twi_span word, double *value) {
    return twi_parse_real(word, sizeof *value, value) == TWI_NUMBER;
}

static bool is_sign(char c) { return c == '+' || c == '-'; }

static bool is_bracketed(twi_span text) {
    return twi_span_length(text) > 2 && *text.begin == '(' && text.end[-1] == ')';
}

/* The sign between the two parts, or else the start of the word. */
static const char *last_part(twi_span word) {
    const char *at = word.end - 1;
    while (at > word.begin && !(is_sign(*at) && !strchr("eEdD", at[-1])))
        --at;
    return at;
}

bool twi_parse_complex(twi_span word, twi_complex *value) {
    if (is_bracketed(word))
        word = (twi_span){word.begin + 1, word.end - 1};
    if (twi_span_length(word) < 2 || !twi_span_is_among((twi_span){word.end - 1, word.end}, "i j"))
        return false;
    --word.end;
    const char *middle = last_part(word);
    double real = 0, imaginary = *middle == '-' ? -1 : 1;
    const bool ok = (middle == word.begin || is_real((twi_span){word.begin, middle}, &real)) &&
                    (is_sign(word.end[-1]) ? middle == word.end - 1
                                           : is_real((twi_span){middle, word.end}, &imaginary));
    *value = twi_complex_of(real, imaginary);
    return ok;
}

/* The first of a row of pairs such as (1,2), as Octave, C++ and Fortran write them. */
static twi_span first_pair(twi_span row) {
    if (!is_bracketed(row))
        return (twi_span){0};
    const twi_span pair = {row.begin, twi_span_find(row, ')') + 1};
    const char *comma = twi_span_find(pair, ',');
    double part;
    return comma && is_real(twi_span_trim((twi_span){pair.begin + 1, comma}), &part) &&
                   is_real(twi_span_trim((twi_span){comma + 1, pair.end - 1}), &part)
               ? pair
               : (twi_span){0};
}

/* The first value may be the row's name. A title may have 2i or 3-j, so a number needs both
 * of its parts in digits. */
static twi_span complex_in(twi_span row, bool may_be_edges) {
    twi_span found = {0}, previous = {0}, before = {0}, word;
    double real;
    for (int64_t column = 0; twi_take_value(&row, true, &word); ++column) {
        const bool follows_sign = twi_span_is_among(previous, "+ -") && before.begin;
        if (twi_is_complex_numeral(word)) {
            const twi_span whole = {follows_sign ? before.begin : word.begin, word.end};
            if (!found.begin && last_part(whole) > whole.begin && !is_sign(word.end[-2]) &&
                (!may_be_edges || column < 2 + 2 * follows_sign))
                found = whole;
        } else if (column > 0 && !is_real(word, &real) && !twi_span_is_among(word, "+ - na")) {
            return (twi_span){0};
        }
        before = previous;
        previous = word;
    }
    return found;
}

twi_span twi_find_complex_row(twi_span text, bool may_be_edges) {
    twi_span row, found = {0};
    for (int rows = 0; !found.begin && rows <= TWI_MOST_TITLE_ROWS && twi_span_line(&text, &row);) {
        row = twi_span_trim(row);
        if (row.begin == row.end || twi_is_comment_mark(*row.begin))
            continue;
        ++rows;
        found = complex_in(row, may_be_edges);
        if (!found.begin && !may_be_edges)
            found = first_pair(row);
    }
    return found;
}
