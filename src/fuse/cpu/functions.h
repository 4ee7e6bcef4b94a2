/* The entrywise steps, on vectors. */
#ifndef TW_FUSE_CPU_FUNCTIONS_H
#define TW_FUSE_CPU_FUNCTIONS_H

#include "cpu/vector.h"
#include "fuse/cpu/special.h"
#include "fuse/kinds.h"

#define TWI_BY_LANE(name, ...)                                                                     \
    static inline vec vec_##name(vec a, vec b) {                                                   \
        (void)b;                                                                                   \
        for (int lane = 0; lane < LANES; ++lane)                                                   \
            a[lane] = (real)name(__VA_ARGS__);                                                     \
        return a;                                                                                  \
    }

#if defined(__x86_64__) && defined(__GLIBC__)
/* The C library has these for whole vectors, under names that give the instruction set, the lanes
 * and the arguments. A function of one argument ignores the second. */
#if TWI_BITS == 32
#define TWI_VECTOR_NAME(set, doubles, floats, rest) "_ZGV" set "N" floats rest "f"
#else
#define TWI_VECTOR_NAME(set, doubles, floats, rest) "_ZGV" set "N" doubles rest
#endif
#if TWI_VECTOR_BYTES == 64
#define TWI_FROM_LIBM(rest) __asm__(TWI_VECTOR_NAME("e", "8", "16", rest))
#elif TWI_VECTOR_BYTES == 32
#define TWI_FROM_LIBM(rest) __asm__(TWI_VECTOR_NAME("d", "4", "8", rest))
#else
#define TWI_FROM_LIBM(rest) __asm__(TWI_VECTOR_NAME("b", "2", "4", rest))
#endif
vec vec_exp(vec a, vec b) TWI_FROM_LIBM("v_exp");
vec vec_log(vec a, vec b) TWI_FROM_LIBM("v_log");
vec vec_sin(vec a, vec b) TWI_FROM_LIBM("v_sin");
vec vec_cos(vec a, vec b) TWI_FROM_LIBM("v_cos");
vec vec_pow(vec a, vec b) TWI_FROM_LIBM("vv_pow");
#else
TWI_BY_LANE(exp, a[lane])
TWI_BY_LANE(log, a[lane])
TWI_BY_LANE(sin, a[lane])
TWI_BY_LANE(cos, a[lane])
TWI_BY_LANE(pow, a[lane], b[lane])
#endif

#if TWI_VECTOR_BYTES > 16
TWI_INLINE vec vec_floor(vec a, vec b) {
    (void)b;
    return TWI_INTRINSIC(floor)(a);
}
#else
TWI_BY_LANE(floor, a[lane])
#endif

TWI_INLINE vec vec_from_mask(vec_mask mask) { return (vec)(mask & (vec_mask)vec_splat(1)); }

/* Consecutive vectors, or with a step of 0 one for all. */
typedef struct vectors {
    const loose_vec *first;
    int64_t step;
} vectors;

// clang-format off
#define TWI_FOR_EACH_FUNCTION(X)                                                                   \
    X(TW_STEP_NEGATIVE, -a)                                                                        \
    X(TW_STEP_ABS, (vec)((vec_mask)a & ~(vec_mask)-vec_splat(0)))                                  \
    X(TW_STEP_SQRT, vec_sqrt(a))                                                                   \
    X(TW_STEP_EXP, vec_exp(a, a))                                                                  \
    X(TW_STEP_LOG, vec_log(a, a))                                                                  \
    X(TW_STEP_SIN, vec_sin(a, a))                                                                  \
    X(TW_STEP_COS, vec_cos(a, a))                                                                  \
    X(TW_STEP_FLOOR, vec_floor(a, a))                                                              \
    X(TWI_STEP_SINH, special_sinh(a, vec_exp(without_sign(a) / 2, a)))                             \
    X(TW_STEP_ADD, a + b)                                                                          \
    X(TW_STEP_SUBTRACT, a - b)                                                                     \
    X(TW_STEP_MULTIPLY, a * b)                                                                     \
    X(TW_STEP_DIVIDE, a / b)                                                                       \
    X(TW_STEP_POWER, vec_pow(a, b))                                                                \
    X(TW_STEP_MINIMUM, vec_select((a < b) | (a != a), a, b))                                       \
    X(TW_STEP_MAXIMUM, vec_select((a > b) | (a != a), a, b))                                       \
    X(TW_STEP_LESS, vec_from_mask(a < b))                                                          \
    X(TW_STEP_LESS_EQUAL, vec_from_mask(a <= b))                                                   \
    X(TW_STEP_EQUAL, vec_from_mask(a == b))                                                        \
    X(TWI_STEP_HYPOT, special_hypot(a, b))                                                         \
    X(TWI_STEP_ATAN2, special_atan2(a, b))                                                         \
    X(TWI_STEP_COPYSIGN, with_sign_of(a, b))                                                       \
    X(TW_STEP_WHERE, vec_select(a != 0, b, c))
// clang-format on

#define TWI_CASE(kind, formula)                                                                    \
    case kind:                                                                                     \
        _Pragma("GCC unroll 4") for (int i = 0; i < count; ++i) {                                  \
            const vec a = x.first[i * x.step], b = y.first[i * y.step], c = z.first[i * z.step];   \
            to[i] = ((void)b, (void)c, formula);                                                   \
        }                                                                                          \
        return;

/* `to` may be exactly one of the operands. Those that the kind does not take must be readable. */
TWI_INLINE void apply(int kind, loose_vec *to, vectors x, vectors y, vectors z, int count) {
    switch (kind) {
        TWI_FOR_EACH_FUNCTION(TWI_CASE)
    default:
        TWI_CASE(TWI_STEP_COPY, a)
    }
}

#endif
