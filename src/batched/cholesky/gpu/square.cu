// Cholesky solves with many columns, X = L^-H L^-1 B; see tile_solver.cuh. The tile has L below its
// diagonal, L^H above it, and on it the reciprocals of L's.
#include "batched/cholesky/gpu/reciprocal.cuh"
#include "batched/triangular/gpu/tile_solver.cuh"

namespace {

using Tile = SquareTile<Scalar>;
constexpr int BAND = Tile::BAND;

// A11 = L11 L11^H, with the reciprocals on the diagonal and zeros in the padding. Returns the
// status.
TWI_DEVICE int factor_corner(Scalar (&l)[BAND][BAND], int size) {
    int status = 0;
#pragma unroll
    for (int k = 0; k < BAND; ++k) {
        status = status == 0 && k < size && !(real_part(l[k][k]) > 0) ? k + 1 : status;
        l[k][k] = k < size ? tw::detail::root_of(real_part(l[k][k])).inverse : 0;
#pragma unroll
        for (int i = k + 1; i < BAND; ++i) {
            l[i][k] *= real_part(l[k][k]);
#pragma unroll
            for (int j = k + 1; j <= i; ++j)
                l[i][j] = fma(-l[i][k], conjugate(l[j][k]), l[i][j]);
        }
    }
    return status;
}

// Right-looking, a band at a time. Every thread factors A11 for itself, and then finds rows of
// L21 = A21 L11^-H.
TWI_DEVICE int factor(const Tile &tile) {
    int status = 0;
#pragma unroll 1
    for (int top = 0; top < tile.size; top += BAND) {
        Scalar l[BAND][BAND];
#pragma unroll
        for (int i = 0; i < BAND; ++i)
            load_vec16<BAND>(tile.row(top + i) + top, l[i]);
        const int failed = factor_corner(l, tile.n - top);
        status = status == 0 && failed != 0 ? top + failed : status;
#pragma unroll 1
        for (int i = top + BAND + tile.group.thread; i < tile.n; i += tile.group.threads) {
            Scalar x[BAND];
            load_vec16<BAND>(tile.row(i) + top, x);
#pragma unroll
            for (int k = 0; k < BAND; ++k) {
                x[k] *= real_part(l[k][k]);
#pragma unroll
                for (int j = k + 1; j < BAND; ++j)
                    x[j] = fma(-x[k], conjugate(l[j][k]), x[j]);
            }
            store_vec16<BAND>(tile.row(i) + top, x);
#pragma unroll
            for (int k = 0; k < BAND; ++k)
                tile.row(top + k)[i] = conjugate(x[k]);
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < BAND && tile.group.thread == 0; ++i) {
#pragma unroll
            for (int j = i + 1; j < BAND; ++j)
                l[i][j] = conjugate(l[j][i]);
            store_vec16<BAND>(tile.row(top + i) + top, l[i]);
        }
        subtract_band<true>(tile, tile.group, top, {top + BAND, tile.n}, {top + BAND, tile.n});
        __syncthreads();
    }
    return status;
}

struct Cholesky {
    // Every warp repeats the factoring of each A11.
    static int warps_for(const twi_run &run, int64_t kib) {
        constexpr int MOST_KIB[2][3] = {{17, 28, 60}, {24, 44, 75}};
        return twi_has_factors(&run) ? solver_warps(kib)
                                     : warps_within(MOST_KIB[sizeof(Scalar) > 4], kib);
    }

    static TWI_DEVICE twi_operand matrix(const twi_run &run) { return run.a; }

    // A kernel that factors and solves gets each reciprocal from the pivot, a_ii - sum of |l_ij|^2,
    // and rarely it then differs from 1 / l_ii in the last bit. So the pivots are found again here.
    static TWI_DEVICE int prepare(const twi_run &run, const Tile &tile, int64_t m) {
        if (!twi_has_factors(&run))
            return factor(tile);
        const TileThreads group = tile.group;
        const twi_operand &a = run.aux[0];
        int first = INT_MAX;
        for (int i = group.lane(); i < tile.n; i += WARP)
            first = abs1(tile.row(i)[i]) > 0 ? first : min(first, i);
        first = __reduce_min_sync(ALL_LANES, first);
        for (int i = group.warp(); i < tile.n; i += group.warps())
            for (int j = group.lane(); j < i; j += WARP)
                tile.row(j)[i] = conjugate(tile.row(i)[j]);
        __syncthreads();
        for (int i = group.thread; i < tile.n; i += group.threads) {
            Scalar pivot = a.data ? matrix_of<Scalar>(a, m)[i * (a.row_stride + a.col_stride)] : 1;
            for (int j = 0; a.data && j < i; ++j)
                pivot = fma(-conjugate(tile.row(j)[i]), tile.row(j)[i], pivot);
            tile.row(i)[i] = a.data ? Scalar(tw::detail::root_of(real_part(pivot)).inverse)
                                    : diagonal_inverse(tile.row(i)[i]);
        }
        return a.data ? *matrix_of<int32_t>(run.aux[1], m) : first == INT_MAX ? 0 : first + 1;
    }

    static TWI_DEVICE void substitute(const twi_run &run, const Tile &tile,
                                      const ColumnChunk &chunk) {
        const bool has_zeros = twi_inverts(&run) && chunk.columns <= chunk.each.value;
        const TileSubstitution<Tile, Reciprocal, true> substitution = {tile};
        substitution.substitute<true>(chunk.columns, true,
                                      has_zeros ? int(chunk.column) : NO_ZEROS);
        substitution.substitute<false>(chunk.columns, true);
    }
};

using Solver = TileSolver<Cholesky, Scalar>;

// A thread factors its own matrix in less time than it takes to read the right-hand side.
bool supports_size(const tw_context *context, int64_t n) {
    return n > LARGEST_IN_A_THREAD && Solver::supports_size(context, n);
}

bool shares_columns(const twi_run *run) {
    return twi_shares_columns(run) && !twi_overwrites_a(run);
}

// A block for each system is quicker until the systems no longer all run at once, or each has many
// columns.
bool prefers_sharing(const tw_context *context, const twi_run *run) {
    const int64_t n = run->n;
    return Solver::has_room(context, n) &&
           (run->k * n >= 1024 || run->count * run->k >= twi_max(512, (1 << 24) / (n * n)));
}

bool solves(const twi_run *run) { return twi_solves(run); }

// With fewer columns, it pays to hold only a triangle.
bool has_many_columns(const tw_context *context, const twi_run *run) {
    const int64_t n = run->n;
    const int64_t small_fewest = is_complex<Scalar> ? 20 : 128; // real types have `columns`
    return Solver::has_room(context, n) && run->k >= (n <= 32   ? small_fewest
                                                      : n <= 64 ? 16
                                                                : n / 2);
}

} // namespace

TWI_DEFINE_KERNEL(twi_cholesky_shared) = {Solver::run,     supports_size, shares_columns,
                                          prefers_sharing, nullptr,       true};
TWI_DEFINE_KERNEL(twi_cholesky_square) = {Solver::run, supports_size, solves, has_many_columns};
