/* Where an item's matrices lie. The host, the library's kernels and NVRTC all compile this. */
#ifndef TW_FUSE_ITEMS_H
#define TW_FUSE_ITEMS_H

#include <stdint.h>

#include "core/anywhere.h"

/* A kernel's argument has at most 4 KiB. */
enum { TWI_BATCH_AXES = 6, TWI_KERNEL_OPERANDS = 44 };

/* A batch, or a part of it. Its items are numbered in row-major order. */
typedef struct twi_box {
    int64_t count, rank, shape[TWI_BATCH_AXES];
} twi_box;

/* A matrix for each item of a box. Strides count reals or indices, so a complex entry takes two,
 * and a repeated axis has 0. */
typedef struct twi_array {
    void *data;
    int64_t strides[TWI_BATCH_AXES], row_stride, col_stride;
    int32_t rows, cols;
} twi_array;

/* The argument of a kernel that has a thread for each item. `info` is dense, or absent. */
typedef struct twi_item_job {
    twi_box box;
    int32_t *info;
    int64_t dense; /* a bit for each operand whose matrices follow each other by rows */
    twi_array operands[TWI_KERNEL_OPERANDS];
} twi_item_job;

TWI_SHARED_INLINE int64_t twi_item_offset(const twi_box *box, const twi_array *x, int64_t item) {
    int64_t offset = 0;
#ifdef __CUDACC__
#pragma unroll 1
#endif
    for (int axis = (int)box->rank - 1; axis > 0; --axis) {
        const int64_t outer = item / box->shape[axis];
        offset += (item - outer * box->shape[axis]) * x->strides[axis];
        item = outer;
    }
    return offset + item * x->strides[0];
}

/* A checked value as an int32. One that is no such number still fails its item. */
TWI_SHARED_INLINE int32_t twi_status_from(double value) {
    const double size = value < 0 ? -value : value;
    return size >= 1 && size < 0x1p31 ? (int32_t)value : value != 0;
}

#endif
