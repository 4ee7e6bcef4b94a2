/* Solves three small systems on a GPU if there is one, and otherwise on the CPU. It is C and C++:
 *     cc minimal.c $(pkg-config --cflags --libs tilework) */
#include <stdio.h>
#include <tilework.h>

enum { BATCH = 3, N = 2 };

typedef struct systems {
    double a[BATCH][N][N], b[BATCH][N];
} systems;

/* Leaves the solutions in b. Each call does nothing once one has failed. */
static tw_status solve(tw_context *context, systems *host) {
    void *memory = NULL;
    tw_status status = tw_allocate(context, sizeof *host, &memory);
    if (status != TW_OK)
        return status;
    systems *device = (systems *)memory;
    const tw_view a = tw_row_major(device->a, TW_F64, BATCH, N, N);
    const tw_view b = tw_row_major(device->b, TW_F64, BATCH, N, 1);
    status = tw_copy(context, device, host, sizeof *host);
    status = status ? status : tw_lu_solve(context, a, b, b, TW_PARTIAL, NULL);
    status = status ? status : tw_copy(context, host->b, device->b, sizeof host->b);
    status = status ? status : tw_context_synchronize(context);
    tw_free(context, memory);
    return status;
}

int main(void) {
    systems given = {{{{2, 0}, {0, 4}}, {{0, 1}, {1, 0}}, {{4, 2}, {2, 5}}},
                     {{2, 8}, {2, 1}, {8, 12}}};
    const int device = tw_gpu_count(NULL) > 0 ? 0 : TW_CPU;
    tw_context *context;
    tw_status status = tw_context_create(device, &context);
    if (status != TW_OK) {
        fprintf(stderr, "%s\n", tw_status_name(status));
        return 1;
    }
    status = solve(context, &given);
    if (status != TW_OK)
        fprintf(stderr, "%s\n", tw_context_message(context));
    tw_context_destroy(context);

    int right = 0; /* every solution is (1, 2), and no step rounds */
    for (int system = 0; system < BATCH; ++system)
        right += given.b[system][0] == 1 && given.b[system][1] == 2;
    printf("tilework %s solved %d of %d systems on the %s\n", tw_version(), right, BATCH,
           device == TW_CPU ? "CPU" : "GPU");
    return right != BATCH;
}
