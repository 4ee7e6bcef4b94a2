/* Sorts values, and their vectors with them, by Batcher's odd-even merge. A network makes the same
 * comparisons whatever the values, so it suits lanes that hold different matrices. */
#ifndef TW_BATCHED_ORTHOGONAL_CPU_SORT_H
#define TW_BATCHED_ORTHOGONAL_CPU_SORT_H

#include "batched/orthogonal/storage.h"

TWI_INLINE void swap_if(truth swaps, number *restrict x, number *restrict y, int count) {
    for (int i = 0; i < count; ++i) {
        const number first = x[i];
        x[i] = choose(swaps, y[i], first);
        y[i] = choose(swaps, first, y[i]);
    }
}

TWI_INLINE void swap_columns_if(truth swaps, tile a, int i, int j) {
    swap_if(swaps, (number *)column_of(a, i), (number *)column_of(a, j), a.rows * ELEMENT_NUMBERS);
}

TWI_INLINE void order_pair(const storage *s, number *memory, int i, int j) {
    number *d = memory + s->d;
    const truth swaps = s->order == RISING ? is_greater(d[i], d[j]) : is_greater(d[j], d[i]);
    if (WIDTH > 1 && !in_any_lane(swaps))
        return;
    swap_if(swaps, d + i, d + j, 1);
    const tile left = tile_of(memory, s->left), right = tile_of(memory, s->right);
    if (left.cols)
        swap_columns_if(swaps, left, i, j);
    if (right.cols)
        swap_columns_if(swaps, right, i, j);
}

TWI_INLINE void sort_results(const storage *s, number *memory) {
    const int n = s->a.cols;
    for (int sorted = 1; s->order != UNSORTED && sorted < n; sorted *= 2)
        for (int gap = sorted; gap > 0; gap /= 2)
            for (int start = gap & (sorted - 1); start + gap < n; start += 2 * gap)
                for (int i = start; i < start + gap && i + gap < n; ++i)
                    if ((i ^ (i + gap)) < 2 * sorted)
                        order_pair(s, memory, i, i + gap);
}

#endif
