#include "core/types.h"

#include <float.h>

#define TYPE(...) {sizeof(tw_dtype_info), __VA_ARGS__}
static const tw_dtype_info TYPES[TWI_DTYPES] = {
    TYPE("unknown", 0, 0, 0, 0),
    [TW_F32] = TYPE("f32", 'f', sizeof(float), TW_F32, FLT_EPSILON),
    [TW_F64] = TYPE("f64", 'f', sizeof(double), TW_F64, DBL_EPSILON),
    [TW_U16] = TYPE("uint16", 'u', sizeof(uint16_t), TW_U16, 0),
    [TW_U32] = TYPE("uint32", 'u', sizeof(uint32_t), TW_U32, 0),
    [TW_BOOL] = TYPE("bool", 'b', 1, TW_BOOL, 0),
    [TW_I32] = TYPE("int32", 'i', sizeof(int32_t), TW_I32, 0),
    [TW_C64] = TYPE("c64", 'c', 2 * sizeof(float), TW_F32, FLT_EPSILON),
    [TW_C128] = TYPE("c128", 'c', 2 * sizeof(double), TW_F64, DBL_EPSILON)};

const tw_dtype_info *tw_dtype_describe(tw_dtype dtype) {
    return &TYPES[(unsigned)dtype < TWI_DTYPES ? dtype : 0];
}

size_t tw_dtype_size(tw_dtype dtype) { return tw_dtype_describe(dtype)->bytes; }

tw_dtype tw_dtype_find(char kind, size_t bytes) {
    int dtype = TWI_DTYPES - 1;
    while (dtype > 0 && (TYPES[dtype].kind != kind || TYPES[dtype].bytes != bytes))
        --dtype;
    return (tw_dtype)dtype;
}
