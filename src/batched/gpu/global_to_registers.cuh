// Staging for kernels in which a thread owns whole matrices and keeps them in registers. Dense
// batches pass through shared memory in 16-byte vectors, a warp at a time; any other layout is
// accessed directly, which coalesces when it is interleaved.
#ifndef TW_BATCHED_GPU_GLOBAL_TO_REGISTERS_CUH
#define TW_BATCHED_GPU_GLOBAL_TO_REGISTERS_CUH

#include "batched/gpu/columns_to_shared.cuh"
#include "batched/gpu/contiguous_to_shared.cuh"

constexpr int LARGEST_IN_REGISTERS = 8;
constexpr int REGISTER_THREADS = 2 * WARP; // small blocks pack shared memory tightly

struct RegisterJob {
    twi_run run;
    bool a_dense, a_transposed, out_dense, out_transposed;
    int warp_elements, columns_start; // in shared memory
    ColumnStage columns;
};

// One warp's share of a run. A thread's matrix q is the warp's matrix m = 32 q + lane.
template <typename T, int N> struct RegisterMatrices {
    // Tiny matrices come several to a thread, or too few bytes would be in flight.
    static constexpr int PER_THREAD = N > 3 ? 1 : (N == 1 ? 16 : N == 2 ? 4 : 2) >> is_complex<T>;
    static constexpr int PER_WARP = WARP * PER_THREAD;
    // Two sectors, if they fit in the shared memory of every supported card.
    static constexpr int STAGED_COLUMNS =
        64 / sizeof(T) / (N == 1 || (sizeof(T) == 16 && N >= 8) ? 2 : 1);
    using Stage = Records<T, N * N, PER_WARP>;

    const RegisterJob &job;
    int lane, matrices;
    int64_t first;
    Stage records;

    static tw_status start(tw_context *context, void (*kernel)(RegisterJob), const twi_run &run) {
        constexpr int WARPS = REGISTER_THREADS / WARP;
        RegisterJob job = {run,
                           twi_is_dense(&run.a, N),
                           is_column_major(run.a),
                           (run.task == TWI_FACTOR || twi_inverts(&run)) &&
                               twi_is_dense(&run.out, N),
                           is_column_major(run.out),
                           0,
                           0,
                           ColumnStage::of(run, PER_WARP, STAGED_COLUMNS)};
        // An inverse has no B to load, so its columns can take the place of the matrices.
        job.columns_start = job.a_dense && !twi_inverts(&run) ? Stage::ELEMENTS : 0;
        job.warp_elements = int(twi_max(job.a_dense || job.out_dense ? Stage::ELEMENTS : 0,
                                        job.columns_start + PER_WARP * job.columns.pitch));
        return launch(context, kernel, grid_for(context, run, WARPS * PER_WARP, STAGED_COLUMNS),
                      REGISTER_THREADS, sizeof(T) * WARPS * job.warp_elements, job);
    }

    TWI_DEVICE explicit RegisterMatrices(const RegisterJob &job)
        : job(job), lane(threadIdx.x % WARP) {
        const int warp = threadIdx.x / WARP;
        first = (int64_t(blockIdx.x) * (REGISTER_THREADS / WARP) + warp) * PER_WARP;
        matrices = matrices_from(job.run, first, PER_WARP);
        records.shared = shared_memory<T>() + warp * job.warp_elements;
    }

    TWI_DEVICE T *columns() const { return records.shared + job.columns_start; }

    template <typename Visit> TWI_DEVICE void for_each(Visit visit) const {
#pragma unroll
        for (int q = 0; q < PER_THREAD; ++q)
            visit(q, q * WARP + lane);
    }

    // A thread past the end repeats the last matrix, and its result is dropped.
    TWI_DEVICE int source_of(int m) const { return min(m, matrices - 1); }

    // Reads the matrices, and starts to load the first right-hand sides.
    template <bool LOWER_ONLY, bool SOLVES> TWI_DEVICE void load(T (&a)[PER_THREAD][N][N]) const {
        const twi_run &run = job.run;
        if (job.a_dense)
            records.load(matrix_of<T>(run.a, first), matrices, lane);
        if (SOLVES)
            load_columns(job.columns.first_column());
        if (job.a_dense) {
            await_copies();
            __syncwarp();
        }
        for_each([&](int q, int m) {
            T record[N * N];
            if (job.a_dense)
                records.read(source_of(m), record);
            const T *matrix = matrix_of<T>(run.a, first + source_of(m));
            const auto fill = [&](auto entry) {
#pragma unroll
                for (int i = 0; i < N; ++i)
#pragma unroll
                    for (int j = 0; j < (LOWER_ONLY ? i + 1 : N); ++j)
                        a[q][i][j] = entry(i, j);
            };
            if (job.a_dense)
                fill([&](int i, int j) {
                    return job.a_transposed ? record[j * N + i] : record[i * N + j];
                });
            else
                fill([&](int i, int j) {
                    return (matrix + i * run.a.row_stride)[j * run.a.col_stride];
                });
        });
        __syncwarp();
    }

    // Writes entry(i, j) as the output of matrix m. It is complete after store().
    template <typename Entry> TWI_DEVICE void write(int m, Entry entry) const {
        if (job.out_dense) {
            T record[N * N];
#pragma unroll
            for (int e = 0; e < N * N; ++e)
                record[e] = job.out_transposed ? entry(e % N, e / N) : entry(e / N, e % N);
            records.write(m, record);
            return;
        }
        const twi_operand &out = job.run.out;
        T *row = matrix_of<T>(out, first + m);
#pragma unroll
        for (int i = 0; i < N; ++i, row += out.row_stride)
#pragma unroll
            for (int j = 0; j < N; ++j)
                row[j * out.col_stride] = entry(i, j);
    }

    TWI_DEVICE void store() const {
        __syncwarp();
        if (job.out_dense)
            records.store(matrix_of<T>(job.run.out, first), matrices, lane);
    }

    TWI_DEVICE void load_columns(int64_t column) const {
        job.columns.load(columns(), job.run, first, matrices, column, lane, WARP);
    }

    // Calls solve(q, column, index) on every right-hand side, which it overwrites. For an inverse,
    // the column starts out unset.
    template <typename Solve> TWI_DEVICE void solve(Solve solve) const {
        // Larger matrices come with few columns.
        static_assert(N > LARGEST_IN_REGISTERS + 1 ||
                      sizeof(T) * REGISTER_THREADS * PER_THREAD *
                              (Stage::PITCH + (STAGED_COLUMNS * (N | 1) | 1)) <=
                          99 * 1024);
        const twi_run &run = job.run;
        const ColumnStage &stage = job.columns;
        for (int64_t column = stage.first_column(); column < run.k; column += stage.column_step()) {
            if (column > stage.first_column())
                load_columns(column);
            await_copies();
            __syncwarp();
#pragma unroll 1
            for (int c = stage.columns_from(run, column) - 1; c >= 0; --c)
                for_each([&](int q, int m) {
                    solve(q, columns() + m * stage.pitch + c * stage.column_pitch, int(column) + c);
                });
            __syncwarp();
            stage.store(columns(), run, first, matrices, column, lane, WARP);
            __syncwarp();
        }
    }
};

#endif
