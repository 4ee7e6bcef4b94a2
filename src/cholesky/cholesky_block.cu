// Cholesky for large sizes. A team of warps owns a matrix and keeps its triangle in a tile: in
// shared memory while that fits ("block"), and otherwise in workspace, behind the caches
// ("global"). Bound by the latency of the diagonal blocks, which other teams on the multiprocessor
// hide in part.
#include "cholesky/cholesky.h"
#include "cholesky/tile_factor.cuh"
#include "cholesky/tile_solve.cuh"

namespace {

constexpr int MOST_WARPS = 8;
constexpr int COLUMNS_AT_ONCE = 4; // with many right-hand sides, each read of L serves this many
constexpr int GLOBAL_BLOCKS_PER_MULTIPROCESSOR = 2;
constexpr size_t GLOBAL_WORKSPACE_GOAL = size_t(1) << 30; // fewer blocks run rather than pass it

// A block is one team, except on interleaved batches: there a sector holds the same entry of
// several matrices, so a block takes as many of those as fit, in smaller teams. Both counts are
// powers of two.
struct Job {
    twi_run run;
    int log_teams, log_warps;
    int size;
    int64_t team_elements;
    void *workspace;
};

// Sets up a tile that already holds a factor for solving.
template <typename Storage, typename T>
TWI_DEVICE void adopt_factor(const Storage &tile, T *inverse, Team team) {
    if (team.warp == 0) {
        int unusable = tile.size;
        for (int i = tile.padding + team.lane; i < tile.size; i += WARP) {
            const T diagonal = tile.row(i)[i];
            inverse[i] = 1 / diagonal;
            unusable = fabs(diagonal) > 0 ? unusable : min(unusable, i);
        }
        unusable = __reduce_min_sync(ALL_LANES, unusable);
        if (team.lane == 0)
            tile.status() = unusable == tile.size ? 0 : unusable - tile.padding + 1;
    }
    __syncthreads();
}

// Starts a warp's copy of right-hand sides [column, column + C). Missing ones repeat the last.
template <int C, typename Storage, typename T>
TWI_DEVICE void fetch_columns(const twi_run &run, const Storage &tile, T *vectors, int64_t m,
                              int64_t column) {
    const int lane = threadIdx.x % WARP, c = lane % C;
    const T *b = matrix_of<T>(run.b, m) + min(column + c, run.rhs - 1) * run.b.col_stride;
    for (int i = lane / C; i < tile.size; i += WARP / C) {
        if (i < tile.padding || run.inverts)
            vectors[c * tile.size + i] = i - tile.padding == column + c;
        else
            Storage::bring(vectors + c * tile.size + i, b + (i - tile.padding) * run.b.row_stride);
    }
}

template <int C, typename Storage, typename T>
TWI_DEVICE void flush_columns(const twi_run &run, const Storage &tile, const T *vectors, int64_t m,
                              int64_t column, bool failed) {
    const int lane = threadIdx.x % WARP, c = lane % C;
    if (column + c >= run.rhs)
        return;
    T *x = matrix_of<T>(run.out, m) + (column + c) * run.out.col_stride;
    for (int i = tile.padding + lane / C; i < tile.size; i += WARP / C)
        x[(i - tile.padding) * run.out.row_stride] = failed ? T(NAN) : vectors[c * tile.size + i];
}

// The block's matrices from `first` on. C is the number of right-hand sides that a warp solves at
// once, or 0 to store the factor. A team past the end works on junk, and keeps nothing.
template <typename T, bool ON_CHIP, int C>
TWI_DEVICE void process(const Job &job, T *memory, int64_t first) {
    using Storage = Tile<T, ON_CHIP>;
    const twi_run &run = job.run;
    const auto tile_of = [&](int team) {
        return Storage{memory + team * typename Storage::Index(job.team_elements), job.size,
                       job.size - int(run.n)};
    };
    const int warp = warp_index(), warps = 1 << job.log_warps;
    const Team team = {int(warp + blockIdx.x) & (warps - 1), warps, int(threadIdx.x % WARP)};
    const int64_t m = first + (warp >> job.log_warps);
    const Storage tile = tile_of(warp >> job.log_warps);
    T *inverse = tile.row(tile.size);
    T *vectors = inverse + tile.size + team.warp * C * tile.size;
    const int64_t first_column = (blockIdx.y * warps + team.warp) * C;
    const int served = threadIdx.x & ((1 << job.log_teams) - 1);
    const bool exists = m < run.count, serves = first + served < run.count;

    if (!is_interleaved(run.a)) {
        if (exists)
            tile.fetch(run.a, m, team);
    } else if (serves) {
        tile_of(served).fetch_across(run.a, first + served, threadIdx.x >> job.log_teams,
                                     team.threads());
    }
    tile.clear_padding(team);
    if constexpr (C > 0)
        if (exists && first_column < run.rhs)
            fetch_columns<C>(run, tile, vectors, m, first_column);
    await_copies();
    __syncthreads();

    if (C > 0 && run.factored)
        adopt_factor(tile, inverse, team);
    else
        TileFactor<Storage>{tile, inverse, team.lane}.factor(team);
    const int status = tile.status();
    if (exists && team.thread() == 0)
        report(run, m, status);

    if constexpr (C == 0) {
        if (status != 0)
            tile.spoil(team);
        if (team.thread() == 0)
            tile.filler() = status != 0 ? T(NAN) : T(0);
        __syncthreads();
        if (!is_interleaved(run.out)) {
            if (exists)
                tile.flush(run.out, m, team);
        } else if (serves) {
            tile_of(served).flush_across(run.out, first + served, threadIdx.x >> job.log_teams,
                                         team.threads());
        }
    } else {
        for (int64_t column = first_column; exists && column < run.rhs;
             column += gridDim.y * warps * C) {
            if (column > first_column) {
                __syncwarp();
                fetch_columns<C>(run, tile, vectors, m, column);
                await_copies();
                __syncwarp();
            }
            TileSolve<Storage, C>{tile, inverse, vectors, team.lane}.solve();
            flush_columns<C>(run, tile, vectors, m, column, status != 0);
        }
    }
}

// The bound holds floats to 80 registers, with which shared memory fills before the register file.
template <typename T, int C>
__global__ void __launch_bounds__(MOST_WARPS *WARP, sizeof(T) == 4 ? 3 : 2)
    cholesky_block(const __grid_constant__ Job job) {
    process<T, true, C>(job, shared_memory<T>(), int64_t(blockIdx.x) << job.log_teams);
}

template <typename T, int C>
__global__ void __launch_bounds__(MOST_WARPS *WARP, GLOBAL_BLOCKS_PER_MULTIPROCESSOR)
    cholesky_global(const __grid_constant__ Job job) {
    T *memory = static_cast<T *>(job.workspace) + blockIdx.x * job.team_elements;
    for (int64_t m = blockIdx.x; m < job.run.count; m += gridDim.x) {
        process<T, false, C>(job, memory, m);
        __syncthreads();
    }
}

int padded_size(int64_t n) { return int(twi_round_up(n, Tile<float, true>::BAND)); }

// Few warps waste less at barriers, but as shared memory holds fewer matrices each needs more.
int log_warps_for(tw_dtype dtype, int64_t n) {
    return n <= (dtype == TW_F32 ? 88 : 72) ? 0 : n <= 112 ? 1 : n <= 160 ? 2 : 3;
}

// The tile, its inverse diagonal, and the vectors of the warps that have right-hand sides.
int64_t team_elements(tw_dtype dtype, int64_t n, int64_t rhs, int log_warps) {
    const int size = padded_size(n), warps = 1 << log_warps;
    const int64_t vectors = rhs <= warps ? rhs : warps * COLUMNS_AT_ONCE;
    return (1 + vectors) * size + (dtype == TW_F32 ? Tile<float, false>::row_start(size)
                                                   : Tile<double, false>::row_start(size));
}

size_t most_team_bytes(tw_dtype dtype, int64_t n) {
    return tw_dtype_size(dtype) * team_elements(dtype, n, INT64_MAX, log_warps_for(dtype, n));
}

Job job_for(const twi_run &run, int log_warps, void *workspace) {
    return {run,
            0,
            log_warps,
            padded_size(run.n),
            team_elements(run.dtype, run.n, run.rhs, log_warps),
            workspace};
}

using Kernel = void (*)(Job);

Kernel pick(const Job &job, Kernel factors, Kernel solves_one, Kernel solves_several) {
    return !job.run.solves                     ? factors
           : job.run.rhs <= 1 << job.log_warps ? solves_one
                                               : solves_several;
}

template <typename T> tw_status launch_on_chip(tw_context *context, const twi_run &run) {
    const bool interleaved = is_interleaved(run.a) || (!run.solves && is_interleaved(run.out));
    Job job = job_for(run, int(twi_max(log_warps_for(run.dtype, run.n) - interleaved, 0)), nullptr);
    const size_t bytes = sizeof(T) * job.team_elements;
    while (interleaved && 2 << (job.log_teams + job.log_warps) <= MOST_WARPS &&
           2 * bytes << job.log_teams <= size_t(context->gpu.shared_bytes))
        ++job.log_teams;
    return launch(
        context,
        pick(job, cholesky_block<T, 0>, cholesky_block<T, 1>, cholesky_block<T, COLUMNS_AT_ONCE>),
        grid_for(context, run, 1 << job.log_teams, COLUMNS_AT_ONCE << job.log_warps),
        WARP << (job.log_teams + job.log_warps), bytes << job.log_teams, job);
}

bool fits_on_chip(const tw_context *context, tw_dtype dtype, int64_t n) {
    return most_team_bytes(dtype, n) <= size_t(context->gpu.shared_bytes);
}

tw_status run_on_chip(tw_context *context, const twi_run *run, void *) {
    return run->dtype == TW_F32 ? launch_on_chip<float>(context, *run)
                                : launch_on_chip<double>(context, *run);
}

int64_t global_blocks(const tw_context *context, tw_dtype dtype, int64_t count, int64_t n) {
    const int64_t affordable = twi_max(GLOBAL_WORKSPACE_GOAL / most_team_bytes(dtype, n), 1);
    return twi_min(twi_min(count, affordable),
                   GLOBAL_BLOCKS_PER_MULTIPROCESSOR * context->gpu.multiprocessors);
}

template <typename T>
tw_status launch_global(tw_context *context, const twi_run &run, void *workspace) {
    const Job job = job_for(run, log_warps_for(run.dtype, run.n), workspace);
    return launch(context,
                  pick(job, cholesky_global<T, 0>, cholesky_global<T, 1>,
                       cholesky_global<T, COLUMNS_AT_ONCE>),
                  {global_blocks(context, run.dtype, run.count, run.n), 1}, WARP << job.log_warps,
                  0, job);
}

size_t global_workspace(const tw_context *context, tw_dtype dtype, int64_t count, int64_t n) {
    return global_blocks(context, dtype, count, n) * most_team_bytes(dtype, n);
}

tw_status run_global(tw_context *context, const twi_run *run, void *workspace) {
    return run->dtype == TW_F32 ? launch_global<float>(context, *run, workspace)
                                : launch_global<double>(context, *run, workspace);
}

} // namespace

const twi_kernel twi_cholesky_block = {"block", fits_on_chip, nullptr, nullptr, run_on_chip};
const twi_kernel twi_cholesky_global = {"global", nullptr, nullptr, global_workspace, run_global};
