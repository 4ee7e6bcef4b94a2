/* SpGEMM, C = A B: the checks, the rule that picks a path, and the order of the phases. On a GPU,
 * their launches and two waits bound a small product. */
#include "sparse/product.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/view.h"

typedef struct device_phases {
    const twi_symbolic_phase *symbolic;
    const twi_numeric_phase *numeric[TW_PATH_DENSE + 1];
    twi_zero_dropper *drop_zeros;
} device_phases;

static device_phases phases_of(const tw_context *context) {
#ifdef TW_WITH_CUDA
    if (twi_on_gpu(context))
        return (device_phases){
            &TWI_GPU_SYMBOLIC, {NULL, &TWI_GPU_SPARSE, &TWI_GPU_DENSE}, twi_drop_zeros_on_gpu};
#endif
    static const twi_symbolic_phase *const SYMBOLIC[] = TWI_ISA_TABLE(TWI_CPU_SYMBOLIC);
    static const twi_numeric_phase *const DENSE[] = TWI_ISA_TABLE(TWI_CPU_DENSE);
    return (device_phases){SYMBOLIC[context->isa],
                           {NULL, &TWI_CPU_SPARSE, DENSE[context->isa]},
                           twi_drop_zeros_on_cpu};
}

static tw_status check_operands(tw_context *context, const tw_bsr *a, const tw_bsr *b) {
    TWI_TRY(twi_check_operand_types(context, a->dtype, b->dtype, "b"));
    if (a->cols != b->rows)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "a has shape (%" PRId64 ", %" PRId64 ") and b has shape (%" PRId64
                        ", %" PRId64 "): b needs a row for each column of a",
                        a->rows, a->cols, b->rows, b->cols);
    if (a->block_size != b->block_size)
        return twi_fail(context, TW_ERROR_ARGUMENT, "a has blocks of %d, but b has blocks of %d",
                        a->block_size, b->block_size);
    return TW_OK;
}

static tw_status check_path(tw_context *context, tw_sparse_path path, tw_dtype dtype) {
    if ((unsigned)path > TW_PATH_DENSE)
        return twi_fail(context, TW_ERROR_ARGUMENT, "the path %d is unknown", (int)path);
    if (path == TW_PATH_DENSE && dtype != TW_U16)
        return twi_fail(context, TW_ERROR_ARGUMENT, "the dense path is for uint16, not %s",
                        twi_dtype_name(dtype));
    return TW_OK;
}

static tw_status apply_options(tw_context *context, const tw_sparse_options *options, tw_bsr *a) {
    if (options->size < sizeof *options)
        return twi_fail(context, TW_ERROR_ARGUMENT, "options.size must be sizeof(options)");
    const int64_t first = options->first_block_row, count = options->block_rows;
    if (first < 0 || count < 0 || count > twi_block_rows(a) - first)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "a range of %" PRId64 " block rows from %" PRId64
                        " is not within the %" PRId64 " of a",
                        count, first, twi_block_rows(a));
    const int64_t rest = twi_max(a->rows - first * a->block_size, 0);
    a->indptr += first;
    a->rows = count ? twi_min(count * a->block_size, rest) : rest;
    return TW_OK;
}

tw_status twi_factors_of(tw_context *context, const tw_sparse *a, const tw_sparse *b,
                         const tw_sparse_options *options, twi_factors *job) {
    TWI_TRY(twi_check_matrix(context, a, "a"));
    TWI_TRY(twi_check_matrix(context, b, "b"));
    *job = (twi_factors){.a = a->arrays, .b = b->arrays};
    TWI_TRY(check_operands(context, &job->a, &job->b));
    if (options)
        TWI_TRY(apply_options(context, options, &job->a));
    job->c = (tw_bsr){.dtype = twi_result_dtype(job->a.dtype),
                      .block_size = job->a.block_size,
                      .rows = job->a.rows,
                      .cols = job->b.cols};
    return TW_OK;
}

static tw_status get_workspace(tw_context *context, twi_workspace_size *size,
                               const twi_factors *job, void **workspace) {
    return twi_workspace_get(context, (size_t)size(context, job), workspace);
}

static tw_sparse_path path_asked(const tw_sparse_options *options) {
    return options ? options->path : TW_PATH_AUTO;
}

static void apply_rule(const tw_context *context, const twi_factors *job, tw_sparse_path asked,
                       tw_sparse_work *work) {
    const device_phases phases = phases_of(context);
    char reason[128] = "it was asked for";
    work->path = asked;
    if (asked == TW_PATH_AUTO && job->a.dtype != TW_U16) {
        work->path = TW_PATH_SPARSE;
        snprintf(reason, sizeof reason, "floats have no other");
    } else if (asked == TW_PATH_AUTO) {
        const double sparse = phases.numeric[TW_PATH_SPARSE]->seconds(context, job, work->products);
        const double dense = phases.numeric[TW_PATH_DENSE]->seconds(context, job, work->products);
        work->path = dense < sparse ? TW_PATH_DENSE : TW_PATH_SPARSE;
        snprintf(reason, sizeof reason,
                 "about %.3g ms block by block, and %.3g ms as dense matrices", 1e3 * sparse,
                 1e3 * dense);
    }
    snprintf(work->rule, sizeof work->rule,
             "%s path for %" PRId64 " block products into %" PRId64 " blocks: %s",
             work->path == TW_PATH_DENSE ? "dense" : "sparse", work->products, work->blocks,
             reason);
    work->workspace_bytes = (size_t)twi_max(phases.symbolic->workspace(context, job),
                                            phases.numeric[work->path]->workspace(context, job));
}

tw_status tw_internal_sparse_count(tw_context *context, twi_factors *job, tw_sparse_path asked,
                                   tw_sparse_work *work) {
    TWI_TRY(check_path(context, asked, job->a.dtype));
    const twi_symbolic_phase *symbolic = phases_of(context).symbolic;
    void *workspace;
    TWI_TRY(get_workspace(context, symbolic->workspace, job, &workspace));
    TWI_TRY(symbolic->count(context, job, workspace, &work->products));
    work->blocks = job->c.blocks;
    apply_rule(context, job, asked, work);
    return TW_OK;
}

tw_status tw_sparse_count(tw_context *context, const tw_sparse *a, const tw_sparse *b,
                          const tw_sparse_options *options, int64_t *indptr, tw_sparse_work *work) {
    twi_factors job;
    TWI_TRY(twi_factors_of(context, a, b, options, &job));
    if (!work || work->size < sizeof *work)
        return twi_fail(context, TW_ERROR_ARGUMENT, "work.size must be sizeof(work)");
    tw_sparse *own = NULL;
    tw_status status = indptr ? twi_check_array(context, indptr, 1, sizeof *indptr, "indptr")
                              : twi_sparse_create(context, context->device, &job.c, &own);
    job.c.indptr = own ? own->arrays.indptr : indptr;
    if (status == TW_OK)
        status = tw_internal_sparse_count(context, &job, path_asked(options), work);
    if (status == TW_OK)
        status = tw_context_synchronize(context);
    tw_sparse_destroy(own);
    return status;
}

size_t tw_internal_sparse_count_workspace(tw_context *context, tw_bsr a, tw_bsr b) {
    return (size_t)phases_of(context).symbolic->workspace(context, &(twi_factors){.a = a, .b = b});
}

tw_status tw_internal_sparse_indices(tw_context *context, const twi_factors *job) {
    const twi_symbolic_phase *symbolic = phases_of(context).symbolic;
    void *workspace;
    TWI_TRY(get_workspace(context, symbolic->workspace, job, &workspace));
    return job->c.blocks ? symbolic->fill_indices(context, job, workspace) : TW_OK;
}

tw_status tw_internal_sparse_values(tw_context *context, twi_factors job, tw_sparse_path path,
                                    int64_t *kept) {
    const tw_bsr a = job.a, b = job.b, c = job.c;
    const device_phases phases = phases_of(context);
    const tw_view inputs[] = {twi_values_view(&a), twi_values_view(&b)}, out = twi_values_view(&c);
    if (twi_views_overlap(&inputs[0], &out) || twi_views_overlap(&inputs[1], &out))
        return twi_fail(context, TW_ERROR_ARGUMENT, "the result's values overlap an operand's");
    bool saw_zeros = false;
    void *workspace;
    if (c.blocks > 0) {
        TWI_TRY(get_workspace(context, phases.numeric[path]->workspace, &job, &workspace));
        TWI_TRY(phases.numeric[path]->run(context, &job, workspace,
                                          kept && c.dtype == TW_U32 ? &saw_zeros : NULL));
    }
    if (saw_zeros)
        TWI_TRY(phases.drop_zeros(context, &job.c));
    if (kept)
        *kept = job.c.blocks;
    return TW_OK;
}

tw_status twi_run_symbolic_phase(tw_context *context, twi_factors *job,
                                 const tw_sparse_options *options, bool with_values,
                                 tw_sparse_path *path, tw_sparse **c) {
    tw_sparse_work work;
    void *workspace;
    TWI_TRY(twi_sparse_create(context, context->device, &job->c, c));
    job->c = (*c)->arrays;
    TWI_TRY(tw_internal_sparse_count(context, job, path_asked(options), &work));
    TWI_TRY(twi_sparse_reserve_parts(context, *c, work.blocks, with_values));
    job->c = (*c)->arrays;
    tw_status status = twi_workspace_get(context, work.workspace_bytes, &workspace);
    if (status == TW_ERROR_MEMORY && path_asked(options) == TW_PATH_AUTO) {
        apply_rule(context, job, TW_PATH_SPARSE, &work); /* slower, but needs no packed copies */
        status = twi_workspace_get(context, work.workspace_bytes, &workspace);
    }
    *path = work.path;
    return status == TW_OK ? tw_internal_sparse_indices(context, job) : status;
}

tw_status tw_sparse_multiply(tw_context *context, const tw_sparse *a, const tw_sparse *b,
                             const tw_sparse_options *options, tw_sparse **c) {
    twi_factors job;
    tw_sparse_path path;
    tw_sparse *made = NULL;
    TWI_TRY(twi_check_result(context, c));
    TWI_TRY(twi_factors_of(context, a, b, options, &job));
    tw_status status = twi_run_symbolic_phase(context, &job, options, true, &path, &made);
    if (status == TW_OK)
        status = tw_internal_sparse_values(context, job, path, &made->arrays.blocks);
    if (status == TW_OK)
        status = tw_context_synchronize(context);
    return twi_sparse_deliver(status, made, c);
}
