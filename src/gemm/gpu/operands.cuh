// The operands and the result of a split-K product, as kernels address them.
#ifndef TW_GEMM_GPU_OPERANDS_CUH
#define TW_GEMM_GPU_OPERANDS_CUH

#include "cuda/aligned_array.cuh"
#include "cuda/complex.cuh"
#include "cuda/tensor_tiles.cuh"
#include "gemm/gpu/dispatch.h"

// A conj(B) = conj(conj(A) B), so kernels conjugate only A's entries, if this holds, and the sums.
inline bool conjugates_only_one(const twi_gemm &product) {
    return product.conjugates_a != product.conjugates_b;
}

// Calls run(T()) for the type of the product's entries.
template <typename Run> tw_status with_type_of(const twi_gemm &product, Run run) {
    return product.dtype == TW_F32   ? run(float())
           : product.dtype == TW_F64 ? run(double())
           : product.dtype == TW_C64 ? run(Complex<float>())
                                     : run(Complex<double>());
}

// The rows of A, or the columns of B.
template <typename T> struct Lines {
    const T *data;
    int64_t count, matrix_stride, line_stride, k_stride;
    bool is_vectorized; // in aligned 16-byte vectors, along the axis of the smaller stride

    static Lines of(twi_operand rows, int64_t count, int64_t k) {
        const bool along_k = llabs(rows.col_stride) < llabs(rows.row_stride);
        const twi_operand own = along_k ? rows : twi_transposed(rows);
        const int64_t lengths = (along_k ? k : count) | own.row_stride | own.batch_stride;
        return {static_cast<const T *>(rows.data),
                count,
                rows.batch_stride,
                rows.row_stride,
                rows.col_stride,
                own.col_stride == 1 && is_aligned_16(rows.data) && lengths % Vec16<T>::SIZE == 0};
    }

    // Whether neighbouring lanes should read along k, and not along m or n.
    TWI_ANYWHERE bool runs_along_k() const { return llabs(k_stride) < llabs(line_stride); }
    bool has_vectors_across_k() const { return is_vectorized && !runs_along_k(); }
};

template <typename T> struct Result {
    T *data;
    int64_t rows, cols, matrix_stride, row_stride, col_stride;
    T alpha, beta;
    bool is_vectorized; // its rows come in aligned 16-byte vectors
    bool conjugates;    // the sums, before alpha

    static T scale_of(double real, double imaginary) {
        if constexpr (is_complex<T>)
            return T(RealOf<T>(real), RealOf<T>(imaginary));
        else
            return T(real);
    }

    static Result of(const twi_gemm &product) {
        const twi_operand c = product.c;
        const bool is_vectorized =
            c.col_stride == 1 && is_aligned_16(c.data) &&
            (product.n | c.row_stride | c.batch_stride) % Vec16<T>::SIZE == 0;
        return {static_cast<T *>(c.data),
                product.m,
                product.n,
                c.batch_stride,
                c.row_stride,
                c.col_stride,
                scale_of(product.alpha, product.imaginary_alpha),
                scale_of(product.beta, product.imaginary_beta),
                is_vectorized,
                product.conjugates_b};
    }

    TWI_DEVICE T *at(int64_t matrix, int64_t row, int64_t col) const {
        return data + matrix * matrix_stride + row * row_stride + col * col_stride;
    }

    // A real alpha or beta scales each part alone, and so makes no NaN of an infinity.
    TWI_DEVICE T times_alpha(T sum) const {
        if constexpr (is_complex<T>) {
            sum.im = conjugates ? 0 - sum.im : sum.im;
            return alpha.im == 0 ? sum * alpha.re : sum * alpha;
        } else {
            return sum * alpha;
        }
    }

    TWI_DEVICE T plus_beta_times(T sum, T old) const {
        return imaginary_part(beta) == 0 ? fma(real_part(beta), old, sum) : fma(beta, old, sum);
    }

    template <int SIZE>
    TWI_DEVICE void finish(T *entry, AlignedArray<T, SIZE> sums, bool adds) const {
        AlignedArray<T, SIZE> &target = *reinterpret_cast<AlignedArray<T, SIZE> *>(entry);
#pragma unroll
        for (T &sum : sums.at)
            sum = times_alpha(sum);
        if (adds) {
            const AlignedArray<T, SIZE> old = target;
#pragma unroll
            for (int i = 0; i < SIZE; ++i)
                sums.at[i] = plus_beta_times(sums.at[i], old.at[i]);
        }
        target = sums;
    }

    template <int SIZE> TWI_DEVICE void finish(T *entry, AlignedArray<T, SIZE> sums) const {
        finish(entry, sums, beta != 0);
    }

    TWI_DEVICE void finish(T *entry, T sum) const { finish(entry, AlignedArray<T, 1>{{sum}}); }
};

// The entries of a batch of results, numbered by rows.
struct Entry {
    int64_t matrix, row, col;

    template <typename T> TWI_DEVICE Entry(const Result<T> &c, int64_t number) {
        const int64_t line = number / c.cols;
        matrix = line / c.rows, row = line - matrix * c.rows, col = number - line * c.cols;
    }
};

template <typename T> struct Parts {
    Lines<T> a, b;
    Result<T> c;
    int64_t count, k, k_per_split;
    unsigned splits;
    bool conjugates_a;

    static Parts of(const twi_split_k_gemm &work) {
        const twi_gemm &product = work.product;
        return {Lines<T>::of(product.a, product.m, product.k),
                Lines<T>::of(twi_transposed(product.b), product.n, product.k),
                Result<T>::of(product),
                product.count * work.splits,
                product.k,
                work.k_per_split,
                unsigned(work.splits),
                conjugates_only_one(product)};
    }

    TWI_DEVICE int k_of(unsigned part) const {
        return int(min(k_per_split, k - part % splits * k_per_split));
    }

    TWI_DEVICE const T *line_of(const Lines<T> &lines, unsigned part, int64_t line) const {
        return lines.data + part / splits * lines.matrix_stride + line * lines.line_stride +
               part % splits * k_per_split * lines.k_stride;
    }
};

// The tiles of all parts, numbered part after part.
struct Tiling {
    int rows, cols;
    int64_t count;

    static Tiling of(const twi_split_k_gemm &work, int tile_rows, int tile_cols) {
        const int64_t rows = twi_divide_up(work.product.m, tile_rows),
                      cols = twi_divide_up(work.product.n, tile_cols);
        return {int(rows), int(cols), rows * cols * work.product.count * work.splits};
    }

    TWI_DEVICE unsigned part_of(unsigned tile) const { return tile / unsigned(rows * cols); }
    TWI_DEVICE TileIndex place_of(unsigned tile) const {
        return {tile % unsigned(rows * cols), rows, cols};
    }
};

#endif
