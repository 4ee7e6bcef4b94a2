/* Kernels that are compiled at run time. */
#ifndef TW_CUDA_GENERATED_H
#define TW_CUDA_GENERATED_H

#include "core/context.h"

enum { TWI_FAULT_BYTES = 512 };

typedef struct twi_generated {
    void *function; /* it lasts as long as the process, since a captured graph may hold it */
    int registers, local_bytes;
    bool is_from_disk;
} twi_generated;

/* Finds the source's kernel of that name in memory or on disk, or else compiles it. With a context
 * of the CPU it is not loaded. After a failure, `fault` says why. */
bool twi_generate_kernel(tw_context *context, const char *source, const char *name, int capability,
                         twi_generated *kernel, char fault[TWI_FAULT_BYTES]);

tw_status twi_launch_generated(tw_context *context, const twi_generated *kernel, int64_t blocks,
                               int threads, int shared_bytes, void *argument);

/* Machine code from malloc, or without data none. */
typedef struct twi_cubin {
    char *data;
    size_t bytes;
} twi_cubin;

/* The source may include the headers that cmake/nvrtc_headers.cmake lists. */
twi_cubin twi_nvrtc_compile(const char *source, int capability, char fault[TWI_FAULT_BYTES]);

/* A hash of all else that decides what the source compiles to. */
uint64_t twi_nvrtc_setting(int capability);

/* The disk cache. It never fails: what is damaged is not found, and what cannot be kept is not. */
twi_cubin twi_find_cubin(uint64_t setting, const char *source);
void twi_keep_cubin(uint64_t setting, const char *source, twi_cubin cubin);

#endif
