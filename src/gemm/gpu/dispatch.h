/* The GPU's kernels for dense products. A line is a row of A or a column of B: it runs along k. */
#ifndef TW_GEMM_GPU_DISPATCH_H
#define TW_GEMM_GPU_DISPATCH_H

#include "gemm/gemm.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Split-K: where too few tiles would fill the GPU, k is cut into `splits` ranges. A part is one
 * split of one product, and has a matrix of its own in `product.c`. */
typedef struct twi_split_k_gemm {
    twi_gemm product;
    int64_t splits, k_per_split;
} twi_split_k_gemm;

typedef enum twi_gemm_method { TWI_SMALL, TWI_DOTS, TWI_NATIVE, TWI_EMULATED } twi_gemm_method;

/* The time that a multiprocessor takes over tiles, as fitted to measurements on Hopper. */
typedef struct twi_cost_model {
    double rate;           /* real or complex multiply-adds in a nanosecond */
    double idle_tiles;     /* what each round of resident tiles loses to latency */
    double overhead_k;     /* a tile's prologue and epilogue, as extra k */
    double unaligned_cost; /* the factor for operands that are not whole 16-byte vectors */
    int resident;          /* tiles at a time */
} twi_cost_model;

typedef struct twi_gemm_kernel {
    const char *name;
    twi_gemm_method how;
    int rows, cols, step; /* the tile's m, n and k */
    twi_cost_model model;
    int shared_bytes; /* the most that it can need, if that may be more than a card has */
    tw_status (*run)(tw_context *context, const twi_split_k_gemm *work); /* NULL if emulated */
} twi_gemm_kernel;

/* The native kernels, in lists that end with one without a name. The likeliest to win come first,
 * so that most others need no estimate. */
extern const twi_gemm_kernel TWI_F32_KERNELS[], TWI_F64_KERNELS[], TWI_C64_KERNELS[],
    TWI_C128_KERNELS[];

/* f32 products on the tensor cores, by f16x3 emulation or in TF32, for tiles of side 64, or 128
 * with wgmma. A tile that fails the accuracy guard is done natively if `falls_back`, and else not
 * written. Below about n = 100 packing costs more than it saves, so native kernels win. */
enum { TWI_PACKED_K = 64 };
int64_t twi_emulated_workspace(const twi_split_k_gemm *work, int side);
tw_status twi_multiply_emulated(tw_context *context, const twi_split_k_gemm *work, int side,
                                void *workspace, bool falls_back);

tw_status twi_multiply_dots(tw_context *context, const twi_split_k_gemm *work);

/* The split-K reduction: C = alpha (the sum of its dense `parts`) + beta C. */
tw_status twi_reduce_split_k(tw_context *context, const twi_gemm *product, const void *parts,
                             int64_t splits);

/* For products whose three matrices have at most this many entries together. Each entry of C has
 * one accumulator, which is accurate only while k is small. Complex ones may be larger. */
enum {
    TWI_MOST_SMALL_ENTRIES = 3 * 24 * 24,
    TWI_MOST_SMALL_COMPLEX = 72 * 64,
    TWI_MOST_SMALL_K = 128
};
tw_status twi_multiply_small(tw_context *context, const twi_split_k_gemm *work);

/* A batch is taken in rounds that need no more workspace than this, unless one product does. */
enum { TWI_ROUND_BYTES = 1 << 28 };

typedef struct twi_gemm_cost {
    int64_t bytes; /* of workspace */
    double nanoseconds;
} twi_gemm_cost;

/* For the fastest of the kernels above. It is false if a forced one does not support the product,
 * which then may not be launched. */
bool twi_estimate_product(const tw_context *context, const twi_gemm *product, twi_gemm_cost *cost);
tw_status twi_launch_product(tw_context *context, const twi_gemm *product, char *workspace);

/* The time of a launch that moves this many bytes. */
double twi_pass_nanoseconds(int64_t bytes);

/* NULL after the last. */
const char *twi_gpu_gemm_kernel_at(int index);

#ifdef __cplusplus
}
#endif

#endif
