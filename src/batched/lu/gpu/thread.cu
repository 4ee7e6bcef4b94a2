// LU for the smallest sizes. A thread owns whole matrices, keeps them in registers and pivots with
// selects. Right-hand sides wait in shared memory, where a permutation is only an address. Bound by
// memory, and with complete pivoting from n = 6 by the selects that exchange rows and columns.
#include "batched/gpu/global_to_registers.cuh"
#include "batched/lu/gpu/determinant.cuh"
#include "batched/lu/lu.h"
#include "tilework_device.cuh"

namespace {

constexpr int FEW_COLUMNS = 4, LARGEST_FACTOR_ONCE = 5;
// From n = 2 to this, under partial pivoting, an inverse is formed in registers and stored as
// factors are, in 16-byte vectors.
constexpr int LARGEST_INVERSE_IN_REGISTERS = 4;

// A kernel for each, so that none pays for another's registers.
enum Task { FACTORS, INVERTS, SOLVES, SOLVES_FACTORED };

// Reads a permutation, or leaves the identity if there is none or it is no permutation.
template <int N>
TWI_DEVICE bool load_permutation(const twi_operand &given, int64_t m, int (&perm)[N]) {
    unsigned seen = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) {
        perm[i] = given.data ? twi_permutation_at(&given, m)[i] : i;
        seen |= 1U << min(unsigned(perm[i]), unsigned(N));
    }
    const bool valid = seen == (1U << N) - 1;
#pragma unroll
    for (int i = 0; i < N; ++i)
        perm[i] = valid ? perm[i] : i;
    return valid;
}

// Call after the factors have left shared memory.
template <typename Stage, int N>
TWI_DEVICE void store_permutations(const Stage &stage, const twi_operand &given,
                                   int (&perms)[Stage::PER_THREAD][N]) {
    const RegisterJob &job = stage.job;
    if (!given.data)
        return;
    if (job.out_dense && given.batch_stride == N) {
        const Records<int, N, Stage::PER_WARP> records = {(int *)stage.records.shared};
        __syncwarp();
        stage.for_each([&](int q, int m) { records.write(m, perms[q]); });
        __syncwarp();
        return records.store(twi_permutation_at(&given, stage.first), stage.matrices, stage.lane);
    }
    stage.for_each([&](int q, int m) {
#pragma unroll
        for (int i = 0; i < N; ++i)
            if (m < stage.matrices)
                twi_permutation_at(&given, stage.first + m)[i] = perms[q][i];
    });
}

template <typename T, int N>
TWI_DEVICE Determinant<T> determinant_of(const T (&factors)[N][N], const int (&rows)[N],
                                         const int (&cols)[N]) {
    int inversions = 0;
#pragma unroll
    for (int i = 0; i < N; ++i)
#pragma unroll
        for (int j = 0; j < i; ++j)
            inversions += (rows[j] > rows[i]) + (cols[j] > cols[i]);
    Determinant<T> product(inversions);
#pragma unroll
    for (int k = 0; k < N; ++k)
        product.multiply(factors[k][k]);
    return product;
}

template <typename T, int N> TWI_DEVICE int unpivoted_lu(T (&a)[N][N], int (&rows)[N]) {
#pragma unroll
    for (int k = 0; k < N; ++k) {
        const tw::detail::Pivot<T> pivot(a[k][k]);
        rows[k] = k;
#pragma unroll
        for (int i = k + 1; i < N; ++i) {
            a[i][k] = pivot.multiplier(a[i][k]);
#pragma unroll
            for (int j = k + 1; j < N; ++j)
                a[i][j] = fma(-a[i][k], a[k][j], a[i][j]);
        }
    }
    return tw::lu_info(a);
}

// Column j of the inverse solves L U x = P e_j.
template <typename T, int N>
TWI_DEVICE void invert(const T (&factors)[N][N], const int (&rows)[N], T (&columns)[N][N]) {
#pragma unroll
    for (int j = 0; j < N; ++j) {
#pragma unroll
        for (int i = 0; i < N; ++i)
            columns[j][i] = T(rows[i] == j);
        tw::lu_solve_factored(factors, columns[j]);
    }
}

template <typename T, int N, Task TASK, bool COMPLETE>
__global__ void __launch_bounds__(REGISTER_THREADS)
    lu_thread(const __grid_constant__ RegisterJob job) {
    using Stage = RegisterMatrices<T, N>;
    const twi_run &run = job.run;
    const Stage stage(job);
    if (stage.first >= run.count)
        return;
    T a[Stage::PER_THREAD][N][N];
    int rows[Stage::PER_THREAD][N], cols[Stage::PER_THREAD][N], info[Stage::PER_THREAD];
    if (TASK == SOLVES_FACTORED)
        stage.for_each([&](int q, int m) {
            const int64_t source = stage.first + stage.source_of(m);
            const bool rows_valid = load_permutation(run.aux[TWI_ROWS], source, rows[q]);
            const bool cols_valid = load_permutation(run.aux[TWI_COLS], source, cols[q]);
            info[q] = rows_valid && cols_valid ? 0 : TWI_BAD_PERMUTATION;
        });
    stage.template load<false, TASK == SOLVES || TASK == SOLVES_FACTORED>(a);

    stage.for_each([&](int q, int m) {
        if (TASK == SOLVES_FACTORED) {
            info[q] = info[q] != 0 ? info[q] : tw::lu_info(a[q]);
        } else {
#pragma unroll
            for (int j = 0; j < N; ++j)
                cols[q][j] = j;
            info[q] = COMPLETE                        ? tw::lu(a[q], rows[q], cols[q])
                      : twi_searches_for_pivots(&run) ? tw::lu(a[q], rows[q])
                                                      : unpivoted_lu(a[q], rows[q]);
        }
        if (m >= stage.matrices)
            return;
        report(run, stage.first + m, info[q]);
        if (TASK == FACTORS && run.task == TWI_REDUCE)
            determinant_of(a[q], rows[q], cols[q]).report(run, stage.first + m);
        else if (TASK == FACTORS)
            stage.write(m, [&](int i, int j) { return a[q][i][j]; });
        if (TASK == INVERTS) {
            T columns[N][N];
            invert(a[q], rows[q], columns);
            stage.write(
                m, [&](int i, int j) { return info[q] != 0 ? not_a_number<T>() : columns[j][i]; });
        }
    });

    if (TASK == INVERTS)
        return stage.store();
    if (TASK == FACTORS) {
        if (run.task == TWI_REDUCE)
            return;
        stage.store();
        store_permutations(stage, run.aux[TWI_ROWS], rows);
        return store_permutations(stage, run.aux[TWI_COLS], cols);
    }
    stage.solve([&](int q, T *column, int unit) {
        T x[N];
#pragma unroll
        for (int i = 0; i < N; ++i)
            x[i] =
                twi_inverts(&run) ? T(rows[q][i] == unit) : conjugated_for(run, column[rows[q][i]]);
        if (TASK == SOLVES_FACTORED && twi_transposes(&run))
            tw::lu_solve_factored<true>(a[q], x);
        else
            tw::lu_solve_factored(a[q], x);
#pragma unroll
        for (int i = 0; i < N; ++i)
            column[cols[q][i]] = solution_for(run, info[q] != 0, x[i]);
    });
}

// Partial pivoting, the common case, has kernels for larger sizes too, as far as they beat the
// next.
template <typename T> struct Largest {
    static constexpr int SUBSTITUTED = sizeof(T) < 16 ? LARGEST_IN_REGISTERS : 6;
    static constexpr int COMPLETE = is_complex<T> ? 4 : LARGEST_IN_REGISTERS;
    static constexpr int SOLVED = is_complex<T> ? SUBSTITUTED : sizeof(T) == 4 ? 14 : 10;
    static constexpr int FACTORED = is_complex<T> ? SUBSTITUTED : sizeof(T) == 4 ? 11 : 10;
    // Or with as many right-hand sides.
    static constexpr int INVERTED = is_complex<T> ? SUBSTITUTED : sizeof(T) == 4 ? 10 : 9;

    static int64_t for_run(const twi_run &run) {
        return twi_has_factors(&run)         ? SUBSTITUTED
               : twi_pivots_completely(&run) ? COMPLETE
               : !twi_solves(&run)           ? FACTORED
               : run.k > FEW_COLUMNS         ? INVERTED
                                             : SOLVED;
    }
};

template <typename T, int N = 1> tw_status launch_sized(tw_context *context, twi_run run) {
    if constexpr (N < Largest<T>::SOLVED)
        if (run.n > N)
            return launch_sized<T, N + 1>(context, run);
    auto kernel = lu_thread<T, N, SOLVES, false>;
    if constexpr (N <= Largest<T>::FACTORED)
        if (!twi_solves(&run))
            kernel = lu_thread<T, N, FACTORS, false>;
    if constexpr (N > 1 && N <= LARGEST_INVERSE_IN_REGISTERS)
        if (twi_inverts(&run))
            kernel = lu_thread<T, N, INVERTS, false>;
    if constexpr (N > 1 && N <= Largest<T>::COMPLETE)
        if (twi_pivots_completely(&run))
            kernel =
                twi_solves(&run) ? lu_thread<T, N, SOLVES, true> : lu_thread<T, N, FACTORS, true>;
    if constexpr (N <= Largest<T>::SUBSTITUTED)
        if (twi_has_factors(&run))
            kernel = lu_thread<T, N, SOLVES_FACTORED, false>;
    if (twi_transposes(&run)) // in registers, either way round is free
        run.a = twi_transposed(run.a);
    return RegisterMatrices<T, N>::start(context, kernel, run);
}

bool supports_size(const tw_context *, int64_t n) { return n <= Largest<Scalar>::SOLVED; }

// In a factor-once run each thread reads the factors, which only pays while they are tiny.
bool is_preferred(const tw_context *, const twi_run *run) {
    return !twi_shares_columns(run) || (run->n <= LARGEST_FACTOR_ONCE && run->k <= FEW_COLUMNS);
}

bool supports_operation(const twi_run *run) { return run->n <= Largest<Scalar>::for_run(*run); }

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    return launch_sized<Scalar>(context, *run);
}

} // namespace

TWI_DEFINE_KERNEL(twi_lu_thread) = {run_kernel,   supports_size, supports_operation,
                                    is_preferred, nullptr,       true};
