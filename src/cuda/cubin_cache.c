/* The disk cache of generated kernels. A file has a header, the source and the machine code, and is
 * named by a hash of the source and the setting. It appears by a rename, so it is whole whoever
 * else writes it, and its checksum and its copy of the source show damage and collisions. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/hash.h"
#include "cuda/generated.h"

typedef struct header {
    uint64_t setting, source_bytes, cubin_bytes, checksum;
} header;

static bool find_path(uint64_t setting, const char *source, char path[PATH_MAX]) {
    static const char *const PLACES[][2] = {
        {"TILEWORK_CACHE", ""}, {"XDG_CACHE_HOME", "/tilework"}, {"HOME", "/.cache/tilework"}};
    for (size_t i = 0; i < sizeof PLACES / sizeof *PLACES; ++i) {
        const char *folder = getenv(PLACES[i][0]);
        if (folder && *folder)
            return snprintf(path, PATH_MAX, "%s%s/%016" PRIx64 ".kernel", folder, PLACES[i][1],
                            twi_hash(setting, source, strlen(source))) < PATH_MAX;
    }
    return false;
}

twi_cubin twi_find_cubin(uint64_t setting, const char *source) {
    enum { MOST_BYTES = 1 << 28 };
    char path[PATH_MAX];
    FILE *file = find_path(setting, source, path) ? fopen(path, "rbe") : NULL;
    if (!file)
        return (twi_cubin){0};
    const size_t length = strlen(source);
    header head;
    const bool matches = fread(&head, sizeof head, 1, file) == 1 && head.setting == setting &&
                         head.source_bytes == length && head.cubin_bytes < MOST_BYTES;
    char *data = matches ? malloc(length + head.cubin_bytes) : NULL;
    const bool is_whole =
        data && fread(data, length + head.cubin_bytes, 1, file) == 1 &&
        memcmp(data, source, length) == 0 &&
        twi_hash(TWI_EMPTY_HASH, data + length, head.cubin_bytes) == head.checksum;
    fclose(file);
    if (is_whole)
        return (twi_cubin){memmove(data, data + length, head.cubin_bytes), head.cubin_bytes};
    free(data);
    return (twi_cubin){0};
}

/* The folders are private, since what they hold is run. */
static void make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

void twi_keep_cubin(uint64_t setting, const char *source, twi_cubin cubin) {
    char path[PATH_MAX], partial[PATH_MAX + 8];
    if (!find_path(setting, source, path))
        return;
    make_folders(path);
    snprintf(partial, sizeof partial, "%s.XXXXXX", path);
    const int file = mkostemp(partial, O_CLOEXEC);
    if (file < 0)
        return;
    const header head = {setting, strlen(source), cubin.bytes,
                         twi_hash(TWI_EMPTY_HASH, cubin.data, cubin.bytes)};
    const bool is_written = write(file, &head, sizeof head) == sizeof head &&
                            write(file, source, head.source_bytes) == (ssize_t)head.source_bytes &&
                            write(file, cubin.data, cubin.bytes) == (ssize_t)cubin.bytes;
    if (close(file) != 0 || !is_written || rename(partial, path) != 0)
        unlink(partial);
}
