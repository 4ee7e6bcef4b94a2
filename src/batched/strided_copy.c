#include "batched/strided_copy.h"

#include "core/numbers.h"
#include "cpu/processor.h"

static int64_t elements_of(const twi_strided_copy *copy) {
    int64_t count = 1;
    for (int axis = 0; axis < copy->rank; ++axis)
        count *= copy->axes[axis].extent;
    return count;
}

/* Orders the axes as the destination lies, innermost first, and merges those that continue each
 * other. */
static twi_strided_copy simplified(twi_strided_copy given) {
    twi_strided_copy copy = {given.to, given.from, given.element_bytes, 1, {{1, 1, 1}}};
    for (twi_copy_axis *last = copy.axes; given.rank > 0;) {
        int least = 0;
        for (int axis = 1; axis < given.rank; ++axis)
            if (twi_abs(given.axes[axis].to_stride) < twi_abs(given.axes[least].to_stride))
                least = axis;
        const twi_copy_axis next = given.axes[least];
        given.axes[least] = given.axes[--given.rank];
        if (last->extent == 1)
            *last = next;
        else if (next.to_stride == last->to_stride * last->extent &&
                 next.from_stride == last->from_stride * last->extent)
            last->extent *= next.extent;
        else if (next.extent > 1)
            *(last = &copy.axes[copy.rank++]) = next;
    }
    return copy;
}

static void copy_line(char *to, const char *from, twi_copy_axis line, int64_t bytes) {
    if (line.to_stride == 1 && line.from_stride == 1) {
        memcpy(to, from, (size_t)(line.extent * bytes));
        return;
    }
    for (int64_t i = 0; i < line.extent; ++i) {
        if (bytes == 4)
            memcpy(to + i * line.to_stride * 4, from + i * line.from_stride * 4, 4);
        else if (bytes == 8)
            memcpy(to + i * line.to_stride * 8, from + i * line.from_stride * 8, 8);
        else
            memcpy(to + i * line.to_stride * 16, from + i * line.from_stride * 16, 16);
    }
}

/* A line runs along the first axis. */
static void copy_lines(const void *argument, int thread, int64_t first, int64_t last) {
    const twi_strided_copy *copy = argument;
    const twi_copy_axis *axes = copy->axes;
    const int64_t bytes = copy->element_bytes;
    int64_t index[TW_MAX_RANK] = {0}, to = 0, from = 0;
    (void)thread;
    for (int64_t axis = 1, rest = first; axis < copy->rank; rest /= axes[axis++].extent) {
        index[axis] = rest % axes[axis].extent;
        to += index[axis] * axes[axis].to_stride;
        from += index[axis] * axes[axis].from_stride;
    }
    for (int64_t line = first; line < last; ++line) {
        copy_line((char *)copy->to + to * bytes, (const char *)copy->from + from * bytes, axes[0],
                  bytes);
        for (int axis = 1; axis < copy->rank; ++axis) {
            const int64_t step = index[axis] + 1 < axes[axis].extent ? 1 : -index[axis];
            index[axis] += step;
            to += step * axes[axis].to_stride;
            from += step * axes[axis].from_stride;
            if (step == 1)
                break;
        }
    }
}

#ifdef TW_WITH_CUDA
/* The kernel counts in 32 bits, so a larger copy is halved along its outermost axis. */
static tw_status copy_on_gpu(tw_context *context, twi_strided_copy copy) {
    if (elements_of(&copy) <= INT32_MAX)
        return twi_copy_strided_on_gpu(context, copy);
    twi_copy_axis *const outermost = &copy.axes[copy.rank - 1];
    const int64_t extent = outermost->extent, half = outermost->extent /= 2;
    TWI_TRY(copy_on_gpu(context, simplified(copy)));
    copy.to = (char *)copy.to + half * outermost->to_stride * copy.element_bytes;
    copy.from = (const char *)copy.from + half * outermost->from_stride * copy.element_bytes;
    outermost->extent = extent - half;
    return copy_on_gpu(context, simplified(copy));
}
#endif

tw_status twi_copy_strided(tw_context *context, twi_strided_copy copy) {
    const int64_t elements = elements_of(&copy);
    if (elements == 0)
        return TW_OK;
    copy = simplified(copy);
#ifdef TW_WITH_CUDA
    if (twi_on_gpu(context))
        return copy_on_gpu(context, copy);
#endif
    const int threads = twi_threads_for_bytes(context, 2 * elements * copy.element_bytes);
    const int64_t lines = elements / copy.axes[0].extent;
    twi_parallel_for(context, threads, lines, twi_divide_up(lines, 4 * (int64_t)threads),
                     copy_lines, &copy);
    return TW_OK;
}
