/* Runs a call a size at a time. A thread gathers a chunk of small matrices into its cache, makes
 * the ordinary call there, and scatters the results. Larger matrices are used where they are. */
#include <stdatomic.h>

#include "cpu/processor.h"
#include "pointers/call.h"
#include "pointers/places.h"

enum {
    ALIGNMENT = 64,
    LARGEST_GATHERED = 48, /* the compact kernels, which need a matrix for each lane, end here */
    LANES = 16,
    MOST_IN_CHUNK = 512,
    CHUNK_BYTES = 1 << 17,
    LARGEST_ON_ONE_THREAD = 128
};

typedef struct outcome {
    atomic_bool has_failed;
    tw_status status;
    tw_context *context;
} outcome;

typedef struct job {
    const twi_pointer_call *call;
    twi_size_group group;
    twi_places places[TW_MAX_OPERANDS];
    tw_context context; /* of which each thread takes a copy */
    bool gathers;
    int threads, chunk;
    int64_t buffers[TW_MAX_OPERANDS + 1], thread_bytes; /* the ordinary call's workspace is last */
    char *memory;
    outcome *outcome;
} job;

static int operands_of(const job *work) { return work->call->operation->operand_count; }
static bool is_output(const job *work, int i) { return i >= work->call->operation->input_count; }

/* With `area` they are dense batches in it, and otherwise matrix `index` itself. */
static void make_views(const job *work, char *area, int64_t count, int64_t index, tw_view *views) {
    for (int i = 0; i < operands_of(work); ++i) {
        const twi_places *places = &work->places[i];
        views[i] = index >= 0
                       ? twi_view_of_one(places, index)
                       : twi_dense_batch(places, area ? area + work->buffers[i] : NULL, count);
        views[i].rank = 1 + (int32_t)strlen(work->call->operation->operands[i].axes);
        if (!places->x->dtype)
            views[i] = (tw_view){0};
    }
}

/* Lists the matrices from `first` to `last` that can be reached, and fails the others. */
static int take_members(const job *work, int64_t first, int64_t last, int64_t *members) {
    int32_t faults[MOST_IN_CHUNK];
    const int count = (int)(last - first);
    for (int j = 0; j < count; ++j) {
        members[j] = work->group.members ? work->group.members[first + j] : first + j;
        faults[j] = 0;
    }
    for (int i = 0; i < operands_of(work); ++i)
        twi_find_faults(&work->places[i], members, count, faults);
    int kept = 0;
    for (int j = 0; j < count; ++j) {
        const int32_t fault = work->group.size < 0 ? TW_BAD_SIZE : faults[j];
        for (int i = 0; fault && i < operands_of(work); ++i)
            if (is_output(work, i))
                twi_fill_failed(&work->places[i], members[j],
                                i + 1 < operands_of(work) ? -1 : fault);
        members[kept] = members[j];
        kept += !fault;
    }
    return kept;
}

static tw_status run_chunk(const job *work, tw_context *context, char *area, int64_t first,
                           int64_t last) {
    int64_t members[MOST_IN_CHUNK];
    tw_view views[TW_MAX_OPERANDS];
    const int count = take_members(work, first, last, members);
    if (count == 0)
        return TW_OK;
    make_views(work, area, count, work->gathers ? -1 : members[0], views);
    for (int i = 0; work->gathers && i < operands_of(work); ++i)
        if (work->call->reads >> i & 1)
            twi_gather_matrices(&work->places[i], members, count, views[i].data);
    TWI_TRY(work->call->ordinary(context, work->call, views, NULL));
    for (int i = 0; work->gathers && i < operands_of(work); ++i)
        if (is_output(work, i))
            twi_scatter_matrices(&work->places[i], members, count, views[i].data);
    return TW_OK;
}

static void run_range(const void *argument, int thread, int64_t first, int64_t last) {
    const job *work = argument;
    char *area = work->memory + thread * work->thread_bytes;
    const int64_t taken = work->buffers[operands_of(work)];
    tw_context context = work->context;
    context.workspace = (twi_workspace){area + taken, (size_t)(work->thread_bytes - taken),
                                        .fixed = context.workspace.fixed, .borrowed = true};
    tw_status status = TW_OK;
    for (; first < last && status == TW_OK; first += work->chunk)
        status = run_chunk(work, &context, area, first, twi_min(first + work->chunk, last));
    twi_workspace_release(&context);
    if (thread == 0)
        work->outcome->context->last_kernel = context.last_kernel;
    if (status != TW_OK && !atomic_exchange(&work->outcome->has_failed, true))
        work->outcome->status = twi_fail(work->outcome->context, status, "%s", context.message);
}

/* Raises `most` to the ordinary call's workspace, which also checks the shapes. Where matrices are
 * not gathered, the first output may be A itself, and that can take more. */
static tw_status ask_for(tw_context *context, job *work, int count, size_t *most) {
    tw_view views[TW_MAX_OPERANDS];
    make_views(work, NULL, count, -1, views);
    tw_view *output = &views[work->call->operation->input_count];
    for (int in_place = 0; in_place <= (!work->gathers && output->dtype); ++in_place) {
        size_t bytes;
        views[0].data = output->data = in_place ? work : NULL;
        const tw_status status = work->call->ordinary(&work->context, work->call, views, &bytes);
        if (status != TW_OK)
            return twi_fail(context, status, "%s", work->context.message);
        *most = bytes > *most ? bytes : *most;
    }
    return TW_OK;
}

static tw_status find_workspace(tw_context *context, job *work) {
    size_t most = 0;
    if (work->group.size >= 0)
        TWI_TRY(ask_for(context, work, work->chunk, &most));
    if (work->group.size >= 0 && work->chunk > 1) /* a last chunk may take another kernel */
        TWI_TRY(ask_for(context, work, 1, &most));
    for (int i = 0; i < operands_of(work); ++i)
        work->buffers[i + 1] =
            work->buffers[i] +
            (work->gathers ? twi_round_up(work->chunk * work->places[i].bytes, ALIGNMENT) : 0);
    work->thread_bytes =
        work->buffers[operands_of(work)] + twi_round_up((int64_t)most + 1, ALIGNMENT);
    return TW_OK;
}

static tw_status plan_group(tw_context *context, const twi_pointer_call *call, int64_t number,
                            job *work) {
    const twi_size_group all = {.count = call->operands->count};
    *work = (job){call, call->sizes ? call->sizes->groups[number] : all, .context = *context};
    int64_t bytes = 1;
    for (int i = 0; i < operands_of(work); ++i) {
        work->places[i] = twi_places_for(&call->operands[i], twi_max(work->group.size, 0));
        bytes += twi_min(work->places[i].bytes, INT32_MAX);
    }
    const int64_t side = twi_min(work->places->rows, work->places->cols), count = work->group.count;
    const int limit = twi_thread_limit(context);
    work->gathers = side <= LARGEST_GATHERED && bytes <= CHUNK_BYTES;
    const int64_t fitting = twi_round_up(twi_min(CHUNK_BYTES / bytes, MOST_IN_CHUNK), LANES);
    work->chunk = work->gathers ? (int)twi_max(twi_min(fitting, count), 1) : 1;
    const int64_t useful =
        twi_min(twi_divide_up(count, work->chunk), twi_product(count, bytes) / CHUNK_BYTES);
    /* Too few large matrices take turns on all the threads. */
    const bool spreads = side > LARGEST_ON_ONE_THREAD && count < limit;
    work->threads = spreads ? 1 : (int)twi_max(twi_min(limit, useful), 1);
    work->context.threads = work->threads > 1 || work->gathers ? 1 : limit;
    return find_workspace(context, work);
}

tw_status twi_run_groups(tw_context *context, const twi_pointer_call *call, size_t *bytes) {
    const int64_t groups = call->sizes ? call->sizes->group_count : 1;
    int64_t most = 0;
    job work;
    for (int64_t number = 0; number < groups; ++number) {
        TWI_TRY(plan_group(context, call, number, &work));
        most = twi_max(most, twi_product(work.threads, work.thread_bytes));
    }
    if (bytes) {
        *bytes = (size_t)most;
        return TW_OK;
    }
    void *memory;
    TWI_TRY(twi_workspace_get(context, (size_t)most, &memory));
    outcome result = {false, TW_OK, context};
    for (int64_t number = 0; number < groups && result.status == TW_OK; ++number) {
        TWI_TRY(plan_group(context, call, number, &work));
        work.memory = memory;
        work.outcome = &result;
        twi_parallel_for(context, work.threads, work.group.count, work.chunk, run_range, &work);
    }
    return result.status;
}
