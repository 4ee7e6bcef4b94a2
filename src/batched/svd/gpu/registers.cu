// SVDs with the rows of a matrix in registers; see registers.cuh. While side 0 reduces A, side 1
// keeps A^H, so that no product with a reflector needs a sum across lanes.
#include "batched/orthogonal/gpu/registers.cuh"
#include "batched/svd/algorithm.h"

namespace {

struct Svd {
    static constexpr int SIDES = 2, WARPS = MOST_WARPS,
                         LARGEST_FOR_VALUES =
                             TWI_BITS == 32 ? (TWI_COMPLEX ? 20 : 28) : (TWI_COMPLEX ? 12 : 16);

    template <typename Matrix> static TWI_DEVICE void load(Matrix &a, const SharedArrays &shared) {
        const tile given = tile_of(shared.memory, shared.s.a);
        const bool transposes = shared.side;
        const int rows = transposes ? given.cols : given.rows, down = transposes ? given.pitch : 1;
        const int cols = transposes ? given.rows : given.cols, along = transposes ? 1 : given.pitch;
        a.fill([&](int i, int j) {
            return i < rows && j < cols ? conjugate_if(transposes, given.data[i * down + j * along])
                                        : 0;
        });
    }

    // Steps FIRST to `end` of bidiagonalize, each in two turns. The side whose row k gives v finds
    // y = -tau A v, and adds y v^H, while the other adds v y^H.
    template <int FIRST, typename Matrix>
    static TWI_DEVICE void reduce(Matrix &a, const SharedArrays &shared, int end) {
        const storage &s = shared.s;
        number *memory = shared.memory;
        element *work = elements_at(memory + s.work), *taus = elements_at(memory + s.taus);
#pragma unroll 1
        for (int turn = 2 * FIRST; turn < min(2 * end, 2 * s.a.cols - 1); ++turn) {
            const int k = turn / 2, is_right = turn % 2, pivot = k + is_right;
            const bool leads = shared.side != is_right;
            element *column = column_of(tile_of(memory, is_right ? s.v : s.a), pivot);
            typename Matrix::Column v, y;
            a.template share_row<FIRST>(leads, k, column);
            const reflector h = a.template find_reflector<FIRST>(leads, column, pivot,
                                                                 is_right ? s.a.cols : s.a.rows, v);
            if (shared.is_leader) {
                memory[(is_right ? s.e : s.d) + k] = h.beta;
                taus[is_right * Matrix::SIZE + pivot] = h.tau;
            }
            a.template multiply<FIRST, FIRST>(-h.tau, column, y);
            if (leads)
                a.template store<FIRST>(y, work);
            __syncwarp();
#pragma unroll
            for (int r = FIRST / Matrix::SHARERS; r < Matrix::ROWS; ++r)
                y[r] = choose_element(leads, y[r], v[r]);
            a.template add<FIRST, FIRST>(y, leads ? column : work);
        }
    }

    // The sides go in step, so V gets a first reflector that is the identity.
    template <typename Matrix>
    static TWI_DEVICE void form_product(Matrix &q, const SharedArrays &shared, tile reflectors) {
        element *taus = elements_at(shared.memory + shared.s.taus) + shared.side * Matrix::SIZE;
        if (shared.side)
            q.template store<0>({}, reflectors.data);
        if (shared.side && q.lane == 0)
            taus[0] = 0;
        __syncwarp();
        q.reflect(reflectors, taus, 0,
                  min(shared.s.a.cols, shared.s.a.rows + 1 - SHORTEST_REFLECTOR));
    }
};

#if TWI_COMPLEX && TWI_BITS == 32
using Kernel =
    RegistersKernel<Svd, SizeClass<8, 1>, SizeClass<12, 2>, SizeClass<16, 4>, SizeClass<20, 4>,
                    SizeClass<24, 8>, SizeClass<28, 8>, SizeClass<32, 16>>;
#elif TWI_COMPLEX
using Kernel =
    RegistersKernel<Svd, SizeClass<8, 2>, SizeClass<10, 2>, SizeClass<12, 4>, SizeClass<16, 8>>;
#elif TWI_BITS == 32
using Kernel =
    RegistersKernel<Svd, SizeClass<8, 1>, SizeClass<12, 2>, SizeClass<16, 2>, SizeClass<24, 4>,
                    SizeClass<28, 4>, SizeClass<32, 8>, SizeClass<40, 8>, SizeClass<48, 16>>;
#else
using Kernel =
    RegistersKernel<Svd, SizeClass<8, 1>, SizeClass<12, 2>, SizeClass<14, 2>, SizeClass<16, 4>,
                    SizeClass<24, 8>, SizeClass<26, 8>, SizeClass<28, 8>, SizeClass<32, 16>>;
#endif

} // namespace

TWI_DEFINE_KERNEL(twi_svd_registers) = Kernel::KERNEL;
