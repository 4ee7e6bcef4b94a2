/* Built once for the command line, and once more with whichever peers were found. */
#include "harness.h"

extern const contender BENCH_CUSOLVER, BENCH_CUBLAS, BENCH_MATINV, BENCH_MKL_COMPACT,
    BENCH_LAPACK_LOOP;

const contender *const BENCH_CONTENDERS[] = {&BENCH_TILEWORK,
#ifdef TW_WITH_NVIDIA
                                             &BENCH_CUSOLVER,
                                             &BENCH_CUBLAS,
                                             &BENCH_MATINV,
#endif
#ifdef TW_WITH_MKL
                                             &BENCH_MKL_COMPACT,
                                             &BENCH_LAPACK_LOOP,
#endif
                                             NULL};
