/* Split-K, which gives threads work where C is too small to share out. The chunks of k depend on
 * the sizes alone, and their results are added in order, so the number of threads changes no bit.
 */
#ifndef TW_GEMM_CPU_SPLIT_K_H
#define TW_GEMM_CPU_SPLIT_K_H

#include "gemm/cpu/choice.h"

typedef struct twi_split_k {
    twi_gemm whole;
    int64_t chunks, chunk_k; /* of each product; the last may be shorter */
    int64_t pitch;           /* entries from one partial result to the next */
    int64_t bytes;           /* of them all, and 0 if there is only one chunk */
    void *partials;
} twi_split_k;

twi_split_k twi_plan_split_k(const twi_gemm *product, twi_cpu_gemm_kernel kernel);

/* The product that gives a partial result. They are numbered through the batch. */
twi_gemm twi_split_k_chunk(const twi_split_k *split, int64_t number);

/* C = alpha (the sum of the partial results) + beta C. */
void twi_split_k_reduce(const tw_context *context, const twi_split_k *split);

#endif
