// Right-looking LU with partial pivoting of a warp's row-interleaved matrices, a panel at a time.
// After each panel the lanes reload the rows in pivot order, so that the pivot rows are in known
// registers, and U12 = L11^-1 A12 and A22 -= L21 U12 broadcast them without any selects.
#ifndef TW_BATCHED_LU_GPU_INTERLEAVED_PANELS_CUH
#define TW_BATCHED_LU_GPU_INTERLEAVED_PANELS_CUH

#include <type_traits>

#include "batched/gpu/row_interleaved.cuh"
#include "batched/lu/gpu/group_panel.cuh"

// Each row has a payload, which is swapped with it. In a solve that is its entry of b, which is
// eliminated too, and L is left with its rows unswapped. Otherwise it is the row's original index.
template <typename T, int G, int N, bool SOLVES> struct RowInterleavedPanels {
    using Layout = RowInterleavedLayout<T, N, G>;
    using Payload = std::conditional_t<SOLVES, T, int>;
    static constexpr int COUNT = Layout::COUNT, PITCH = Layout::PITCH, ROW = Layout::ROW;
    static constexpr int MOST_PADDING = 3, WIDEST = G == 4 ? 4 : 8, CHUNK = 2 * Layout::WIDTH;

    // One for each line, in its spare vector if it has one. Where a payload fills that, the sources
    // follow the matrices.
    struct alignas(sizeof(Payload) == 4 ? 8 : 16) SwapRecord {
        Payload payload;
        unsigned source; // the address of the line that belongs here
    };
    static constexpr bool IS_SPLIT = sizeof(Payload) == 16;
    static constexpr int MATRIX_BYTES = sizeof(T) * N * ROW;
    static constexpr int RECORDS_OFFSET = PITCH > N ? sizeof(T) * N : MATRIX_BYTES;
    static constexpr int RECORD_PITCH = PITCH > N ? sizeof(T) * PITCH : sizeof(SwapRecord);
    static constexpr int SHARED_BYTES = MATRIX_BYTES + N * COUNT *
                                                           (IS_SPLIT    ? sizeof(unsigned)
                                                            : PITCH > N ? 0
                                                                        : sizeof(SwapRecord));

    // Addresses are 32-bit numbers here, so that the sign of a finished row's key overflows away.
    unsigned shared;
    int lane, padding;
    bool searches; // for pivots

    template <typename U> static TWI_DEVICE U *at(unsigned address) {
        return static_cast<U *>(__cvta_shared_to_generic(address));
    }

    TWI_DEVICE unsigned address_of(unsigned line) const {
        return shared + line * unsigned(sizeof(T) * PITCH);
    }

    TWI_DEVICE unsigned record_address(unsigned line) const {
        return shared + RECORDS_OFFSET + line * unsigned(RECORD_PITCH);
    }

    TWI_DEVICE Payload &payload_of(unsigned line) const {
        return *at<Payload>(record_address(line));
    }

    // Volatile, or CUDA 13.0 compiles for ever.
    TWI_DEVICE volatile unsigned &split_source(unsigned line) const {
        return *at<unsigned>(shared + MATRIX_BYTES + line * 4);
    }

    TWI_DEVICE SwapRecord swap_record(unsigned line) const {
        if constexpr (IS_SPLIT)
            return {payload_of(line), split_source(line)};
        else
            return *at<SwapRecord>(record_address(line));
    }

    TWI_DEVICE void set_swap_record(unsigned line, Payload payload, unsigned source) const {
        if constexpr (IS_SPLIT)
            payload_of(line) = payload, split_source(line) = source;
        else
            *at<SwapRecord>(record_address(line)) = {payload, source};
    }

    static constexpr TWI_ANYWHERE int slots_for(int rows) { return (rows + G - 1) / G; }

    // The columns from TOP, and the rows from there down. A panel narrower than WIDEST comes first.
    template <int TOP> struct Stage {
        static constexpr int HEIGHT = N - TOP, R = slots_for(HEIGHT);
        static constexpr int C = (HEIGHT - 1) % WIDEST + 1;

        const RowInterleavedPanels &all;
        int member;
        GroupPanel<T, G, R, C> panel;
        Payload payload[R];
        const T *source[R];

        TWI_DEVICE bool has_row(int r) const {
            return (r + 1) * G <= HEIGHT || r * G + member < HEIGHT;
        }

        TWI_DEVICE bool is_padding(int k) const {
            return TOP == 0 && k < MOST_PADDING && k < all.padding;
        }

        // An idle lane repeats a row, which therefore cannot beat the pivot.
        TWI_DEVICE unsigned line(int r) const {
            return has_row(r) ? TOP * COUNT + r * WARP + all.lane
                              : (N - 1) * COUNT + all.lane % unsigned(COUNT);
        }

        TWI_DEVICE T *row(int r) const { return at<T>(all.address_of(line(r))); }

        // Leaves the panel, and the swap records, in pivot order.
        TWI_DEVICE void factor() {
            const unsigned own = all.lane % unsigned(COUNT);
            panel.corner = at<T>(all.address_of(TOP * COUNT + own)) + TOP;
            panel.pitch = ROW;
            panel.keys.low = COUNT - 1 - own;
            panel.keys.searches = all.searches;
#pragma unroll
            for (int r = 0; r < R; ++r) {
                const bool unused = r == 0 && is_padding(member);
                load_vec16<C>(row(r) + TOP, panel.entry[r]);
                panel.keys.start(r, r * G + member, has_row(r) && !unused);
#pragma unroll
                for (int j = 0; j < C; ++j) // junk would send every search round again
                    panel.entry[r][j] = unused ? 0 : panel.entry[r][j];
            }
            panel.factor([&](int k) { return !is_padding(k) && k + 1 < HEIGHT; });
#pragma unroll
            for (int r = 0; r < R; ++r) {
                const unsigned place = TOP * COUNT + panel.keys.MASK - unsigned(panel.keys.of[r]);
                if (panel.keys.remains(r))
                    store_vec16<C>(at<T>(all.address_of(place)) + TOP, panel.entry[r]);
                if (has_row(r))
                    all.set_swap_record(place, payload[r], all.address_of(line(r)));
            }
            __syncwarp();
        }

        TWI_DEVICE void reload_in_pivot_order() {
            // Opaque, or the tests of a member are kept from panel to panel and spill.
            member = G > 4 ? __shfl_xor_sync(ALL_LANES, member, 0) : member;
#pragma unroll
            for (int r = 0; r < R; ++r) {
                const SwapRecord record = all.swap_record(line(r));
                payload[r] = record.payload;
                source[r] = at<T>(record.source);
            }
#pragma unroll
            for (int r = 0; r < R; ++r)
                load_vec16<C>(row(r) + TOP, panel.entry[r]);
        }

        template <int COLUMNS> TWI_DEVICE void subtract(T (&x)[R][COLUMNS]) const {
#pragma unroll
            for (int k = 0; k < C; ++k) {
                if (is_padding(k) || k + 1 == HEIGHT)
                    continue;
                T above[COLUMNS];
#pragma unroll
                for (int j = 0; j < COLUMNS; ++j)
                    above[j] = Alternating<G>::from(x[k / G][j], k % G);
#pragma unroll
                for (int r = (k + 1) / G; r < R; ++r)
                    if (r * G > k || member > k - r * G)
#pragma unroll
                        for (int j = 0; j < COLUMNS; ++j)
                            x[r][j] = fma(-panel.entry[r][k], above[j], x[r][j]);
            }
        }

        // Applies the row swaps to some columns (laswp), and updates them if they follow the panel.
        template <int COLUMNS, bool UPDATES, bool WITH_PAYLOAD = false>
        TWI_DEVICE void rearrange(int first) {
            T x[R][COLUMNS + WITH_PAYLOAD];
#pragma unroll
            for (int r = 0; r < R; ++r) {
                load_vec16<COLUMNS>(source[r] + first, x[r]);
                if constexpr (WITH_PAYLOAD)
                    x[r][COLUMNS] = payload[r];
            }
            if constexpr (UPDATES)
                subtract(x);
            __syncwarp();
#pragma unroll
            for (int r = 0; r < R; ++r) {
                if (has_row(r))
                    store_vec16<COLUMNS>(row(r) + first, x[r]);
                if constexpr (WITH_PAYLOAD)
                    payload[r] = x[r][COLUMNS];
            }
        }

        // The loops are rolled for the instruction cache. The next panel's columns come last, and
        // so stay in the registers.
        TWI_DEVICE void update() {
            constexpr int NEAREST = HEIGHT > C ? (HEIGHT - C - 1) % CHUNK + 1 : 0;
#pragma unroll 1
            for (int j = 0; !SOLVES && j < TOP; j += 4)
                rearrange<4, false>(j);
#pragma unroll 1
            for (int j = TOP + C + NEAREST; j < N; j += CHUNK)
                rearrange<CHUNK, true>(j);
            if constexpr (NEAREST > 0 || SOLVES)
                rearrange<NEAREST, true, SOLVES>(TOP + C);
        }

        // Unless the panel fills whole slots, the next one finds the rows in other lanes. Row
        // numbers are stored again although they are unchanged: without that, CUDA 13.0 compiles
        // for ever.
        TWI_DEVICE void next_panel() const {
            constexpr bool LANES_CHANGE = C % G != 0;
#pragma unroll
            for (int r = 0; r < R; ++r)
                if (has_row(r) && (LANES_CHANGE || r * G < C))
                    all.payload_of(line(r)) = payload[r];
            if (LANES_CHANGE || C == HEIGHT)
                __syncwarp();
            if constexpr (C < HEIGHT) {
                Stage<TOP + C> next = {all, all.member()};
#pragma unroll
                for (int r = 0; r < slots_for(HEIGHT - C); ++r)
                    next.payload[r] =
                        LANES_CHANGE ? all.payload_of(next.line(r)) : payload[r + C / G];
                next.eliminate();
            }
        }

        TWI_DEVICE void eliminate() {
            factor();
            reload_in_pivot_order();
            update();
            next_panel();
        }
    };

    TWI_DEVICE int member() const { return lane / unsigned(COUNT); }
};

#endif
