/* Going through the rows of B that a row of A names, its sources. Where those are short and uneven,
 * a loop for each would end in a branch that cannot be predicted, so they are first copied into one
 * list. */
#ifndef TW_SPARSE_CPU_SOURCES_H
#define TW_SPARSE_CPU_SOURCES_H

#include "cpu/vector.h"
#include "sparse/cpu/sampling.h"

/* A row is copied in runs of a fixed length, whose excess the next row overwrites. */
enum { RUN = 8, LISTED = 512, LIST_ROOM = LISTED + 2 * RUN };

/* Whether a row of B is short, and its runs stay within B. */
TWI_INLINE bool is_copied(const tw_bsr *b, int64_t first, int64_t end) {
    return end - first <= 2 * RUN && first + 2 * RUN <= b->blocks;
}

/* The sources of the next rows follow this one's, up to `horizon`. */
TWI_INLINE void prefetch_sources(const tw_bsr *a, const tw_bsr *b, int64_t source, int64_t horizon,
                                 int64_t block_bytes) {
    enum { AHEAD = 8 };
    if (source + 2 * AHEAD >= horizon)
        return;
    const int64_t first = b->indptr[a->indices[source + AHEAD]];
    __builtin_prefetch(b->indptr + a->indices[source + 2 * AHEAD]);
    __builtin_prefetch(b->indices + first);
    __builtin_prefetch(b->indices + first + 2 * RUN - 1);
    for (int64_t at = 0; at < block_bytes * 2 * RUN && at <= 2 * CACHE_LINE; at += CACHE_LINE)
        __builtin_prefetch((const char *)b->values + first * block_bytes + at);
}

/* The `horizon` for block rows up to `last`: none if B stays in the cache, or is read in order. */
static inline int64_t prefetch_horizon(const tw_bsr *a, const tw_bsr *b, int64_t last) {
    enum { CACHED_BLOCKS = 1 << 17 };
    return b->blocks > CACHED_BLOCKS && twi_regularity_of(a).is_scattered ? a->indptr[last] : 0;
}

#endif
