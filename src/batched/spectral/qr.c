/* The host's part of the QR of a large matrix, as in LAPACK's geqrf and orgqr: a step for each
 * reflector of a panel, and products for the columns after it. */
#include "batched/spectral/driver.h"

enum { BLOCK = 64, FEWEST_CHUNK_ROWS = 256, MOST_CHUNKS = 256 };

static int chunks_from(const twi_spectral_job *job, int top) {
    return (int)twi_divide_up(job->lengths[0] - top, job->chunk_rows);
}

twi_spectral_job twi_large_qr_job(const twi_spectral_device *device, const twi_run *run) {
    const int m = (int)run->m, n = (int)run->n, inner = (int)twi_inner_size(run);
    twi_spectral_job job = {*run, .is_svd = true,       {m, n},
                            n,    .tile = device->tile, .span = device->span};
    job.chunk_rows = (int)twi_round_up(twi_divide_up(m, MOST_CHUNKS), FEWEST_CHUNK_ROWS);
    job.a = take(&job, m, twi_padded(n));
    job.lists = take(&job, n + TWI_SPECTRAL_PADDING, TWI_SCALARS + 1);
    job.partial_sums = take(&job, chunks_from(&job, 0) + 1, 2 * BLOCK);
    job.reflectors = take(&job, m, BLOCK);
    job.gram = take(&job, BLOCK, BLOCK);
    job.coefficients = take(&job, twi_max(n, inner), BLOCK);
    job.vectors[0] = take(&job, m, run->flags & TWI_R_ALONE ? 0 : inner);
    return with_every_part(job);
}

tw_status twi_large_qr(tw_context *context, const twi_spectral_device *device, const twi_run *run,
                       void *workspace) {
    decomposition d = {context, device, twi_large_qr_job(device, run)};
    twi_spectral_job *job = &d.job;
    const int n = (int)run->n, all = (int)twi_reflectors(run), inner = (int)twi_inner_size(run);
    job->memory = workspace;
    TWI_TRY(run_step(&d, TWI_FIND_MAXIMA, n, 4 * run->m));
    TWI_TRY(run_step(&d, TWI_JOIN_MAXIMA, 1, run->n));
    TWI_TRY(run_step(&d, TWI_LOAD_SCALED, n, 4 * run->m));
    job->reverses = true;
    for (int top = 0; top < all; top += BLOCK) {
        job->number = top;
        job->count = (int)twi_min(all - top, BLOCK);
        for (job->column = -1; job->column < job->count; ++job->column)
            TWI_TRY(run_step(&d, TWI_REFLECT_PANEL,
                             chunks_from(job, top) * (job->count - twi_max(job->column, 0)),
                             job->chunk_rows));
        job->width = n - top - job->count;
        if (job->width > 0)
            TWI_TRY(apply_block(&d, at(&d, job->a, top, top + job->count)));
    }
    job->reverses = false;
    if (run->out.data)
        TWI_TRY(run_step(&d, TWI_START_Q, inner, run->m));
    for (int top = (all - 1) / BLOCK * BLOCK; run->out.data && top >= 0; top -= BLOCK) {
        job->number = top;
        job->count = (int)twi_min(all - top, BLOCK);
        job->width = inner - top;
        TWI_TRY(apply_block(&d, at(&d, job->vectors[0], top, top)));
    }
    return run_step(&d, TWI_STORE_QR, twi_max(n, inner), 8 * run->m);
}
