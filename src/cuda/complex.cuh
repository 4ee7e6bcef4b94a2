// The traits of tilework/complex.cuh, and the warp's shuffles, for the library's kernels.
#ifndef TW_CUDA_COMPLEX_CUH
#define TW_CUDA_COMPLEX_CUH

#include "cuda/access.cuh"
#include "tilework/complex.cuh"

using tw::Complex;
using tw::RealOf;
using tw::detail::abs1;
using tw::detail::conjugate;
using tw::detail::conjugate_if;
using tw::detail::imaginary_part;
using tw::detail::is_complex;
using tw::detail::not_a_number;
using tw::detail::plus_square;
using tw::detail::real_part;

// sum - t y, or sum - y conj(t). The order of the factors is that of substitution, or of Cholesky's
// update.
template <bool CONJUGATES, typename T> TWI_DEVICE T minus_product(T sum, T t, T y) {
    return CONJUGATES && is_complex<T> ? fma(-y, conjugate(t), sum) : fma(-t, y, sum);
}

// NOLINTBEGIN(bugprone-reserved-identifier): these overload CUDA's own
template <typename T>
TWI_DEVICE Complex<T> __shfl_sync(unsigned mask, Complex<T> z, int lane, int width = WARP) {
    return {__shfl_sync(mask, z.re, lane, width), __shfl_sync(mask, z.im, lane, width)};
}

template <typename T>
TWI_DEVICE Complex<T> __shfl_xor_sync(unsigned mask, Complex<T> z, int distance, int width = WARP) {
    return {__shfl_xor_sync(mask, z.re, distance, width),
            __shfl_xor_sync(mask, z.im, distance, width)};
}
// NOLINTEND(bugprone-reserved-identifier)

#endif
