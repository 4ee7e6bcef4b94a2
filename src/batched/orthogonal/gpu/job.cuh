// The job of a kernel that runs a family's stages. Such kernels take a type that is private to the
// family's file, since the linker would otherwise merge those of different families and float
// types.
#ifndef TW_BATCHED_ORTHOGONAL_GPU_JOB_CUH
#define TW_BATCHED_ORTHOGONAL_GPU_JOB_CUH

#include "batched/orthogonal/decompose.h"
#include "batched/orthogonal/gpu/global_to_tiles.cuh"

constexpr int BYTES_PER_WARP = 24 << 10; // more leaves too few warps to hide latency

static inline TileJob job_of(const twi_run *run) {
    return job_for(*run, storage_for(run, int(run->m), int(run->n)));
}

#endif
