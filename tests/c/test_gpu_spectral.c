/* Every GPU kernel of eigh, the SVD, QR and least squares beside the CPU's, on allocations and
 * workspace of exactly the needed size. It is small, so that compute-sanitizer can run it. Exits
 * with 77 where there is no GPU. */
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "check.h"
#include "core/numbers.h"
#include "tilework.h"

enum { FAILED_MATRIX = 1, ZERO_MATRIX = 2 };

typedef struct trial {
    const char *kernel;
    long batch, m, n, k;
} trial;

static size_t count_of(const tw_view *view) {
    size_t count = 1;
    for (int axis = 0; axis < view->rank; ++axis)
        count *= (size_t)view->shape[axis];
    return count;
}

static bool is_single(tw_dtype dtype) { return dtype == TW_F32 || dtype == TW_C64; }
static int parts_of(tw_dtype dtype) { return dtype == TW_C64 || dtype == TW_C128 ? 2 : 1; }

/* A complex entry is two parts. */
static double part(tw_dtype dtype, const void *data, size_t i) {
    if (dtype == TW_I32)
        return ((const int32_t *)data)[i];
    return is_single(dtype) ? ((const float *)data)[i] : ((const double *)data)[i];
}

/* The diagonal keeps the values apart, so the devices must agree on the vectors and their signs. */
static void fill(tw_view a, bool has_zero) {
    const long m = a.shape[1], n = a.shape[2], parts = parts_of(a.dtype);
    for (long at = 0; at < (long)count_of(&a) * parts; ++at) {
        const long matrix = at / (parts * m * n), i = at / (parts * n) % m, j = at / parts % n;
        const double value = matrix == FAILED_MATRIX             ? NAN
                             : matrix == ZERO_MATRIX && has_zero ? 0
                             : i == j && at % parts == 0 ? 2.0 + (double)i
                                                         : sin((double)(at * at % 1009)) / 16;
        if (is_single(a.dtype))
            ((float *)a.data)[at] = (float)value;
        else
            ((double *)a.data)[at] = value;
    }
}

static const char *family_of(const tw_operation *row) {
    return row->structure == TW_SYMMETRIC     ? "eigh"
           : strncmp(row->name, "qr", 2) == 0 ? "qr"
           : strstr("lstsq pinv", row->name)  ? "lstsq"
                                              : "svd";
}

static void run_trial(tw_context *cpu, tw_context *gpu, const char *name, tw_dtype dtype, trial t) {
    const tw_operation *row = tw_operation_named(name);
    tw_view host[TW_MAX_OPERANDS] = {tw_row_major(NULL, dtype, t.batch, t.m, t.n)};
    const bool solves = strcmp(family_of(row), "lstsq") == 0;
    if (row->input_count > 1)
        host[1] = tw_row_major(NULL, dtype, t.batch, t.m, t.k);
    tw_view device[TW_MAX_OPERANDS];
    size_t bytes[TW_MAX_OPERANDS], workspace;
    CHECK(tw_result_shapes(cpu, row, NULL, host) == TW_OK);
    memcpy(device, host, sizeof host);
    CHECK(tw_context_force_kernel(gpu, NULL, NULL) == TW_OK);
    CHECK(tw_workspace(gpu, row, NULL, device, &workspace) == TW_OK);
    CHECK(workspace == 0 || solves || twi_max(t.m, t.n) > 32);
    CHECK(tw_context_force_kernel(gpu, family_of(row), t.kernel) == TW_OK);
    /* Registers hold smaller complex matrices, so another kernel may have to take the size. */
    if (parts_of(dtype) == 2 && tw_workspace(gpu, row, NULL, device, &workspace) != TW_OK) {
        CHECK(strcmp(t.kernel, "thread") == 0 || strcmp(t.kernel, "registers") == 0);
        CHECK(tw_context_force_kernel(gpu, NULL, NULL) == TW_OK);
    }
    CHECK(tw_workspace(gpu, row, NULL, device, &workspace) == TW_OK);
    CHECK(tw_context_set_workspace(gpu, NULL, 0) == TW_OK);
    CHECK(tw_context_reserve_workspace(gpu, workspace) == TW_OK);
    const int operands = row->operand_count;
    for (int i = 0; i < operands; ++i) {
        bytes[i] = count_of(&host[i]) * tw_dtype_size(host[i].dtype);
        CHECK(tw_allocate(cpu, bytes[i], &host[i].data) == TW_OK);
        CHECK(tw_allocate(gpu, bytes[i], &device[i].data) == TW_OK);
        if (i < row->input_count) {
            fill(host[i], solves);
            CHECK(tw_copy(gpu, device[i].data, host[i].data, bytes[i]) == TW_OK);
        }
    }
    CHECK(tw_run(gpu, row, NULL, device) == TW_OK && tw_run(cpu, row, NULL, host) == TW_OK);
    for (int i = 0; i < operands; ++i) {
        void *found = malloc(bytes[i]);
        CHECK(found && tw_copy(gpu, found, device[i].data, bytes[i]) == TW_OK);
        CHECK(tw_context_synchronize(gpu) == TW_OK);
        for (size_t at = 0; at < count_of(&host[i]) * (size_t)parts_of(host[i].dtype); ++at) {
            const double got = part(host[i].dtype, found, at);
            const double expected = part(host[i].dtype, host[i].data, at);
            CHECK(isnan(expected) ? isnan(got)
                                  : fabs(got - expected) < (is_single(dtype) ? 1e-3 : 1e-11));
        }
        free(found);
        tw_free(cpu, host[i].data);
        tw_free(gpu, device[i].data);
    }
}

/* A real type and the complex one of the other precision, which change places at each turn. */
static void run_types(tw_context *cpu, tw_context *gpu, const char *name, int turn, trial t) {
    run_trial(cpu, gpu, name, turn % 2 ? TW_F32 : TW_F64, t);
    run_trial(cpu, gpu, name, turn % 2 ? TW_C128 : TW_C64, t);
}

int main(void) {
    static const char *const NAMES[] = {"eigh",     "eigvalsh", "polar", "svd",
                                        "svd_full", "svdvals",  "cond"};
    static const trial TRIALS[] = {
        {"thread", 531, 1, 1, 0},    {"thread", 131, 2, 2, 0},    {"thread", 67, 3, 3, 0},
        {"thread", 35, 4, 4, 0},     {"thread", 35, 7, 7, 0},     {"thread", 35, 8, 8, 0},
        {"tall", 35, 3, 2, 0},       {"tall", 19, 60, 3, 0},      {"tall", 3, 4, 90, 0},
        {"registers", 19, 6, 6, 0},  {"registers", 17, 9, 9, 0},  {"registers", 9, 14, 14, 0},
        {"registers", 5, 21, 21, 0}, {"registers", 3, 32, 32, 0}, {"registers", 5, 9, 14, 0},
        {"warp", 2, 19, 17, 0},      {"narrow", 5, 37, 5, 0},     {"narrow", 5, 6, 13, 0},
        {"narrow", 2, 300, 9, 0},    {"warp", 3, 21, 21, 0},      {"block", 2, 19, 19, 0},
        {"block", 2, 30, 5, 0},      {"global", 2, 13, 13, 0},    {"global", 2, 3, 20, 0},
        {"large", 2, 37, 37, 0},     {"large", 2, 18, 45, 0},     {"tsqr", 3, 70, 6, 0},
        {"tsqr", 2, 5, 600, 0}};
    static const char *const QR_NAMES[] = {"qr", "qr_full", "qr_r"};
    static const trial QR_TRIALS[] = {{"thread", 531, 1, 1, 0},    {"thread", 67, 3, 3, 0},
                                      {"thread", 35, 8, 8, 0},     {"registers", 35, 3, 2, 0},
                                      {"registers", 9, 60, 3, 0},  {"registers", 9, 5, 7, 0},
                                      {"registers", 9, 11, 11, 0}, {"registers", 9, 16, 16, 0},
                                      {"registers", 9, 19, 18, 0}, {"registers", 3, 31, 31, 0},
                                      {"registers", 2, 40, 40, 0}, {"registers", 2, 140, 18, 0},
                                      {"groups", 9, 7, 5, 0},      {"groups", 2, 5, 70, 0},
                                      {"groups", 2, 66, 66, 0},    {"tsqr", 3, 530, 3, 0},
                                      {"wide", 3, 3, 150, 0},      {"large", 2, 70, 67, 0}},
                       LSTSQ_TRIALS[] = {{"registers", 35, 2, 1, 1},   {"registers", 35, 6, 3, 11},
                                         {"registers", 9, 64, 7, 1},   {"registers", 9, 7, 20, 3},
                                         {"registers", 5, 24, 12, 5},  {"registers", 3, 50, 25, 9},
                                         {"registers", 3, 140, 18, 1}, {"registers", 3, 70, 35, 2},
                                         {"groups", 9, 7, 5, 2},       {"groups", 3, 66, 66, 1},
                                         {"tsqr", 3, 530, 3, 2},       {"tsqr", 3, 3, 1100, 2},
                                         {"shared", 3, 9, 4, 70},      {"by_svd", 3, 9, 5, 2}};
    require_gpu();
    tw_context *cpu = NULL, *gpu = NULL;
    CHECK(tw_context_create(TW_CPU, &cpu) == TW_OK && tw_context_create(0, &gpu) == TW_OK);
    for (int t = 0; t < TWI_COUNT_OF(TRIALS); ++t)
        for (int which = TRIALS[t].m == TRIALS[t].n ? 0 : 3; which < TWI_COUNT_OF(NAMES); ++which)
            run_types(cpu, gpu, NAMES[which], t + which, TRIALS[t]);
    for (int t = 0; t < TWI_COUNT_OF(QR_TRIALS); ++t)
        for (int which = 0; which < TWI_COUNT_OF(QR_NAMES); ++which)
            run_types(cpu, gpu, QR_NAMES[which], t + which, QR_TRIALS[t]);
    for (int t = 0; t < TWI_COUNT_OF(LSTSQ_TRIALS); ++t)
        for (int which = 0; which < 2; ++which)
            run_types(cpu, gpu, which ? "pinv" : "lstsq", t + which, LSTSQ_TRIALS[t]);
    run_trial(cpu, gpu, "eigh", TW_F32, (trial){"registers", 2, 50, 50, 0});
    /* More matrices than blocks, so that each has several slots. */
    run_trial(cpu, gpu, "svd", TW_F32, (trial){"block", 1001, 3, 3, 0});
    tw_context_destroy(cpu);
    tw_context_destroy(gpu);
    puts("passed");
    return EXIT_SUCCESS;
}
