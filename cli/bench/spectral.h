/* Checks timed eigenvalues, singular values and polar factors by LAPACK's ratios. */
#ifndef TW_CLI_BENCH_SPECTRAL_H
#define TW_CLI_BENCH_SPECTRAL_H

#include "cli/bench/harness.h"

bool bench_is_spectral(const tw_operation *row);

/* The worst ratio, or NaN, of the distinct matrices at the start, the middle and the end of the
 * batch. Returns an exit status. */
int bench_check_spectral(bench *b, double *worst);

#endif
