/* The roots of 1 + sum of z_i^2 / (pole_i - x), one above each pole (laed4), and the weights for
 * which those are exact, so that the vectors are orthogonal (Gu and Eisenstat). A root is kept as
 * its offset from the nearer pole, so that its distances from all of them are accurate. For an SVD,
 * the poles in those formulas are the squares of the listed ones. */
#ifndef TW_BATCHED_SPECTRAL_SECULAR_H
#define TW_BATCHED_SPECTRAL_SECULAR_H

#include "batched/spectral/problem.h"

/* The columns of a merge. */
typedef struct halves {
    int begin, middle, end;
} halves;

/* In the place of a deflated pole, whose z is 0, and above the last. */
#define FAR_POLE 0x1p200

TWI_STEP double distance(problem p, double to, double from) {
    return p.job->is_svd ? (to - from) * (to + from) : to - from;
}

TWI_STEP lane_vector distances(problem p, lane_vector to, double from) {
    return p.job->is_svd ? (to - from) * (to + from) : to - from;
}

TWI_STEP lane_vector distances_from_root(problem p, lane_vector poles, int j) {
    return distances(p, poles, list_of(p, TWI_ORIGINS)[j]) - list_of(p, TWI_OFFSETS)[j];
}

/* The terms of the poles below a point and of those above it, and their derivatives. */
typedef struct secular_sums {
    double below, above, slope_below, slope_above;
} secular_sums;

TWI_STEP secular_sums secular_sums_at(problem p, halves h, double origin, double offset) {
    lane_vector below = splat(0), above = below, slope_below = below, slope_above = below;
    TWI_OVERLAPPED
    for (int i = h.begin; i < h.end; i += WIDTH) {
        const lane_vector z = within(load(list_of(p, TWI_Z) + i), i, h.begin, h.end);
        const lane_vector poles = pick(z == 0, splat(FAR_POLE), load(list_of(p, TWI_POLES) + i));
        const lane_vector apart = distances(p, poles, origin) - offset, ratio = z / apart;
        const lane_vector low = pick(apart < 0, ratio, splat(0)), high = ratio - low;
        below += low * z;
        above += high * z;
        slope_below += low * low;
        slope_above += high * high;
    }
    const secular_sums sums = {sum_of(below), sum_of(above), sum_of(slope_below),
                               sum_of(slope_above)};
    return sums;
}

TWI_STEP double sum_of_squares(const double *x, int begin, int end) {
    lane_vector sum = splat(0);
    for (int i = begin; i < end; i += WIDTH) {
        const lane_vector entries = within(load(x + i), i, begin, end);
        sum += entries * entries;
    }
    return sum_of(sum);
}

/* Each step fits a constant and the two poles around the root to the sums, and bisects where that
 * leaves the bracket. */
TWI_STEP void find_root(problem p, halves h, int j) {
    enum { MOST_STEPS = 400 }; /* bisection alone would be enough */
    const double z = list_of(p, TWI_Z)[j], next = list_of(p, TWI_NEXT_POLES)[j];
    if (z == 0)
        return;
    const bool is_last = next == FAR_POLE;
    double origin = list_of(p, TWI_POLES)[j];
    double lower = 0, upper = is_last ? 2 * sum_of_squares(list_of(p, TWI_Z), h.begin, h.end)
                                      : distance(p, next, origin); /* the poles, from the origin */
    double least = 0, most = upper, offset = upper / 2;
    for (int step = 0; step < MOST_STEPS; ++step) {
        const secular_sums s = secular_sums_at(p, h, origin, offset);
        const double value = 1 + s.below + s.above;
        if (step == 0 && value < 0 && !is_last) {
            origin = next;
            lower = least = -upper;
            upper = most = 0;
            offset = lower / 2;
        }
        if (fabs(value) <= 2 * DBL_EPSILON * (1 + s.above - s.below))
            break;
        least = value < 0 ? offset : least;
        most = value < 0 ? most : offset;
        const double down = lower - offset, up = upper - offset;
        const double c = value - down * s.slope_below - up * s.slope_above;
        const double of_lower = down * down * s.slope_below, of_upper = up * up * s.slope_above;
        const double a = c * (lower + upper) + of_lower + of_upper,
                     b = of_lower * upper + of_upper * lower, root = sqrt(fabs(a * a - 4 * b * c));
        const double fitted = is_last ? of_lower / c
                              : a > 0 ? 2 * b / (a + root)
                                      : (a - root) / (2 * c);
        if (fabs(fitted - offset) <= 2 * DBL_EPSILON * fabs(offset) ||
            most - least <= 2 * DBL_EPSILON * fabs(offset))
            break;
        offset = fitted > least && fitted < most ? fitted : (least + most) / 2;
    }
    if (!is_first_lane())
        return;
    list_of(p, TWI_ORIGINS)[j] = origin;
    list_of(p, TWI_OFFSETS)[j] = offset;
    list_of(p, TWI_FOUND)[j] = p.job->is_svd ? sqrt(origin * origin + offset) : origin + offset;
}

/* z_i^2 = (root_i - pole_i) times the product of the other (root_j - pole_i) / (pole_j - pole_i).
 */
TWI_STEP void find_weight(problem p, halves h, int i) {
    const double z = list_of(p, TWI_Z)[i], own = list_of(p, TWI_POLES)[i];
    lane_vector product = splat(1);
    TWI_OVERLAPPED
    for (int j = h.begin; j < h.end && z != 0; j += WIDTH) {
        const lane_vector others = within(load(list_of(p, TWI_Z) + j), j, h.begin, h.end);
        const lane_vector to_root = distances(p, load(list_of(p, TWI_ORIGINS) + j), own) +
                                    load(list_of(p, TWI_OFFSETS) + j);
        const lane_vector to_pole = distances(p, load(list_of(p, TWI_POLES) + j), own);
        product *= pick(others == 0, splat(1), to_root / pick(counted(j) == i, splat(1), to_pole));
    }
    const double square = product_of(product);
    if (is_first_lane())
        list_of(p, TWI_WEIGHTS)[i] = z != 0 ? copysign(sqrt(square), z) : 0;
}

#endif
