/* The rule that fixes the sign or phase of an eigenvector or a right singular vector: its largest
 * entry is real and positive. Entries within 1 part in 1,024 count as tied, and the first of them
 * decides, so that rounding cannot settle an exact tie. */
#ifndef TW_BATCHED_ORTHOGONAL_PHASE_H
#define TW_BATCHED_ORTHOGONAL_PHASE_H

#include "batched/orthogonal/tile.h"

#define TIED (1 - 0x1p-10)

#if TWI_COMPLEX

/* One thread multiplies a unit column by the factor that it returns, and then conjugates it if
 * asked. No zero is left negative, as in finish_column. */
TWI_KERNEL_INLINE element fix_phase(element *column, int rows, bool then_conjugates) {
    number largest = constant(0);
    TWI_PIPELINED
    for (int i = 0; i < rows; ++i) {
        const number square = squared_magnitude(column[i]);
        largest = choose(is_greater(square, largest), square, largest);
    }
    const number least = largest * constant(TIED * TIED);
    element first = from_real(constant(1));
    number row = constant(0), first_row = constant(0); /* counted from the bottom */
    TWI_PIPELINED
    for (int i = rows - 1; i >= 0; --i, row += constant(1)) {
        const truth is_tied = is_greater(squared_magnitude(column[i]), least);
        first = choose_element(is_tied, column[i], first);
        first_row = choose(is_tied, row, first_row);
    }
    const element phase =
        element_times_real(conjugate(first), inverse_root(squared_magnitude(first)));
    const number sign = constant(then_conjugates ? -1 : 1);
    TWI_PIPELINED
    for (int i = rows - 1; i >= 0; --i, first_row -= constant(1)) {
        const element x = element_times(column[i], phase);
        column[i] = element_of(real_part(x) + constant(0),
                               choose(is_zero(first_row), constant(0), sign * imaginary_part(x)) +
                                   constant(0));
    }
    return phase;
}

#else

TWI_KERNEL_INLINE element fix_phase(element *column, int rows, bool then_conjugates) {
    (void)then_conjugates;
    vector largest = zero_vector();
    TWI_PIPELINED
    for (int p = 0; p < vectors_in(rows); ++p)
        largest = larger_magnitudes(largest, vectors_of(column)[p]);
    const number least = largest_of(largest) * constant(TIED);
    number first = constant(1);
    TWI_PIPELINED
    for (int p = vectors_in(rows) - 1; p >= 0; --p) {
        const vector some = vectors_of(column)[p];
        TWI_UNROLL
        for (int i = WIDTH - 1; i >= 0; --i)
            first =
                choose(is_greater(magnitude(entry_of(some, i)), least), entry_of(some, i), first);
    }
    const number sign = with_sign(constant(1), first);
    finish_column(column, rows, sign);
    return sign;
}

#endif

#endif
