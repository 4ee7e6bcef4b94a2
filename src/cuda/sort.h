/* A stable sort on a GPU, of fewer than 2^32 records. */
#ifndef TW_CUDA_SORT_H
#define TW_CUDA_SORT_H

#include "core/context.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A record is a key, a second index, and a value. */
typedef struct twi_records {
    uint32_t *keys, *indices;
    void *values;
} twi_records;

/* The keys are below `key_bound`. Values have 0, 4 or 8 bytes; where `from` has none, those of 4
 * are the records' places in it. `from` is only read, and `to` is apart from it. */
tw_status twi_cuda_sort(tw_context *context, int64_t count, int64_t key_bound, int value_bytes,
                        twi_records from, twi_records to);

#ifdef __cplusplus
}
#endif

#endif
