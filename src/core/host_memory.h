#ifndef TW_CORE_HOST_MEMORY_H
#define TW_CORE_HOST_MEMORY_H

#include <stdbool.h>
#include <unistd.h>

/* The system would promise more than this, and end the process when it was used. */
static inline bool twi_host_can_hold(double bytes) {
    return bytes <= (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

#endif
