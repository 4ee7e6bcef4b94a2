// The operands and the result of a split-K product, as kernels address them.
#ifndef TW_GEMM_GPU_OPERANDS_CUH
#define TW_GEMM_GPU_OPERANDS_CUH

#include "cuda/aligned_array.cuh"
#include "cuda/tensor_tiles.cuh"
#include "gemm/gpu/dispatch.h"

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
};

template <typename T> struct Result {
    T *data;
    int64_t rows, cols, matrix_stride, row_stride, col_stride;
    T alpha, beta;
    bool is_vectorized; // its rows come in aligned 16-byte vectors

    static Result of(const twi_gemm &product) {
        const twi_operand c = product.c;
        const bool is_vectorized =
            c.col_stride == 1 && is_aligned_16(c.data) &&
            (product.n | c.row_stride | c.batch_stride) % Vec16<T>::SIZE == 0;
        return {static_cast<T *>(c.data), product.m,       product.n,
                c.batch_stride,           c.row_stride,    c.col_stride,
                T(product.alpha),         T(product.beta), is_vectorized};
    }

    TWI_DEVICE T *at(int64_t matrix, int64_t row, int64_t col) const {
        return data + matrix * matrix_stride + row * row_stride + col * col_stride;
    }

    template <int SIZE>
    TWI_DEVICE void finish(T *entry, AlignedArray<T, SIZE> sums, bool adds) const {
        AlignedArray<T, SIZE> &target = *reinterpret_cast<AlignedArray<T, SIZE> *>(entry);
#pragma unroll
        for (T &sum : sums.at)
            sum *= alpha;
        if (adds) {
            const AlignedArray<T, SIZE> old = target;
#pragma unroll
            for (int i = 0; i < SIZE; ++i)
                sums.at[i] = fma(beta, old.at[i], sums.at[i]);
        }
        target = sums;
    }

    template <int SIZE> TWI_DEVICE void finish(T *entry, AlignedArray<T, SIZE> sums) const {
        finish(entry, sums, beta != 0);
    }

    TWI_DEVICE void finish(T *entry, T sum) const { finish(entry, AlignedArray<T, 1>{{sum}}); }
};

template <typename T> struct Parts {
    Lines<T> a, b;
    Result<T> c;
    int64_t count, k, k_per_split;
    unsigned splits;

    static Parts of(const twi_split_k_gemm &work) {
        const twi_gemm &product = work.product;
        return {Lines<T>::of(product.a, product.m, product.k),
                Lines<T>::of(twi_transposed(product.b), product.n, product.k),
                Result<T>::of(product),
                product.count * work.splits,
                product.k,
                work.k_per_split,
                unsigned(work.splits)};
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
