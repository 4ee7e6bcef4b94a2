/* Short cuts for the numbers that most files hold, where f64 arithmetic is sure to give what
 * <charconv> would. Each returns the end of the text, or NULL for a number that it leaves. */
#ifndef TW_IO_USUAL_NUMBERS_H
#define TW_IO_USUAL_NUMBERS_H

#include <math.h>
#include <stdbool.h>

#include "io/digits.h"

enum { TWI_EXACT_POWERS = 22 };
static const double TWI_TENS[TWI_EXACT_POWERS + 1] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static const double TWI_TENTHS[TWI_EXACT_POWERS + 1] = {
    1e0,   1e-1,  1e-2,  1e-3,  1e-4,  1e-5,  1e-6,  1e-7,  1e-8,  1e-9,  1e-10, 1e-11,
    1e-12, 1e-13, 1e-14, 1e-15, 1e-16, 1e-17, 1e-18, 1e-19, 1e-20, 1e-21, 1e-22};

/* An exact integer times or over an exact power is rounded once. For f32 both may be rounded
 * too, as long as the result is not near the middle between two floats. It reads ahead of the
 * number by up to eight bytes. */
static inline const char *twi_parse_usual(const char *at, int size, double *value) {
    const bool is_negative = *at == '-';
    const char *first = at + is_negative;
    uint64_t whole = 0, bits = 0;
    at = twi_take_digits(first, &whole);
    int64_t digits = at - first, power = 0;
    if (*at == '.') {
        first = ++at;
        uint32_t four;
        memcpy(&four, at, sizeof four);
        if ((four & 0xf0f0f0f0) == 0x30303030) /* a long fraction's length is hard to guess */
            at += twi_take_eight(at, &whole);
        at = twi_take_digits(at, &whole);
        power = first - at;
        digits -= power;
    }
    if ((*at | 0x20) == 'e' && (at[1] == '-' || at[1] == '+')) {
        const bool is_small = at[1] == '-';
        first = at + 2;
        bits = 0;
        at = twi_take_digits(first, &bits);
        if (at == first || at > first + 3)
            return NULL;
        power += is_small ? -(int64_t)bits : (int64_t)bits;
    }
    if (digits == 0 || digits > 19 || power < -TWI_EXACT_POWERS || power > TWI_EXACT_POWERS ||
        (whole >> 53 && (size == sizeof(double) || power > 0)))
        return NULL;
    *value = size == sizeof(float) && power <= 0 ? (double)whole * TWI_TENTHS[-power]
             : power > 0                         ? (double)whole * TWI_TENS[power]
                                                 : (double)whole / TWI_TENS[-power];
    memcpy(&bits, value, sizeof bits);
    const bool is_near_middle = (bits - (1 << 28) + 4) % (1 << 29) <= 8;
    bits |= (uint64_t)is_negative << 63;
    memcpy(value, &bits, sizeof bits);
    return size == sizeof(float) && is_near_middle ? NULL : at;
}

/* The scaled value is off by less than 2^-52 of itself, which matters only near a tie. */
static inline char *twi_print_usual_fixed(char *to, double value, int digits) {
    const double size = fabs(value);
    if (digits > 8 || !(size < 1e7))
        return NULL;
    const double scaled = size * TWI_TENS[digits];
    const int64_t rounded = (int64_t)(scaled + 0x1p52 - 0x1p52); /* the sum has no fraction */
    if (0.5 - fabs(scaled - (double)rounded) <= scaled * 0x1p-52)
        return NULL;
    int64_t whole = (int64_t)size, fraction = rounded - whole * TWI_POWERS[digits];
    if (fraction == TWI_POWERS[digits]) {
        ++whole;
        fraction = 0;
    }
    *to = '-';
    to = twi_put_whole(to + (signbit(value) != 0), (uint64_t)whole);
    *to = '.';
    return digits ? twi_put_digits(to + 1, twi_spread_digits((uint64_t)fraction), digits) : to;
}

/* The shortest text of an f32. The numbers that round to it span a width of one unit in its last
 * place, which scaling puts between 1 and 10, exactly. So they hold at most one multiple of 10,
 * which is the shortest, and otherwise the nearest integer is. */
static inline char *twi_print_usual_shortest(char *to, float value) {
    const float size = fabsf(value);
    uint32_t bits;
    memcpy(&bits, &size, sizeof bits);
    if (size != 0 && (!(size >= 0x1p-9F && size < 1e5F) || bits % (1 << 23) == 0))
        return NULL; /* the span around a power of two is lopsided */
    *to = '-';
    to += signbit(value) != 0;
    if (size == 0)
        return twi_put_whole(to, 0);
    const int halvings = 150 - (int)(bits >> 23), decimals = (halvings * 1233 >> 12) + 1;
    const int64_t power = (int64_t)TWI_TENS[decimals];
    const int64_t scaled = (bits % (1 << 23) + (1 << 23)) * power; /* times 2^halvings */
    const int64_t tens = ((scaled + power / 2) >> halvings) / 10 * 10;
    const int64_t nearest =
        (scaled + (INT64_C(1) << (halvings - 1)) - 1 + (scaled >> halvings & 1)) >> halvings;
    const int64_t whole = (int64_t)size;
    const int64_t fraction =
        (tens << halvings >= scaled - power / 2 ? tens : nearest) - whole * power;
    to = twi_put_whole(to, (uint64_t)whole);
    if (fraction == 0)
        return to;
    *to++ = '.';
    if (decimals > 8)
        to = twi_put_digits(to, twi_spread_digits((uint64_t)fraction / 100000000), decimals - 8);
    const uint64_t last = twi_spread_digits((uint64_t)fraction % 100000000);
    to = twi_put_digits(to, last, decimals > 8 ? 8 : decimals) -
         (last ? __builtin_clzll(last) / 8 : 8);
    while (to[-1] == '0')
        --to;
    return to;
}

#endif
