/* The steps of a large QR. The reflectors are stored as those of reduction.h are. */
#ifndef TW_BATCHED_SPECTRAL_QR_STEPS_H
#define TW_BATCHED_SPECTRAL_QR_STEPS_H

#include "batched/spectral/operands.h"
#include "batched/spectral/reflectors.h"

/* For reflector c of the panel and its column j: the product with x^H over each chunk of the rows,
 * and after those the entry in the pivot's row. Two sets are used in turn. */
TWI_STEP double *products_of(problem p, int c, int j) {
    return column_in(p, p.job->partial_sums, 2 * j + (c & 1));
}

TWI_STEP element total_of(const double *products, int64_t apart, int chunks) {
    element sum = {0, 0};
    TWI_EACH (chunk, chunks)
        sum = element_sum(sum, element_at(products + chunk, apart));
    return sum_elements_across(sum);
}

/* Applies the job's reflector to a chunk of a column, and finds the products for the next one. Each
 * item works out the next [alpha; x] for itself, so that goes to a spare array, and back to A a
 * step later. Before the first reflector it only finds the products. */
TWI_STEP void reflect_panel(problem p, int item) {
    const twi_spectral_job *job = p.job;
    const int64_t apart = twi_between_parts(job);
    const int top = job->number, c = job->column, k = top + c;
    const int chunks = (job->lengths[0] - top + job->chunk_rows - 1) / job->chunk_rows;
    const int chunk = item % chunks, j = (c > 0 ? c : 0) + item / chunks;
    const int begin = top + chunk * job->chunk_rows,
              end = (int)twi_min(begin + job->chunk_rows, job->lengths[0]);
    const double *x = c < 0 ? column_in(p, job->a, top) : column_in(p, job->reflectors, c);
    double *column = column_in(p, job->a, top + j), beta = 0;
    element head = {0, 0}, weights[2] = {{0, 0}, {0, 0}};
    if (c >= 0) {
        const element alpha = element_at(products_of(p, c, c) + chunks, apart);
        const bool reflects =
            find_beta(alpha, total_of(products_of(p, c, c), apart, chunks).re, &beta);
        head = element_of(alpha.re - beta, reflects ? alpha.im : 0);
        for (int which = 0; which < 2 && j > c; ++which) {
            const double *products = products_of(p, c, which ? c + 1 : j);
            const element sum =
                element_sum(total_of(products, apart, chunks),
                            element_times(conjugate(head), element_at(products + chunks, apart)));
            weights[which] = reflects ? element_over(sum, beta, head) : element_of(0, 0);
        }
    }
    if (j == c) {
        TWI_OVERLAPPED
        for (int i = begin; i < end; i += WIDTH)
            store_elements(column + i, apart, load_elements(x + i, apart));
        if (chunk == 0 && is_first_lane()) {
            list_of(p, TWI_DIAGONAL)[k] = beta;
            set_element(list_of(p, TWI_LEFT_HEADS) + k, apart, head);
        }
        return;
    }
    enum { AT_ONCE = 4 }; /* vectors, whose loads overlap */
    const double *following = column_in(p, job->a, k + 1);
    double *result = j == c + 1 ? column_in(p, job->reflectors, j) : column,
           *products = products_of(p, c + 1, j);
    lane_elements sum = zero_elements();
    int i = begin;
    for (; i < end && i <= k + 1; i += WIDTH) {
        const lane_elements v =
            pick_elements(counted(i) == k, splat_element(head),
                          elements_within(load_elements(x + i, apart), i, k + 1, end));
        const lane_elements own = plus_multiple(load_elements(column + i, apart), weights[0], v),
                            next =
                                plus_multiple(load_elements(following + i, apart), weights[1], v);
        sum = plus_products(sum, own, conjugates(elements_within(next, i, k + 2, end)));
        store_elements(result + i, apart, own);
        store_elements_between(products + chunks, apart, 0, own, k + 1 - i, k + 2 - i);
    }
    for (; i < end; i += AT_ONCE * WIDTH) {
        lane_elements own[AT_ONCE], next[AT_ONCE];
        TWI_UNROLLED
        for (int q = 0; q < AT_ONCE; ++q) {
            const int row = i + q * WIDTH < end ? i + q * WIDTH : i;
            const lane_elements v = load_elements(x + row, apart);
            own[q] = plus_multiple(load_elements(column + row, apart), weights[0], v);
            next[q] = plus_multiple(load_elements(following + row, apart), weights[1], v);
        }
        TWI_UNROLLED
        for (int q = 0; q < AT_ONCE; ++q)
            if (i + q * WIDTH < end) {
                sum = plus_products(sum, own[q], conjugates(next[q]));
                store_elements(result + i + q * WIDTH, apart, own[q]);
            }
    }
    const element whole = sum_of_elements(sum);
    if (is_first_lane())
        set_element(products + chunk, apart, whole);
}

TWI_STEP void start_q(problem p, int j) {
    double *column = column_in(p, p.job->vectors[0], j);
    TWI_EACH (i, p.job->lengths[0])
        set_element(column + i, twi_between_parts(p.job), element_of(i == j, 0));
}

/* Column j of Q and of R. */
TWI_STEP void store_qr(problem p, int j) {
    const twi_spectral_job *job = p.job;
    const twi_run *run = &job->run;
    const int inner = (int)twi_inner_size(run), exponent = (int)list_of(p, TWI_SCALARS)[EXPONENT];
    const double one = has_failed(p) ? NAN : 1;
    const double scales[] = {one * ldexp(1.0, exponent / 2), ldexp(1.0, exponent - exponent / 2)};
    if (j < inner)
        put_column(p, &run->out, j, column_in(p, job->vectors[0], j), job->lengths[0],
                   element_of(one, 0), -1);
    TWI_OVERLAPPED
    TWI_EACH (i, j < job->lengths[1] && run->aux[TWI_R].data ? inner : 0) {
        const element entry = i < j
                                  ? element_at(column_in(p, job->a, j) + i, twi_between_parts(job))
                                  : element_of(i == j ? list_of(p, TWI_DIAGONAL)[j] : 0, 0);
        put_entry(p, &run->aux[TWI_R], i, j,
                  element_times_real(element_times_real(entry, scales[0]), scales[1]));
    }
}

#endif
