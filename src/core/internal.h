/* Exported for the project's own tests, benchmarks and Python package. Not installed, and no part
 * of the stable interface. */
#ifndef TW_CORE_INTERNAL_H
#define TW_CORE_INTERNAL_H

#include <stdbool.h>

#include "tilework.h"

/* Why a CPU context can be refused. */
#define TWI_NO_CPU_KERNELS                                                                         \
    "this build has no kernels for this processor; build it on this machine, or with GPU=all"

/* Makes later calls use the named instruction set, or with NULL the usual one. */
TW_API tw_status tw_internal_force_isa(tw_context *context, const char *isa);

/* Forces the GPU's emulated product, and leaves unwritten the tiles that its guard refuses. */
TW_API void tw_internal_force_unguarded(tw_context *context);

/* Makes later work on `stream` wait for what is now queued on the context's stream. */
TW_API tw_status tw_internal_order_stream(tw_context *context, void *stream);

/* Whether the context's stream is being captured in a graph, so that nothing can wait for it. */
TW_API bool tw_internal_is_capturing(tw_context *context);

/* Stops asking the driver where each pointer lives, for a caller that knows. */
TW_API void tw_internal_trust_pointers(tw_context *context);

/* Host memory that the context's device can write, for the statuses of a small batch. Reading them
 * from there saves an allocation and a launch. */
enum { TW_INTERNAL_HOST_STATUSES = 1024 };
TW_API tw_status tw_internal_host_statuses(tw_context *context, int32_t **info);

/* The bytes in use on the context's GPU, or on the CPU those that this process has resident. */
TW_API int64_t tw_internal_memory_in_use(tw_context *context);

/* Runs body(job, thread, first, last) over [0, count), on enough threads for that many bytes. */
TW_API void tw_internal_parallel_for(tw_context *context, int64_t bytes, int64_t count,
                                     int64_t grain,
                                     void (*body)(const void *, int, int64_t, int64_t),
                                     const void *job);

/* An event after the work that is now queued, or NULL on the CPU and while a graph is captured. Any
 * thread may ask about it, even after the stream is gone. Drop one that is not NULL. */
TW_API tw_status tw_internal_record_event(tw_context *context, void **event);
TW_API int tw_internal_has_passed(void *event, int waits);
TW_API void tw_internal_destroy_event(void *event);

/* Makes that allocation of GPU memory fail, counted from 1, or with 0 none. Returns what was left
 * of the last count, which is 0 if the failure came. */
TW_API int64_t tw_internal_fail_allocation(tw_context *context, int64_t which);

/* As tw_program_explain, for a GPU of that capability and shared memory which need not be present.
 * The kernels are compiled, and not loaded. */
TW_API tw_status tw_internal_program_compile(tw_context *context, tw_program *program,
                                             const tw_view *operands, int capability,
                                             int shared_bytes, const char **text);

/* One more file to try as NVRTC, such as the one in its pip package. */
TW_API void tw_internal_suggest_nvrtc(const char *path);

/* Signed integers of 4 or 8 bytes that lie `stride` bytes apart. */
typedef struct twi_index_list {
    const void *data;
    int size;
    int64_t stride;
} twi_index_list;

/* Blocks in any order. `arrays` has the sizes and the values, and either its
 * indptr or `rows` has the block rows. */
typedef struct twi_block_list {
    tw_bsr arrays;
    twi_index_list rows, cols;
    int64_t value_stride; /* in bytes */
    bool repeats_add;     /* for blocks of 1 only; otherwise a repeat is an error */
} twi_block_list;

/* What a GPU's count tells the later phases of a product. */
typedef struct twi_row_findings {
    int longest_a, longest_c; /* the most blocks in a row */
    int has_heavy_rows;
} twi_row_findings;

/* C = A B. A may be a row range of a matrix: its indptr then starts above 0, and `blocks` is too
 * high. */
typedef struct twi_factors {
    tw_bsr a, b, c;
    twi_row_findings found;
} twi_factors;

/* Makes a matrix from a list, both in host memory. */
TW_API tw_status tw_internal_sparse_assemble(tw_context *context, const twi_block_list *list,
                                             tw_sparse **matrix);

/* Checks arrays on the context's device, and finds whether each row's columns rise. */
TW_API tw_status tw_internal_sparse_check(tw_context *context, tw_bsr arrays, bool checks_padding,
                                          bool *sorted);

/* tw_sparse_borrow for arrays that are known to be right. */
TW_API tw_status tw_internal_sparse_wrap(tw_context *context, tw_bsr arrays, tw_sparse **matrix);

/* Destroys a matrix in host memory but for its arrays, which the caller then frees. */
TW_API tw_bsr tw_internal_sparse_release(tw_sparse *matrix);

/* Copies a matrix into arrays on its device, waits, and destroys it. */
TW_API tw_status tw_internal_sparse_move(tw_context *context, tw_sparse *matrix, tw_bsr to);

/* The calls from here on are for a caller that allocates the results itself. */

/* Writes `scale` times the values in that type, with zeros in the padding. */
TW_API tw_status tw_internal_sparse_copy_values(tw_context *context, tw_bsr from, double scale,
                                                tw_dtype dtype, void *values);

/* Writes the row of each entry of a matrix with blocks of 1, and waits. */
TW_API tw_status tw_internal_sparse_rows(tw_context *context, tw_bsr csr, int32_t *rows);

/* Writes the transpose. With `positions` it writes where each block came from, in place of the
 * values, and waits. */
TW_API tw_status tw_internal_sparse_transpose(tw_context *context, tw_bsr from, tw_bsr to,
                                              uint32_t *positions);

/* Y = A X, or with A's transposed pattern and its positions Y = A^T X. The workspace is that of
 * whichever pattern is used. */
TW_API tw_status tw_internal_sparse_multiply_dense(tw_context *context, const tw_bsr *a,
                                                   const tw_bsr *transposed,
                                                   const uint32_t *positions, tw_view x, tw_view y);
TW_API size_t tw_internal_sparse_dense_workspace(tw_context *context, const tw_bsr *a,
                                                 int64_t columns);

/* The phases of a product. With `kept`, the last waits, and closes the gaps that integer blocks of
 * zeros leave. */
TW_API tw_status tw_internal_sparse_count(tw_context *context, twi_factors *job,
                                          tw_sparse_path asked, tw_sparse_work *work);
TW_API tw_status tw_internal_sparse_indices(tw_context *context, const twi_factors *job);
TW_API tw_status tw_internal_sparse_values(tw_context *context, twi_factors job,
                                           tw_sparse_path path, int64_t *kept);

/* The workspace that tw_sparse_count needs when it is given an indptr. */
TW_API size_t tw_internal_sparse_count_workspace(tw_context *context, tw_bsr a, tw_bsr b);

/* Whether making the closure counted it too, so a pass over its sources would repeat that. */
TW_API bool tw_internal_closure_is_counted(const tw_closure *closure);

/* What is wanted of a graph. The steps and the path are a closure's. */
typedef enum twi_graph_result {
    TWI_LABELS,
    TWI_CONDENSATION,
    TWI_PAIR_COUNT,
    TWI_PAIRS
} twi_graph_result;
typedef struct twi_graph_work {
    twi_graph_result result;
    int64_t steps;
    tw_sparse_path path;
} twi_graph_work;

/* Estimates whether a GPU would take more than so many seconds of one thread's work off the host.
 * The context and the graph are the host's, and no GPU is started. */
TW_API tw_status tw_internal_gpu_saves(tw_context *host, const tw_graph *graph, twi_graph_work work,
                                       double seconds, bool *saves);

#endif
