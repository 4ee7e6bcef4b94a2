/* Memory as the families take it, beyond the workspace. */
#ifndef TW_CORE_MEMORY_H
#define TW_CORE_MEMORY_H

#include "core/context.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Memory that may outlive the context, on the host or on the context's device. On a GPU it comes
 * from the context's pool, in stream order, and freeing it waits for the device. */
tw_status twi_allocate_on(tw_context *context, int device, int64_t bytes, void **memory);
void twi_free_on(int device, void *memory);

/* Sets memory on the context's device to zero, in stream order. */
tw_status twi_zero(tw_context *context, void *memory, int64_t bytes);

#ifdef __cplusplus
}
#endif

#endif
