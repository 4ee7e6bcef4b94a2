// Solves without pivoting, with one right-hand side, at middling sizes. A group of G lanes owns a
// system, R rows to a lane, in registers, and shuffles each pivot row. Meanwhile the block copies
// its next matrices to shared memory. Bound by memory, and at the largest sizes by instruction
// issue.
#include "batched/gpu/matrices_to_shared.cuh"
#include "batched/lu/lu.h"
#include "batched/triangular/gpu/group_substitution.cuh"
#include "tilework_device.cuh"

namespace {

constexpr int THREADS = 128;
constexpr int MOST_PADDING = 3; // a class serves four sizes

struct Job {
    twi_run run;
    Divisor n;
    bool is_transposed;
};

// Slot r of a member is row r G + member - IDLE. The first `padding` rows and columns hold junk,
// and their steps are skipped.
template <int G, int N> struct System {
    using Packing = Square<Scalar, N, G, 0>;
    using Lanes = Adjacent<G>;
    using Pivot = tw::detail::Pivot<Scalar>;
    static constexpr int R = (N + G - 1) / G, IDLE = G * R - N, COUNT = THREADS / WARP * (WARP / G);
    using Stage = Packed<Scalar, Packing, COUNT, THREADS>;
    static constexpr int SHARED_BYTES = sizeof(Scalar) * COUNT * Packing::PITCH;
    static constexpr int REGISTERS =
        R * (N + 3) * int(sizeof(Scalar)) / 4 + (sizeof(Scalar) == 8 ? 56 : 24);
    static constexpr int BY_MEMORY = (228 << 10) / (SHARED_BYTES + 1024),
                         BY_REGISTERS = 65536 / THREADS / REGISTERS;
    static constexpr int RESIDENT_BLOCKS = BY_MEMORY < BY_REGISTERS ? BY_MEMORY : BY_REGISTERS;

    int member, padding;
    Scalar a[R][N], x[R], diagonal[R];

    TWI_DEVICE int row_in(int r) const { return r * G + member - IDLE; }

    // A matrix by columns is staged as its transpose.
    TWI_DEVICE void read(const Scalar *matrix, bool is_transposed) {
#pragma unroll
        for (int r = 0; r < R && !is_transposed; ++r)
            load_vec16<N>(matrix + max(row_in(r), 0) * Packing::ROW, a[r]);
#pragma unroll
        for (int e = 0; e < R * N && is_transposed; ++e)
            a[e / N][e % N] = matrix[e % N * Packing::ROW + max(row_in(e / N), 0)];
#pragma unroll
        for (int r = 0; r < R; ++r)
            diagonal[r] = 1;
    }

    // [A22 b2] -= l [u b_k], for each k. Finished rows have an l of 0, which needs no branches.
    TWI_DEVICE void eliminate() {
#pragma unroll
        for (int k = 0; k < N; ++k) {
            const int slot = (k + IDLE) / G, owner = (k + IDLE) % G, first = (k + IDLE + 1) / G;
            if (k < MOST_PADDING && k < padding)
                continue;
            diagonal[slot] = member == owner ? a[slot][k] : diagonal[slot];
            const Pivot pivot(Lanes::from(a[slot][k], owner));
            Scalar l[R];
#pragma unroll
            for (int r = first; r < R; ++r)
                l[r] = pivot.multiplier(r > slot || member > owner ? a[r][k] : 0);
#pragma unroll
            for (int j = k + 1; j <= N && k + 1 < N; ++j) {
                const auto entry = [&](int r) -> Scalar & { return j < N ? a[r][j] : x[r]; };
                const Scalar above = Lanes::from(entry(slot), owner);
#pragma unroll
                for (int r = first; r < R; ++r)
                    entry(r) = fma(-l[r], above, entry(r));
            }
        }
    }

    // Returns the status.
    TWI_DEVICE int substitute() {
        int first = N;
#pragma unroll
        for (int r = R - 1; r >= 0; --r)
            first = tw::detail::is_usable_pivot(diagonal[r]) ? first : row_in(r);
        substitute_in_group<false, G, IDLE>(
            x, member, padding, [&](int r, int k) { return a[r][k - IDLE]; },
            [&](int r, Scalar y) { return Pivot(diagonal[r]).quotient(y); });
        first = Lanes::reduce(first, [](int one, int other) { return min(one, other); });
        return first == N ? 0 : first - padding + 1;
    }
};

// Warps that share a block run in step, and so share the instruction cache. A group past the end
// works on whatever is there, and its results are dropped.
template <int G, int N>
__global__ void __launch_bounds__(THREADS, System<G, N>::RESIDENT_BLOCKS)
    lu_unpivoted(const __grid_constant__ Job job) {
    using S = System<G, N>;
    const twi_run &run = job.run;
    const typename S::Stage stage = {shared_memory<Scalar>(), job.n};
    const int lane = threadIdx.x % WARP, own = threadIdx.x / WARP * (WARP / G) + lane / G;
    const bool has_group = WARP % G == 0 || lane < WARP / G * G;
    const int64_t step = int64_t(gridDim.x) * S::COUNT;
    S system = {lane % G, N - job.n.value};
    const auto for_rows = [&](int64_t m, auto visit) {
#pragma unroll
        for (int r = 0; r < S::R; ++r) {
            const int i = system.row_in(r) - system.padding;
            visit(r, i, has_group && m < run.count && i >= 0);
        }
    };
    Scalar b[S::R] = {};
#pragma unroll 1
    for (int64_t first = int64_t(blockIdx.x) * S::COUNT - step; first < run.count; first += step) {
        const int64_t next = first + step, m = first + own;
        await_copies();
        __syncthreads();
        system.read(stage.shared + (own - !has_group) * S::Packing::PITCH, job.is_transposed);
        __syncthreads();
        for_rows(next + own, [&](int r, int i, bool exists) {
            system.x[r] = b[r];
            load_if(exists, b[r], matrix_of<Scalar>(run.b, next + own) + i * run.b.row_stride);
        });
        if (next < run.count)
            stage.load(run.a, next, matrices_from(run, next, S::COUNT));
        if (first < 0)
            continue;
        system.eliminate();
        const int info = system.substitute();
        if (has_group && m < run.count && system.member == 0)
            report(run, m, info);
        for_rows(m, [&](int r, int i, bool exists) {
            store_if(exists, matrix_of<Scalar>(run.out, m) + i * run.out.row_stride,
                     info ? Scalar(NAN) : system.x[r]);
        });
    }
}

template <int G, int N> tw_status launch_class(tw_context *context, const twi_run &run) {
    using S = System<G, N>;
    Job job = {run, Divisor::of(run.n), is_column_major(run.a) && !is_interleaved(run.a)};
    job.run.a = job.is_transposed ? twi_transposed(run.a) : run.a;
    const int64_t blocks = twi_min(twi_divide_up(run.count, S::COUNT),
                                   S::RESIDENT_BLOCKS * context->gpu.multiprocessors);
    return launch(context, lu_unpivoted<G, N>, {blocks, 1}, THREADS, S::SHARED_BYTES, job);
}

using Launcher = tw_status (*)(tw_context *, const twi_run &);

// Fewer lanes pass fewer values, so each class takes the smallest group whose registers hold it.
constexpr int SMALLEST = sizeof(Scalar) == 4 ? 13 : 9, LARGEST = 32;
#if TWI_BITS == 32
constexpr Launcher CLASSES[] = {launch_class<4, 16>, launch_class<4, 20>, launch_class<8, 24>,
                                launch_class<8, 28>, launch_class<8, 32>};
#else
constexpr Launcher CLASSES[] = {launch_class<4, 12>, launch_class<8, 16>,  launch_class<8, 20>,
                                launch_class<8, 24>, launch_class<10, 28>, launch_class<16, 32>};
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
