// Triangular solves for middling sizes and many columns; see tile_solver.cuh.
#include "batched/triangular/gpu/tile_solver.cuh"

namespace {

struct Triangular {
    static int warps_for(const twi_run &, int64_t kib) { return solver_warps(kib); }

    static TWI_DEVICE twi_operand matrix(const twi_run &run) {
        return twi_transposes(&run) ? twi_transposed(run.a) : run.a;
    }

    template <typename Tile>
    static TWI_DEVICE int prepare(const twi_run &run, const Tile &tile, int64_t) {
        if (!(run.flags & TW_OPTION_UNIT_DIAGONAL))
            return first_unusable_pivot(tile);
        for (int i = tile.group.thread; i < tile.n; i += tile.group.threads)
            tile.row(i)[i] = 1;
        return 0;
    }

    template <typename Tile>
    static TWI_DEVICE void substitute(const twi_run &run, const Tile &tile,
                                      const ColumnChunk &chunk) {
        if (twi_transposes(&run))
            TileSubstitution<Tile>{tile}.template substitute<false>(chunk.columns, true);
        else
            TileSubstitution<Tile>{tile}.template substitute<true>(chunk.columns, true);
    }
};

using Solver = TileSolver<Triangular, Scalar>;

} // namespace

TWI_DEFINE_KERNEL(twi_triangular_block) = {
    Solver::run, Solver::supports_size, nullptr, nullptr, nullptr, true};
