// A shim over <charconv>, which is several times as fast as strtod and snprintf.
#include "io/number.h"

#include <algorithm>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdlib>

#include "io/usual_numbers.h"

namespace {

twi_span without_plus(twi_span text) {
    if (text.end - text.begin > 1 && text.begin[0] == '+' && text.begin[1] != '-')
        ++text.begin;
    return text;
}

// For what from_chars leaves: D exponents, and results that underflow or overflow.
twi_parsed parse_unusual(twi_span text, int size, double *value) {
    char copy[TWI_NUMBER_ROOM];
    if (text.end - text.begin >= TWI_NUMBER_ROOM)
        return TWI_NOT_A_NUMBER;
    char *end = std::transform(text.begin, text.end, copy,
                               [](char c) { return c == 'D' || c == 'd' ? 'e' : c; });
    *end = '\0';
    const auto checked = std::from_chars(copy, end, *value);
    if (checked.ec == std::errc::invalid_argument || checked.ptr != end)
        return TWI_NOT_A_NUMBER;
    const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr); // the C locale is never allocated
    *value =
        size == sizeof(float) ? strtof_l(copy, nullptr, plain) : strtod_l(copy, nullptr, plain);
    freelocale(plain);
    return std::isinf(*value) ? TWI_TOO_LARGE : TWI_NUMBER;
}

template <typename T> twi_parsed parse(twi_span text, double *value) {
    T parsed = 0;
    const auto result = std::from_chars(text.begin, text.end, parsed);
    if (result.ec != std::errc() || result.ptr != text.end)
        return parse_unusual(text, sizeof(T), value);
    *value = parsed;
    return TWI_NUMBER;
}

bool ends_word(const char *after, const char *end) {
    return after && (after < end ? twi_is_space(*after) : after == end);
}

template <typename T> __attribute__((noinline)) const char *parse_word(twi_span text, T *to) {
    const auto result = std::from_chars(text.begin, text.end, *to);
    if (result.ec == std::errc() && ends_word(result.ptr, text.end))
        return result.ptr;
    double value = 0;
    text.end = std::find_if(text.begin, text.end, twi_is_space);
    const bool is_number = twi_parse_real(text, sizeof(T), &value) == TWI_NUMBER;
    *to = is_number ? T(value) : 0;
    return is_number ? text.end : nullptr;
}

template <typename T> const char *parse_many(twi_span text, T *to, int64_t count) {
    for (T *end = to + count; text.begin && to < end; ++to) {
        while (text.begin < text.end && twi_is_space(*text.begin))
            ++text.begin;
        double value = 0;
        const char *after = twi_parse_usual(text.begin, sizeof(T), &value);
        *to = T(value);
        text.begin = ends_word(after, text.end) ? after : parse_word(text, to);
    }
    return text.begin;
}

} // namespace

const char *twi_parse_reals(twi_span text, int size, void *to, int64_t count) {
    return size == sizeof(float) ? parse_many(text, static_cast<float *>(to), count)
                                 : parse_many(text, static_cast<double *>(to), count);
}

twi_parsed twi_parse_real(twi_span text, int size, double *value) {
    text = without_plus(text);
    return size == sizeof(float) ? parse<float>(text, value) : parse<double>(text, value);
}

twi_parsed twi_parse_integer(twi_span text, int64_t *value) {
    text = without_plus(text);
    const auto result = std::from_chars(text.begin, text.end, *value);
    if (result.ec == std::errc::invalid_argument || result.ptr != text.end)
        return TWI_NOT_A_NUMBER;
    return result.ec == std::errc() ? TWI_NUMBER : TWI_TOO_LARGE;
}

char *twi_print_real(char *to, double value, int size, int digits) {
    char *end = to + TWI_NUMBER_ROOM;
    char *usual = digits >= 0                  ? twi_print_usual_fixed(to, value, digits)
                  : size <= int(sizeof(float)) ? twi_print_usual_shortest(to, float(value))
                                               : nullptr;
    if (usual)
        return usual;
    if (std::isnan(value))
        return std::copy_n("nan", 3, to);
    if (digits >= 0)
        return std::to_chars(to, end, value, std::chars_format::fixed, digits).ptr;
    if (size <= int(sizeof(float)))
        return std::to_chars(to, end, float(value)).ptr;
    return std::to_chars(to, end, value).ptr;
}

char *twi_print_unsigned(char *to, uint64_t value) {
    return std::to_chars(to, to + TWI_NUMBER_ROOM, value).ptr;
}

char *twi_print_integer(char *to, int64_t value) {
    return std::to_chars(to, to + TWI_NUMBER_ROOM, value).ptr;
}
