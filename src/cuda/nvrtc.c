/* NVRTC, which is loaded when a kernel first needs compiling. */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/hash.h"
#include "core/internal.h"
#include "core/numbers.h"
#include "cuda/generated.h"
#include "nvrtc_headers.h" /* HEADER_NAMES and HEADER_TEXTS, which the build writes */

enum { MAJOR = CUDART_VERSION / 1000 };
static const char *const OPTIONS[] = {"-std=c++17", "-default-device"};

/* Its header may be absent where the library is built. Each function returns 0 or an error. */
typedef struct compiler {
    int (*create)(void **program, const char *source, const char *name, int headers,
                  const char *const *texts, const char *const *names);
    int (*compile)(void *program, int count, const char *const *options);
    int (*cubin_size)(void *program, size_t *bytes);
    int (*cubin)(void *program, char *to);
    int (*log_size)(void *program, size_t *bytes);
    int (*log)(void *program, char *to);
    int (*destroy)(void **program);
} compiler;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char suggested[PATH_MAX];

void tw_internal_suggest_nvrtc(const char *path) {
    const char *version = strrchr(path, '.');
    pthread_mutex_lock(&lock);
    if (version && strtol(version + 1, NULL, 10) == MAJOR)
        snprintf(suggested, sizeof suggested, "%s", path);
    pthread_mutex_unlock(&lock);
}

/* It is never unloaded, so opening it again costs little. */
static void *open_library(char *fault) {
    const char *chosen = getenv("TILEWORK_NVRTC"), *home = getenv("CUDA_HOME");
    if (chosen && *chosen) {
        void *library = dlopen(chosen, RTLD_LAZY);
        if (!library)
            snprintf(fault, TWI_FAULT_BYTES, "NVRTC is absent from TILEWORK_NVRTC: %s", dlerror());
        return library;
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/lib64/libnvrtc.so.%d", home ? home : "/usr/local/cuda", MAJOR);
    const char *name = strrchr(path, '/') + 1;
    void *library = dlopen(name, RTLD_LAZY);
    pthread_mutex_lock(&lock);
    library = library || !*suggested ? library : dlopen(suggested, RTLD_LAZY);
    pthread_mutex_unlock(&lock);
    library = library ? library : dlopen(path, RTLD_LAZY);
    if (!library)
        snprintf(
            fault, TWI_FAULT_BYTES,
            "NVRTC is absent: install tilework[nvrtc], or name libnvrtc.so.%d in TILEWORK_NVRTC",
            MAJOR);
    return library;
}

static bool open_compiler(compiler *nvrtc, char *fault) {
    void *library = open_library(fault);
    const struct {
        const char *name;
        void *function;
    } wanted[] = {{"nvrtcCreateProgram", (void *)&nvrtc->create},
                  {"nvrtcCompileProgram", (void *)&nvrtc->compile},
                  {"nvrtcGetCUBINSize", (void *)&nvrtc->cubin_size},
                  {"nvrtcGetCUBIN", (void *)&nvrtc->cubin},
                  {"nvrtcGetProgramLogSize", (void *)&nvrtc->log_size},
                  {"nvrtcGetProgramLog", (void *)&nvrtc->log},
                  {"nvrtcDestroyProgram", (void *)&nvrtc->destroy}};
    for (int i = 0; library && i < TWI_COUNT_OF(wanted); ++i) {
        const void *function = dlsym(library, wanted[i].name);
        memcpy(wanted[i].function, (const void *)&function, sizeof function);
        if (!function) {
            snprintf(fault, TWI_FAULT_BYTES, "the library that should be NVRTC has no %s",
                     wanted[i].name);
            return false;
        }
    }
    return library;
}

uint64_t twi_nvrtc_setting(int capability) {
    const int numbers[] = {capability, CUDART_VERSION};
    uint64_t hash =
        twi_hash(twi_hash(TWI_EMPTY_HASH, TW_VERSION, sizeof TW_VERSION), numbers, sizeof numbers);
    for (int i = 0; i < TWI_COUNT_OF(OPTIONS); ++i)
        hash = twi_hash(hash, OPTIONS[i], strlen(OPTIONS[i]));
    for (int i = 0; i < TWI_COUNT_OF(HEADER_TEXTS); ++i)
        hash = twi_hash(hash, HEADER_TEXTS[i], strlen(HEADER_TEXTS[i]));
    return hash;
}

twi_cubin twi_nvrtc_compile(const char *source, int capability, char fault[TWI_FAULT_BYTES]) {
    compiler nvrtc;
    twi_cubin cubin = {0};
    if (!open_compiler(&nvrtc, fault))
        return cubin;
    char architecture[32];
    snprintf(architecture, sizeof architecture, "-arch=sm_%d", capability);
    const char *const options[] = {OPTIONS[0], OPTIONS[1], architecture};
    void *program = NULL;
    int error = nvrtc.create(&program, source, "fused.cu", TWI_COUNT_OF(HEADER_TEXTS), HEADER_TEXTS,
                             HEADER_NAMES);
    error = error ? error : nvrtc.compile(program, TWI_COUNT_OF(options), options);
    error = error ? error : nvrtc.cubin_size(program, &cubin.bytes);
    cubin.data = error ? NULL : malloc(cubin.bytes);
    if (!cubin.data || nvrtc.cubin(program, cubin.data)) {
        size_t bytes = 0;
        char *log = program && !nvrtc.log_size(program, &bytes) ? malloc(bytes) : NULL;
        snprintf(fault, TWI_FAULT_BYTES, "NVRTC failed with error %d: %s", error,
                 log && !nvrtc.log(program, log) ? log : "");
        free(log);
        free(cubin.data);
        cubin.data = NULL;
    }
    if (program)
        nvrtc.destroy(&program);
    return cubin;
}
