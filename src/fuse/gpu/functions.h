/* The entrywise steps on a GPU, as formulas in a, b and c of the type T. The library's own kernel
 * compiles them, and generated code quotes them. */
#ifndef TW_FUSE_GPU_FUNCTIONS_H
#define TW_FUSE_GPU_FUNCTIONS_H

// clang-format off
#define TWI_FOR_EACH_FUNCTION(X)                                                                   \
    X(TW_STEP_NEGATIVE, -a)                                                                        \
    X(TW_STEP_ABS, fabs(a))                                                                        \
    X(TW_STEP_SQRT, sqrt(a))                                                                       \
    X(TW_STEP_EXP, exp(a))                                                                         \
    X(TW_STEP_LOG, log(a))                                                                         \
    X(TW_STEP_SIN, sin(a))                                                                         \
    X(TW_STEP_COS, cos(a))                                                                         \
    X(TW_STEP_FLOOR, floor(a))                                                                     \
    X(TW_STEP_ADD, a + b)                                                                          \
    X(TW_STEP_SUBTRACT, a - b)                                                                     \
    X(TW_STEP_MULTIPLY, a * b)                                                                     \
    X(TW_STEP_DIVIDE, a / b)                                                                       \
    X(TW_STEP_POWER, pow(a, b))                                                                    \
    X(TW_STEP_MINIMUM, a < b || isnan(a) ? a : b)                                                  \
    X(TW_STEP_MAXIMUM, a > b || isnan(a) ? a : b)                                                  \
    X(TW_STEP_LESS, T(a < b))                                                                      \
    X(TW_STEP_LESS_EQUAL, T(a <= b))                                                               \
    X(TW_STEP_EQUAL, T(a == b))                                                                    \
    X(TW_STEP_WHERE, a != 0 ? b : c)

/* Those of which the complex ones are made. */
#define TWI_FOR_EACH_SPECIAL_FUNCTION(X)                                                           \
    X(TWI_STEP_SINH, sinh(a))                                                                      \
    X(TWI_STEP_HYPOT, hypot(a, b))                                                                 \
    X(TWI_STEP_ATAN2, atan2(a, b))                                                                 \
    X(TWI_STEP_COPYSIGN, copysign(a, b))
// clang-format on

#endif
