#include "io/text/numerals.h"

#include <stdio.h>
#include <string.h>

#include "io/text/complex_numerals.h"

#define MINUS "\u2212"

static twi_span without_sign(twi_span word) {
    word.begin += twi_span_starts(word, MINUS)
                      ? strlen(MINUS)
                      : twi_span_starts(word, "-") || twi_span_starts(word, "+");
    return word;
}

static int leading_digits(twi_span text) {
    int count = 0;
    while (count < 4 && count < twi_span_length(text) && twi_is_digit(text.begin[count]))
        ++count;
    return count;
}

bool twi_starts_with_group(twi_span text) { return leading_digits(text) == 3; }

/* The bytes of the mark before the next group of three digits, or 0. */
static int group_mark(twi_span text, char decimal_mark) {
    const bool is_short = text.begin < text.end && *text.begin &&
                          strchr(decimal_mark == ',' ? ". '" : ", '", *text.begin);
    const int length = is_short                          ? 1
                       : twi_span_starts(text, "\u2019") ? (int)strlen("\u2019")
                                                         : twi_hidden_space(text);
    return twi_starts_with_group((twi_span){text.begin + length, text.end}) ? length : 0;
}

typedef struct plain_numeral {
    char text[TWI_NUMBER_ROOM];
    bool had_groups;
} plain_numeral;

/* Writes a word again as C would. It is empty if it does not suit the decimal mark. */
static twi_span make_plain(twi_span word, char decimal_mark, plain_numeral *plain) {
    char *to = plain->text;
    twi_span rest = without_sign(word);
    plain->had_groups = false;
    if (twi_span_length(word) >= TWI_NUMBER_ROOM)
        return (twi_span){to, to};
    if (rest.begin > word.begin)
        *to++ = *word.begin == '+' ? '+' : '-';
    int digits = leading_digits(rest);
    for (bool may_group = digits >= 1 && digits <= 3 && *rest.begin != '0'; may_group; digits = 3) {
        to = mempcpy(to, rest.begin, (size_t)digits);
        rest.begin += digits;
        const int mark = group_mark(rest, decimal_mark);
        rest.begin += mark;
        plain->had_groups |= may_group = mark > 0;
    }
    for (; rest.begin < rest.end; ++rest.begin) {
        const bool is_minus = twi_span_starts(rest, MINUS);
        if (*rest.begin == (decimal_mark == ',' ? '.' : ','))
            return (twi_span){to, to};
        *to++ = (char)(is_minus ? '-' : *rest.begin == ',' ? '.' : *rest.begin);
        rest.begin += is_minus ? strlen(MINUS) - 1 : 0;
    }
    return (twi_span){plain->text, to};
}

static bool suits(twi_span word, char decimal_mark, double *value) {
    plain_numeral plain;
    return twi_parse_real(make_plain(word, decimal_mark, &plain), sizeof *value, value) !=
           TWI_NOT_A_NUMBER;
}

bool twi_any_numeral(twi_span word, double *value) {
    return twi_parse_real(word, sizeof *value, value) != TWI_NOT_A_NUMBER ||
           suits(word, '.', value) || suits(word, ',', value);
}

bool twi_is_number(twi_span word) {
    double value;
    return twi_any_numeral(word, &value) && !twi_is_letter(word.end[-1]);
}

void twi_survey(twi_notation *notation, twi_span word) {
    const bool has_point = twi_span_find(word, '.'), has_comma = twi_span_find(word, ',');
    double value;
    if (notation->decimal_mark || (!has_point && !has_comma))
        return;
    const bool by_point = suits(word, '.', &value), by_comma = suits(word, ',', &value);
    if (by_point != by_comma)
        notation->decimal_mark = by_point ? '.' : ',';
    notation->has_doubtful_point |= by_point && by_comma && has_point;
    notation->has_doubtful_comma |= by_point && by_comma && has_comma;
}

void twi_settle(twi_notation *notation, bool has_semicolons) {
    if (notation->decimal_mark)
        return;
    if (notation->has_doubtful_comma && has_semicolons)
        notation->decimal_mark = ',';
    else if (notation->has_doubtful_point && !notation->has_doubtful_comma)
        notation->decimal_mark = '.';
}

static const char *mark_name(char mark) { return mark == ',' ? "comma" : "point"; }

bool twi_read_numeral(twi_reader *reader, twi_notation *notation, twi_span word, int size,
                      double *value) {
    const char mark = notation->decimal_mark, other = mark == ',' ? '.' : ',';
    if (mark != ',' && twi_parse_real(word, size, value) == TWI_NUMBER)
        return true;
    plain_numeral plain;
    const twi_span text = make_plain(word, mark, &plain);
    const bool is_number = twi_parse_real(text, size, value) != TWI_NOT_A_NUMBER;
    const bool suits_other = twi_span_find(word, other) && suits(word, other, value);
    if (!is_number && suits_other)
        return TWI_REJECT(reader, "'%s' has a decimal %s, but other numbers have a decimal %s",
                          twi_span_excerpt(word).text, mark_name(other), mark_name(mark));
    if (!is_number)
        return TWI_REJECT(reader, "'%s' is %s", twi_span_excerpt(word).text,
                          twi_instead_of_real(word));
    if (suits_other && !mark)
        return TWI_REJECT(reader,
                          "the comma in '%s' could mark decimals or thousands, and no other number "
                          "shows which; write decimal points, without thousands marks",
                          twi_span_excerpt(word).text);
    if (suits_other && plain.had_groups && !notation->has_noted) {
        char role[128];
        snprintf(role, sizeof role, "%s, since other numbers have a decimal %s",
                 twi_span_excerpt(text).text, mark_name(mark));
        twi_reader_note(reader, word, role);
        notation->has_noted = true;
    }
    return twi_reader_real(reader, text, size, value);
}

bool twi_is_placeholder(twi_span word) {
    return twi_span_is_among(word, "#n/a #div/0! #ref! #value! #name? #num! #null! n/a na null "
                                   "none nil - -- ? . true false");
}
