// Each thread builds and solves its own linear systems, without their ever reaching memory. A cell
// holds species that turn into each other in a ring, at rates that depend on its temperature. The
// rates are stiff, so a step of time is implicit: (I - step * K) next = now.
//
//     nvcc -std=c++17 -arch=native -Iinclude examples/reactions.cu -o reactions
#include <cstdio>
#include <vector>

#include "tilework_device.cuh"

constexpr int SPECIES = 5, CELLS = 1 << 20, STEPS = 40, THREADS = 128;
constexpr int NO_GPU = 77;

__host__ __device__ double rate_of(int species, int cell) {
    const double temperature = 1 + double(cell) / CELLS;
    return 1e4 * exp(-2 * species / temperature);
}

__global__ void react(double *amounts) {
    const int cell = blockIdx.x * THREADS + threadIdx.x;
    double a[SPECIES][SPECIES] = {}, amount[SPECIES] = {1};
    const double step = 0.5;
#pragma unroll
    for (int s = 0; s < SPECIES; ++s) {
        a[s][s] = 1 + step * rate_of(s, cell);
        a[(s + 1) % SPECIES][s] = -step * rate_of(s, cell);
    }

    // For a single right-hand side, tw::lu_solve(a, amount) does both at once.
    int rows[SPECIES];
    const bool singular = tw::lu(a, rows) != 0;
    for (int done = 0; done < STEPS; ++done)
        tw::lu_solve_factored(a, rows, amount);

#pragma unroll
    for (int s = 0; s < SPECIES; ++s)
        amounts[s * CELLS + cell] = singular ? NAN : amount[s];
}

// At equilibrium the flow around the ring is the same everywhere, and nothing has been lost.
static bool is_at_equilibrium(const std::vector<double> &amounts, int cell) {
    double total = 0;
    for (int s = 0; s < SPECIES; ++s)
        total += 1 / rate_of(s, cell);
    for (int s = 0; s < SPECIES; ++s)
        if (!(fabs(amounts[s * CELLS + cell] * rate_of(s, cell) * total - 1) < 1e-9))
            return false;
    return true;
}

int main() {
    std::vector<double> amounts(SPECIES * CELLS);
    const size_t bytes = amounts.size() * sizeof(double);
    double *on_gpu;
    if (const cudaError_t error = cudaMalloc(&on_gpu, bytes)) {
        printf("skipped: %s\n", cudaGetErrorString(error));
        return NO_GPU;
    }
    react<<<CELLS / THREADS, THREADS>>>(on_gpu);
    cudaMemcpy(amounts.data(), on_gpu, bytes, cudaMemcpyDeviceToHost);
    cudaFree(on_gpu);

    int settled = 0;
    for (int cell = 0; cell < CELLS; ++cell)
        settled += is_at_equilibrium(amounts, cell);
    printf("%d of %d cells are at equilibrium\n", settled, CELLS);
    return settled == CELLS ? 0 : 1;
}
