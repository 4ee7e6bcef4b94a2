#include "cpu/processor.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "core/control_group.h"
#include "core/internal.h"
#include "core/numbers.h"
#include "cpu/fork.h"
#include "cpu/variants.h"

static const char *const ISA_NAMES[] = {"portable", "avx2", "avx512", "none"};
static const bool IS_BUILT[TWI_ISA_COUNT] = {TWI_IF_PORTABLE(true) TWI_IF_AVX2(true)
                                                 TWI_IF_AVX512(true)};

static twi_isa best_isa(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
        return TWI_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return TWI_AVX2;
#endif
    return TWI_PORTABLE;
}

/* TWI_ISA_COUNT for an unknown name. */
static twi_isa isa_named(const char *name) {
    int isa = 0;
    while (isa < TWI_ISA_COUNT && strcmp(name, ISA_NAMES[isa]) != 0)
        ++isa;
    return (twi_isa)isa;
}

/* The best of the build that the processor runs, and that is not above TILEWORK_ISA unless all of
 * them are. TWI_ISA_COUNT if there is none. */
static twi_isa default_isa(void) {
    const char *name = getenv("TILEWORK_ISA");
    const twi_isa cap = name ? isa_named(name) : TWI_ISA_COUNT;
    twi_isa chosen = TWI_ISA_COUNT;
    for (twi_isa isa = TWI_PORTABLE; isa <= best_isa(); ++isa)
        if (IS_BUILT[isa] && (isa <= cap || chosen == TWI_ISA_COUNT))
            chosen = isa;
    return chosen;
}

tw_status twi_cpu_open(tw_context *context) {
    context->isa = default_isa();
    return context->isa < TWI_ISA_COUNT ? TW_OK : TW_ERROR_NO_DEVICE;
}

tw_status tw_internal_force_isa(tw_context *context, const char *isa) {
    const twi_isa chosen = isa ? isa_named(isa) : default_isa();
    if (chosen > best_isa() || !IS_BUILT[chosen])
        return twi_fail(context, TW_ERROR_NO_DEVICE, "this %s does not have %s",
                        chosen > best_isa() ? "processor" : "build", isa);
    context->isa = chosen;
    return TW_OK;
}

/* Threads beyond a container's quota are stopped in turn, and the others wait for them. */
static int default_threads(void) {
#ifdef _OPENMP
    static _Atomic int most;
    if (most == 0) {
        const char *asked = getenv("OMP_NUM_THREADS");
        most =
            asked && *asked ? TWI_MAX_THREADS : (int)fmin(ceil(twi_cpu_quota()), TWI_MAX_THREADS);
    }
    return (int)twi_min(omp_get_max_threads(), most);
#else
    return 1;
#endif
}

int64_t twi_cpu_l2_bytes(void) {
    enum { USUAL = 512 << 10, MOST = 2 << 20 }; /* a larger one is shared among cores */
    static _Atomic int64_t known;               /* asking may trap into a hypervisor */
#ifdef _SC_LEVEL2_CACHE_SIZE
    if (known == 0)
        known = twi_max(sysconf(_SC_LEVEL2_CACHE_SIZE), 1);
#endif
    return known > 1 ? twi_min(known, MOST) : USUAL;
}

int twi_thread_limit(const tw_context *context) {
    if (twi_may_have_lost_threads())
        return 1;
    return context->threads ? context->threads : default_threads();
}

int twi_threads_for_bytes(const tw_context *context, int64_t bytes) {
    enum { BYTES_PER_THREAD = 1 << 19 }; /* less would not pay for waking it */
    return (int)twi_min(twi_thread_limit(context), bytes / BYTES_PER_THREAD + 1);
}

/* Every team has the same size, and its spare members take no work. GNU OpenMP ends the threads
 * that a smaller team leaves out, and the next full one, even the caller's, restarts them. */
void twi_parallel_for(const tw_context *context, int threads, int64_t count, int64_t grain,
                      twi_loop_body *body, const void *job) {
#ifdef _OPENMP
    if (threads > 1) {
        _Atomic int64_t next = 0;
#pragma omp parallel num_threads(twi_thread_limit(context))
        {
            const int own = omp_get_thread_num();
            const int64_t reserved = twi_min(threads, omp_get_num_threads()) * grain;
            for (int64_t first = own * grain; own < threads && first < count;
                 first = reserved + atomic_fetch_add(&next, grain))
                body(job, own, first, twi_min(first + grain, count));
        }
        return;
    }
#endif
    (void)context;
    (void)threads;
    (void)grain;
    body(job, 0, 0, count);
}

void tw_internal_parallel_for(tw_context *context, int64_t bytes, int64_t count, int64_t grain,
                              twi_loop_body *body, const void *job) {
    twi_parallel_for(context, twi_threads_for_bytes(context, bytes), count, grain, body, job);
}

static void read_model_name(char *name, size_t size) {
    snprintf(name, size, "CPU");
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    char line[256];
    while (fgets(line, sizeof line, file)) {
        const char *colon = strstr(line, ": ");
        if (colon && strncmp(line, "model name", strlen("model name")) == 0) {
            snprintf(name, size, "%.*s", (int)strcspn(colon + 2, "\n"), colon + 2);
            break;
        }
    }
    fclose(file);
}

tw_status twi_cpu_describe(int device, tw_device_info *info) {
    (void)device;
    read_model_name(info->name, sizeof info->name);
    snprintf(info->architecture, sizeof info->architecture, "%s", ISA_NAMES[default_isa()]);
    info->processors = default_threads();
    info->memory_bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return TW_OK;
}
