/* Decimal digits to and from integers, eight at a time in one 64-bit word. */
#ifndef TW_IO_DIGITS_H
#define TW_IO_DIGITS_H

#include <stdint.h>
#include <string.h>

static const uint32_t TWI_POWERS[] = {1,      10,      100,      1000,      10000,
                                      100000, 1000000, 10000000, 100000000, 1000000000};

/* Appends up to eight digits to a value, and returns how many there were. It reads eight bytes. */
static inline int twi_take_eight(const char *at, uint64_t *value) {
    uint64_t digits;
    memcpy(&digits, at, sizeof digits);
    digits ^= 0x3030303030303030;
    const uint64_t others = ((digits + 0x7676767676767676) | digits) & 0x8080808080808080;
    const int count = others ? __builtin_ctzll(others) / 8 : 8;
    digits = digits << (32 - 4 * count) << (32 - 4 * count);
    digits = (digits * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ff;
    digits = (digits * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffff;
    *value = *value * TWI_POWERS[count] + ((digits * (UINT64_C(10000) << 32 | 1)) >> 32);
    return count;
}

/* The same for any number, one by one. That is faster for short runs, whose length the processor
 * can guess. The value wraps beyond 19 digits. */
static inline const char *twi_take_digits(const char *at, uint64_t *value) {
    for (unsigned digit; (digit = (unsigned char)*at - (unsigned)'0') < 10; ++at)
        *value = *value * 10 + digit;
    return at;
}

/* A byte for each digit of a value below 10^8, the first digit in the lowest. */
static inline uint64_t twi_spread_digits(uint64_t value) {
    const uint64_t fours = value / 10000 | value % 10000 << 32;
    const uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007f;
    const uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    const uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;
    return tens | (twos - 10 * tens) << 8;
}

/* Writes the last 1 to 8 of those, and eight bytes in all. Returns the end of the digits. */
static inline char *twi_put_digits(char *to, uint64_t spread, int count) {
    spread = (spread | 0x3030303030303030) >> (64 - 8 * count);
    memcpy(to, &spread, sizeof spread);
    return to + count;
}

/* The same without leading zeros. */
static inline char *twi_put_whole(char *to, uint64_t value) {
    const uint64_t spread = twi_spread_digits(value);
    return twi_put_digits(to, spread, 8 - __builtin_ctzll(spread | UINT64_C(1) << 56) / 8);
}

#endif
