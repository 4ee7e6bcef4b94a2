// Thin SVDs of rectangles with up to 4 columns. 1 to 32 lanes own a matrix, in shared memory, and
// share out its rows for A = Q R. Each then finds R = W S V^H in registers, and U = Q W takes Q's
// place. Bound by instructions and their latency.
#include "batched/orthogonal/gpu/global_to_tiles.cuh"
#include "batched/orthogonal/householder.h"
#include "tilework/svd.cuh"

namespace {

constexpr int WIDEST = 4;
constexpr int BYTES_PER_WARP = 12 << 10; // more leaves too few warps to hide latency

static_assert(tw::detail::not_finite == TW_NOT_FINITE &&
              tw::detail::not_converged == TW_NOT_CONVERGED);

struct TallJob : TileJob {
    int lanes;
};

// Leaves the reflectors in the tile.
template <int N>
TWI_DEVICE void factor(thread_group group, tile a, element (&r)[N][N], element *taus) {
#pragma unroll
    for (int k = 0; k < N; ++k) {
#pragma unroll
        for (int i = 0; i < N; ++i)
            r[i][k] = i < k ? column_of(a, k)[i] : 0;
        const reflector h = make_reflector(group, column_of(a, k), k, a.rows);
        r[k][k] = h.beta;
        if (group.thread == 0)
            taus[k] = h.tau;
        reflect_columns(group, a, k + 1, column_of(a, k), conjugate(h.tau), k);
    }
}

// Q = Q W
template <int N> TWI_DEVICE void multiply(thread_group group, tile q, const element (&w)[N][N]) {
#pragma unroll 1
    for (int p = group.thread; p < vectors_in(q.rows); p += group.threads) {
        vector rows[N];
#pragma unroll
        for (int k = 0; k < N; ++k)
            rows[k] = vectors_of(column_of(q, k))[p];
#pragma unroll
        for (int j = 0; j < N; ++j) {
            vector sum = times(rows[0], broadcast(w[0][j]));
#pragma unroll
            for (int k = 1; k < N; ++k)
                sum = plus_product(sum, rows[k], broadcast(w[k][j]));
            vectors_of(column_of(q, j))[p] = sum;
        }
    }
}

template <int N>
__global__ void __launch_bounds__(WARP) svd_tall(const __grid_constant__ TallJob job) {
    const storage &s = job.arrays;
    const thread_group group = group_in_warp(job.lanes, job.lanes);
    const int count = WARP / job.lanes;
    const int64_t first = int64_t(blockIdx.x) * count;
    number *memory = shared_memory<number>(),
           *own = memory + threadIdx.x / job.lanes * int(job.stride);
    load_tiles<true>(job, group, memory, first, count);

    const tile a = {elements_at(own), s.a.pitch, s.a.rows, N};
    const scaling scaled = normalize_tile(group, a);
    element r[N][N], *taus = elements_at(own + s.taus);
    number values[N], unscale = 1;
    int status;
    factor(group, a, r, taus);
    if (twi_has_vectors(&job.run)) {
        element vh[N][N];
        form_product(group, a, 0, N, taus);
        status = tw::svd(r, values, vh);
        multiply(group, a, r);
#pragma unroll
        for (int e = 0; e < N * N; ++e)
            if (group.thread == 0)
                column_of(tile_of(own, s.right), e / N)[e % N] = vh[e / N][e % N];
    } else {
        status = tw::detail::scaled_values(r, values, unscale);
    }
#pragma unroll
    for (int j = 0; j < N; ++j)
        if (group.thread == 0)
            own[s.d + j] = job.run.task == TWI_REDUCE ? tw::detail::ratio_of(values, status)
                                                      : values[j] * unscale * scaled.unscale;
    barrier(group);
    store_tiles<false>(job, group, memory, first, count, status);
}

TileJob tall_job_of(const twi_run *run) {
    const int n = int(run->n), cols = twi_has_vectors(run) ? n : 0;
    storage s = {};
    s.left = s.a = take_region(&s, int(run->m), n);
    s.right = take_region(&s, n, cols);
    s.left.cols = cols;
    s.d = take_numbers(&s, n);
    s.taus = take_elements(&s, n);
    s.values = {s.d, n, run->task == TWI_REDUCE ? 1 : n, 1};
    return job_for(*run, s);
}

bool supports_size(const tw_context *, int64_t n) { return n <= WIDEST; }

bool supports_operation(const twi_run *run) {
    return run->m > run->n && !(run->flags & TWI_FULL) &&
           bytes_of(tall_job_of(run)) <= MOST_WARP_BYTES;
}

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    void (*const kernels[WIDEST])(TallJob) = {svd_tall<1>, svd_tall<2>, svd_tall<3>, svd_tall<4>};
    TallJob job = {tall_job_of(run), 1};
    while (job.lanes < WARP && WARP / job.lanes * bytes_of(job) > BYTES_PER_WARP)
        job.lanes *= 2;
    const int count = WARP / job.lanes;
    return launch(context, kernels[run->n - 1], {twi_divide_up(run->count, count), 1}, WARP,
                  size_t(count * bytes_of(job)), job);
}

} // namespace

TWI_DEFINE_KERNEL(twi_svd_tall) = {run_kernel, supports_size, supports_operation};
