// A kernel around cuSolverDx's heev or gesvd, which cusolverdx_cubins.py compiles and links for
// each case. Matrices are by columns, and the eigenvectors or left vectors overwrite them.
#include <cuda_pipeline_primitives.h>

using T = DX_TYPE;
constexpr int N = DX_SIZE, SYSTEMS = DX_SYSTEMS, THREADS = DX_THREADS;

#if DX_SVD
extern "C" __device__ void dx_solve(T *a, T *values, T *u, T *vt, T *work, int *info);
#else
extern "C" __device__ void dx_solve(T *a, T *values, T *work, int *info);
__device__ void dx_solve(T *a, T *values, T *, T *, T *work, int *info) {
    dx_solve(a, values, work, info);
}
#endif

// A thread's own arrays are an odd number of entries apart, so that they lie in different banks.
template <int LENGTH> struct Arrays {
    static constexpr int PITCH = LENGTH | DX_PER_THREAD;
    alignas(16) T data[SYSTEMS * PITCH + 1];

    template <bool LOADS> __device__ void move(T *global) {
        global += long(blockIdx.x) * SYSTEMS * LENGTH;
        for (unsigned e = threadIdx.x; e < SYSTEMS * LENGTH; e += THREADS) {
            T *own = data + e + e / LENGTH * (PITCH - LENGTH);
            if (LOADS)
                __pipeline_memcpy_async(own, global + e, sizeof(T));
            else
                global[e] = *own;
        }
    }

    template <bool LOADS> __device__ void move_own(T *registers) {
#pragma unroll
        for (int e = 0; e < LENGTH; ++e) {
            T &own = data[threadIdx.x * PITCH + e];
            (LOADS ? registers[e] : own) = LOADS ? own : registers[e];
        }
    }
};

struct Shared {
    Arrays<N * N> a;
    Arrays<N> values;
    Arrays<DX_SVD ? N * N : 1> right;
    alignas(16) T work[DX_PER_THREAD ? 1 : DX_WORK + 1];
};

// Systems and threads of a block, and its shared bytes.
__device__ int dx_launch[] = {SYSTEMS, THREADS, sizeof(Shared)};

__device__ void solve_in_registers(Shared &shared, int *info) {
    T a[N * N], values[N], right[N * N], work[DX_WORK + 1];
    int status;
    shared.a.move_own<true>(a);
    dx_solve(a, values, a, right, work, &status);
    shared.a.move_own<false>(a);
    shared.values.move_own<false>(values);
    if (DX_SVD)
        shared.right.move_own<false>(right);
    info[threadIdx.x] = status;
}

// The batch is a whole number of blocks.
extern "C" __global__ void __launch_bounds__(THREADS)
    dx_kernel(T *a, T *left, T *values, T *right, int *info) {
    extern __shared__ __align__(16) char bytes[];
    Shared &shared = *(Shared *)bytes;
    info += long(blockIdx.x) * SYSTEMS;
    shared.a.move<true>(a);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    if (DX_PER_THREAD)
        solve_in_registers(shared, info);
    else
        dx_solve(shared.a.data, shared.values.data, shared.a.data, shared.right.data, shared.work,
                 info);
    __syncthreads();
    shared.a.move<false>(left);
    shared.values.move<false>(values);
    if (DX_SVD)
        shared.right.move<false>(right);
}
