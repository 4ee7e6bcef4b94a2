#include "core/host_memory.h"

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { ALIGNMENT = 64, HUGE_PAGE = 1 << 21, SURELY_FITS = 1 << 26 };

static void read_text(const char *path, char *text, size_t room) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = file >= 0 ? read(file, text, room - 1) : 0;
    text[length > 0 ? length : 0] = '\0';
    if (file >= 0)
        close(file);
}

/* The least limit on the process's control group, and on those above it. */
static double group_limit(char *groups, const char *tag, const char *root, const char *file) {
    char *group = strstr(groups, tag), path[2 * PATH_MAX], text[32];
    double least = INFINITY;
    if (!group)
        return least;
    group += strlen(tag) - 1;
    for (int length = (int)strcspn(group, "\n"); length >= 0; --length) {
        if (group[length] != '/' && group[length] != '\n')
            continue;
        snprintf(path, sizeof path, "%s%.*s/%s", root, length, group, file);
        read_text(path, text, sizeof text);
        const double limit = (double)strtoll(text, NULL, 10);
        least = limit > 0 ? fmin(least, limit) : least;
    }
    return least;
}

static double machine_limit(void) {
    static _Atomic double known;
    if (known == 0) {
        char groups[PATH_MAX];
        read_text("/proc/self/cgroup", groups, sizeof groups);
        known = fmin((double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE),
                     fmin(group_limit(groups, "0::/", "/sys/fs/cgroup", "memory.max"),
                          group_limit(groups, ":memory:/", "/sys/fs/cgroup/memory",
                                      "memory.limit_in_bytes")));
    }
    return known;
}

bool twi_host_can_hold(double bytes) {
    struct rlimit space;
    return bytes <= SURELY_FITS ||
           (bytes <= machine_limit() &&
            (getrlimit(RLIMIT_AS, &space) != 0 || bytes <= (double)space.rlim_cur));
}

void *twi_host_allocate(size_t bytes) {
    const bool is_large = bytes >= 2 * HUGE_PAGE;
    void *memory;
    if (!twi_host_can_hold((double)bytes) ||
        posix_memalign(&memory, is_large ? HUGE_PAGE : ALIGNMENT, bytes) != 0)
        return NULL;
    if (is_large) /* faulting small pages in would take longer than filling them */
        madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}
