/* The entries of a matrix, one at a time and one in each lane. A real build never reads or writes
 * an imaginary part, and each function there is the plain operation. In memory the imaginary part
 * lies `apart` from the real one. */
#ifndef TW_BATCHED_SPECTRAL_ELEMENTS_H
#define TW_BATCHED_SPECTRAL_ELEMENTS_H

#include "batched/spectral/problem.h"

typedef struct element {
    double re, im;
} element;

typedef struct lane_elements {
    lane_vector re, im;
} lane_elements;

TWI_STEP element element_of(double re, double im) {
    const element x = {re, TWI_COMPLEX ? im : 0};
    return x;
}

TWI_STEP element element_at(const double *from, int64_t apart) {
    return element_of(*from, TWI_COMPLEX ? from[apart] : 0);
}

TWI_STEP void set_element(double *to, int64_t apart, element x) {
    *to = x.re;
    if (TWI_COMPLEX)
        to[apart] = x.im;
}

TWI_STEP element conjugate(element x) { return element_of(x.re, -x.im); }
TWI_STEP element conjugate_if(bool condition, element x) { return condition ? conjugate(x) : x; }
TWI_STEP element element_sum(element x, element y) { return element_of(x.re + y.re, x.im + y.im); }
TWI_STEP element element_times_real(element x, double y) { return element_of(x.re * y, x.im * y); }

TWI_STEP element element_difference(element x, element y) {
    return element_of(x.re - y.re, x.im - y.im);
}

TWI_STEP element element_times(element x, element y) {
    return element_of(TWI_COMPLEX ? x.re * y.re - x.im * y.im : x.re * y.re,
                      x.re * y.im + x.im * y.re);
}

/* x / (size y), where the square of size y may be out of range. */
TWI_STEP element element_over(element x, double size, element y) {
    if (!TWI_COMPLEX)
        return element_of(x.re / (size * y.re), 0);
    return element_times(x, element_times_real(element_times_real(conjugate(y), 1 / size),
                                               1 / (y.re * y.re + y.im * y.im)));
}

TWI_STEP element sum_elements_across(element x) {
    return element_of(sum_across(x.re), TWI_COMPLEX ? sum_across(x.im) : 0);
}

TWI_STEP lane_elements elements_of(lane_vector re, lane_vector im) {
    const lane_elements x = {re, im};
    return x;
}

TWI_STEP lane_elements splat_element(element x) { return elements_of(splat(x.re), splat(x.im)); }
TWI_STEP lane_elements zero_elements(void) { return elements_of(splat(0), splat(0)); }

TWI_STEP lane_elements load_elements(const double *from, int64_t apart) {
    return TWI_COMPLEX ? elements_of(load(from), load(from + apart))
                       : elements_of(load(from), splat(0));
}

TWI_STEP lane_elements load_elements_strided(const double *from, int64_t apart, int64_t stride) {
    return TWI_COMPLEX ? elements_of(load_strided(from, stride), load_strided(from + apart, stride))
                       : elements_of(load_strided(from, stride), splat(0));
}

TWI_STEP void store_elements(double *to, int64_t apart, lane_elements x) {
    store(to, x.re);
    if (TWI_COMPLEX)
        store(to + apart, x.im);
}

TWI_STEP void store_elements_between(double *to, int64_t apart, int64_t stride, lane_elements x,
                                     int begin, int end) {
    store_between(to, stride, x.re, begin, end);
    if (TWI_COMPLEX)
        store_between(to + apart, stride, x.im, begin, end);
}

TWI_STEP lane_elements pick_elements(lane_truth test, lane_elements chosen, lane_elements other) {
    return elements_of(pick(test, chosen.re, other.re), pick(test, chosen.im, other.im));
}

TWI_STEP lane_elements elements_within(lane_elements x, int index, int begin, int end) {
    return elements_of(within(x.re, index, begin, end), within(x.im, index, begin, end));
}

TWI_STEP lane_elements conjugates(lane_elements x) { return elements_of(x.re, -x.im); }

TWI_STEP lane_elements conjugates_if(bool condition, lane_elements x) {
    return TWI_COMPLEX && condition ? conjugates(x) : x;
}

TWI_STEP lane_elements plus(lane_elements x, lane_elements y) {
    return elements_of(x.re + y.re, x.im + y.im);
}

/* sum + x y */
TWI_STEP lane_elements plus_products(lane_elements sum, lane_elements x, lane_elements y) {
    if (!TWI_COMPLEX)
        return elements_of(sum.re + x.re * y.re, sum.im);
    return elements_of(sum.re + x.re * y.re - x.im * y.im, sum.im + x.re * y.im + x.im * y.re);
}

TWI_STEP lane_elements plus_multiple(lane_elements sum, element factor, lane_elements x) {
    return plus_products(sum, splat_element(factor), x);
}

TWI_STEP lane_elements minus_multiple(lane_elements sum, element factor, lane_elements x) {
    if (!TWI_COMPLEX)
        return elements_of(sum.re - factor.re * x.re, sum.im);
    return plus_multiple(sum, element_of(-factor.re, -factor.im), x);
}

TWI_STEP lane_elements multiple(element factor, lane_elements x) {
    if (!TWI_COMPLEX)
        return elements_of(factor.re * x.re, x.im);
    return elements_of(factor.re * x.re - factor.im * x.im, factor.re * x.im + factor.im * x.re);
}

TWI_STEP element sum_of_elements(lane_elements x) {
    return element_of(sum_of(x.re), TWI_COMPLEX ? sum_of(x.im) : 0);
}

#endif
