// Eigenvalues with the rows of a matrix in registers; see registers.cuh.
#include "batched/eigh/algorithm.h"
#include "batched/orthogonal/gpu/registers.cuh"

namespace {

struct Eigh {
    static constexpr int SIDES = 1, WARPS = 2, LARGEST_FOR_VALUES = 40;

    template <typename Matrix> static TWI_DEVICE void load(Matrix &a, const SharedArrays &shared) {
        const tile given = tile_of(shared.memory, shared.s.a);
        a.fill([&](int i, int j) {
            const element x =
                max(i, j) < given.cols ? given.data[min(i, j) * given.pitch + max(i, j)] : 0;
            return element_of(real_part(x), i == j  ? 0
                                            : i < j ? -imaginary_part(x)
                                                    : imaginary_part(x));
        });
    }

    // Steps FIRST to `end` of tridiagonalize. The conjugate of row k stands for column k.
    template <int FIRST, typename Matrix>
    static TWI_DEVICE void reduce(Matrix &a, const SharedArrays &shared, int end) {
        const storage &s = shared.s;
        number *memory = shared.memory;
        element *work = elements_at(memory + s.work), *taus = elements_at(memory + s.taus);
#pragma unroll 1
        for (int k = FIRST; k < end; ++k) {
            element *column = column_of(tile_of(memory, s.a), k), along = 0;
            typename Matrix::Column v, w;
            a.template share_row<FIRST>(true, k, column);
            const number diagonal = real_part(column[k]);
            const reflector h = a.template find_reflector<FIRST>(true, column, k + 1, s.a.rows, v);
            if (shared.is_leader)
                memory[s.d + k] = diagonal, memory[s.e + k] = h.beta, taus[k] = h.tau;
            if (k + 2 >= s.a.rows)
                continue;
            a.template multiply<FIRST, FIRST>(-h.tau, column, w);
#pragma unroll
            for (int r = FIRST / Matrix::SHARERS; r < Matrix::ROWS; ++r)
                along = fma(v[r], conjugate(w[r]), along);
            along = number(-0.5) * h.tau * sum_across(Matrix::SHARERS, along);
#pragma unroll
            for (int r = FIRST / Matrix::SHARERS; r < Matrix::ROWS; ++r)
                w[r] = fma(real_part(along), v[r], w[r]);
            a.template store<FIRST>(w, work);
            __syncwarp();
            a.template add<FIRST, FIRST>(w, column);
            a.template add<FIRST, FIRST>(v, work);
        }
    }

    template <typename Matrix>
    static TWI_DEVICE void form_product(Matrix &q, const SharedArrays &shared, tile reflectors) {
        q.reflect(reflectors, elements_at(shared.memory + shared.s.taus) - 1, 1,
                  reflectors.rows + 1 - SHORTEST_REFLECTOR);
    }
};

#if TWI_COMPLEX && TWI_BITS == 32
using Kernel = RegistersKernel<Eigh, SizeClass<12, 2>, SizeClass<16, 4>, SizeClass<20, 4>,
                               SizeClass<24, 8>, SizeClass<28, 8>, SizeClass<32, 16>>;
#elif TWI_COMPLEX
using Kernel = RegistersKernel<Eigh, SizeClass<8, 2>, SizeClass<12, 4>, SizeClass<16, 8>,
                               SizeClass<18, 8>, SizeClass<24, 16>, SizeClass<32, 32>>;
#elif TWI_BITS == 32
using Kernel =
    RegistersKernel<Eigh, SizeClass<16, 2>, SizeClass<20, 4>, SizeClass<24, 4>, SizeClass<28, 4>,
                    SizeClass<32, 8>, SizeClass<40, 8>, SizeClass<48, 16>, SizeClass<64, 32>>;
#else
using Kernel = RegistersKernel<Eigh, SizeClass<12, 2>, SizeClass<14, 2>, SizeClass<16, 4>,
                               SizeClass<24, 8>, SizeClass<26, 8>, SizeClass<32, 16>>;
#endif

} // namespace

TWI_DEFINE_KERNEL(twi_eigh_registers) = Kernel::KERNEL;
