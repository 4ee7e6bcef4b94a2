#include "failing_allocator.h"

#include <dlfcn.h>
#include <errno.h>
#include <getopt.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LIVE = 1 << 12 };

static _Atomic(void *) live[MOST_LIVE];
static atomic_long countdown, live_count, slots_used;

static atomic_bool has_begun; /* the CUDA runtime's constructors are not ours to test */

long fail_allocation(long which) {
    has_begun = true;
    return atomic_exchange(&countdown, which);
}

long live_allocations(void) { return live_count; }

static bool is_watched(const void *caller) {
    Dl_info module;
    if (!has_begun || !dladdr(caller, &module))
        return false;
    const char *slash = strrchr(module.dli_fname, '/'), *name = slash ? slash : module.dli_fname;
    return strstr(name, "tilework") || strstr(name, "libz.") || strstr(name, "_native");
}

static bool fails(bool watched) {
    long left = countdown;
    while (watched && left > 0 && !atomic_compare_exchange_weak(&countdown, &left, left - 1)) {
    }
    if (watched && left == 1)
        errno = ENOMEM;
    return watched && left == 1;
}

static void *track(void *memory, bool watched) {
    for (long slot = 0; watched && memory && slot < MOST_LIVE; ++slot) {
        void *empty = NULL;
        slots_used += slot >= slots_used;
        if (atomic_compare_exchange_strong(&live[slot], &empty, memory)) {
            ++live_count;
            break;
        }
    }
    return memory;
}

static bool forget(const void *memory) {
    for (long slot = 0; memory && slot < slots_used && slot < MOST_LIVE; ++slot)
        if (live[slot] == memory) {
            live[slot] = NULL;
            --live_count;
            return true;
        }
    return false;
}

#define NEXT(name)                                                                                 \
    static _Atomic(__typeof__(name) *) next;                                                       \
    if (!next)                                                                                     \
    next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name)

/* Found early, since dlsym cannot be called while it frees its own last message. */
typedef void releaser(void *memory);
static _Atomic(releaser *) next_free;

void *malloc(size_t size) {
    NEXT(malloc);
    if (!next_free)
        next_free = (releaser *)dlsym(RTLD_NEXT, "free");
    const bool watched = is_watched(__builtin_return_address(0));
    return fails(watched) ? NULL : track(next(size), watched);
}

void *calloc(size_t count, size_t size) {
    NEXT(calloc);
    const bool watched = is_watched(__builtin_return_address(0));
    return fails(watched) ? NULL : track(next(count, size), watched);
}

void *realloc(void *old, size_t size) {
    NEXT(realloc);
    const bool watched = is_watched(__builtin_return_address(0));
    if (fails(watched))
        return NULL;
    const bool was_live = forget(old);
    return track(next(old, size), watched || was_live);
}

int posix_memalign(void **memory, size_t alignment, size_t size) {
    NEXT(posix_memalign);
    const bool watched = is_watched(__builtin_return_address(0));
    const int failure = fails(watched) ? ENOMEM : next(memory, alignment, size);
    if (!failure)
        track(*memory, watched);
    return failure;
}

void free(void *memory) {
    forget(memory);
    if (next_free)
        next_free(memory);
}

static const char VARIABLE[] = "FAIL_ALLOCATION";

/* Every command calls this first. */
int getopt_long(int count, char *const *words, const char *letters, const struct option *table,
                int *index) {
    NEXT(getopt_long);
    const char *which = getenv(VARIABLE);
    if (which && !has_begun)
        fail_allocation(strtol(which, NULL, 10));
    return next(count, words, letters, table, index);
}

__attribute__((destructor)) static void report(void) {
    if (getenv(VARIABLE))
        fprintf(stderr, "allocations: %ld to go, %ld live\n", (long)countdown, (long)live_count);
}
