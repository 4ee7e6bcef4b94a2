#include "batched/qr/items.h"

#include "cpu/processor.h"

static void run_range(const void *items, int thread, int64_t first, int64_t last) {
    (void)thread;
    for (int64_t item = first; item < last; ++item)
        twi_run_item(items, item);
}

static tw_status run_items(tw_context *context, const twi_items *items) {
    enum { GRAIN = 1 << 12, ENTRY_BYTES = 32 }; /* which take as long to copy */
    const int64_t count = twi_item_count(items), each = items->step <= TWI_SCALE ? items->run.m : 1;
    if (count == 0)
        return TW_OK;
#ifdef TW_WITH_CUDA
    if (twi_on_gpu(context))
        return twi_run_items_on_gpu(context, items);
#endif
    twi_parallel_for(context, twi_threads_for_bytes(context, count * each * ENTRY_BYTES), count,
                     twi_divide_up(GRAIN, each), run_range, items);
    return TW_OK;
}

/* The real or the imaginary parts of an operand, as a real one. */
static twi_operand part_of(twi_operand x, tw_dtype dtype, int64_t part) {
    const int64_t parts = twi_parts_of(dtype), bytes = (int64_t)tw_dtype_size(dtype) / parts;
    return (twi_operand){x.data ? (char *)x.data + part * bytes : NULL, parts * x.batch_stride,
                         parts * x.row_stride, parts * x.col_stride};
}

tw_status twi_compose_items(twi_composer *composer, const twi_items *items) {
    const tw_dtype dtype = items->run.dtype;
    for (int64_t part = 0; composer->runs && part < twi_parts_of(dtype); ++part) {
        twi_items real = *items;
        real.run.dtype = twi_real_type(dtype);
        real.run.a = part_of(real.run.a, dtype, part);
        real.run.out = part_of(real.run.out, dtype, part);
        real.run.aux[TWI_R] = part_of(real.run.aux[TWI_R], dtype, part);
        real.y = part_of(real.y, dtype, part);
        TWI_TRY(run_items(composer->context, &real));
    }
    return TW_OK;
}

twi_run twi_rows_of(const twi_composer *composer, tw_dtype dtype, int64_t count, int64_t rows,
                    int64_t cols, twi_operand to, double factor, twi_operand from) {
    return (twi_run){.dtype = dtype,
                     .count = count,
                     cols,
                     rows,
                     twi_on_gpu(composer->context) ? cols - 1 : 0,
                     factor,
                     .a = from,
                     .out = to};
}

tw_status twi_compose_scaling(twi_composer *composer, tw_dtype dtype, int64_t count, int64_t rows,
                              int64_t cols, twi_operand to, double factor, twi_operand from) {
    const twi_run run = twi_rows_of(composer, dtype, count, rows, cols, to, factor, from);
    return to.data && cols > 0 ? twi_compose_items(composer, &(twi_items){TWI_SCALE, .run = run})
                               : TW_OK;
}

double twi_shrinking_for(tw_dtype dtype, int64_t entries) {
    return ldexp(1, -1 - ilogb((double)(twi_parts_of(dtype) * entries)) / 2);
}
