/* Large allocations on the host. The library and the file readers each have their own copy. */
#ifndef TW_CORE_HOST_MEMORY_H
#define TW_CORE_HOST_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

/* The system would promise more than its memory, or a container's share of that, and end the
 * process when it was used. */
bool twi_host_can_hold(double bytes);

/* Aligned to 64 and freed with free, or NULL. */
void *twi_host_allocate(size_t bytes);

#endif
