// Unblocked LU of a tile, by the whole block. Complete pivoting has to see every entry at every
// step; partial pivoting uses it for panels too tall for one warp's registers. A step reads and
// writes A22, and then waits as long again for the search and the exchange. Only other matrices
// hide that wait, and few fit in f64. With A22 in registers, search and exchange are slower.
#ifndef TW_BATCHED_LU_GPU_TILE_UNBLOCKED_CUH
#define TW_BATCHED_LU_GPU_TILE_UNBLOCKED_CUH

#include "batched/lu/gpu/pivot_search.cuh"
#include "batched/triangular/gpu/tile_substitution.cuh"

constexpr int MOST_TILE_WARPS = 16;

// The pivoting state that a block keeps beside its tile.
template <typename Tile> struct TilePivoting {
    using T = typename Tile::Value;

    struct Scratch {                // always in shared memory
        int source[8], target[8];   // where a band's rows come from, and where its old ones go
        T largest[MOST_TILE_WARPS]; // each warp's candidate
        int64_t key[MOST_TILE_WARPS];
    } *scratch;
    T *multipliers;
    typename Tile::PermIndex *rows, *cols;
    bool searches; // or else every pivot is the diagonal entry
};

template <typename Tile> struct TileUnblocked {
    using T = typename Tile::Value;
    using Key = typename Tile::Index; // row, column and sign, so that the least comes first
    static constexpr int WIDTH = Tile::WIDTH, ROW_SHIFT = 4 * sizeof(Key);
    static constexpr Key NO_KEY = ~(Key(1) << (2 * ROW_SHIFT - 1));

    // Whether a panel has more vectors than one update takes.
    static constexpr bool IS_WIDE = sizeof(Key) == 8 || WIDTH == 1;

    struct Candidate {
        T largest; // if it is real, its sign is in the key
        Key key;
    };

    const Tile &tile;
    const TilePivoting<Tile> &pivoting;
    int warp = tile.group.warp();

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
            if constexpr (sizeof(RealOf<T>) == 8)
                keep_greatest(__double2loint(abs1(own.largest)));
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
        const int lane = tile.group.lane(), warps = tile.group.warps();
        unsigned leader;
        if (leads(own, leader) && warps > 1) {
            pivoting.scratch->largest[warp] = own.largest;
            pivoting.scratch->key[warp] = own.key;
        }
        __syncthreads();
        if (warps > 1) {
            own = {0, NO_KEY};
            if (lane < warps)
                own = {pivoting.scratch->largest[lane], Key(pivoting.scratch->key[lane])};
            leads(own, leader);
        }
        const int source = 31 - __clz(leader);
        return {__shfl_sync(ALL_LANES, own.largest, source),
                __shfl_sync(ALL_LANES, own.key, source)};
    }

    struct Found {
        T value;
        int column;

        TWI_DEVICE void consider(Found later, bool is_first) {
            const bool wins = is_first || abs1(later.value) > abs1(value);
            value = wins ? later.value : value;
            column = wins ? later.column : column;
        }
    };

    // Updates COUNT vectors of a row from column j on, and searches them. With FIRST, the first may
    // hold finished columns. All loads come first: the compiler cannot move them past a store.
    template <int COUNT, bool FIRST, bool COMPLETE>
    static TWI_DEVICE void update(T *row, const T *above, T multiplier, int j, int k, Found &best) {
        Vec16<T> vector[COUNT], factor[COUNT];
#pragma unroll
        for (int p = 0; p < COUNT; ++p) {
            vector[p] = vec16(row + j + p * WIDTH);
            factor[p] = vec16(above + j + p * WIDTH);
        }
        Found all = {};
#pragma unroll
        for (int p = 0; p < COUNT; ++p) {
            Found own = {};
#pragma unroll
            for (int w = 0; w < WIDTH; ++w) {
                const int column = p * WIDTH + w;
                const bool finished = FIRST && p == 0 && w + 1 < WIDTH && j + w < k;
                T &entry = vector[p].at[w];
                entry = finished ? entry : fma(-multiplier, factor[p].at[w], entry);
                own.consider({finished || (!COMPLETE && j + column != k) ? 0 : entry, column},
                             w == 0);
            }
            all.consider(own, p == 0);
            vec16(row + j + p * WIDTH) = vector[p];
        }
        best.consider({all.value, j + all.column}, false);
    }

    // A[k:, k:end] -= l u^T, where l is the multipliers and u is `above`. It also gives this
    // thread's candidate. Zero and NaN never beat the entry (k, k). A lane takes a row, and the
    // 2^log_shares warps that have the same rows share out their vectors.
    template <bool COMPLETE>
    TWI_DEVICE Candidate update_and_search(int k, const T *above, bool applies, int end,
                                           int log_shares) const {
        constexpr int AT_ONCE = 4;
        const int first = k & -WIDTH, vectors = unsigned(end - first + WIDTH - 1) / WIDTH;
        const int share = warp & ((1 << log_shares) - 1), skipped = vectors * share >> log_shares;
        const int count = (vectors * (share + 1) >> log_shares) - skipped;
        const int begin = first + skipped * WIDTH, odd = (count - 1) & (AT_ONCE - 1);
        Found best = {0, k};
        int best_row = k;
#pragma unroll 1
        for (int i = k + (warp >> log_shares) * WARP + tile.group.lane(); i < tile.n && count > 0;
             i += tile.group.threads >> log_shares) {
            const T multiplier = applies ? pivoting.multipliers[i] : 0, before = best.value;
            T *row = tile.row(i);
            if (odd == 0)
                update<1, true, COMPLETE>(row, above, multiplier, begin, k, best);
            else if (odd == 1)
                update<2, true, COMPLETE>(row, above, multiplier, begin, k, best);
            else if (odd == 2)
                update<3, true, COMPLETE>(row, above, multiplier, begin, k, best);
            else
                update<4, true, COMPLETE>(row, above, multiplier, begin, k, best);
#pragma unroll 1
            for (int j = begin + (odd + 1) * WIDTH;
                 (COMPLETE || IS_WIDE) && j < begin + count * WIDTH; j += AT_ONCE * WIDTH)
                update<AT_ONCE, false, COMPLETE>(row, above, multiplier, j, k, best);
            if (!COMPLETE && !pivoting.searches && i > k)
                best.value = before;
            best_row = best.value != before ? i : best_row;
        }
        if constexpr (is_complex<T>)
            return {best.value, key_of(best_row, best.column, false)};
        else
            return {fabs(best.value), key_of(best_row, best.column, best.value < 0)};
    }

    // Swaps the pivot to (k, k), and sets l = A[k:, k] / pivot. The four entries where the
    // exchanged rows and columns cross are moved by one thread, so no barrier is needed between the
    // parts.
    TWI_DEVICE void exchange(int k, Candidate best, int width) const {
        const int p = int(best.key >> ROW_SHIFT), q = int(best.key - (Key(p) << ROW_SHIFT)) >> 1;
        const tw::detail::Pivot<T> pivot(best.key & 1 ? -best.largest : best.largest);
        const TileThreads group = tile.group;
        T *top = tile.row(k), *chosen = tile.row(p);
#pragma unroll 1
        for (int i = group.threads - 1 - group.thread; i < tile.n; i += group.threads) {
            if (i == p) // the thread of row k moves its entries
                continue;
            T *from = tile.row(i), *to = i == k ? chosen : from;
            const int place = i == k ? p : i;
            const T left = from[k], right = from[q];
            const T below = i == k ? chosen[k] : 0, value = i == k ? chosen[q] : 0;
            const T multiplier = pivot.multiplier(right);
            to[q] = left;
            to[k] = i >= k ? multiplier : right;
            if (i >= k)
                pivoting.multipliers[place] = multiplier;
            if (i == k) {
                top[q] = below;
                top[k] = value;
            }
        }
#pragma unroll 1
        for (int j = group.thread; j < width; j += group.threads)
            if (j == k ? p == k : j != q)
                tw::detail::swap_if(true, top[j], chosen[j == k ? q : j]);
        if (group.thread >> 1 == group.threads / 4 - 1) { // two threads that have least else to do
            auto *perm = group.thread & 1 ? pivoting.cols : pivoting.rows;
            tw::detail::swap_if(true, perm[k], perm[group.thread & 1 ? q : p]);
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
            const T *above = applies ? tile.row(k - 1) : pivoting.multipliers;
#pragma unroll 1
            while (max(tile.n - k, WARP) << (log_shares + 1) <= tile.group.threads)
                ++log_shares;
            const Candidate own =
                update_and_search<COMPLETE>(k, above, applies, steps.end, log_shares);
            exchange(k, best_in_block(own), width);
            __syncthreads();
        }
    }
};

#endif
