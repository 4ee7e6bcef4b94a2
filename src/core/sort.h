/* An in-place sort of distinct keys, several times as fast as qsort. */
#ifndef TW_CORE_SORT_H
#define TW_CORE_SORT_H

#include <stdint.h>

void twi_sort_distinct(uint64_t *keys, int64_t count);

#endif
