// Solves without pivoting, with one right-hand side, at middling sizes. A group of G lanes owns a
// system, R rows to a lane, in registers, and shuffles each pivot row. A block is one warp, and
// copies its next matrices to shared memory meanwhile. Bound by memory.
#include "batched/gpu/row_interleaved.cuh"
#include "batched/lu/lu.h"
#include "batched/triangular/gpu/group_substitution.cuh"
#include "tilework_device.cuh"

namespace {

constexpr int MOST_PADDING = 3; // a class serves four sizes

struct Job {
    twi_run run;
    Divisor n;
};

// Slot r of a member is row r G + member - IDLE. The first `padding` rows and columns hold junk,
// and their steps are skipped.
template <int G, int N> struct System {
    using Stage = RowInterleaved<Scalar, N, G>;
    using Lanes = Alternating<G>;
    using Pivot = tw::detail::Pivot<Scalar>;
    static constexpr int R = (N + G - 1) / G, IDLE = G * R - N;
    static constexpr int SHARED_BYTES = sizeof(Scalar) * N * Stage::ROW;
    static constexpr int REGISTERS = (R * (N + 3) * int(sizeof(Scalar)) / 4 + 47) & -8;
    static constexpr int BY_MEMORY = (228 << 10) / (SHARED_BYTES + 1024),
                         BY_REGISTERS = 512 / REGISTERS * 4;
    static constexpr int RESIDENT_BLOCKS = BY_MEMORY < BY_REGISTERS ? BY_MEMORY : BY_REGISTERS;

    int member, padding;
    Scalar a[R][N], x[R], diagonal[R];

    TWI_DEVICE int row_in(int r) const { return r * G + member - IDLE; }

    TWI_DEVICE void read(const Scalar *matrix, bool is_transposed) {
#pragma unroll
        for (int r = 0; r < R; ++r) {
            const int i = max(row_in(r), 0);
            diagonal[r] = 1;
            if (!is_transposed)
                load_vec16<N>(matrix + i * Stage::ROW, a[r]);
            else
#pragma unroll
                for (int j = 0; j < N; ++j)
                    a[r][j] = matrix[j * Stage::ROW + i];
        }
    }

    // [A22 b2] -= l [u b_k], for each k.
    TWI_DEVICE void eliminate() {
#pragma unroll
        for (int k = 0; k < N; ++k) {
            const int slot = (k + IDLE) / G, owner = (k + IDLE) % G, first = (k + IDLE + 1) / G;
            if (k < MOST_PADDING && k < padding)
                continue;
            diagonal[slot] = member == owner ? a[slot][k] : diagonal[slot];
            const Pivot pivot(Lanes::from(a[slot][k], owner));
#pragma unroll
            for (int r = first; r < R; ++r)
                if (r > slot || member > owner)
                    a[r][k] = pivot.multiplier(a[r][k]);
#pragma unroll
            for (int j = k + 1; j <= N && k + 1 < N; ++j) {
                const auto entry = [&](int r) -> Scalar & { return j < N ? a[r][j] : x[r]; };
                const Scalar above = Lanes::from(entry(slot), owner);
#pragma unroll
                for (int r = first; r < R; ++r)
                    if (r > slot || member > owner)
                        entry(r) = fma(-a[r][k], above, entry(r));
            }
        }
    }

    // Returns the status.
    TWI_DEVICE int substitute() {
        int first = N;
#pragma unroll
        for (int r = R - 1; r >= 0; --r)
            first = tw::detail::is_usable_pivot(diagonal[r]) ? first : row_in(r);
        substitute_in_group<false, G, IDLE, Lanes>(
            x, member, padding, [&](int r, int k) { return a[r][k - IDLE]; },
            [&](int r, Scalar y) { return Pivot(diagonal[r]).quotient(y); });
        first = Lanes::reduce(first, [](int one, int other) { return min(one, other); });
        return first == N ? 0 : first - padding + 1;
    }
};

// A group past the end works on whatever is there, and its results are dropped.
template <int G, int N>
__global__ void __launch_bounds__(WARP, System<G, N>::RESIDENT_BLOCKS)
    lu_unpivoted(const __grid_constant__ Job job) {
    using S = System<G, N>;
    constexpr int COUNT = S::Stage::COUNT;
    const twi_run &run = job.run;
    const typename S::Stage stage = {shared_memory<Scalar>(), job.n};
    const unsigned lane = lane_index(), own = lane % COUNT;
    const int64_t step = int64_t(gridDim.x) * COUNT;
    S system = {int(lane / COUNT), N - job.n.value};
    const auto for_rows = [&](int64_t m, auto visit) {
#pragma unroll
        for (int r = 0; r < S::R; ++r) {
            const int i = system.row_in(r) - system.padding;
            visit(r, i, m < run.count && i >= 0);
        }
    };
    Scalar b[S::R] = {};
#pragma unroll 1
    for (int64_t next = int64_t(blockIdx.x) * COUNT, m = -1;; m = next + own, next += step) {
        if (m >= 0) {
            await_copies();
            __syncwarp();
            system.read(stage.shared + own * S::Stage::PITCH, stage.moves_transposed(run.a));
            __syncwarp();
        }
        for_rows(next + own, [&](int r, int i, bool exists) {
            system.x[r] = b[r];
            load_if(exists, b[r], matrix_of<Scalar>(run.b, next + own) + i * run.b.row_stride);
        });
        if (next < run.count)
            stage.load(run.a, next, matrices_from(run, next, COUNT));
        if (m < 0)
            continue;
        system.eliminate();
        const int info = system.substitute();
        if (m < run.count && system.member == 0)
            report(run, m, info);
        for_rows(m, [&](int r, int i, bool exists) {
            store_if(exists, matrix_of<Scalar>(run.out, m) + i * run.out.row_stride,
                     info ? Scalar(NAN) : system.x[r]);
        });
        if (next >= run.count)
            return;
    }
}

template <int G, int N> tw_status launch_class(tw_context *context, const twi_run &run) {
    using S = System<G, N>;
    const int64_t blocks = twi_min(twi_divide_up(run.count, WARP / G),
                                   S::RESIDENT_BLOCKS * context->gpu.multiprocessors);
    return launch(context, lu_unpivoted<G, N>, {blocks, 1}, WARP, S::SHARED_BYTES,
                  Job{run, Divisor::of(run.n)});
}

using Launcher = tw_status (*)(tw_context *, const twi_run &);

// Fewer lanes pass fewer values, so each class takes the smallest group whose registers hold it.
constexpr int SMALLEST = 9, LARGEST = 32;
#if TWI_BITS == 32
constexpr Launcher CLASSES[] = {launch_class<4, 12>, launch_class<4, 16>, launch_class<4, 20>,
                                launch_class<8, 24>, launch_class<8, 28>, launch_class<8, 32>};
#else
constexpr Launcher CLASSES[] = {launch_class<4, 12>, launch_class<8, 16>,  launch_class<8, 20>,
                                launch_class<8, 24>, launch_class<16, 28>, launch_class<16, 32>};
#endif

bool supports_size(const tw_context *, int64_t n) { return n >= SMALLEST && n <= LARGEST; }

bool supports_operation(const twi_run *run) {
    return !twi_searches_for_pivots(run) && run->task == TWI_SOLVE && run->k == 1;
}

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    return CLASSES[(run->n - SMALLEST) / (MOST_PADDING + 1)](context, *run);
}

} // namespace

TWI_DEFINE_KERNEL(twi_lu_unpivoted) = {run_kernel, supports_size, supports_operation};
