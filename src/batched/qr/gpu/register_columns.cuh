// Householder QR of a matrix that a group of threads holds in registers; see size_class.cuh. A
// step passes one column through shared memory, and sums over the parts by shuffles. Columns are
// scaled and reflected as in tilework/qr.cuh.
#ifndef TW_BATCHED_QR_GPU_REGISTER_COLUMNS_CUH
#define TW_BATCHED_QR_GPU_REGISTER_COLUMNS_CUH

#include "batched/qr/gpu/size_class.cuh"
#include "tilework/qr.cuh"

using Reflector = tw::detail::Householder<Scalar>;
using Scaling = tw::detail::Scaling<Real>;

template <typename Class> struct RegisterColumns {
    static constexpr int ROWS = Class::ROWS, COLS = Class::COLS, OWNERS = Class::OWNERS;
    using Column = Scalar[ROWS];

    const GroupLayout &layout;
    int parts, part, owner, group;
    Scalar *block_memory, *memory;

    TWI_DEVICE explicit RegisterColumns(const GroupLayout &layout)
        : layout(layout),
          parts(Class::FEWEST_PARTS == Class::MOST_PARTS ? Class::MOST_PARTS : layout.parts) {
        const int thread = int(threadIdx.x), owners_before = thread >> (__ffs(parts) - 1);
        part = thread & (parts - 1);
        owner = owners_before % OWNERS;
        group = owners_before / OWNERS;
        block_memory = shared_memory<Scalar>();
        memory = block_memory + group * layout.stride();
    }

    TWI_DEVICE bool is_leader() const { return part == 0 && owner == 0; }
    TWI_DEVICE int column_of(int slot) const { return slot * OWNERS + owner; }
    TWI_DEVICE Scalar *tile_column(int j) const { return memory + j * layout.pitch; }

    // Reflectors are 4 numbers apart, so that one is stored in whole vectors.
    TWI_DEVICE Reflector &reflector(int k) const {
        return *reinterpret_cast<Reflector *>(memory + layout.reflectors + 4 * k);
    }

    // Entry i's row, less that of entry 0, and a row counted in the same way.
    TWI_DEVICE int offset_of(int i) const { return i / WIDTH * WIDTH * parts + i % WIDTH; }
    TWI_DEVICE int relative(int row) const { return row - part * WIDTH; }

    TWI_DEVICE void barrier() const {
        if constexpr (Class::MOST_THREADS > WARP)
            __syncthreads();
        else
            __syncwarp();
    }

    TWI_DEVICE void load(const Scalar *column, Column &x, int first = 0, int end = ROWS) const {
#pragma unroll
        for (int i = 0; i < ROWS; i += WIDTH)
            if (i >= first && i < end)
                load_vec16<WIDTH>(column + part * WIDTH + offset_of(i), x + i);
    }

    TWI_DEVICE void store(Scalar *column, const Column &x, int first = 0, int end = ROWS) const {
#pragma unroll
        for (int i = 0; i < ROWS; i += WIDTH)
            if (i >= first && i < end)
                store_vec16<WIDTH>(column + part * WIDTH + offset_of(i), x + i);
    }

    // Joins values[first:] over the parts, which all get the same bits.
    template <typename T, int COUNT, typename Join>
    TWI_DEVICE void join_parts(T (&values)[COUNT], int first, Join join) const {
        const auto exchange = [&](int distance) {
#pragma unroll
            for (int j = 0; j < COUNT; ++j)
                if (j >= first)
                    values[j] = join(values[j], __shfl_xor_sync(ALL_LANES, values[j], distance));
        };
#pragma unroll
        for (int distance = 1; distance < Class::FEWEST_PARTS; distance *= 2)
            exchange(distance);
#pragma unroll 1
        for (int distance = Class::FEWEST_PARTS; distance < parts; distance *= 2)
            exchange(distance);
    }

    template <int COUNT> TWI_DEVICE void sum_parts(Scalar (&values)[COUNT], int first = 0) const {
        join_parts(values, first, [](Scalar x, Scalar y) { return x + y; });
    }

    template <typename T, typename Join> TWI_DEVICE T join_group(T value, Join join) const {
        const int lanes = parts * OWNERS;
#pragma unroll
        for (int distance = 1; distance < min(Class::MOST_PARTS * OWNERS, WARP); distance *= 2)
            if (distance < lanes)
                value = join(value, __shfl_xor_sync(ALL_LANES, value, distance));
        if (Class::MOST_THREADS > WARP && lanes > WARP) {
            T *scratch = reinterpret_cast<T *>(memory + layout.scratch);
            __syncthreads();
            if (threadIdx.x % WARP == 0)
                scratch[threadIdx.x / WARP] = value;
            __syncthreads();
            value = scratch[0];
#pragma unroll 1
            for (int warp = 1; warp < lanes / WARP; ++warp)
                value = join(value, scratch[warp]);
        }
        return value;
    }

    // Zeroes all but so many rows after the padding.
    TWI_DEVICE void truncate(Column &x, int rows) const {
#pragma unroll
        for (int i = 0; i < ROWS; ++i)
            x[i] = unsigned(offset_of(i) - relative(layout.front)) < unsigned(rows) ? x[i] : 0;
    }

    // Scales a column by a power of two, and returns the word of its largest exponent.
    TWI_DEVICE int normalize(Column &x, bool conjugates = false) const {
        int word[1] = {0};
        const auto include = [&](Real part) {
            if constexpr (TWI_BITS == 32) // one instruction, which keeps a NaN
                asm("max.NaN.f32 %0, %0, %1;"
                    : "+f"(reinterpret_cast<float &>(word[0]))
                    : "f"(fabsf(float(part))));
            else
                word[0] = max(word[0], tw::detail::high_word(part) & INT_MAX);
        };
#pragma unroll
        for (int i = 0; i < ROWS; ++i) {
            include(real_part(x[i]));
            if constexpr (TWI_COMPLEX)
                include(imaginary_part(x[i]));
        }
        join_parts(word, 0, [](int a, int b) { return max(a, b); });
        const Real scale = Scaling(word[0]).scale;
#pragma unroll
        for (int i = 0; i < ROWS; ++i)
            x[i] = conjugate_if(conjugates, x[i] * scale);
        return word[0];
    }

    // Reads the tile's m by n matrix or its conjugate, normalized, and returns the scaling of the
    // whole.
    template <int SLOTS>
    TWI_DEVICE Scaling read(Column (&a)[SLOTS], int m, int n, bool conjugates,
                            Real (&unscales)[COLS]) const {
        int largest = 0;
#pragma unroll
        for (int j = 0; j < COLS; ++j) {
            load(tile_column(column_of(j)), a[j]);
            if (m < ROWS * parts || n < (j + 1) * OWNERS) // which covers any padding in front
                truncate(a[j], unsigned(column_of(j) - layout.front) < unsigned(n) ? m : 0);
            const int word = normalize(a[j], conjugates);
            unscales[j] = Scaling(word).unscale;
            largest = max(largest, word);
        }
        return Scaling(join_group(largest, [](int x, int y) { return max(x, y); }));
    }

    // sums[j] += v[first:end]^H a[j], from the bottom, so that zeros at the top change no bit.
    template <int SLOTS>
    static TWI_DEVICE void add_products(const Column &v, int first, int end,
                                        const Column (&a)[SLOTS], int first_slot,
                                        Scalar (&sums)[SLOTS]) {
#pragma unroll
        for (int i = ROWS - 1; i >= 0; --i)
#pragma unroll
            for (int j = 0; j < SLOTS; ++j)
                if (i >= first && i < end && j >= first_slot)
                    sums[j] = fma(conjugate(v[i]), a[j][i], sums[j]);
    }

    // a[j] += weights[j] v[first:end]
    template <int SLOTS>
    static TWI_DEVICE void add_multiples(const Column &v, int first, int end, Column (&a)[SLOTS],
                                         int first_slot, const Scalar (&weights)[SLOTS]) {
#pragma unroll
        for (int j = 0; j < SLOTS; ++j)
#pragma unroll
            for (int i = 0; i < ROWS; ++i)
                if (i >= first && i < end && j >= first_slot)
                    a[j][i] = fma(weights[j], v[i], a[j][i]);
    }

    // Makes the reflectors from FIRST to `end` that follow the padding, and applies them to the
    // later columns and slots.
    template <int FIRST = 0, int SLOTS> TWI_DEVICE void factor(Column (&a)[SLOTS], int end) const {
        constexpr int SLOT = FIRST / OWNERS, LIVE = SLOT + (OWNERS == 1);
        constexpr int TOP = Class::surely_above(FIRST),
                      MASKED = Class::maybe_above(FIRST + Class::STAGE);
#pragma unroll 1
        for (int k = max(FIRST, layout.front); k < end && k < FIRST + Class::STAGE; ++k) {
            const int pivot = relative(OWNERS == 1 ? FIRST : k), source = k - SLOT * OWNERS;
            Column v;
            Scalar column[2] = {}, sums[SLOTS] = {}; // alpha, and the squares below it
            if constexpr (OWNERS > 1) {
                if (owner == source)
                    store(tile_column(k), a[SLOT], TOP);
                barrier();
                load(tile_column(k), v, TOP);
                column[0] = tile_column(k)[k];
            }
            Real squares[2] = {};
#pragma unroll
            for (int i = ROWS - 1; i >= TOP; --i) {
                v[i] = OWNERS == 1 ? a[SLOT][i] : v[i];
                column[0] = OWNERS == 1 && i < MASKED && offset_of(i) == pivot ? v[i] : column[0];
                v[i] = i >= MASKED || offset_of(i) > pivot ? v[i] : 0;
                squares[i % 2] = plus_square(squares[i % 2], v[i]);
            }
            column[1] = squares[0] + squares[1];
            add_products(v, MASKED, ROWS, a, LIVE, sums);
            sum_parts(column, OWNERS > 1);
            const Reflector h(column[0], real_part(column[1]));
            const Scalar record[4] = {h.weight, h.head, h.beta, h.beta};
            if (is_leader())
                store_vec16<4>(&reflector(k).weight, record);
#pragma unroll
            for (int i = TOP; i < MASKED; ++i)
                v[i] = offset_of(i) == pivot ? h.head : v[i];
            add_products(v, TOP, MASKED, a, LIVE, sums);
            sum_parts(sums, LIVE);
#pragma unroll
            for (int j = LIVE; j < SLOTS; ++j)
                sums[j] = j > SLOT || owner > source ? sums[j] * h.weight : 0;
            add_multiples(v, TOP, ROWS, a, LIVE, sums);
            if (Class::STAGE == 1)
                break;
        }
        if constexpr (FIRST + Class::STAGE < Class::N)
            factor<FIRST + Class::STAGE>(a, end);
    }

    // Entry i of a slot's column: one of three, by where it lies beside the diagonal.
    TWI_DEVICE Scalar beside_diagonal(int slot, int i, Scalar above, Scalar on,
                                      Scalar below) const {
        const int diagonal = relative(column_of(slot));
        return i < Class::surely_above(slot * OWNERS)         ? above
               : i >= Class::maybe_above((slot + 1) * OWNERS) ? below
               : offset_of(i) < diagonal                      ? above
               : offset_of(i) == diagonal                     ? on
                                                              : below;
    }

    // The entries of a slot's column that may be in R. `fault` is 0 or NaN.
    template <int SLOTS>
    TWI_DEVICE void column_of_r(const Column (&a)[SLOTS], int slot, Real unscale, Scalar fault,
                                Column &r) const {
        const Scalar beta = reflector(column_of(slot)).beta;
#pragma unroll
        for (int i = 0; i < Class::maybe_above(Class::N); ++i)
            r[i] = beside_diagonal(slot, i, fma(a[slot][i], unscale, fault),
                                   fma(beta, unscale, fault), fault);
    }

    // Leaves the reflectors in the tile, with zeros above them.
    template <int SLOTS> TWI_DEVICE void write_reflectors(const Column (&a)[SLOTS]) const {
#pragma unroll
        for (int j = 0; j < COLS; ++j) {
            const Scalar head = reflector(column_of(j)).head;
            Column v;
#pragma unroll
            for (int i = 0; i < ROWS; ++i)
                v[i] = beside_diagonal(j, i, 0, head, a[j][i]);
            store(tile_column(column_of(j)), v);
        }
    }

    // y[first_slot:] = H_k y[first_slot:], or H_k^H for H_k, where the reflector's entries before
    // `top` are zero.
    template <int SLOTS>
    TWI_DEVICE void reflect(int k, bool is_adjoint, int top, Column (&y)[SLOTS],
                            int first_slot) const {
        const Scalar weight = conjugate_if(!is_adjoint, reflector(k).weight);
        Scalar sums[SLOTS] = {};
        Column v;
        load(tile_column(k), v, top);
        add_products(v, top, ROWS, y, first_slot, sums);
        sum_parts(sums, first_slot);
#pragma unroll
        for (int j = 0; j < SLOTS; ++j)
            sums[j] *= weight;
        add_multiples(v, top, ROWS, y, first_slot, sums);
    }

    // Column j of the identity, after the padding.
    TWI_DEVICE void set_unit(Column &x, int j) const {
#pragma unroll
        for (int i = 0; i < ROWS; ++i)
            x[i] = i < Class::maybe_above(Class::N) && offset_of(i) == relative(layout.front + j)
                       ? Real(1)
                       : Real(0);
    }
};

#endif
