// Where a pass of substitution finds its triangle and right-hand sides, and puts its solutions.
#ifndef TW_BATCHED_TRIANGULAR_GPU_SUBSTITUTION_PLACES_CUH
#define TW_BATCHED_TRIANGULAR_GPU_SUBSTITUTION_PLACES_CUH

#include "batched/gpu/tile_loaders.cuh"
#include "batched/triangular/gpu/large_substitution.h"

// An entry of B or X is at the sum of its row's and its column's offset. For the identity, those
// are indices that are equal on the diagonal. Its rows are not permuted, but the columns of X are,
// so that forward substitution may skip the zeros above that diagonal.
struct SubstitutionPlaces {
    const twi_substitution &pass;
    int m;
    bool has_failed; // and then the permutations may be none

    TWI_DEVICE SubstitutionPlaces(const twi_substitution &pass, int m)
        : pass(pass), m(m), has_failed(pass.statuses[m] != 0) {}

    // The unknown that the pass finds at step i.
    TWI_DEVICE int unknown(int i) const { return pass.is_reversed ? pass.n - 1 - i : i; }

    TWI_DEVICE int64_t permuted(const twi_operand &permutation, int64_t i) const {
        return permutation.data && !has_failed ? matrix_of<int32_t>(permutation, m)[i] : i;
    }

    TWI_DEVICE int64_t row_of_b(int i) const {
        return pass.b.data ? permuted(pass.rows, unknown(i)) * pass.b.row_stride : unknown(i);
    }

    TWI_DEVICE int64_t row_of_x(int i) const {
        return permuted(pass.cols, unknown(i)) * pass.x.row_stride;
    }

    TWI_DEVICE int64_t column_of(const twi_operand &operand, int c) const {
        const int64_t number = pass.first_column + c,
                      system = number < pass.k ? 0 : number / pass.k,
                      column = number - system * pass.k;
        if (!operand.data)
            return column;
        return (m + system) * operand.batch_stride +
               (pass.b.data ? column : permuted(pass.rows, column)) * operand.col_stride;
    }

    TWI_DEVICE Scalar load(int64_t row, int64_t column) const {
        return pass.b.data ? static_cast<Scalar *>(pass.b.data)[row + column]
                           : Scalar(row == column);
    }

    TWI_DEVICE void store(int64_t row, int64_t column, Scalar value) const {
        static_cast<Scalar *>(pass.x.data)[row + column] =
            has_failed ? not_a_number<Scalar>() : conjugate_if(pass.conjugates_out, value);
    }

    // The tiles of T in that row of tiles, from that one on.
    TWI_DEVICE StridedLoader tiles_from(int row, int first) const {
        const twi_operand &t = pass.t;
        return {matrix_of<Scalar>(t, m) + TILE * (row * t.row_stride + first * t.col_stride),
                t.row_stride, t.col_stride, pass.n - row * TILE, pass.n - first * TILE};
    }
};

#endif
