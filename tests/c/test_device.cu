// The functions of tilework_device.cuh, as a user's kernel calls them. Exits with 77 where there is
// no GPU.
#include <initializer_list>

#include "check.h"
#include "tilework_device.cuh"

namespace {

using tw::RealOf;
using tw::detail::abs1;
using tw::detail::conjugate;
using tw::detail::is_complex;
using Complex64 = tw::Complex<float>;
using Complex128 = tw::Complex<double>;

constexpr int SKIPPED = 77, SYSTEMS = 256;

enum Way {
    CHOLESKY,
    PARTIAL,
    COMPLETE,
    UPPER,
    PARTIAL_TRANSPOSED,
    COMPLETE_TRANSPOSED,
    UPPER_TRANSPOSED,
    WAYS
};

// A real type leaves out the imaginary part.
template <typename T> __device__ T number_of(double real, double imaginary) {
    if constexpr (is_complex<T>)
        return T(RealOf<T>(real), RealOf<T>(imaginary));
    else
        return T(real);
}

template <typename T> constexpr bool is_single = sizeof(RealOf<T>) == 4;

template <typename T> __device__ bool is_nan(T x) {
    return isnan(tw::detail::real_part(x)) &&
           (!is_complex<T> || isnan(tw::detail::imaginary_part(x)));
}

// One large entry in each row and column keeps a matrix well conditioned. For LU they are shifted
// off the diagonal and of different sizes, so that both permutations matter. System 0 is zero.
template <typename T> __device__ T entry_of(int system, int n, bool symmetric, int i, int j) {
    const int small = symmetric ? (i + j + system) % 3 - 1 : (2 * i + j * j + system) % 3 - 1;
    const bool large = symmetric ? i == j : (i + system) % n == j;
    const double imaginary =
        symmetric ? 0.5 * ((i + system) % 3 - (j + system) % 3) : (i * i + j + system / 3) % 3 - 1;
    return system == 0 ? T(0)
                       : number_of<T>(large ? 2 * n + (j * 5 + system / n) % 7 : small, imaginary);
}

// Counts the solves that do not give x[i] = (i + 1, 1 - i), or for system 0 a failure.
template <typename T, int N, int WAY = 0> __device__ int faults_of(int system) {
    constexpr bool TRANSPOSED = WAY >= PARTIAL_TRANSPOSED,
                   TRIANGULAR = WAY == UPPER || WAY == UPPER_TRANSPOSED;
    T a[N][N], x[N] = {};
    int rows[N], cols[N], info;
    const auto solution = [](int i) { return number_of<T>(i + 1, 1 - i); };
    for (int i = 0; i < N; ++i)
        for (int j = 0; j < N; ++j) {
            a[i][j] = entry_of<T>(system, N, WAY == CHOLESKY || TRIANGULAR, i, j);
            if (TRIANGULAR) // so that the diagonal is not real
                a[i][j] *= number_of<T>(1, 1);
            if (TRIANGULAR && j < i)
                a[i][j] = NAN;
            else
                x[TRANSPOSED ? j : i] += a[i][j] * solution(TRANSPOSED ? i : j);
        }
    if constexpr (TRIANGULAR) {
        info = tw::solve_triangular<true, TRANSPOSED>(a, x);
    } else if constexpr (WAY == PARTIAL_TRANSPOSED) {
        info = tw::lu(a, rows);
        tw::lu_solve_factored<true>(a, rows, x);
    } else if constexpr (WAY == COMPLETE_TRANSPOSED) {
        info = tw::lu(a, rows, cols);
        tw::lu_solve_factored<true>(a, rows, cols, x);
    } else {
        info = WAY == CHOLESKY  ? tw::cholesky_solve(a, x)
               : WAY == PARTIAL ? tw::lu_solve(a, x)
                                : tw::lu_solve_complete(a, x);
    }
    bool right = info == (system == 0);
    for (int i = 0; i < N; ++i)
        right &= system > 0 ? abs1(x[i] - solution(i)) < (is_single<T> ? 1e-5 : 1e-13)
                            : TRANSPOSED || is_nan(x[i]);
    if constexpr (WAY + 1 < WAYS)
        return !right + faults_of<T, N, WAY + 1>(system);
    else
        return !right;
}

// Counts the entries in which X diag(values) Y differs from the matrix, or for system 0 is not NaN.
template <typename T, int M, int N, typename Right>
__device__ int differences(int system, bool symmetric, const T (&x)[M][N], const RealOf<T> *values,
                           Right y) {
    int faults = 0;
    for (int i = 0; i < M; ++i)
        for (int j = 0; j < N; ++j) {
            T sum = 0;
            for (int k = 0; k < N; ++k)
                sum += x[i][k] * (values ? values[k] : 1) * y(k, j);
            const RealOf<T> error = abs1(sum - entry_of<T>(system, N, symmetric, i, j));
            faults += system == 0 ? !is_nan(sum) : !(error < (is_single<T> ? 1e-4 : 1e-12));
        }
    return faults;
}

// Here system 0 is NaN.
template <typename T, int M, int N> __device__ int spectral_faults_of(int system) {
    T a[M][N], b[M][N], c[M][N], vh[N][N];
    RealOf<T> values[N], alone[N], number;
    const auto fill = [&](auto &x, bool symmetric) {
        for (int i = 0; i < M; ++i)
            for (int j = 0; j < N; ++j)
                x[i][j] = system == 0 ? T(NAN) : entry_of<T>(system, N, symmetric, i, j);
    };
    const auto differ = [&](RealOf<T> x, RealOf<T> y) {
        return system > 0 && !(fabs(x - y) < 1e-4);
    };
    fill(a, false), fill(b, false), fill(c, false);
    int failures = tw::svd(a, values, vh) + tw::svdvals(b, alone) + tw::cond(c, number);
    int faults = differences(system, false, a, values, [&](int k, int j) { return vh[k][j]; }) +
                 differ(alone[0], values[0]) + differ(number, values[0] / values[N - 1]);
    if constexpr (M == N) {
        fill(a, true), fill(b, true), fill(c, false);
        failures += tw::eigh(a, values) + tw::eigvalsh(b, alone);
        if constexpr (is_complex<T>)
            failures += tw::polar(c, vh);
        else
            failures += tw::polar(c, vh, true);
        faults +=
            differences(system, true, a, values, [&](int k, int j) { return conjugate(a[j][k]); }) +
            differ(alone[0], values[0]) +
            differences<T>(system, false, c, nullptr, [&](int k, int j) { return vh[k][j]; });
    }
    return faults + (failures != (system > 0 ? 0 : M == N ? 6 : 3));
}

// System 0 is NaN, and in odd ones the last row and column repeat the first. A X must give B back,
// and X must be the pseudoinverse times B.
template <typename T, int M, int N> __device__ int least_squares_faults_of(int system) {
    constexpr int SHORTER = M < N ? M : N;
    T a[M][N], b[M] = {}, x[N], inverse[N][M];
    for (int i = 0; i < M; ++i)
        for (int j = 0; j < N; ++j) {
            const int row = system % 2 && i == M - 1 && M <= N ? 0 : i,
                      col = system % 2 && j == N - 1 && M >= N ? 0 : j;
            a[i][j] = system == 0 ? T(NAN) : entry_of<T>(system, SHORTER, true, row, col);
            b[i] += a[i][j] * number_of<T>(j + 1, 1);
        }
    const auto differ = [&](T found, T expected) {
        return system == 0 ? !is_nan(found)
                           : !(abs1(found - expected) < (is_single<T> ? 1e-3 : 1e-11));
    };
    int rank, failures = tw::lstsq(a, b, x, rank, 1e-4) + tw::pinv(a, inverse, 1e-4);
    int faults = rank != (system == 0 ? -1 : SHORTER - system % 2);
    for (int i = 0; i < M; ++i) {
        T sum = 0;
        for (int j = 0; j < N; ++j)
            sum += a[i][j] * x[j];
        faults += differ(sum, b[i]);
    }
    for (int j = 0; j < N; ++j) {
        T sum = 0;
        for (int i = 0; i < M; ++i)
            sum += inverse[j][i] * b[i];
        faults += differ(x[j], sum);
    }
    if constexpr (M >= N) {
        T r[N][N];
        for (int e = 0; system > 0 && e < M * N; ++e)
            a[e / N][e % N] = entry_of<T>(system, N, false, e / N, e % N);
        failures += tw::qr(a, r);
        faults += differences<T>(system, false, a, nullptr, [&](int k, int j) { return r[k][j]; });
    }
    return faults + (failures != (system > 0 ? 0 : M >= N ? 3 : 2));
}

template <typename Single, typename Double> __global__ void count_faults(int *faults) {
    const int system = threadIdx.x;
    faults[system] =
        faults_of<Single, 1>(system) + faults_of<Single, 3>(system) + faults_of<Double, 2>(system) +
        faults_of<Double, 5>(system) + spectral_faults_of<Single, 3, 3>(system) +
        spectral_faults_of<Double, 5, 2>(system) + least_squares_faults_of<Single, 5, 3>(system) +
        least_squares_faults_of<Double, 2, 4>(system) +
        least_squares_faults_of<Double, 3, 3>(system);
}

} // namespace

int main() {
    int *on_gpu, faults[SYSTEMS];
    if (const cudaError_t error = cudaMalloc(&on_gpu, sizeof faults)) {
        printf("skipped: %s\n", cudaGetErrorString(error));
        return SKIPPED;
    }
    for (const auto kernel : {count_faults<float, double>, count_faults<Complex64, Complex128>}) {
        kernel<<<1, SYSTEMS>>>(on_gpu);
        CHECK(cudaGetLastError() == cudaSuccess);
        CHECK(cudaMemcpy(faults, on_gpu, sizeof faults, cudaMemcpyDeviceToHost) == cudaSuccess);
        for (const int count : faults)
            CHECK(count == 0);
    }
    puts("passed");
    return EXIT_SUCCESS;
}
