// The R of register_columns.cuh, in shared memory, and substitution with it on columns in
// registers. R = U D, where U has a unit diagonal. The triangle holds I - U, and `reciprocals`
// D^-1.
#ifndef TW_BATCHED_QR_GPU_REGISTER_TRIANGLE_CUH
#define TW_BATCHED_QR_GPU_REGISTER_TRIANGLE_CUH

#include "batched/qr/gpu/register_columns.cuh"

struct TriangleLayout {
    int offset, pitch, reciprocals;
};

// A thread's parts of |R|_F^2 and of log2 (det R)^2.
struct Invariants {
    Real squares;
    float logarithm;
};

template <typename Class> struct RegisterTriangle {
    using Group = RegisterColumns<Class>;
    using Column = typename Group::Column;
    static constexpr int COLS = Class::COLS, OWNERS = Class::OWNERS;
    static constexpr int TOP = Class::maybe_above(Class::N); // the entries that may be in R

    const Group &g;
    const TriangleLayout &layout;
    int n;

    TWI_DEVICE int end() const { return g.layout.front + n; }
    TWI_DEVICE bool is_own(int column) const {
        return unsigned(column - g.layout.front) < unsigned(n);
    }

    TWI_DEVICE Scalar *column_at(int j) const {
        return g.memory + layout.offset + j * layout.pitch;
    }

    // With many parts, most have no row of R.
    TWI_DEVICE bool is_in_r(int i) const {
        return (i + WIDTH) * Class::MOST_PARTS <= Class::N || g.offset_of(i) < g.relative(Class::N);
    }

    TWI_DEVICE void load(const Scalar *column, Column &x, int end) const {
#pragma unroll
        for (int i = 0; i < TOP; i += WIDTH) {
#pragma unroll
            for (int e = 0; e < WIDTH; ++e)
                x[i + e] = 0;
            if (i < end && is_in_r(i))
                g.load(column, x, i, i + WIDTH);
        }
    }

    TWI_DEVICE void store(int slot, const Column &x) const {
#pragma unroll
        for (int i = 0; i < TOP; i += WIDTH)
            if (is_in_r(i))
                g.store(column_at(g.column_of(slot)), x, i, i + WIDTH);
    }

    // R itself, as an output.
    template <int SLOTS>
    TWI_DEVICE void write_r(const Column (&a)[SLOTS], const Real (&unscales)[COLS], Real scale,
                            Scalar fault) const {
#pragma unroll
        for (int j = 0; j < COLS; ++j) {
            Column r;
            g.column_of_r(a, j, unscales[j] * scale, fault, r);
            store(j, r);
        }
    }

    // Writes U and D for the matrix that is scaled as a whole.
    template <int SLOTS>
    TWI_DEVICE Invariants split_diagonal(const Column (&a)[SLOTS], const Real (&unscales)[COLS],
                                         Real scale) const {
        Invariants own = {};
#pragma unroll
        for (int j = 0; j < COLS; ++j) {
            const int column = g.column_of(j);
            const Real beta = g.reflector(is_own(column) ? column : g.layout.front).beta,
                       factor = -tw::detail::reciprocal(beta);
            const Real weight = is_own(column) ? unscales[j] * scale : 0;
            Real squares = g.part == 0 ? beta * beta : 0;
            Column u = {};
#pragma unroll
            for (int i = 0; i < TOP; ++i) {
                if (i >= Class::maybe_above((j + 1) * OWNERS))
                    continue;
                u[i] = g.beside_diagonal(j, i, a[j][i], 0, 0);
                squares = plus_square(squares, u[i]);
                u[i] *= factor;
            }
            store(j, u);
            if (g.part == 0)
                g.memory[layout.reciprocals + column] =
                    is_own(column) ? tw::detail::reciprocal(beta * weight) : 0;
            own.squares = fma(squares * weight, weight, own.squares);
            own.logarithm +=
                g.part == 0 && is_own(column) ? 2 * __log2f(fabsf(float(beta * weight))) : 0;
        }
#pragma unroll
        for (int column = Class::N; column % WIDTH != 0; ++column)
            if (g.is_leader())
                g.memory[layout.reciprocals + column] = 0;
        return own;
    }

    template <int SLOTS> TWI_DEVICE void divide_by_diagonal(Column (&y)[SLOTS]) const {
        Column reciprocals;
        load(g.memory + layout.reciprocals, reciprocals, TOP);
#pragma unroll
        for (int e = 0; e < SLOTS * TOP; ++e)
            y[e / TOP][e % TOP] *= real_part(reciprocals[e % TOP]);
    }

    // Y = R^-1 Y. Where Y is upper triangular, steps pass over some of its slots.
    template <bool IS_TRIANGULAR, int SLOTS>
    TWI_DEVICE void substitute_back(Column (&y)[SLOTS]) const {
#pragma unroll
        for (int top = TOP - WIDTH; top >= 0; top -= WIDTH) {
            const int live = IS_TRIANGULAR ? top * Class::FEWEST_PARTS / OWNERS : 0,
                      row = g.offset_of(top);
#pragma unroll 1
            for (int source = min(g.parts, (end() - row + WIDTH - 1) / WIDTH) - 1; source >= 0;
                 --source)
#pragma unroll
                for (int e = WIDTH - 1; e >= 0; --e) {
                    if (Class::N % WIDTH != 0 && row + source * WIDTH + e >= Class::N)
                        continue;
                    Column u;
                    Scalar known[SLOTS];
                    load(column_at(row + source * WIDTH + e), u, top + WIDTH);
#pragma unroll
                    for (int j = 0; j < SLOTS; ++j)
                        if (j >= live)
                            known[j] = Class::MOST_PARTS == 1
                                           ? y[j][top + e]
                                           : __shfl_sync(ALL_LANES, y[j][top + e], source, g.parts);
                    Group::add_multiples(u, 0, top + WIDTH, y, live, known);
                }
        }
        divide_by_diagonal(y);
    }

    // Y = R^-H Y
    template <int SLOTS> TWI_DEVICE void substitute_forward(Column (&y)[SLOTS]) const {
        divide_by_diagonal(y);
#pragma unroll
        for (int top = 0; top < TOP; top += WIDTH) {
            const int row = g.offset_of(top);
#pragma unroll 1
            for (int target = 0; target < g.parts && row + target * WIDTH < end(); ++target)
#pragma unroll
                for (int e = 0; e < WIDTH; ++e) {
                    if (Class::N % WIDTH != 0 && row + target * WIDTH + e >= Class::N)
                        continue;
                    Column u;
                    Scalar sums[SLOTS] = {};
                    load(column_at(row + target * WIDTH + e), u, top + WIDTH);
                    Group::add_products(u, 0, top + WIDTH, y, 0, sums);
                    g.sum_parts(sums);
#pragma unroll
                    for (int j = 0; j < SLOTS; ++j)
                        y[j][top + e] = fma(sums[j], Real(g.part == target), y[j][top + e]);
                }
        }
    }

    // Whether no singular value is within twice the tolerance. With S = |R|_F^2, the least has a
    // square of at least (det R)^2 / (S / (n - 1))^(n - 1). Where that is too little, R^-1 decides,
    // as in algorithm.h.
    TWI_DEVICE bool has_full_rank(Invariants own, Real tolerance, bool is_needed) const {
        const auto sum = [](auto x, auto y) { return x + y; };
        const Real squares = g.join_group(own.squares, sum);
        const float of_squares = __log2f(float(squares));
        const float least = g.join_group(own.logarithm, sum) -
                            float(n - 1) * (of_squares - __log2f(float(max(n - 1, 1))));
        const bool is_clear =
            least - of_squares > 2 + 2 * __log2f(fmaxf(float(tolerance), 0x1p-60F));
        if (__all_sync(ALL_LANES, is_clear || !is_needed))
            return is_clear;
        Column y[COLS];
#pragma unroll
        for (int e = 0; e < COLS * TOP; ++e)
            y[e / TOP][e % TOP] = g.beside_diagonal(e / TOP, e % TOP, 0, tolerance, 0);
        substitute_back<true>(y);
        Real inverse_squares = 0;
#pragma unroll
        for (int e = 0; e < COLS * TOP; ++e)
            if (e % TOP < Class::maybe_above((e / TOP + 1) * OWNERS))
                inverse_squares = plus_square(inverse_squares, y[e / TOP][e % TOP]);
        return (squares * g.join_group(inverse_squares, sum) < Real(0.25)) | is_clear;
    }
};

#endif
