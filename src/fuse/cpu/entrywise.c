/* The CPU's passes between ordinary calls. An entrywise step takes blocks of entries: in place
 * where they are adjacent in memory, and otherwise through a buffer. */
#include "core/numbers.h"
#include "cpu/processor.h"
#include "fuse/cpu/functions.h"
#include "fuse/cpu/kernels.h"
#include "fuse/device.h"

#define DEFINE(kind, formula)                                                                      \
    TWI_INLINE __attribute__((unused)) vec one_##kind(void *to, vec a, vec b, vec c) {             \
        return (void)to, (void)b, (void)c, formula;                                                \
    }
TWI_FOR_EACH_FUNCTION(DEFINE)

typedef vec part;
#define TWI_STEP(kind, a, b, c) one_##kind(to, a, b, c)
#define TWI_PART(number) vec_splat(number)
#define TWI_FORMULA static inline
#include "fuse/complex_steps.h"

enum { BLOCK = 1024, BLOCKS_AT_A_TIME = 64 };

typedef int32_t loose_index __attribute__((aligned(1), may_alias));

TWI_INLINE void move_line(bool loads, bool is_index, void *data, int64_t offset, int64_t stride,
                          loose_real *buffer, int64_t count) {
    enum { SHORT = 2 * LANES };
    loose_index *indices = (loose_index *)data + offset;
    loose_real *values = (loose_real *)data + offset;
    if (is_index)
        for (int64_t i = 0; i < count; ++i)
            if (loads)
                buffer[i] = (real)indices[i * stride];
            else
                indices[i * stride] = index_from(buffer[i]);
    else if (stride == 1 && count >= SHORT)
        memcpy(loads ? buffer : values, loads ? values : buffer, (size_t)count * sizeof(real));
    else if (loads && stride == 0) /* the buffer has room for a last whole vector */
        for (int64_t i = 0; i < count; i += LANES)
            *(loose_vec *)(buffer + i) = vec_splat(*values);
    else
        for (int64_t i = 0; i < count; ++i)
            *(loads ? &buffer[i] : &values[i * stride]) = loads ? values[i * stride] : buffer[i];
}

TWI_INLINE void move_complex_line(bool loads, loose_real *values, int64_t stride,
                                  loose_real *buffer, int64_t count) {
    if (stride == 2 && count >= LANES)
        memcpy(loads ? buffer : values, loads ? values : buffer, (size_t)count * 2 * sizeof(real));
    else
        for (int64_t i = 0; i < count; ++i, values += stride, buffer += 2)
            memcpy(loads ? buffer : values, loads ? values : buffer, 2 * sizeof(real));
}

/* Moves entries [first, first + count) of an operand to or from a buffer. */
TWI_INLINE void move(bool loads, bool is_complex, const twi_entrywise *job, int o, int64_t first,
                     int64_t count, loose_real *buffer) {
    const int last = job->rank - 1;
    const int64_t *strides = job->operands[o].strides;
    int64_t index[TW_MAX_RANK] = {0}, offset = 0;
    for (int axis = last; axis >= 0; first /= job->shape[axis--])
        offset += (index[axis] = first % job->shape[axis]) * strides[axis];
    while (count > 0) {
        const int64_t length = twi_min(count, job->shape[last] - index[last]);
        if (is_complex)
            move_complex_line(loads, (loose_real *)job->operands[o].data + offset, strides[last],
                              buffer, length);
        else
            move_line(loads, job->operands[o].is_index, job->operands[o].data, offset,
                      strides[last], buffer, length);
        buffer += length * (1 + is_complex);
        count -= length;
        index[last] += length;
        offset += length * strides[last];
        for (int axis = last; axis > 0 && index[axis] == job->shape[axis]; --axis) {
            offset += strides[axis - 1] - job->shape[axis] * strides[axis];
            index[axis] = 0;
            ++index[axis - 1];
        }
    }
}

static void run_blocks(const void *argument, int thread, int64_t first_block, int64_t last_block) {
    (void)thread;
    const twi_entrywise *job = argument;
    vec buffers[TWI_ENTRYWISE_OPERANDS][BLOCK / LANES + 1];
    int steps[TWI_ENTRYWISE_OPERANDS];
    for (int o = 0; o < TWI_ENTRYWISE_OPERANDS; ++o) {
        steps[o] = twi_entrywise_step(job, o);
        buffers[o][0] = vec_splat(
            !steps[o] && job->operands[o].data ? *(loose_real *)job->operands[o].data : 1);
    }
    for (int64_t first = first_block * BLOCK; first < twi_min(last_block * BLOCK, job->count);) {
        const int64_t left = twi_min(twi_min(last_block * BLOCK, job->count) - first, BLOCK);
        const int64_t count = left > LANES ? left / LANES * LANES : left;
        const int length = (int)twi_divide_up(count, LANES);
        vectors x[TWI_ENTRYWISE_OPERANDS];
        for (int o = 0; o < TWI_ENTRYWISE_OPERANDS; ++o) {
            const bool is_direct = steps[o] == 1 && count >= LANES;
            x[o] = (vectors){is_direct ? (loose_vec *)((loose_real *)job->operands[o].data + first)
                                       : buffers[o],
                             steps[o] != 0};
            if (o > 0 && steps[o] && !is_direct) {
                buffers[o][length - 1] = vec_splat(1);
                move(true, false, job, o, first, count, (loose_real *)buffers[o]);
            }
        }
        apply(job->kind, (loose_vec *)x[0].first, x[1], x[2], x[3], length);
        if (x[0].first == buffers[0])
            move(false, false, job, 0, first, count, (loose_real *)buffers[0]);
        first += count;
    }
}

/* Vector i of an operand's block. */
TWI_INLINE parts parts_at(vectors x, bool is_complex, int i) {
    if (!is_complex)
        return (parts){x.first[i * x.step], {0}};
    const loose_real *from = (const loose_real *)(x.first + 2 * i * x.step);
    return (parts){load_part(from, 0), load_part(from, 1)};
}

static void apply_complex(const twi_entrywise *job, const vectors *x, int length) {
    const int kind = job->kind;
    loose_vec *to = (loose_vec *)x[0].first;
    for (int i = 0; i < length; ++i) {
        const parts y = complex_step(NULL, kind, parts_at(x[1], job->operands[1].is_complex, i),
                                     parts_at(x[2], job->operands[2].is_complex, i),
                                     parts_at(x[3], job->operands[3].is_complex, i),
                                     !job->operands[2].is_complex);
        if (job->operands[0].is_complex)
            store_parts((loose_real *)(to + 2 * i), y.re, y.im);
        else
            to[i] = y.re;
    }
}

/* As above, where some operand is complex. */
static void run_complex_blocks(const void *argument, int thread, int64_t first_block,
                               int64_t last_block) {
    (void)thread;
    enum { HALF = BLOCK / 2 };
    const twi_entrywise *job = argument;
    const int64_t end = twi_min(last_block * BLOCK, job->count);
    vec buffers[TWI_ENTRYWISE_OPERANDS][BLOCK / LANES + 1];
    for (int64_t first = first_block * BLOCK; first < end; first += HALF) {
        const int64_t count = twi_min(end - first, HALF);
        const int length = (int)twi_divide_up(count, LANES);
        vectors x[TWI_ENTRYWISE_OPERANDS];
        for (int o = 0; o < TWI_ENTRYWISE_OPERANDS; ++o) {
            const bool is_complex = job->operands[o].is_complex;
            const int step = twi_entrywise_step(job, o), reals = 1 + is_complex;
            loose_real *data = job->operands[o].data, *buffer = (loose_real *)buffers[o];
            const bool is_direct = step == 1 && count % LANES == 0;
            x[o] = (vectors){(loose_vec *)(is_direct ? data + reals * first : buffer), step != 0};
            if (o == 0 || is_direct)
                continue;
            const int last = step ? length - 1 : 0;
            buffers[o][reals * last] = buffers[o][reals * last + is_complex] = vec_splat(1);
            if (data)
                move(true, is_complex, job, o, first, step ? count : twi_min(count, LANES), buffer);
        }
        apply_complex(job, x, length);
        if (x[0].first == buffers[0])
            move(false, job->operands[0].is_complex, job, 0, first, count,
                 (loose_real *)buffers[0]);
    }
}

static tw_status entrywise(tw_context *context, const twi_entrywise *job) {
    twi_parallel_for(context, twi_threads_for_bytes(context, job->count * (int64_t)sizeof(real)),
                     twi_divide_up(job->count, BLOCK), BLOCKS_AT_A_TIME,
                     twi_has_complex(job) ? run_complex_blocks : run_blocks, job);
    return TW_OK;
}

static tw_status store_constants(tw_context *context, void *to, const double *values,
                                 int64_t count) {
    (void)context;
    for (int64_t i = 0; i < count; ++i)
        ((real *)to)[i] = (real)values[i];
    return TW_OK;
}

static tw_status report(tw_context *context, const twi_item_job *job, int operands,
                        int64_t are_complex) {
    (void)context;
    for (int64_t item = 0; item < job->box.count; ++item) {
        const twi_array *x = job->operands;
        const int32_t status =
            twi_status_from(((loose_real *)x->data)[twi_item_offset(&job->box, x, item)]);
        if (job->info)
            ((loose_index *)job->info)[item] = status;
        while (status && ++x < job->operands + operands)
            fill_with_nan(x, 1 + (int)(are_complex >> (x - job->operands) & 1),
                          twi_item_offset(&job->box, x, item));
    }
    return TW_OK;
}

const twi_fuse_device TWI_VARIANT(twi_fuse) = {entrywise, store_constants, report,
                                               TWI_VARIANT(twi_run_compact)};
