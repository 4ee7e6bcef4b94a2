#include "cli/bench/plain.h"

#include <string.h>

/* With the columns innermost, so that B is read in order. */
#define LOOP(scalar)                                                                               \
    for (int64_t row = 0; row < n; ++row)                                                          \
        for (int64_t term = 0; term < n; ++term) {                                                 \
            const scalar left = ((const scalar *)product->a)[row * n + term];                      \
            for (int64_t col = 0; col < n; ++col)                                                  \
                ((scalar *)product->c)[row * n + col] +=                                           \
                    left * ((const scalar *)product->b)[term * n + col];                           \
        }

const char *multiply_in_a_loop(const square_product *product) {
    const int64_t n = product->n;
    memset(product->c, 0, (size_t)(n * n) * tw_dtype_size(product->dtype));
    if (product->dtype == TW_F32) {
        LOOP(float)
    } else if (product->dtype == TW_F64) {
        LOOP(double)
    } else if (product->dtype == TW_C64) {
        LOOP(float _Complex)
    } else {
        LOOP(double _Complex)
    }
    return NULL;
}
