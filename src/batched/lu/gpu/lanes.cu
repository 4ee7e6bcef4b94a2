// Solves with partial pivoting and one right-hand side, to n = 20. A thread owns a matrix in shared
// memory, interleaved with its warp's, so a row swap is only addressing and nothing is shuffled. It
// factors a panel of 4 columns at a time in registers, with b.
#include "batched/gpu/row_interleaved.cuh"
#include "batched/lu/lu.h"
#include "tilework_device.cuh"

namespace {

constexpr int PANEL = 4, MOST_PADDING = 3;
using Pivot = tw::detail::Pivot<Scalar>;

struct Job {
    twi_run run;
    Divisor n;
};

template <int N> struct System {
    static constexpr int ROW = RowInterleaved<Scalar, N, 1>::ROW, WIDTH = Vec16<Scalar>::SIZE;

    Scalar *a;
    int padding;
    Scalar b[N];

    template <int TOP> TWI_DEVICE void eliminate() {
        constexpr int HEIGHT = N - TOP;
        Scalar *const corner = a + TOP * (ROW + 1), panel[HEIGHT][PANEL];
        int chosen[PANEL];
#pragma unroll
        for (int i = 0; i < HEIGHT; ++i)
            load_vec16<PANEL>(corner + i * ROW, panel[i]);
#pragma unroll
        for (int k = 0; k < PANEL; ++k) {
            chosen[k] = k * ROW;
            if (TOP == 0 && k < MOST_PADDING && k < padding)
                continue;
            Scalar largest = panel[k][k];
#pragma unroll
            for (int i = k + 1; i < HEIGHT; ++i) {
                const bool wins = !(fabs(panel[i][k]) <= fabs(largest));
                largest = wins ? panel[i][k] : largest;
                chosen[k] = wins ? i * ROW : chosen[k];
            }
            const Pivot pivot(largest);
            // The chosen row goes through memory, and the old one takes its place by selects.
            Scalar old[PANEL], above = b[TOP + k];
#pragma unroll
            for (int j = 0; j < PANEL; ++j)
                old[j] = panel[k][j];
#pragma unroll
            for (int i = k + 1; i < HEIGHT; ++i)
                if (chosen[k] == i * ROW) {
                    above = b[TOP + i];
                    b[TOP + i] = b[TOP + k];
#pragma unroll
                    for (int j = 0; j < PANEL; ++j)
                        panel[k][j] = panel[i][j], panel[i][j] = old[j];
                }
            b[TOP + k] = above;
#pragma unroll
            for (int i = k + 1; i < HEIGHT; ++i) {
                panel[i][k] = pivot.multiplier(panel[i][k]);
#pragma unroll
                for (int j = k + 1; j < PANEL; ++j)
                    panel[i][j] = fma(-panel[i][k], panel[k][j], panel[i][j]);
                b[TOP + i] = fma(-panel[i][k], above, b[TOP + i]);
            }
        }
#pragma unroll
        for (int k = 0; k < PANEL; ++k)
            store_vec16<PANEL>(corner + k * ROW, panel[k]);
#pragma unroll 1
        for (Scalar *column = corner + PANEL; column < corner + HEIGHT; column += WIDTH) {
            Vec16<Scalar> x[PANEL];
            const auto subtract = [&](Vec16<Scalar> &row, int i, int steps) {
#pragma unroll
                for (int k = 0; k < steps; ++k)
#pragma unroll
                    for (int w = 0; w < WIDTH; ++w)
                        if (TOP > 0 || k >= MOST_PADDING || k >= padding)
                            row.at[w] = fma(-panel[i][k], x[k].at[w], row.at[w]);
            };
#pragma unroll
            for (int k = 0; k < PANEL; ++k) {
                x[k] = vec16(column + chosen[k]);
                vec16(column + chosen[k]) = vec16(column + k * ROW);
            }
#pragma unroll
            for (int k = 0; k < PANEL; ++k) {
                subtract(x[k], k, k);
                vec16(column + k * ROW) = x[k];
            }
#pragma unroll
            for (int i = PANEL; i < HEIGHT; ++i) {
                Vec16<Scalar> row = vec16(column + i * ROW);
                subtract(row, i, PANEL);
                vec16(column + i * ROW) = row;
            }
        }
        if constexpr (HEIGHT > PANEL)
            eliminate<TOP + PANEL>();
    }

    TWI_DEVICE int substitute() {
        int info = 0;
#pragma unroll
        for (int i = N - 1; i >= 0; --i) {
            if (i < MOST_PADDING && i < padding)
                continue;
            Vec16<Scalar> vector;
#pragma unroll
            for (int k = N - 1; k >= i; --k) {
                if (k % WIDTH == WIDTH - 1)
                    vector = vec16(a + i * ROW + k - k % WIDTH);
                if (k > i)
                    b[i] = fma(-vector.at[k % WIDTH], b[k], b[i]);
            }
            b[i] = Pivot(vector.at[i % WIDTH]).quotient(b[i]);
            info = tw::detail::is_usable_pivot(vector.at[i % WIDTH]) ? info : i - padding + 1;
        }
        return info;
    }
};

template <int N> __global__ void __launch_bounds__(WARP) lu_lanes(const __grid_constant__ Job job) {
    using Stage = RowInterleaved<Scalar, N, 1>;
    const twi_run &run = job.run;
    const Stage stage = {shared_memory<Scalar>(), job.n};
    const int lane = lane_index(), padding = N - job.n.value;
    const int64_t first = int64_t(blockIdx.x) * WARP, m = first + lane;
    stage.load(run.a, first, matrices_from(run, first, WARP));
    System<N> system = {stage.shared + lane * Stage::PITCH, padding};
#pragma unroll
    for (int i = 0; i < N; ++i)
        load_if(m < run.count && i >= padding, system.b[i],
                matrix_of<Scalar>(run.b, m) + (i - padding) * run.b.row_stride);
    await_copies();
    __syncwarp();
    if (stage.moves_transposed(run.a))
        stage.transpose(lane, 0);
    system.template eliminate<0>();
    const int info = system.substitute();
    if (m < run.count)
        report(run, m, info);
#pragma unroll
    for (int i = 0; i < N; ++i)
        store_if(m < run.count && i >= padding,
                 matrix_of<Scalar>(run.out, m) + (i - padding) * run.out.row_stride,
                 info ? Scalar(NAN) : system.b[i]);
}

template <int N = 12> tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    if constexpr (N < 20)
        if (run->n > N)
            return run_kernel<N + 4>(context, run, nullptr);
    return launch(context, lu_lanes<N>, {twi_divide_up(run->count, WARP), 1}, WARP,
                  sizeof(Scalar) * N * System<N>::ROW, Job{*run, Divisor::of(run->n)});
}

bool supports_size(const tw_context *, int64_t n) { return n > 8 && n <= 20; }

bool supports_operation(const twi_run *run) {
    return twi_searches_for_pivots(run) && !twi_pivots_completely(run) && run->task == TWI_SOLVE &&
           run->k == 1;
}

bool is_preferred(const tw_context *, const twi_run *) { return false; }

} // namespace

TWI_DEFINE_KERNEL(twi_lu_lanes) = {run_kernel<>, supports_size, supports_operation, is_preferred};
