// Left-looking substitution with a large triangle and many columns, in one launch. A block owns a
// tile of the unknowns, in registers, and takes the tiles above it as other blocks finish them. T
// is read where it lies. Bound by multiply-adds, or with few tiles across by the chain of diagonal
// tiles.
#include "batched/triangular/gpu/left_looking_tile.cuh"
#include "batched/triangular/gpu/substitution_places.cuh"
#include "cuda/dependent_launch.cuh"

namespace {

// Calls move(place, row's offset, column's offset) on a tile's entries of B or X.
template <typename RowOf, typename Move>
TWI_DEVICE void for_entries(const SubstitutionPlaces &places, const twi_operand &operand,
                            Scalar *tile, int top, int left, RowOf row_of, Move move) {
    __shared__ int64_t offsets[2 * TILE];
    const twi_substitution &pass = places.pass;
    const int rows = pass.n - top, columns = pass.columns - left, own = threadIdx.x % TILE;
    if (threadIdx.x < TILE ? own < rows
                           : own < columns && (2 * TILE == TILE_THREADS || threadIdx.x < 2 * TILE))
        offsets[threadIdx.x] =
            threadIdx.x < TILE ? row_of(top + own) : places.column_of(operand, left + own);
    __syncthreads();
    const int64_t across = pass.k > 1 ? operand.col_stride : operand.batch_stride;
    TilePlace(llabs(operand.row_stride) < llabs(across)).for_each([&](int i, int c) {
        move(tile[i * TILE_PITCH + c], offsets[i], offsets[TILE + c], i < rows && c < columns);
    });
}

__global__ void __launch_bounds__(TILE_THREADS, RESIDENT_TILES)
    trsm(const __grid_constant__ twi_substitution pass) {
    Scalar *const tile = shared_memory<Scalar>(), *const diagonal = tile + TILE_ENTRIES;
    await_earlier_kernel();
    const int strips = (pass.columns + TILE - 1) / TILE, ticket = take_ticket(pass.counters);
    const int row = ticket / (pass.matrices * strips), strip = ticket % (pass.matrices * strips);
    const int top = row * TILE, left = strip % strips * TILE;
    const SubstitutionPlaces places(pass, strip / strips);
    int *const progress = pass.counters + 1 + strip;
    const int pitch = pass.is_reversed ? -TILE : TILE;
    Scalar *const y =
        static_cast<Scalar *>(pass.y) + (int64_t(strip) * pass.n + places.unknown(0)) * TILE;
    const WorkspaceTile home = {y + top * pitch, pitch, min(pass.n - top, TILE)};

    int first = 0; // the rows of tiles above it hold zeros
    if (pass.is_first && !pass.b.data) {
        const int column = int(places.column_of(pass.b, left));
        first = column + min(pass.columns - left, TILE) <= pass.k ? column / TILE : 0;
    }
    if (pass.is_first)
        for_entries(
            places, pass.b, tile, top, left, [&](int i) { return places.row_of_b(i); },
            [&](Scalar &place, int64_t down, int64_t across, bool is_real) {
                if (pass.b.data)
                    copy_or_zero<sizeof(Scalar)>(shared_address_of(&place),
                                                 static_cast<Scalar *>(pass.b.data) + down + across,
                                                 is_real);
                else
                    place = down == across;
            });
    else
        load_tile(tile, StridedLoader(home.data, 1, pitch, TILE, home.rows));
    await_copies();
    __syncthreads();
    if (is_complex<Scalar> && pass.conjugates_in) {
        TilePlace(false).for_each(
            [&](int i, int c) { tile[i * TILE_PITCH + c] = conjugate(tile[i * TILE_PITCH + c]); });
        __syncthreads();
    }

    subtract_finished(
        tile, home, pass.n, first, row, [&](int least) { return await_progress(progress, least); },
        [&](int k) { return places.tiles_from(row, k); },
        [&](int k) { return VectorLoader(y + k * TILE * pitch, pitch); });
    if (row >= first) {
        load_tile(diagonal, places.tiles_from(row, row));
        solve_diagonal_tile(diagonal, tile, home.rows, pass.division);
    }
    if (!pass.is_last || top + TILE < pass.n)
        home.store(tile);
    if (row >= first)
        publish_progress(progress, row + 1);
    if (pass.is_last)
        for_entries(
            places, pass.x, tile, top, left, [&](int i) { return places.row_of_x(i); },
            [&](Scalar value, int64_t down, int64_t across, bool is_real) {
                if (is_real)
                    places.store(down, across, value);
            });
}

} // namespace

tw_status TWI_VARIANT(twi_trsm)(tw_context *context, const twi_substitution *pass) {
    const int64_t tiles = twi_divide_up(pass->n, TILE) * twi_divide_up(pass->columns, TILE);
    return launch_dependent(context, trsm, {pass->matrices * tiles, 1}, TILE_THREADS,
                            TWO_TILES_BYTES, *pass);
}
