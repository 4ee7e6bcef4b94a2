/* Arrays on the device of the context under test. */
#ifndef TW_TESTS_DEVICE_ARRAYS_H
#define TW_TESTS_DEVICE_ARRAYS_H

#include <stdbool.h>
#include <string.h>

#include "check.h"
#include "tilework.h"

static tw_context *context;

static void *upload(const void *from, size_t bytes) {
    void *memory = NULL;
    CHECK(tw_allocate(context, bytes, &memory) == TW_OK);
    CHECK(tw_copy(context, memory, from, bytes) == TW_OK);
    return memory;
}

static bool holds(const void *memory, const void *expected, size_t bytes) {
    void *found = malloc(bytes + 1);
    const bool same = found && tw_copy(context, found, memory, bytes) == TW_OK &&
                      tw_context_synchronize(context) == TW_OK &&
                      (bytes == 0 || memcmp(found, expected, bytes) == 0);
    free(found);
    return same;
}

static void on_each_device(void (*test)(int device)) {
    test(TW_CPU);
    if (tw_gpu_count(NULL) > 0)
        test(0);
    else
        puts("the GPU's part is skipped: there is no GPU");
}

#endif
