// Elimination of a tile one pivot at a time, by the whole block. Complete pivoting has to see every
// entry at every step; partial pivoting uses it for panels too tall for one warp's registers.
#ifndef TW_LU_TILE_STEPS_CUH
#define TW_LU_TILE_STEPS_CUH

#include "lu/row_tags.cuh"
#include "lu/tile_sweeps.cuh"

constexpr int MOST_TILE_WARPS = 16;

// What a block keeps beside its tile.
template <typename T> struct TileNotes {
    struct Scratch {                // always in shared memory
        int source[8], target[8];   // where a band's rows come from, and where its old ones go
        T largest[MOST_TILE_WARPS]; // each warp's candidate
        int64_t key[MOST_TILE_WARPS];
    } *scratch;
    T *multipliers;
    int *rows, *cols;
};

template <typename Tile> struct TileSteps {
    using T = typename Tile::Value;
    using Key = typename Tile::Index; // row, column and sign, so that the least comes first
    static constexpr int BAND = Tile::BAND, WIDTH = Tile::WIDTH, ROW_SHIFT = 4 * sizeof(Key);
    static constexpr Key NO_KEY = ~(Key(1) << (2 * ROW_SHIFT - 1));

    struct Candidate {
        T largest;
        Key key;
    };

    const Tile &tile;
    const TileNotes<T> &notes;
    int warp = tile.crew.warp();

    static TWI_DEVICE Key key_of(int i, int j, bool negative) {
        return Key(i) << ROW_SHIFT | j << 1 | negative;
    }

    // Whether this lane holds the warp's best. Magnitudes are ordered like their bits, and the
    // leading ones nearly always settle it.
    static TWI_DEVICE bool leads(Candidate own, unsigned &leaders) {
        bool ahead = true;
        const auto keep_greatest = [&](unsigned bits) {
            ahead &= bits == __reduce_max_sync(ALL_LANES, ahead ? bits : 0);
        };
        keep_greatest(leading_bits(own.largest));
        leaders = __ballot_sync(ALL_LANES, ahead);
        if (leaders & (leaders - 1)) {
            if constexpr (sizeof(T) == 8)
                keep_greatest(__double2loint(own.largest));
            if constexpr (sizeof(Key) == 8)
                keep_greatest(~unsigned(own.key >> ROW_SHIFT));
            keep_greatest(~unsigned(own.key));
            leaders = __ballot_sync(ALL_LANES, ahead);
            leaders &= -leaders;
        }
        return leaders >> threadIdx.x % WARP & 1;
    }

    // It is a barrier too.
    TWI_DEVICE Candidate best_in_block(Candidate own) const {
        const int lane = tile.crew.lane(), warps = tile.crew.warps();
        unsigned leader;
        if (leads(own, leader) && warps > 1) {
            notes.scratch->largest[warp] = own.largest;
            notes.scratch->key[warp] = own.key;
        }
        __syncthreads();
        if (warps > 1) {
            own = {0, NO_KEY};
            if (lane < warps)
                own = {notes.scratch->largest[lane], Key(notes.scratch->key[lane])};
            leads(own, leader);
        }
        const int source = 31 - __clz(leader);
        return {__shfl_sync(ALL_LANES, own.largest, source),
                __shfl_sync(ALL_LANES, own.key, source)};
    }

    struct Found {
        T value;
        int column;

        TWI_DEVICE void consider(Found later) {
            const bool wins = fabs(later.value) > fabs(value);
            value = wins ? later.value : value;
            column = wins ? later.column : column;
        }
    };

    // Updates 8 columns of a row from column j on, and searches them. With FIRST, they include
    // column k. All loads come first: the compiler cannot move them past a store.
    template <bool FIRST, bool COMPLETE>
    static TWI_DEVICE void update(T *row, const T *above, T multiplier, int j, int k, Found &best) {
        constexpr int PIECES = BAND / WIDTH;
        Wide<T> piece[PIECES], factor[PIECES];
        Found found[BAND];
#pragma unroll
        for (int p = 0; p < PIECES; ++p) {
            piece[p] = wide(row + j + p * WIDTH);
            factor[p] = wide(above + j + p * WIDTH);
        }
#pragma unroll
        for (int c = 0; c < BAND; ++c) {
            T &entry = piece[c / WIDTH].at[c % WIDTH];
            const bool finished = FIRST && c < k - j;
            if (!finished)
                entry = fma(-multiplier, factor[c / WIDTH].at[c % WIDTH], entry);
            found[c] = {finished || (!COMPLETE && c != k - j) ? 0 : entry, c};
        }
#pragma unroll
        for (int p = 0; p < PIECES; ++p)
            wide(row + j + p * WIDTH) = piece[p];
#pragma unroll
        for (int apart = 1; apart < BAND; apart *= 2)
#pragma unroll
            for (int c = 0; c < BAND; c += 2 * apart)
                found[c].consider(found[c + apart]);
        best.consider({found[0].value, j + found[0].column});
    }

    // Subtracts `above` from the rows and columns from k on, up to column `end`, and gives this
    // thread's candidate. Zero and NaN never beat the entry (k, k). A lane takes a row, and the
    // 2^log_shares warps that have the same rows share out their columns.
    template <bool COMPLETE>
    TWI_DEVICE Candidate update_and_search(int k, const T *above, bool applies, int end,
                                           int log_shares) const {
        const int row_step = tile.crew.threads >> log_shares, step = BAND << log_shares;
        const int begin = (k & -BAND) + (warp & ((1 << log_shares) - 1)) * BAND;
        Found best = {0, k};
        int best_row = k;
#pragma unroll 1
        for (int i = k + (warp >> log_shares) * WARP + tile.crew.lane(); i < tile.n && begin < end;
             i += row_step) {
            const T multiplier = applies ? notes.multipliers[i] : 0, before = best.value;
            T *row = tile.row(i);
            int j = begin;
            if (!COMPLETE || j < k) {
                update<true, COMPLETE>(row, above, multiplier, j, k, best);
                j += step;
            }
#pragma unroll 1
            for (; COMPLETE && j < end; j += step)
                update<false, true>(row, above, multiplier, j, k, best);
            best_row = best.value != before ? i : best_row;
        }
        return {fabs(best.value), key_of(best_row, best.column, best.value < 0)};
    }

    // Brings the winner to (k, k) and makes the multipliers. The four entries where the exchanged
    // rows and columns cross are moved by one thread, so no barrier is needed between the parts.
    TWI_DEVICE void exchange(int k, Candidate winner, int width) const {
        const int p = int(winner.key >> ROW_SHIFT),
                  q = int(winner.key - (Key(p) << ROW_SHIFT)) >> 1;
        const tw::detail::Pivot<T> pivot(winner.key & 1 ? -winner.largest : winner.largest);
        const Crew crew = tile.crew;
        T *top = tile.row(k), *chosen = tile.row(p);
#pragma unroll 1
        for (int i = crew.threads - 1 - crew.thread; i < tile.n; i += crew.threads) {
            if (i == p) // the thread of row k moves its entries
                continue;
            T *from = tile.row(i), *to = i == k ? chosen : from;
            const int place = i == k ? p : i;
            const T left = from[k], right = from[q];
            if (i == k) {
                const T below = chosen[k], value = chosen[q];
                top[q] = below;
                top[k] = value;
            }
            to[q] = left;
            to[k] = i >= k ? notes.multipliers[place] = pivot.multiplier(right) : right;
        }
#pragma unroll 1
        for (int j = crew.thread; j < width; j += crew.threads)
            if (j == k ? p == k : j != q)
                tw::detail::swap_if(true, top[j], chosen[j == k ? q : j]);
        if (crew.thread >> 1 == crew.threads / 4 - 1) { // two threads that have least else to do
            int *order = crew.thread & 1 ? notes.cols : notes.rows;
            tw::detail::swap_if(true, order[k], order[crew.thread & 1 ? q : p]);
        }
    }

    // Takes `steps`, which also bound the columns that they update, and exchanges rows over the
    // whole `width`. It ends with a barrier.
    template <bool COMPLETE> TWI_DEVICE void eliminate(Range steps, int width) const {
        int log_shares = 0;
#pragma unroll 1
        for (int k = steps.begin; k < steps.end; ++k) {
            // The first pass only searches: it subtracts 0 times whatever the multipliers hold.
            const bool applies = k > steps.begin;
            const T *above = applies ? tile.row(k - 1) : notes.multipliers;
#pragma unroll 1
            while (max(tile.n - k, WARP) << (log_shares + 1) <= tile.crew.threads)
                ++log_shares;
            const Candidate own =
                update_and_search<COMPLETE>(k, above, applies, steps.end, log_shares);
            exchange(k, best_in_block(own), width);
            __syncthreads();
        }
    }
};

#endif
