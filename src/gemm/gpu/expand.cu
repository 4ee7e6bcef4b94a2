// The passes that lead to and from a complex product's real form. A thread takes an entry, and
// memory bounds them.
#include "cuda/grid_stride.cuh"
#include "gemm/gpu/operands.cuh"
#include "gemm/gpu/real_form.h"

namespace {

// B's entries are numbered along its lines of the smaller stride, which each become two.
template <typename T> struct Expansion {
    Result<T> b; // with B's lines as its rows
    T *to;
    bool conjugates_a, by_columns;

    TWI_DEVICE void operator()(int64_t number) const {
        const Entry entry(b, number);
        const T x = conjugate_if(b.conjugates, *b.at(entry.matrix, entry.row, entry.col));
        const T turned = conjugates_a ? T(x.im, -x.re) : T(-x.im, x.re);
        T *const first = to + 2 * number - entry.col;
        first[0] = by_columns ? T(x.re, turned.re) : x;
        first[b.cols] = by_columns ? T(x.im, turned.im) : turned;
    }
};

template <typename T> struct Scaling {
    Result<T> c;

    TWI_DEVICE void operator()(int64_t number) const {
        const Entry entry(c, number);
        *c.at(entry.matrix, entry.row, entry.col) *= c.beta;
    }
};

template <typename T> struct Combination {
    Result<T> c;
    const T *parts; // for each row a of A, the rows re(a) B and im(a) B
    bool conjugates_a;

    TWI_DEVICE void operator()(int64_t number) const {
        const Entry entry(c, number);
        const T *const first = parts + 2 * number - entry.col;
        const T second = first[c.cols], turned(-second.im, second.re);
        c.finish(c.at(entry.matrix, entry.row, entry.col),
                 conjugates_a ? *first - turned : *first + turned);
    }
};

template <typename T>
tw_status expand(tw_context *context, const twi_gemm &product, void *to, bool by_columns) {
    twi_gemm lines = product;
    lines.c = by_columns ? twi_transposed(product.b) : product.b;
    lines.m = by_columns ? product.n : product.k;
    lines.n = by_columns ? product.k : product.n;
    return for_each_item(
        context, (product.b.batch_stride ? product.count : 1) * product.k * product.n,
        Expansion<T>{Result<T>::of(lines), static_cast<T *>(to), product.conjugates_a, by_columns});
}

template <typename T> tw_status scale(tw_context *context, const twi_gemm &product) {
    return for_each_item(context, product.count * product.m * product.n,
                         Scaling<T>{Result<T>::of(product)});
}

template <typename T>
tw_status combine(tw_context *context, const twi_gemm &product, const void *parts) {
    return for_each_item(context, product.count * product.m * product.n,
                         Combination<T>{Result<T>::of(product), static_cast<const T *>(parts),
                                        conjugates_only_one(product)});
}

} // namespace

tw_status twi_expand_b(tw_context *context, const twi_gemm *product, void *to, bool by_columns) {
    return (product->dtype == TW_C64 ? expand<Complex<float>>
                                     : expand<Complex<double>>)(context, *product, to, by_columns);
}

tw_status twi_scale_c(tw_context *context, const twi_gemm *product) {
    return (product->dtype == TW_C64 ? scale<Complex<float>> : scale<Complex<double>>)(context,
                                                                                       *product);
}

tw_status twi_combine_parts(tw_context *context, const twi_gemm *product, const void *parts) {
    return (product->dtype == TW_C64 ? combine<Complex<float>>
                                     : combine<Complex<double>>)(context, *product, parts);
}
