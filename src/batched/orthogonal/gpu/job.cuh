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

// With few matrices in shared memory, a block that overlaps their steps is faster. That needs
// workspace, which sizes to 32 do without.
static inline bool suits_a_warp(const tw_context *, const twi_run *run) {
    return run->m <= 32 || bytes_of(job_of(run)) <= (twi_has_vectors(run) ? 22 : 10) << 10;
}

#endif
