// Left-looking substitution with a large triangle and few columns, in one launch. A block owns a
// row of tiles of T, a warp one column, and a lane one or two unknowns. It takes the unknowns above
// as other blocks finish them, and rounds as trsm.cu does. Bound by memory, or with few matrices by
// the chain of divisions.
#include "batched/triangular/gpu/group_substitution.cuh"
#include "batched/triangular/gpu/substitution_places.cuh"
#include "cuda/dependent_launch.cuh"
#include "cuda/progress.cuh"
#include "tilework_device.cuh"

namespace {

constexpr int WARPS = TILE_THREADS / WARP, R = TILE / WARP;

// x -= T known, for a tile by columns. Slot r of a lane is row r * WARP + lane.
TWI_DEVICE void subtract_tile(Scalar (&x)[R], const Scalar *own_rows, const Scalar (&known)[R]) {
#pragma unroll
    for (int k = 0; k < TILE; ++k) {
        const Scalar value = __shfl_sync(ALL_LANES, known[k / WARP], k % WARP);
#pragma unroll
        for (int r = 0; r < R; ++r)
            x[r] = fma(-own_rows[k * TILE_PITCH + r * WARP], value, x[r]);
    }
}

TWI_DEVICE void solve_tile(Scalar (&x)[R], const Scalar *own_rows, int lane,
                           twi_division division) {
    using Pivot = tw::detail::Pivot<Scalar>;
    const auto entry = [&](int r, int k) { return own_rows[k * TILE_PITCH + r * WARP]; };
    const auto diagonal = [&](int r) {
        return division == TWI_UNIT_DIAGONAL ? 1 : entry(r, r * WARP + lane);
    };
    if (division == TWI_BY_DIVISION) {
        const Pivot pivots[] = {Pivot(diagonal(0)), Pivot(diagonal(R - 1))};
        substitute_in_group<true, WARP, 0>(x, lane, 0, entry,
                                           [&](int r, Scalar y) { return pivots[r].quotient(y); });
    } else {
        const Scalar reciprocals[] = {tw::detail::diagonal_inverse(diagonal(0)),
                                      tw::detail::diagonal_inverse(diagonal(R - 1))};
        substitute_in_group<true, WARP, 0>(x, lane, 0, entry,
                                           [&](int r, Scalar y) { return y * reciprocals[r]; });
    }
}

__global__ void __launch_bounds__(TILE_THREADS)
    trsv(const __grid_constant__ twi_substitution pass) {
    Scalar *const tiles = shared_memory<Scalar>();
    const int lane = lane_index(), groups = (pass.columns + WARPS - 1) / WARPS;
    await_earlier_kernel();
    const int ticket = take_ticket(pass.counters);
    const int row = ticket / (pass.matrices * groups), group = ticket % (pass.matrices * groups);
    // Neighbouring blocks give the first column to different warps, and so to different schedulers.
    const int column = group % groups * WARPS + (warp_index() + ticket) % WARPS;
    const SubstitutionPlaces places(pass, group / groups);
    const bool works = column < pass.columns;
    auto *const y = static_cast<Stamped<Scalar> *>(pass.y) +
                    (int64_t(places.m) * pass.columns + column) * pass.n;
    const unsigned stamp = 1 + !pass.is_first;
    const auto for_rows = [&](auto visit) {
#pragma unroll
        for (int r = 0; r < R; ++r)
            if (works && row * TILE + r * WARP + lane < pass.n)
                visit(r, row * TILE + r * WARP + lane);
    };

    StridedLoader loader = places.tiles_from(row, 0);
    load_tile(tiles, loader);
    Scalar x[R] = {}, total[R] = {};
    for_rows([&](int r, int i) {
        if (pass.is_first)
            x[r] = places.load(places.row_of_b(i), places.column_of(pass.b, column));
        else
            y[places.unknown(i)].load(x[r]);
        x[r] = conjugate_if(pass.conjugates_in, x[r]);
    });
#pragma unroll 1
    for (int k = 0;; ++k) {
        await_copies();
        __syncthreads();
        if (k == row)
            break;
        load_tile(tiles + (k + 1) % 2 * TILE_ENTRIES, loader);
        if (!works)
            continue;
        Scalar known[R];
        for (bool is_missing = true; is_missing;) {
            is_missing = false;
#pragma unroll
            for (int r = 0; r < R; ++r)
                is_missing |= y[places.unknown(k * TILE + r * WARP + lane)].load(known[r]) != stamp;
        }
        const bool has_total = pass.n > TWI_LARGEST_SEQUENTIAL;
#pragma unroll
        for (int r = 0; r < R && has_total && k % TWI_CHUNK_TILES == 0; ++r)
            total[r] = x[r], x[r] = 0;
        subtract_tile(x, tiles + k % 2 * TILE_ENTRIES + lane, known);
#pragma unroll
        for (int r = 0; r < R && has_total && ((k + 1) % TWI_CHUNK_TILES == 0 || k + 1 == row); ++r)
            x[r] += total[r];
    }
    if (works)
        solve_tile(x, tiles + row % 2 * TILE_ENTRIES + lane, lane, pass.division);
    for_rows([&](int r, int i) { y[places.unknown(i)].store(x[r], stamp); });
    if (pass.is_last)
        for_rows([&](int r, int i) {
            places.store(places.row_of_x(i), places.column_of(pass.x, column), x[r]);
        });
}

} // namespace

tw_status TWI_VARIANT(twi_trsv)(tw_context *context, const twi_substitution *pass) {
    const int64_t blocks = twi_divide_up(pass->n, TILE) * twi_divide_up(pass->columns, WARPS);
    return launch_dependent(context, trsv, {pass->matrices * blocks, 1}, TILE_THREADS,
                            TWO_TILES_BYTES, *pass);
}
