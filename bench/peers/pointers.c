#include "pointers.h"

#include <stdlib.h>

#include "cli/common/cli.h"

bool peer_takes_pointers(const bench *b) {
    const bench_case *c = &b->current;
    return tw_context_device(b->context) == 0 && c->layout != BENCH_INTERLEAVED && !c->shared &&
           c->rhs <= 1 && c->batch <= INT32_MAX && tw_dtype_describe(c->dtype)->kind == 'f';
}

static int upload_pointers(bench *b, char *first, int64_t elements, void **on_device) {
    const size_t count = (size_t)b->current.batch, bytes = count * sizeof(char *);
    CLI_TRY(check_call(b->context, tw_allocate(b->context, bytes, on_device)));
    char **pointers = (char **)malloc(bytes);
    if (!pointers)
        return fail(EXIT_NO_RESOURCE, "not enough memory for a peer's pointers");
    const size_t step = (size_t)elements * tw_dtype_size(b->current.dtype);
    for (size_t m = 0; m < count; ++m)
        pointers[m] = first + m * step;
    tw_status status = tw_copy(b->context, *on_device, (void *)pointers, bytes);
    if (status == TW_OK)
        status = tw_context_synchronize(b->context);
    free((void *)pointers);
    return check_call(b->context, status);
}

int peer_pointers_make(bench *b, peer_pointers *made) {
    const bench_case *c = &b->current;
    if (c->operation == BENCH_FACTOR)
        return upload_pointers(b, b->out.data, c->n * c->n, &made->matrices.memory);
    CLI_TRY(upload_pointers(b, b->out.data, c->n * bench_cols(c), &made->results.memory));
    return upload_pointers(b, b->spare.data, c->n * c->n, &made->matrices.memory);
}

void peer_pointers_free(bench *b, const peer_pointers *made) {
    tw_free(b->context, made->matrices.memory);
    tw_free(b->context, made->results.memory);
}
