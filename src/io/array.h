/* An array in host memory, as files hold them: dense in row-major order, or a list of entries. */
#ifndef TW_IO_ARRAY_H
#define TW_IO_ARRAY_H

#include <stddef.h>
#include <stdint.h>

#include "io/error.h"
#include "tilework.h"

enum { TWI_ARRAY_RANK = 32 };

/* As in NumPy: kind 'b', 'i', 'u', 'f' or 'c', and a size in bytes. */
typedef struct twi_type {
    char kind;
    int size;
} twi_type;

static inline twi_type twi_float(int size) { return (twi_type){'f', size}; }

static inline bool twi_same_type(twi_type a, twi_type b) {
    return a.kind == b.kind && a.size == b.size;
}

/* 0 for a type that the library does not have. */
static inline tw_dtype twi_dtype_of(twi_type type) {
    return tw_dtype_find(type.kind, (size_t)type.size);
}

static inline twi_type twi_type_of(tw_dtype dtype) {
    return (twi_type){tw_dtype_describe(dtype)->kind, (int)tw_dtype_size(dtype)};
}

/* A complex number has two parts, each a float. Any other is its own only part. */
static inline int twi_parts(twi_type type) { return type.kind == 'c' ? 2 : 1; }

static inline twi_type twi_part_type(twi_type type) {
    return type.kind == 'c' ? twi_float(type.size / 2) : type;
}

/* The type that values of both are computed in: f32, f64, c64 or c128. Integers count as f64. */
twi_type twi_promoted(twi_type a, twi_type b);

typedef double _Complex twi_complex;

/* Unlike real + imaginary * I, it keeps infinities and the sign of zero. */
static inline twi_complex twi_complex_of(double real, double imaginary) {
    return __builtin_complex(real, imaginary);
}

/* Entry (j, i) of a Hermitian matrix, given (i, j). It makes no negative zero. */
static inline twi_complex twi_hermitian_mirror(twi_complex z) {
    return twi_complex_of(__real__ z, __imag__ z == 0 ? 0 : -__imag__ z);
}

typedef struct twi_entry {
    int64_t row, col;
    twi_complex value;
} twi_entry;

/* How the list of a real matrix stores one. */
typedef struct twi_real_entry {
    int64_t row, col;
    double value;
} twi_real_entry;

typedef struct twi_array {
    twi_type type;
    int rank;
    int64_t shape[TWI_ARRAY_RANK];
    bool vectors;   /* the last axis is a vector, not a matrix's row */
    bool hermitian; /* a list has the mirror image of each entry that is off the diagonal */
    bool sparse;    /* data is a list of `entries`, in any order; repeated ones add up */
    int block_size; /* or, if this is not 0, that many records of a block binary file */
    int64_t entries;
    void *data;
} twi_array;

typedef struct twi_text {
    char text[256];
} twi_text;

twi_text twi_array_shape(const twi_array *array);
twi_text twi_byte_size(double bytes);

/* Two axes that are not square can only be batch text as vectors, one to a row. */
static inline void twi_array_infer_vectors(twi_array *array) {
    array->vectors |= array->rank == 2 && array->shape[0] != array->shape[1];
}

/* The product of the first `axes` sizes, or INT64_MAX if that overflows. */
int64_t twi_array_count(const twi_array *array, int axes);

/* Gives an array whose type and shape are set its data, all zero. `name` is for the message. */
bool twi_array_allocate(twi_array *array, const char *name, twi_error *error);
void twi_array_free(twi_array *array);

/* Makes room for `needed` bytes, doubling up to `most`. Readers grow as the data arrives, so a
 * header that lies takes no memory. */
bool twi_array_grow(twi_array *array, int64_t *capacity, int64_t needed, int64_t most,
                    const char *name, twi_error *error);

/* Adds an entry to a list, which grows in that way. */
bool twi_array_append(twi_array *array, int64_t *capacity, twi_entry entry, const char *name,
                      twi_error *error);

twi_entry twi_array_entry(const twi_array *list, int64_t index);

/* Element `index` of a dense real array. Setting needs f32 or f64. */
double twi_array_get(const twi_array *array, int64_t index);

static inline void twi_array_set(twi_array *array, int64_t index, double value) {
    if (array->type.size == sizeof(float))
        ((float *)array->data)[index] = (float)value;
    else
        ((double *)array->data)[index] = value;
}

/* The same two for real or complex arrays. A real one must be given a real value. */
twi_complex twi_array_get_scalar(const twi_array *array, int64_t index);
void twi_array_set_scalar(twi_array *array, int64_t index, twi_complex value);

/* The types that the next five convert to are floats, real or complex. They refuse to make a
 * complex array real. This one copies the first elements of a dense array, also to its own type. */
bool twi_array_copy(twi_array *to, const twi_array *from, int64_t count, const char *name,
                    twi_error *error);

/* Turns any array into a dense one. */
bool twi_array_to_dense(twi_array *array, twi_type type, const char *name, twi_error *error);

/* Gives a list of entries another type. */
bool twi_array_recast_list(twi_array *array, twi_type type, const char *name, twi_error *error);

/* Turns a square matrix into the batch of its m by m diagonal blocks. The last one is padded with
 * the identity. */
bool twi_array_to_blocks(twi_array *array, int64_t m, twi_type type, const char *name,
                         twi_error *error);

/* The same for blocks of these sizes, which add up to the rows. They become one flat array. */
bool twi_array_to_ragged(twi_array *array, const int32_t *sizes, int64_t count, twi_type type,
                         const char *name, twi_error *error);

/* Whether values of the type `from` keep their imaginary parts in `to`; if not, `error` says so. */
bool twi_type_holds(twi_type to, twi_type from, const char *name, twi_error *error);

#endif
