/* Memory as the families take it, beyond the workspace. */
#ifndef TW_CORE_MEMORY_H
#define TW_CORE_MEMORY_H

#include "core/context.h"
#include "core/numbers.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Memory that may outlive the context, on the host or on the context's device. On a GPU it comes
 * from the context's pool, in stream order, and freeing it waits for the device. */
tw_status twi_allocate_on(tw_context *context, int device, int64_t bytes, void **memory);
void twi_free_on(int device, void *memory);

/* Frees it without waiting: in the order of the context's stream, which the call must then wait
 * for, or with NULL at once, if no kernel is using it. */
void twi_free_async(tw_context *context, int device, void *memory);

/* Whether a call that can do without may take memory of its own, in stream order. */
bool twi_can_pool(tw_context *context);

/* Allocations of that kind that are freed together. It starts as zeros. */
enum { TWI_MOST_ALLOCATIONS = 24 };
typedef struct twi_allocations {
    void *memory[TWI_MOST_ALLOCATIONS];
    int devices[TWI_MOST_ALLOCATIONS], count;
    int64_t bytes;
} twi_allocations;

tw_status twi_allocate_in(tw_context *context, twi_allocations *held, int device, int64_t bytes,
                          void **memory);

/* Gives them all back. The second also waits, and returns the first failure. */
void twi_release(tw_context *context, twi_allocations *held);
tw_status twi_finish(tw_context *context, tw_status status, twi_allocations *held);

#define TWI_ALLOCATE(context, held, device, count, array)                                          \
    twi_allocate_in(context, held, device, twi_product(count, sizeof *(array)), (void **)&(array))

/* Points `array` at the same values on the host, or on the context's device. That is a copy in
 * `held` unless the context is a CPU's. Copying to the host waits for the stream. */
tw_status twi_to_host(tw_context *context, twi_allocations *held, int64_t bytes, void **array);
tw_status twi_to_device(tw_context *context, twi_allocations *held, int64_t bytes, void **array);

#define TWI_TO_HOST(context, held, count, array)                                                   \
    twi_to_host(context, held, twi_product(count, sizeof *(array)), (void **)&(array))
#define TWI_TO_DEVICE(context, held, count, array)                                                 \
    twi_to_device(context, held, twi_product(count, sizeof *(array)), (void **)&(array))

/* Sets memory on the context's device to zero, in stream order. */
tw_status twi_zero(tw_context *context, void *memory, int64_t bytes);

#ifdef __cplusplus
}
#endif

#endif
