/* The steps that conversions, transposes and sums are made of, which each device supplies. Their
 * arrays are on that device. One that makes a matrix leaves it, unfinished if the step failed, for
 * the caller to destroy. */
#ifndef TW_SPARSE_STEPS_H
#define TW_SPARSE_STEPS_H

#include "sparse/element.h"
#include "sparse/matrix.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A GPU's sort and a transposed pattern number the blocks in 32 bits. */
static inline bool twi_has_short_positions(int64_t blocks) { return blocks <= UINT32_MAX; }

/* `to` has room for the transpose's pattern, and either for its values or `positions` has. Those
 * say where each of its blocks lies in `from`. */
typedef struct twi_transposition {
    tw_bsr from, to;
    uint32_t *positions;
} twi_transposition;

/* alpha A + beta B. */
typedef struct twi_summands {
    double alpha, beta;
    tw_bsr a, b;
} twi_summands;

/* An entry of the sum, from those places in A's and B's values, of which one may be negative. */
TWI_SHARED_INLINE double twi_sum_of(const twi_summands *terms, tw_dtype dtype, int64_t in_a,
                                    int64_t in_b) {
    return (in_a < 0 ? 0 : terms->alpha * twi_element(terms->a.values, dtype, in_a)) +
           (in_b < 0 ? 0 : terms->beta * twi_element(terms->b.values, dtype, in_b));
}

/* For each block size m from `least` to `most`: the blocks that one in every `step` block rows of a
 * matrix with blocks of 1 would have, and their entries. */
typedef struct twi_block_sample {
    int least, most;
    int64_t step;
    int64_t blocks[TW_MAX_BLOCK_SIZE + 1], entries[TW_MAX_BLOCK_SIZE + 1];
} twi_block_sample;

/* The block row that is sampled among those from `first`. The choice is irregular, so that it
 * cannot fall in with a period of the matrix. */
TWI_SHARED_INLINE int64_t twi_sampled_row(int64_t first, int64_t step, int64_t block_rows) {
    const uint64_t hash = (uint64_t)first * 0x9e3779b97f4a7c15 >> 32;
    return first + (int64_t)(hash % (uint64_t)twi_min(step, block_rows - first));
}

/* A GPU only notices a fault in its input: it returns TW_ERROR_ARGUMENT from `check` and
 * `assemble`, and the host's steps then name the cause. */
typedef tw_status twi_checker(tw_context *context, const tw_bsr *arrays, bool *sorted);
typedef tw_status twi_sparse_assembler(tw_context *context, const twi_block_list *list,
                                       tw_sparse **matrix);
typedef tw_status twi_non_zero_lister(tw_context *context, twi_dense dense, tw_sparse *csr);
typedef tw_status twi_row_lister(tw_context *context, const tw_bsr *csr, int32_t *rows);
typedef tw_status twi_coordinate_lister(tw_context *context, const tw_bsr *csr, int64_t *rows,
                                        int64_t *cols);

/* To blocks of 1 and from them. `to` has its sizes, and room for its indptr. */
typedef tw_status twi_reblocker(tw_context *context, const tw_bsr *from, tw_sparse *to);
typedef tw_status twi_block_sampler(tw_context *context, const tw_bsr *csr,
                                    twi_block_sample *sample);

/* Writes `scale` times the values in the type `dtype`, with zeros in the padding. `unfit` gets the
 * first place whose value that type cannot hold, or -1; only a change of type looks for one. */
typedef tw_status twi_value_copier(tw_context *context, const tw_bsr *from, double scale,
                                   tw_dtype dtype, void *values, int64_t *unfit);
typedef tw_status twi_transposer(tw_context *context, const twi_transposition *job);
typedef tw_status twi_adder(tw_context *context, const twi_summands *job, tw_sparse *c);

twi_checker twi_check_on_cpu, twi_check_on_gpu;
twi_sparse_assembler twi_assemble_blocks_on_cpu, twi_assemble_blocks_on_gpu;
twi_non_zero_lister twi_list_non_zeros_on_cpu, twi_list_non_zeros_on_gpu;
twi_row_lister twi_list_rows_on_cpu, twi_list_rows_on_gpu;
twi_coordinate_lister twi_list_coordinates_on_cpu, twi_list_coordinates_on_gpu;
twi_reblocker twi_split_blocks_on_cpu, twi_split_blocks_on_gpu;
twi_reblocker twi_group_blocks_on_cpu, twi_group_blocks_on_gpu;
twi_block_sampler twi_sample_blocks_on_cpu, twi_sample_blocks_on_gpu;
twi_value_copier twi_copy_values_on_cpu, twi_copy_values_on_gpu;
twi_transposer twi_transpose_on_cpu, twi_transpose_on_gpu;
twi_adder twi_add_on_cpu, twi_add_on_gpu;

/* reblock.c. Replaces a matrix, on the host or the context's device, by one with that block size,
 * which may have to be detected. */
tw_status twi_set_block_size(tw_context *context, int block_size, tw_sparse **matrix);

#ifdef __cplusplus
}
#endif

#endif
