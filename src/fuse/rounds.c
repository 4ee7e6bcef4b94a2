/* On a CPU each thread takes whole rounds, whose values stay in its cache. Matrices that are too
 * large for that go as on a GPU: the whole device takes each step, of rounds that only bound the
 * workspace. */
#include "fuse/rounds.h"

#include <stdatomic.h>

#include "core/memory.h"
#include "cpu/processor.h"
#include "fuse/compact_code.h"
#include "fuse/device.h"

enum {
    ALIGNMENT = 256,
    GPU_ROUND_BYTES = INT32_MAX, /* of operands and workspace */
    CPU_ROUND_BYTES = 1 << 26,
    THREAD_BYTES = 1 << 16, /* less work than this does not pay for waking a thread */
    RANGE_BYTES = 1 << 21   /* of operands, which lanes take at a time */
};

typedef struct schedule {
    const twi_job *job;
    const tw_context *context;
    int64_t rounds, counts[TWI_BATCH_AXES]; /* in all, and along each axis */
    int workers;                            /* 0 if the whole device takes each step */
    size_t round_bytes, scratch_bytes;      /* for each worker */
    char *areas;
} schedule;

static int64_t aligned(int64_t bytes) {
    return twi_round_up(twi_min(bytes, INT64_MAX / 4096), ALIGNMENT);
}

static int64_t bytes_of(const twi_job *job, int64_t reals) {
    return twi_product(reals, (int64_t)tw_dtype_size(job->plan->program->dtype));
}

/* The reals of all operands that differ from item to item. */
static int64_t varying_reals(const twi_job *job) {
    const tw_program *program = job->plan->program;
    int64_t reals = 0;
    for (int i = 0; i < program->inputs + program->outputs; ++i)
        if (i >= program->inputs || !job->plan->shared_inputs[i])
            reals += (int64_t)job->operands[i].rows * job->operands[i].cols *
                     twi_parts_in(&job->views[i]);
    return reals;
}

/* A shared matrix that is this large is worth factoring or packing once for many items. */
static bool shares_much(const twi_job *job) {
    const tw_program *program = job->plan->program;
    for (int s = 1; s < program->count; ++s)
        if (job->plan->values[s].is_shared &&
            job->plan->values[s].last_use >= job->plan->shared_positions &&
            bytes_of(job, twi_reals(&program->steps[s])) > twi_cpu_l2_bytes() / 8)
            return true;
    return false;
}

/* Whole inner axes and a part of the next, so that its items follow each other. */
static void shape_contiguous_round(twi_job *job, int64_t items) {
    for (int axis = (int)job->batch.rank - 1; axis >= 0; --axis) {
        const int64_t extent = job->batch.shape[axis];
        job->round.shape[axis] = twi_divide_up(extent, twi_divide_up(extent, twi_max(items, 1)));
        items /= extent;
    }
}

/* Whole chunks along the lanes' axis, and one index of each other. */
static void shape_round_of_lanes(twi_job *job, const twi_compact_code *code, int64_t items) {
    const int along = twi_longest_axis(&job->batch);
    const int64_t chunk = code->blocks * TWI_BLOCK_BYTES / bytes_of(job, 1);
    for (int axis = 0; axis < job->batch.rank; ++axis)
        job->round.shape[axis] =
            axis == along ? twi_min(twi_round_up(items, chunk), job->batch.shape[axis]) : 1;
}

/* Gives the job its round, and returns the threads that take rounds side by side, if any do. */
static int64_t shape_cpu_round(const tw_context *context, twi_job *job,
                               const twi_compact_code *code, int64_t item_bytes) {
    const int64_t count = job->batch.count, cache = twi_cpu_l2_bytes();
    const int64_t threads =
        twi_min(twi_thread_limit(context), twi_product(count, item_bytes) / THREAD_BYTES + 1);
    const int64_t share = twi_divide_up(count, threads);
    if (code) {
        shape_round_of_lanes(job, code, twi_min(share, RANGE_BYTES / item_bytes + 1));
        return threads;
    }
    const bool stays_in_cache = count >= threads && item_bytes <= cache && !shares_much(job);
    shape_contiguous_round(job, stays_in_cache ? twi_min(share, cache / 2 / item_bytes)
                                               : CPU_ROUND_BYTES / item_bytes);
    return stays_in_cache ? threads : 0;
}

/* A round of ordinary calls has fewer than 2^31 entries of any value, as the entrywise pass needs.
 */
static schedule make_schedule(const tw_context *context, twi_job *job) {
    const twi_plan *plan = job->plan;
    const twi_stage *first = plan->stages + plan->shared_stages;
    const bool is_one_pass = plan->stage_count == plan->shared_stages + 1 && first->is_fused;
    const twi_compact_code *code = is_one_pass ? first->code : NULL;
    const int64_t item_bytes = twi_max(bytes_of(job, varying_reals(job) + plan->round_reals), 1);
    schedule s = {job, context, .rounds = 1};
    int64_t workers = 0;
    job->round = job->batch;
    if (!twi_on_gpu(context))
        workers = shape_cpu_round(context, job, code, item_bytes);
    else if (!is_one_pass || plan->round_reals)
        shape_contiguous_round(job, GPU_ROUND_BYTES / item_bytes);
    job->round.count = 1;
    for (int axis = 0; axis < job->batch.rank; ++axis) {
        job->round.count *= job->round.shape[axis];
        s.rounds *= s.counts[axis] = twi_divide_up(job->batch.shape[axis], job->round.shape[axis]);
    }
    s.workers = (int)twi_min(workers, s.rounds);
    const int64_t reals = twi_product(plan->round_reals, twi_round_pitch(job));
    s.round_bytes = (size_t)aligned(code ? code->bytes : bytes_of(job, reals));
    return s;
}

static twi_round round_at(const schedule *s, int64_t number, char *memory) {
    twi_round round = {{1, .rank = s->job->batch.rank}, .memory = memory};
    for (int axis = (int)round.box.rank - 1; axis >= 0; number /= s->counts[axis--]) {
        const int64_t full = s->job->round.shape[axis];
        round.origin[axis] = number % s->counts[axis] * full;
        round.box.count *= round.box.shape[axis] =
            twi_min(full, s->job->batch.shape[axis] - round.origin[axis]);
    }
    return round;
}

static tw_status run_stages(tw_context *context, const twi_job *job, const twi_round *round,
                            int first, int last) {
    const twi_plan *plan = job->plan;
    for (const twi_stage *stage = plan->stages + first; stage < plan->stages + last; ++stage)
        TWI_TRY(stage->is_fused ? twi_fuse_device_of(context, plan->program->dtype)
                                      ->run_fused(context, job, round, stage)
                                : twi_run_ordinary(context, job, round, stage));
    return TW_OK;
}

static tw_status run_shared(tw_context *context, const twi_job *job, size_t *scratch) {
    const twi_plan *plan = job->plan;
    const tw_program *program = plan->program;
    const twi_round once = {{1, job->batch.rank, {1, 1, 1, 1, 1, 1}}, .scratch = scratch};
    if (plan->stores_constants && !scratch)
        TWI_TRY(twi_fuse_device_of(context, program->dtype)
                    ->store_constants(context, job->shared, program->constants,
                                      program->constant_count));
    return run_stages(context, job, &once, 0, plan->shared_stages);
}

static tw_status report(tw_context *context, const twi_job *job, const twi_round *round) {
    const tw_program *program = job->plan->program;
    twi_item_job items = {round->box, twi_statuses_in(job, round).data,
                          .operands = {twi_value_in(job, round, program->status)}};
    int done = 0;
    do {
        int operands = 1;
        int64_t are_complex = 0;
        for (; operands < TWI_KERNEL_OPERANDS && done < program->outputs; ++operands, ++done) {
            items.operands[operands] = twi_operand_in(job, round, program->inputs + done);
            are_complex |= (int64_t)twi_is_complex(job->views[program->inputs + done].dtype)
                           << operands;
        }
        TWI_TRY(twi_fuse_device_of(context, program->dtype)
                    ->report(context, &items, operands, are_complex));
    } while (done < program->outputs);
    return TW_OK;
}

static tw_status run_round(tw_context *context, const twi_job *job, const twi_round *round) {
    const twi_plan *plan = job->plan;
    TWI_TRY(run_stages(context, job, round, plan->shared_stages, plan->stage_count));
    const bool has_reported = plan->stage_count && plan->stages[plan->stage_count - 1].reports;
    return plan->program->status && !has_reported && !round->scratch ? report(context, job, round)
                                                                     : TW_OK;
}

/* The calls within take their workspace from `scratch`, and trust the operands. */
static void lend(tw_context *context, void *scratch, size_t bytes) {
    context->workspace = (twi_workspace){scratch, bytes, .fixed = true, .borrowed = true};
    context->gpu.trusts_pointers = true;
}

typedef struct team {
    const schedule *s;
    tw_context *caller;
    _Atomic tw_status *status; /* the first failure */
} team;

static void work(const void *argument, int thread, int64_t first, int64_t last) {
    const team *t = argument;
    const schedule *s = t->s;
    char *area = s->areas + (size_t)thread * (s->round_bytes + s->scratch_bytes);
    tw_context own = {TW_CPU, 1, .isa = s->context->isa};
    lend(&own, area + s->round_bytes, s->scratch_bytes);
    for (int64_t number = first; number < last; ++number) {
        const twi_round round = round_at(s, number, area);
        tw_status status = run_round(&own, s->job, &round), none = TW_OK;
        if (status != TW_OK && atomic_compare_exchange_strong(t->status, &none, status))
            twi_fail(t->caller, status, "%s", own.message);
    }
}

/* Only the last round along an axis can be shorter, and only one axis is cut into parts. */
static tw_status find_scratch(tw_context *context, schedule *s, twi_job *job,
                              size_t *shared_scratch) {
    job->shared = (char *)((uintptr_t)1 << 43); // NOLINT(performance-no-int-to-ptr)
    TWI_TRY(run_shared(context, job, shared_scratch));
    tw_context alone = {TW_CPU, 1, .isa = context->isa};
    for (int is_last = 0; is_last < twi_min(s->rounds, 2); ++is_last) {
        twi_round round =
            round_at(s, is_last ? s->rounds - 1 : 0, job->shared + ((int64_t)1 << 43));
        round.scratch = &s->scratch_bytes;
        const tw_status status = run_round(s->workers ? &alone : context, job, &round);
        if (status != TW_OK)
            return s->workers ? twi_fail(context, status, "%s", alone.message) : status;
    }
    s->scratch_bytes = (size_t)aligned((int64_t)s->scratch_bytes);
    return TW_OK;
}

static tw_status run_all(tw_context *context, const schedule *s, size_t shared_scratch) {
    lend(context, s->areas, shared_scratch);
    TWI_TRY(run_shared(context, s->job, NULL));
    if (s->workers) {
        _Atomic tw_status status = TW_OK;
        twi_parallel_for(context, s->workers, s->rounds, 1, work, &(team){s, context, &status});
        return status;
    }
    lend(context, s->areas ? s->areas + s->round_bytes : NULL, s->scratch_bytes);
    for (int64_t number = 0; number < s->rounds; ++number) {
        const twi_round round = round_at(s, number, s->areas);
        TWI_TRY(run_round(context, s->job, &round));
    }
    return TW_OK;
}

tw_status twi_run_rounds(tw_context *context, twi_job *job, size_t *bytes) {
    schedule s = make_schedule(context, job);
    const bool trusted = context->gpu.trusts_pointers;
    size_t shared_scratch = 0;
    context->gpu.trusts_pointers = true;
    tw_status status = find_scratch(context, &s, job, &shared_scratch);
    const int64_t shared_bytes = aligned(bytes_of(job, job->plan->shared_reals));
    const int64_t area_bytes = twi_max(s.workers, 1) * (int64_t)(s.round_bytes + s.scratch_bytes);
    const size_t needed = (size_t)(shared_bytes + twi_max(area_bytes, (int64_t)shared_scratch));
    if (bytes)
        *bytes = needed;
    else if (status == TW_OK)
        status = twi_workspace_get(context, needed, (void **)&job->shared);
    if (!bytes && status == TW_OK) {
        const twi_workspace own = context->workspace;
        s.areas = job->shared ? job->shared + shared_bytes : NULL;
        status = run_all(context, &s, shared_scratch);
        context->workspace = own;
    }
    context->gpu.trusts_pointers = trusted;
    return status;
}
