#include "batched/spectral/driver.h"

enum { UPDATED_COLUMNS = 512 }; /* of a triangle, in one product: a multiple of every tile */

/* Reflectors are applied so many at a time. */
static int block_of(const twi_spectral_job *job) { return job->lengths[1] > 512 ? 128 : 64; }

static int left_columns(const twi_spectral_job *job) {
    return job->lengths[job->run.flags & TWI_FULL ? 0 : 1];
}

static twi_spectral_job job_for(const twi_spectral_device *device, const twi_run *run,
                                bool is_svd) {
    const int m = (int)run->m, n = (int)run->n, size = n + is_svd;
    twi_spectral_job job = {*run, is_svd, {m, n}, size, .tile = device->tile, .span = device->span};
    const int down = twi_tiles_from(&job, 0, 0), across = twi_tiles_from(&job, 1, 0);
    job.a = take(&job, m, twi_padded(n));
    job.lists = take(&job, size + TWI_SPECTRAL_PADDING, TWI_LISTS);
    job.panels[0] = take(&job, m, 2 * TWI_PANEL_COLUMNS);
    job.panels[1] = take(&job, n, 2 * TWI_PANEL_COLUMNS);
    job.partial_sums = take(&job, (int64_t)down * across * job.tile, 1);
    job.panel_sums = take(&job, TWI_PANEL_COLUMNS, down);
    job.tile_forms = take(&job, (int64_t)across * across, 1);
    if (!twi_has_vectors(run))
        return with_every_part(job);
    for (int side = 0; side <= is_svd; ++side)
        job.vectors[side] = take(&job, size, size);
    job.spare = take(&job, size, size);
    job.merged = take(&job, size, size);
    job.reflectors = take(&job, m, block_of(&job));
    job.gram = take(&job, block_of(&job), block_of(&job));
    job.coefficients = take(&job, left_columns(&job), block_of(&job));
    if (m > n)
        job.extended = take(&job, m, left_columns(&job));
    return with_every_part(job);
}

int64_t twi_spectral_bytes(const twi_spectral_device *device, const twi_run *run,
                           twi_spectral_kind kind) {
    return (kind == TWI_LARGE_QR ? twi_large_qr_job(device, run)
                                 : job_for(device, run, kind == TWI_LARGE_SVD))
               .stride *
           (int64_t)sizeof(double);
}

/* A -= L R^T for the panels, which the half-step has filled. The column after it is finished. */
static tw_status update_trailing(const decomposition *d, twi_half_step step) {
    const twi_spectral_job *job = &d->job;
    const int n = job->lengths[1], slot = step.slot - step.earlier;
    for (int left = step.first + 1, right; left < n; left = right) {
        const int top = job->is_svd ? step.first : left;
        right = job->is_svd ? n : (int)twi_min(twi_round_up(left + 1, UPDATED_COLUMNS), n);
        TWI_TRY(multiply(d, SUBTRACTS, job->lengths[0] - top, right - left, TWI_PANEL_COLUMNS,
                         at(d, job->panels[0], top, slot),
                         twi_transposed(at(d, job->panels[1], left, slot)),
                         at(d, job->a, top, left)));
    }
    return TW_OK;
}

/* A = Q T Q^H (hetrd), or A = Q B P^T (gebrd), whose P is the conjugate of LAPACK's. */
static tw_status reduce(decomposition *d) {
    twi_spectral_job *job = &d->job;
    const int half_steps = job->is_svd ? 2 * job->lengths[1] - 1 : job->lengths[1] - 1;
    for (job->number = -1; job->number < half_steps; ++job->number) {
        const twi_half_step step = twi_half_step_of(job);
        const int down = twi_tiles_from(job, step.side, step.head);
        const int start = step.first / job->tile * job->tile;
        if (job->number >= 0)
            TWI_TRY(run_step(d, TWI_MULTIPLY_TILES, twi_tiles_of(job, step) + down,
                             job->tile * job->tile));
        TWI_TRY(run_step(
            d, TWI_REFLECT,
            twi_max(twi_divide_up(twi_padded(job->lengths[step.other]) - start, job->span), 1),
            (int64_t)job->span * (step.earlier + down)));
        if (step.earlier + (job->is_svd ? 1 : 2) == TWI_PANEL_COLUMNS)
            TWI_TRY(update_trailing(d, step));
    }
    return TW_OK;
}

/* The spare vectors become diag(Q1, Q2) S, for each merge. */
static tw_status multiply_merged(const decomposition *d) {
    const twi_spectral_job *job = &d->job;
    for (int half = 0; half < 2 * job->count; ++half) {
        const int top = twi_boundary(job, half, 2 * job->count),
                  rows = twi_boundary(job, half + 1, 2 * job->count) - top;
        const int left = twi_boundary(job, half / 2, job->count),
                  cols = twi_boundary(job, half / 2 + 1, job->count) - left;
        TWI_TRY(multiply_reals(d, 1, 0, rows, cols, rows, at(d, job->vectors[job->side], top, top),
                               at(d, job->merged, top, left), at(d, job->spare, top, left)));
    }
    return TW_OK;
}

static tw_status merge(decomposition *d) {
    twi_spectral_job *job = &d->job;
    const int64_t size = job->size, each = twi_divide_up(size, job->count);
    const bool has_vectors = twi_has_vectors(&job->run);
    TWI_TRY(run_step(d, TWI_SORT_POLES, size, each + 64));
    TWI_TRY(run_step(d, TWI_DEFLATE, job->count, 16 * each));
    TWI_TRY(run_step(d, TWI_FIND_ROOTS, size, 32 * (each + 32)));
    TWI_TRY(run_step(d, TWI_FIND_WEIGHTS, size, 4 * (each + 16)));
    for (job->side = job->is_svd; job->side >= (job->is_svd && !has_vectors); --job->side) {
        TWI_TRY(run_step(d, TWI_FIND_VECTORS, size, 8 * (each + 64)));
        if (has_vectors && each > TWI_LARGEST_SMALL_MERGE)
            TWI_TRY(multiply_merged(d));
        const twi_columns old = job->vectors[job->side];
        job->vectors[job->side] = job->spare;
        job->spare = old;
    }
    return TW_OK;
}

static tw_status divide_and_conquer(decomposition *d) {
    twi_spectral_job *job = &d->job;
    TWI_TRY(run_step(d, TWI_START_LEAVES, job->size, 16));
    int leaves = 1;
    while (leaves < job->size)
        leaves *= 2;
    for (job->count = leaves / 2; job->count > 0; job->count /= 2)
        TWI_TRY(merge(d));
    return TW_OK;
}

/* Z = H_1 ... H_k Z (ormqr), by blocks from the last. */
static tw_status apply_reflectors(decomposition *d, int side) {
    twi_spectral_job *job = &d->job;
    const int shift = !job->is_svd || side, all = job->lengths[1] - shift, most = block_of(job);
    job->side = side;
    job->width = side ? job->lengths[1] : left_columns(job);
    for (job->number = (all - 1) / most * most; all > 0 && job->number >= 0; job->number -= most) {
        job->count = (int)twi_min(all - job->number, most);
        TWI_TRY(apply_block(d, at(d, job->vectors[side], job->number, 0)));
    }
    return TW_OK;
}

/* The spare vectors become U V^H, and A becomes V S V^H. */
static tw_status multiply_polar(const decomposition *d) {
    const twi_spectral_job *job = &d->job;
    const int n = job->lengths[1];
    const twi_operand vh = twi_transposed(at(d, job->vectors[1], 0, 0));
    TWI_TRY(run_step(d, TWI_SCALE_VECTORS, n, 4 * (int64_t)n));
    TWI_TRY(multiply(d, SETS, n, n, n, at(d, job->vectors[0], 0, 0), vh, at(d, job->spare, 0, 0)));
    return job->run.aux[TWI_RIGHT].data
               ? multiply(d, SETS, n, n, n, at(d, job->merged, 0, 0), vh, at(d, job->a, 0, 0))
               : TW_OK;
}

tw_status twi_spectral_decompose(tw_context *context, const twi_spectral_device *device,
                                 const twi_run *run, twi_spectral_kind kind, void *workspace) {
    if (kind == TWI_LARGE_QR)
        return twi_large_qr(context, device, run, workspace);
    const bool is_svd = kind == TWI_LARGE_SVD;
    decomposition d = {context, device, job_for(device, run, is_svd)};
    twi_spectral_job *job = &d.job;
    job->memory = workspace;
    TWI_TRY(run_step(&d, TWI_FIND_MAXIMA, run->n, 4 * run->m));
    TWI_TRY(run_step(&d, TWI_JOIN_MAXIMA, 1, run->n));
    TWI_TRY(run_step(&d, TWI_LOAD_SCALED, twi_padded((int)run->n), 4 * run->m));
    TWI_TRY(reduce(&d));
    TWI_TRY(divide_and_conquer(&d));
    if (!twi_has_vectors(run))
        return run_step(&d, TWI_STORE_RESULTS, run->task == TWI_REDUCE ? 1 : run->n, run->n);
    if (twi_is_complex(run->dtype))
        TWI_TRY(run_step(&d, TWI_MAKE_COMPLEX, run->n, run->n));
    if (run->m > run->n) {
        TWI_TRY(run_step(&d, TWI_EXTEND_VECTORS, left_columns(job), run->m));
        job->vectors[0] = job->extended;
    }
    if (run->out.data)
        TWI_TRY(apply_reflectors(&d, 0));
    if (is_svd)
        TWI_TRY(apply_reflectors(&d, 1));
    if (twi_is_polar(run))
        TWI_TRY(multiply_polar(&d));
    return run_step(&d, TWI_STORE_RESULTS, left_columns(job), 8 * run->m);
}
