/* cuSOLVER's potrfBatched, and potrsBatched after it. Its pointer arrays are made outside the time.
 */
#include <cusolverDn.h>
#include <stdlib.h>

#include "cli.h"
#include "harness.h"

typedef struct state {
    cusolverDnHandle_t handle;
    void *matrices, *vectors; /* arrays of pointers, on the device */
} state;

static bool supports(const bench *b) {
    return tw_context_device(b->context) == 0 && b->current.layout != BENCH_INTERLEAVED &&
           b->current.rhs <= 1 && b->current.batch <= INT32_MAX;
}

static int check_peer(cusolverStatus_t status) {
    return status == CUSOLVER_STATUS_SUCCESS
               ? EXIT_DONE
               : fail(EXIT_NO_RESOURCE, "cuSOLVER failed with status %d", (int)status);
}

static int upload_pointers(bench *b, char *first, int64_t elements, void **on_device) {
    const size_t count = (size_t)b->current.batch, bytes = count * sizeof(char *);
    CLI_TRY(check_call(b->context, tw_allocate(b->context, bytes, on_device)));
    char **pointers = (char **)malloc(bytes);
    if (!pointers)
        return fail(EXIT_NO_RESOURCE, "not enough memory for cuSOLVER's pointers");
    const size_t step = (size_t)elements * tw_dtype_size(b->current.dtype);
    for (size_t m = 0; m < count; ++m)
        pointers[m] = first + m * step;
    tw_status status = tw_copy(b->context, *on_device, (void *)pointers, bytes);
    if (status == TW_OK)
        status = tw_context_synchronize(b->context);
    free((void *)pointers);
    return check_call(b->context, status);
}

static int set_up(bench *b, void **created) {
    const int64_t n = b->current.n;
    state *s = *created = calloc(1, sizeof *s);
    if (!s)
        return fail(EXIT_NO_RESOURCE, "not enough memory");
    CLI_TRY(check_peer(cusolverDnCreate(&s->handle)));
    if (b->current.rhs)
        CLI_TRY(upload_pointers(b, b->out.data, n, &s->vectors));
    return upload_pointers(b, b->current.rhs ? b->spare.data : b->out.data, n * n, &s->matrices);
}

static int run(bench *b, void *created) {
    const state *s = created;
    const int n = (int)b->current.n, batch = (int)b->current.batch;
    const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
    const bool single = b->current.dtype == TW_F32;
    int *info = b->info.data;
    CLI_TRY(check_peer(
        single ? cusolverDnSpotrfBatched(s->handle, lower, n, (float **)s->matrices, n, info, batch)
               : cusolverDnDpotrfBatched(s->handle, lower, n, (double **)s->matrices, n, info,
                                         batch)));
    if (!b->current.rhs)
        return EXIT_DONE;
    return check_peer(single
                          ? cusolverDnSpotrsBatched(s->handle, lower, n, 1, (float **)s->matrices,
                                                    n, (float **)s->vectors, n, info, batch)
                          : cusolverDnDpotrsBatched(s->handle, lower, n, 1, (double **)s->matrices,
                                                    n, (double **)s->vectors, n, info, batch));
}

static void tear_down(bench *b, void *created) {
    state *s = created;
    if (s->handle)
        cusolverDnDestroy(s->handle);
    tw_free(b->context, s->matrices);
    tw_free(b->context, s->vectors);
    free(s);
}

const contender BENCH_CUSOLVER = {"cuSOLVER", true, supports, set_up, run, tear_down};
