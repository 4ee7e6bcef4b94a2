// LU of a tall panel (getf2). A thread owns a row, in registers, and rows never move: each has the
// position that swaps would have given it. At each step every warp offers its best row in shared
// memory, and if the panel has several blocks, every block offers its best in global memory. Bound
// by the latency of those exchanges.
#include "batched/lu/gpu/blocked_matrix.cuh"
#include "batched/lu/gpu/pivot_search.cuh"
#include "batched/triangular/gpu/quads.cuh"

namespace {

constexpr int MOST_WARPS = TWI_PANEL_ROWS / WARP;
constexpr int POSITION_BITS = 24, NOWHERE = (1 << POSITION_BITS) - 1;

struct Candidate {
    Real value; // or a complex one's |re| + |im|; 0 if there is no search, or no row
    int position;

    // Magnitudes are ordered like their bits, with NaN last.
    TWI_DEVICE unsigned high() const { return leading_bits(value) & INT_MAX; }
    TWI_DEVICE unsigned low() const { return sizeof(Real) == 8 ? __double2loint(value) : 0; }

    TWI_DEVICE bool beats(Candidate other) const {
        return high() != other.high() ? high() > other.high()
               : low() != other.low() ? low() > other.low()
                                      : position < other.position;
    }

    // The lane whose candidate is the first of the largest. The leading bits nearly always settle
    // it.
    TWI_DEVICE int best_lane() const {
        bool leads = high() == __reduce_max_sync(ALL_LANES, high());
        unsigned leaders = __ballot_sync(ALL_LANES, leads);
        if (leaders & (leaders - 1)) {
            leads &= low() == __reduce_max_sync(ALL_LANES, leads ? low() : 0);
            leads &= position == __reduce_min_sync(ALL_LANES, leads ? position : INT_MAX);
            leaders = __ballot_sync(ALL_LANES, leads);
        }
        return __ffs(int(leaders)) - 1;
    }
};

// A row from each warp, with its unfinished quads first.
struct Offers {
    __align__(16) Scalar rows[MOST_WARPS][PANEL];
    Candidate candidates[MOST_WARPS];

    // It is a barrier too.
    TWI_DEVICE int best(int lane) const {
        __syncthreads();
        return (lane * WARP < blockDim.x ? candidates[lane] : Candidate{0, NOWHERE}).best_lane();
    }
};

struct Panel {
    BlockedMatrix matrix;
    Offers *offers; // two in turn, so that one barrier a step is enough, and one for the blocks'
    int block, blocks, lane, warp;
    int position; // from the panel's top
    Quads<Scalar, 1, PANEL> held;

    TWI_DEVICE Candidate candidate_of(Scalar value, int own) const {
        const Real size = is_complex<Scalar> ? abs1(value) : real_part(value);
        return {own != NOWHERE && twi_searches_for_pivots(&matrix.job.run) ? size : 0, own};
    }

    // Passes the block's best row to the other blocks, and offers the best of theirs. A stamp has
    // the row's position, and enough of the step to tell it from earlier ones.
    TWI_DEVICE void exchange(const Scalar *row, int own, int k, Offers &into) const {
        const unsigned step = (matrix.job.top + k) % 255 + 1;
        BlockedMatrix::Candidates *const all = matrix.candidates();
        if (warp == 0)
            all[block][k % 2][lane].store(row[lane], step << POSITION_BITS | own);
        Candidate best = {0, NOWHERE};
        Scalar kept = 0;
        for (int other = warp; other < blocks; other += MOST_WARPS) {
            Scalar entry;
            unsigned stamp;
            do
                stamp = all[other][k % 2][lane].load(entry);
            while (stamp >> POSITION_BITS != step);
            const Candidate next =
                candidate_of(__shfl_sync(ALL_LANES, entry, k % QUAD), stamp & NOWHERE);
            if (next.beats(best))
                best = next, kept = entry;
        }
        into.rows[warp][lane] = kept;
        if (lane == 0)
            into.candidates[warp] = best;
    }

    // Step k, whose column is number K of the first of `live` unfinished quads. In the padding the
    // steps only move the quads on.
    template <int K> TWI_DEVICE void step(int k, int live) {
        Scalar(&first)[QUAD] = held.at[0][0];
        Offers *from = offers + K % 2;
        const Candidate own = candidate_of(first[K], position >= k ? position : NOWHERE);
        if (own.best_lane() == lane) {
            from->candidates[warp] = own;
            held.while_live<0>(live, [&](auto &entries, int quad) {
                store_vec16<QUAD>(from->rows[warp] + quad * QUAD, entries[0]);
            });
        }
        int best = from->best(lane);
        if (blocks > 1) {
            exchange(from->rows[best], from->candidates[best].position, k, offers[2]);
            from = offers + 2;
            best = from->best(lane);
        }
        const Scalar *const pivot_row = from->rows[best];
        const int chosen = from->candidates[best].position;
        if (chosen != NOWHERE)
            position = position == chosen ? k : position == k ? chosen : position;
        const bool remains = position > k;
        Scalar above[QUAD];
        load_vec16<QUAD>(pivot_row, above);
        const Scalar multiplier = tw::detail::Pivot<Scalar>(above[K]).multiplier(first[K]);
        const auto subtract = [&](Scalar *entries, int start) {
#pragma unroll
            for (int j = start; j < QUAD; ++j)
                entries[j] = remains ? fma(-multiplier, above[j], entries[j]) : entries[j];
        };
        first[K] = remains ? multiplier : first[K];
        subtract(first, K + 1);
        const auto update = [&](auto &entries, int quad) {
            load_vec16<QUAD>(pivot_row + quad * QUAD, above);
            subtract(entries[0], 0);
        };
        if constexpr (K + 1 == QUAD)
            held.retire_first(live, update);
        else if (live > 1)
            held.while_live<1>(live, update);
    }

    // A row that is a pivot row times a power of two gets that as its multiplier, and then zeros.
    TWI_DEVICE bool may_have_cancelled() const {
        Scalar last = 0;
#pragma unroll
        for (int j = 0; j < PANEL; ++j) {
            const Scalar entry = held.at[(PANEL - 1 - j) / QUAD][0][j % QUAD];
            last = j < position && entry != Scalar(0) ? entry : last;
        }
        int exponent;
        return frexp(abs1(last), &exponent) == Real(0.5);
    }

    TWI_DEVICE void factor() {
        const twi_blocked_lu &job = matrix.job;
        const int start = block * TWI_PANEL_ROWS + threadIdx.x;
        const bool is_real = job.top + start < job.run.n;
        const int i = job.top + (is_real ? start : 0), origin = matrix.rows()[i];
        position = is_real ? start : NOWHERE;
#pragma unroll
        for (int j = 0; j < PANEL; j += QUAD)
            load_vec16<QUAD>(matrix.row(i) + job.top + j, held.at[j / QUAD][0]);
#pragma unroll 1
        for (int k = 0, live = PANEL / QUAD; live > 0; k += QUAD, --live) {
            step<0>(k, live);
            step<1>(k + 1, live);
            step<2>(k + 2, live);
            step<3>(k + 3, live);
        }
        if (is_real) {
#pragma unroll
            for (int j = 0; j < PANEL; j += QUAD)
                store_vec16<QUAD>(matrix.row(job.top + position) + job.top + j,
                                  held.at[(PANEL - QUAD - j) / QUAD][0]);
            matrix.rows()[job.top + position] = origin;
        }
        if (is_real && may_have_cancelled())
            matrix.swaps().cancelled_before = job.top + PANEL;
        const int place = is_real ? position : start;
        if (place < PANEL)
            matrix.swaps().source[place] = start;
        if (start < PANEL)
            matrix.swaps().target[start] = place;
        for (unsigned pivots = __ballot_sync(ALL_LANES, position < PANEL); pivots;
             pivots &= pivots - 1) {
            const int owner = __ffs(int(pivots)) - 1;
            matrix.keep_pivot_row(__shfl_sync(ALL_LANES, position, owner),
                                  job.top + start - lane + owner);
        }
    }
};

__global__ void __launch_bounds__(TWI_PANEL_ROWS, sizeof(Scalar) == 4 ? 2 : 1)
    factor_panel(const __grid_constant__ twi_blocked_lu job) {
    __shared__ Offers offers[3];
    const int blocks = twi_panel_blocks(job.size - job.top), groups = gridDim.x / blocks;
    const int group = blockIdx.x / blocks, block = blockIdx.x % blocks;
    await_earlier_kernel();
    for (int64_t m = group; m < job.run.count && group < groups; m += groups)
        Panel{{job, m}, offers, block, blocks, lane_index(), warp_index()}.factor();
}

} // namespace

tw_status TWI_VARIANT(twi_lu_factor_panel)(tw_context *context, const twi_blocked_lu *job) {
    const int height = job->size - job->top, blocks = twi_panel_blocks(height);
    if (blocks == 1)
        return launch_dependent(context, factor_panel, {job->run.count, 1}, height, 0, *job);
    return twi_cuda_launch_together(context, (const void *)factor_panel, job->run.count * blocks,
                                    TWI_PANEL_ROWS, (void *)job);
}
