#include "core/sort.h"

enum { LONGEST_INSERTED = 24 };

static void insertion_sort(uint64_t *keys, int64_t count) {
    for (int64_t next = 1; next < count; ++next) {
        const uint64_t key = keys[next];
        int64_t at = next;
        for (; at > 0 && keys[at - 1] > key; --at)
            keys[at] = keys[at - 1];
        keys[at] = key;
    }
}

/* Returns the pivot's place. The loop has no branch to mispredict. */
static int64_t partition(uint64_t *keys, int64_t count) {
    /* A hash picks the pivot, so that no usual order of the keys is slow. */
    const uint64_t hash = (keys[0] ^ keys[count - 1] >> 1) * 0x9e3779b97f4a7c15;
    uint64_t *chosen = &keys[(hash >> 24) % (uint64_t)count];
    const uint64_t pivot = *chosen;
    *chosen = keys[count - 1];
    int64_t less = 0;
    for (int64_t at = 0; at < count - 1; ++at) {
        const uint64_t key = keys[at];
        keys[at] = keys[less];
        keys[less] = key;
        less += key < pivot;
    }
    keys[count - 1] = keys[less];
    keys[less] = pivot;
    return less;
}

/* Recursing into the shorter part alone bounds the depth. */
static void quicksort(uint64_t *keys, int64_t count) {
    while (count > LONGEST_INSERTED) {
        const int64_t left = partition(keys, count), right = count - left - 1;
        quicksort(left < right ? keys : keys + left + 1, left < right ? left : right);
        keys += left < right ? left + 1 : 0;
        count = left < right ? right : left;
    }
    insertion_sort(keys, count);
}

void twi_sort_distinct(uint64_t *keys, int64_t count) {
    int64_t rising = 1;
    while (rising < count && keys[rising - 1] < keys[rising])
        ++rising;
    if (rising < count)
        quicksort(keys, count);
}
