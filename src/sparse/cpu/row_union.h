/* The union of some rows of B, formed in one thread's marks: a stamp, a byte and a bit for each
 * column. The last two are clear between rows. */
#ifndef TW_SPARSE_CPU_ROW_UNION_H
#define TW_SPARSE_CPU_ROW_UNION_H

#include "core/sort.h"
#include "sparse/cpu/sources.h"

enum { WORD = 64, MOST_RANKED = 16 * LANES };

typedef struct marks {
    uint16_t *stamps; /* that of the last row to have the column; NULL for too many columns */
    uint8_t *bytes;   /* NULL with the stamps */
    uint64_t *bitmap;
    uint64_t *touched; /* the words in use */
    int64_t words;
} marks;

TWI_INLINE uint16_t next_stamp(marks own, uint64_t *last) {
    if (*last == UINT16_MAX) {
        memset(own.stamps, 0, (size_t)own.words * WORD * sizeof *own.stamps);
        *last = 0;
    }
    return (uint16_t)++*last;
}

/* Stamps the columns, and returns how many were new. `news` is NULL, or gets those, and -1 for the
 * others: a store whose place depended on the stamps would hold up the loads of the next. */
TWI_INLINE int64_t add_new(const int32_t *cols, int64_t count, uint16_t *restrict stamps,
                           uint16_t stamp, int32_t *news) {
    int64_t added = 0;
#pragma GCC unroll 1
    for (int64_t at = 0; at < count; ++at) {
        const int32_t col = cols[at], is_new = stamps[col] != stamp;
        stamps[col] = stamp;
        added += is_new;
        if (news)
            news[at] = col | (is_new - 1);
    }
    return added;
}

/* Returns the number of distinct columns in a row, or -1 if it has many products. If it `lists`
 * them, they are in `found`, in any order. */
TWI_INLINE int64_t collect(const tw_bsr *a, const tw_bsr *b, int64_t row, int64_t horizon,
                           bool copies, marks own, uint16_t stamp, bool lists, int32_t *found,
                           int64_t *products) {
    int64_t known = 0, total = 0;
    for (int64_t source = a->indptr[row], end = a->indptr[row + 1]; source < end; ++source) {
        const int64_t *range = b->indptr + a->indices[source], from = range[0],
                      length = range[1] - from;
        prefetch_sources(a, b, source, horizon, 0);
        if (total + length > LISTED)
            return -1;
        if (!copies)
            known +=
                add_new(b->indices + from, length, own.stamps, stamp, lists ? found + total : NULL);
        else if (is_copied(b, from, from + length))
            memcpy(found + total, b->indices + from, 2 * RUN * sizeof *found);
        else
            memcpy(found + total, b->indices + from, (size_t)length * sizeof *found);
        total += length;
    }
    if (copies)
        known = add_new(found, total, own.stamps, stamp, lists ? found : NULL);
    int64_t at = 0, kept = 0;
#if TWI_VECTOR_BYTES == 64
    for (; lists && at < total; at += LANES) {
        const __m512i some = _mm512_loadu_si512(found + at);
        const __mmask16 news = _mm512_cmpge_epi32_mask(some, (__m512i){0});
        _mm512_storeu_si512(found + kept, _mm512_maskz_compress_epi32(news, some));
        kept += __builtin_popcount(news);
    }
#endif
    for (; lists && at < total; ++at)
        kept += (found[kept] = found[at]) >= 0;
    *products = total;
    return known;
}

/* A column's place is the number of smaller ones, which vectors count without a branch. */
TWI_INLINE void place_by_rank(const int32_t *found, int64_t count, int32_t *to, int vectors) {
    typedef int32_t some_columns
        __attribute__((vector_size(TWI_VECTOR_BYTES), aligned(4), may_alias));
    for (int64_t first = 0; first < count; first += vectors * LANES) {
        some_columns own[4], ranks[4] = {0};
        for (int v = 0; v < vectors; ++v)
            own[v] = *(const some_columns *)(found + first + v * LANES);
        for (int64_t at = 0; at < count; ++at)
            for (int v = 0; v < vectors; ++v)
                ranks[v] -= own[v] > found[at];
        int32_t places[4 * LANES];
        for (int v = 0; v < vectors; ++v)
            ((some_columns *)places)[v] = ranks[v];
        for (int64_t at = 0; at < twi_min(vectors * LANES, count - first); ++at) {
            int32_t place = places[at];
            __asm__("" : "+r"(place)); /* the scatter instruction is slower */
            to[place] = found[first + at];
        }
    }
}

/* These mark columns in the bitmap, and return the number of words that are then touched. */

TWI_INLINE int64_t mark_columns(const marks *own, const int32_t *cols, int64_t count,
                                int64_t touched) {
    for (int64_t at = 0; at < count; ++at) {
        const uint32_t col = (uint32_t)cols[at];
        const uint64_t before = own->bitmap[col / WORD];
        own->bitmap[col / WORD] = before | UINT64_C(1) << col % WORD;
        own->touched[touched] = col / WORD;
        touched += before == 0;
    }
    return touched;
}

static int64_t list_touched(marks own, int64_t first, int64_t end) {
    int64_t count = 0;
    for (int64_t word = first; word < end; ++word) {
        own.touched[count] = (uint64_t)word;
        count += own.bitmap[word] != 0;
    }
    return count;
}

typedef struct extent {
    int64_t products, least, most, longest_source;
} extent;

static extent survey(const tw_bsr *a, const tw_bsr *b, int64_t row, int64_t horizon) {
    extent span = {0, INT32_MAX, 0, 0};
    for (int64_t source = a->indptr[row]; source < a->indptr[row + 1]; ++source) {
        const int64_t *range = b->indptr + a->indices[source];
        prefetch_sources(a, b, source, horizon, 0);
        if (range[0] < range[1])
            span = (extent){span.products + range[1] - range[0],
                            twi_min(span.least, b->indices[range[0]]),
                            twi_max(span.most, b->indices[range[1] - 1]),
                            twi_max(span.longest_source, range[1] - range[0])};
    }
    return span;
}

/* The top bits of WORD bytes. */
TWI_INLINE uint64_t top_bits(const uint8_t *bytes) {
    uint64_t bits = 0;
#if TWI_VECTOR_BYTES == 64
    bits = _mm512_movepi8_mask(*(const __m512i *)bytes);
#elif TWI_VECTOR_BYTES == 32
    for (int at = 0; at < WORD; at += 32)
        bits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(*(const __m256i *)(bytes + at)) << at;
#else
    for (int at = 0; at < WORD; at += 8) {
        uint64_t eight;
        memcpy(&eight, bytes + at, sizeof eight);
        bits |= (eight & 0x8080808080808080) * 0x0002040810204081 >> 56 << at;
    }
#endif
    return bits;
}

/* Through bytes, which are set without being read, if the products are many for their span. */
static int64_t mark_sources(const tw_bsr *a, const tw_bsr *b, int64_t row, extent span,
                            int64_t horizon, marks own) {
    enum { BATCH = 4 }; /* loads before stores, in case the processor will not reorder them */
    const int64_t first = span.least / WORD, end = span.most / WORD + 1;
    const bool uses_bytes = own.bytes && end - first <= span.products;
    uint8_t *restrict bytes = own.bytes;
    int64_t touched = 0;
    for (int64_t source = a->indptr[row], last = a->indptr[row + 1]; source < last; ++source) {
        const int64_t *range = b->indptr + a->indices[source];
        const int32_t *at = b->indices + range[0], *stop = b->indices + range[1];
        prefetch_sources(a, b, source, last - a->indptr[row] > LISTED ? horizon : 0, 0);
        if (!uses_bytes) {
            touched = mark_columns(&own, at, stop - at, touched);
            continue;
        }
        for (; stop - at >= BATCH; at += BATCH) {
            const int32_t cols[BATCH] = {at[0], at[1], at[2], at[3]};
            bytes[cols[0]] = bytes[cols[1]] = bytes[cols[2]] = bytes[cols[3]] = UINT8_MAX;
        }
        for (; at < stop; ++at)
            bytes[*at] = UINT8_MAX;
    }
    for (int64_t word = first; word < end && uses_bytes; ++word) {
        own.touched[touched] = (uint64_t)word;
        touched += (own.bitmap[word] = top_bits(bytes + word * WORD)) != 0;
        memset(bytes + word * WORD, 0, WORD);
    }
    return touched;
}

/* From a bitmap of each row of B. */
static int64_t mark_bit_rows(const tw_bsr *a, int64_t row, const uint64_t *bit_rows, marks own) {
    const int64_t words = own.words, end = a->indptr[row + 1];
    uint64_t *restrict bitmap = own.bitmap;
    for (int64_t source = a->indptr[row], full = 0; source < end && full < words; ++source) {
        const uint64_t *bits = bit_rows + a->indices[source] * words;
        for (int64_t word = full; word < words; ++word)
            bitmap[word] |= bits[word];
        while (full < words && bitmap[full] == UINT64_MAX)
            ++full;
    }
    return list_touched(own, 0, words);
}

/* These clear the touched words. */

static int64_t count_marked(marks own, int64_t touched) {
    int64_t count = 0;
    for (int64_t i = 0; i < touched; own.bitmap[own.touched[i++]] = 0)
        count += __builtin_popcountll(own.bitmap[own.touched[i]]);
    return count;
}

/* Writes the columns of one word, and returns their end. */
TWI_INLINE int32_t *list_word(uint64_t word, uint64_t bits, int32_t *to) {
#if TWI_VECTOR_BYTES == 64
    if (__builtin_popcountll(bits) > WORD / LANES) {
        const vec_mask cols =
            __builtin_convertvector(vec_indices(), vec_mask) + (int32_t)(word * WORD);
        for (int at = 0; at < WORD; at += LANES) {
            const __mmask16 some = (__mmask16)(bits >> at);
            const int count = __builtin_popcount(some);
            _mm512_mask_storeu_epi32(to, (__mmask16)((1U << count) - 1),
                                     _mm512_maskz_compress_epi32(some, (__m512i)(cols + at)));
            to += count;
        }
        return to;
    }
#endif
    for (; bits; bits &= bits - 1)
        *to++ = (int32_t)(word * WORD + (uint64_t)__builtin_ctzll(bits));
    return to;
}

static void list_marked(marks own, int64_t touched, int32_t *to) {
    enum { SCANNED_SPREAD = 24 }; /* words for each touched one, up to which a scan beats a sort */
    uint64_t least = UINT64_MAX, most = 0;
    bool rise = true;
    for (int64_t i = 0; i < touched; ++i) {
        rise &= own.touched[i] >= most;
        least = own.touched[i] < least ? own.touched[i] : least;
        most = own.touched[i] > most ? own.touched[i] : most;
    }
    if (!rise && most - least < SCANNED_SPREAD * (uint64_t)touched)
        list_touched(own, (int64_t)least, (int64_t)most + 1);
    else if (!rise)
        twi_sort_distinct(own.touched, touched);
    for (int64_t i = 0; i < touched; own.bitmap[own.touched[i++]] = 0)
        to = list_word(own.touched[i], own.bitmap[own.touched[i]], to);
}

/* `found` has room for whole vectors past its count. */
TWI_INLINE void list_collected(marks own, const int32_t *found, int64_t count, int32_t *to) {
    if (count <= LANES)
        place_by_rank(found, count, to, 1);
    else if (count <= 2 * LANES)
        place_by_rank(found, count, to, 2);
    else if (count <= (own.words > count ? MOST_RANKED : 4 * LANES))
        place_by_rank(found, count, to, 4);
    else
        list_marked(own, mark_columns(&own, found, count, 0), to);
}

#endif
