// The complex type of the device functions, and the traits that let one source serve real and
// complex matrices. Include tilework_device.cuh.
#ifndef TILEWORK_COMPLEX_CUH
#define TILEWORK_COMPLEX_CUH

#include <math.h>

#define TW_ANYWHERE __host__ __device__ __forceinline__

namespace tw {

// Laid out as cuComplex, cuda::std::complex and thrust::complex are. Every product is made of
// explicit multiply-adds, so that it rounds alike wherever it is inlined. The operators are hidden
// friends, since an fma in this namespace would hide the real one.
template <typename T> struct alignas(2 * sizeof(T)) Complex {
    T re, im;

    Complex() = default;
    TW_ANYWHERE constexpr Complex(T real, T imaginary = 0) : re(real), im(imaginary) {}

    // From any other complex type with real() and imag().
    template <typename Other, typename = decltype(Other().imag())>
    TW_ANYWHERE constexpr Complex(const Other &z) : re(T(z.real())), im(T(z.imag())) {}

    TW_ANYWHERE constexpr T real() const { return re; }
    TW_ANYWHERE constexpr T imag() const { return im; }

    friend TW_ANYWHERE bool operator==(Complex a, Complex b) {
        return (a.re == b.re) & (a.im == b.im);
    }
    friend TW_ANYWHERE bool operator!=(Complex a, Complex b) { return !(a == b); }
    friend TW_ANYWHERE Complex operator-(Complex a) { return {-a.re, -a.im}; }
    friend TW_ANYWHERE Complex operator+(Complex a, Complex b) {
        return {a.re + b.re, a.im + b.im};
    }
    friend TW_ANYWHERE Complex operator-(Complex a, Complex b) {
        return {a.re - b.re, a.im - b.im};
    }
    friend TW_ANYWHERE Complex operator*(Complex a, T b) { return {a.re * b, a.im * b}; }
    friend TW_ANYWHERE Complex operator*(T a, Complex b) { return b * a; }
    friend TW_ANYWHERE Complex operator/(Complex a, T b) { return {a.re / b, a.im / b}; }

    friend TW_ANYWHERE Complex operator*(Complex a, Complex b) {
        return {fma(a.re, b.re, -(a.im * b.im)), fma(a.re, b.im, a.im * b.re)};
    }

    // a b + c. Exchanging a and b changes the rounding.
    friend TW_ANYWHERE Complex fma(Complex a, Complex b, Complex c) {
        return {fma(a.re, b.re, fma(-a.im, b.im, c.re)), fma(a.re, b.im, fma(a.im, b.re, c.im))};
    }

    friend TW_ANYWHERE Complex fma(T a, Complex b, Complex c) {
        return {fma(a, b.re, c.re), fma(a, b.im, c.im)};
    }
    friend TW_ANYWHERE Complex fma(Complex a, T b, Complex c) { return fma(b, a, c); }

    template <typename Other> TW_ANYWHERE Complex &operator+=(Other b) { return *this = *this + b; }
    template <typename Other> TW_ANYWHERE Complex &operator-=(Other b) { return *this = *this - b; }
    template <typename Other> TW_ANYWHERE Complex &operator*=(Other b) { return *this = *this * b; }
};

namespace detail {

template <typename T> struct Traits {
    using Real = T;
    static constexpr bool is_complex = false;
};

template <typename T> struct Traits<Complex<T>> {
    using Real = T;
    static constexpr bool is_complex = true;
};

} // namespace detail

// The type of an eigenvalue or a singular value of a matrix of T.
template <typename T> using RealOf = typename detail::Traits<T>::Real;

namespace detail {

template <typename T> constexpr bool is_complex = Traits<T>::is_complex;

template <typename T> TW_ANYWHERE T real_part(T x) { return x; }
template <typename T> TW_ANYWHERE T real_part(Complex<T> z) { return z.re; }
template <typename T> TW_ANYWHERE T imaginary_part(T) { return 0; }
template <typename T> TW_ANYWHERE T imaginary_part(Complex<T> z) { return z.im; }
template <typename T> TW_ANYWHERE T conjugate(T x) { return x; }
template <typename T> TW_ANYWHERE Complex<T> conjugate(Complex<T> z) { return {z.re, -z.im}; }
template <typename T> TW_ANYWHERE T conjugate_if(bool, T x) { return x; }

template <typename T> TW_ANYWHERE Complex<T> conjugate_if(bool condition, Complex<T> z) {
    return {z.re, condition ? -z.im : z.im};
}

// |re| + |im|, by which LAPACK chooses pivots.
template <typename T> TW_ANYWHERE T abs1(T x) { return fabs(x); }
template <typename T> TW_ANYWHERE T abs1(Complex<T> z) { return fabs(z.re) + fabs(z.im); }

// |x|^2 + sum.
template <typename T> TW_ANYWHERE T plus_square(T sum, T x) { return fma(x, x, sum); }

template <typename T> TW_ANYWHERE T plus_square(T sum, Complex<T> z) {
    return fma(z.re, z.re, fma(z.im, z.im, sum));
}

// NaN in each part.
template <typename T> TW_ANYWHERE T not_a_number() {
    if constexpr (is_complex<T>)
        return T(RealOf<T>(NAN), RealOf<T>(NAN));
    else
        return T(NAN);
}

} // namespace detail
} // namespace tw

#undef TW_ANYWHERE

#endif
