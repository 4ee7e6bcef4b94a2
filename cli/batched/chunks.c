#include "cli/batched/chunks.h"

#include <stdlib.h>

#include "cli/batched/auxiliary.h"
#include "cli/batched/stages.h"
#include "cli/common/output.h"
#include "core/host_memory.h"
#include "core/internal.h"
#include "core/numbers.h"

enum {
    DEPTH = 4,
    LARGEST_CHUNK = 1 << 26, /* unless one system, or a shared A, is larger */
    BYTES_UNDER_WAY = DEPTH * LARGEST_CHUNK,
    GPU_ITEMS = 256 /* enough for a block on every multiprocessor, or two */
};

typedef enum supply {
    ABSENT,
    SHARED,   /* one item serves all systems */
    HELD,     /* it is used where it is */
    BUFFERED, /* streamed, gathered where it broadcasts, or an output */
    IN_PLACE  /* X takes the place of an input */
} supply;

typedef struct chunking {
    batch_run *run;
    systems *s;
    supply supplies[PARTS];
    int64_t item_bytes[PARTS], items, chunks;
    int depth, overwritten;
    bool on_gpu;
    void *host[DEPTH][PARTS], *gpu[DEPTH][PARTS];
    tw_context *sender, *fetcher;
    double sending_seconds;
} chunking;

static supply supply_of(const chunking *c, int which) {
    const systems *s = c->s;
    if (!s->parts[which].rank)
        return ABSENT;
    if (which == result_part(s) && c->supplies[c->overwritten] != SHARED &&
        strcmp(s->operands[which]->axes, s->operands[c->overwritten]->axes) == 0)
        return IN_PLACE;
    if (!is_input(s, which) || is_streamed(s, which))
        return BUFFERED;
    const int64_t count = batch_of(&s->parts[which]);
    /* The library takes a permutation for each matrix, so one is only shared along with A. */
    const bool may_share = s->operands[which]->element != TW_INDEX || c->supplies[PART_A] == SHARED;
    return count == s->count ? HELD : count == 1 && may_share ? SHARED : BUFFERED;
}

static void plan_chunks(chunking *c) {
    int64_t bytes = 0;
    for (int which = 0; which < PARTS; ++which) {
        const twi_array *array = &c->s->parts[which];
        c->supplies[which] = supply_of(c, which);
        if (array->rank)
            c->item_bytes[which] = twi_product(
                twi_product(array->shape[array->rank - 2], array->shape[array->rank - 1]),
                array->type.size);
        if (c->supplies[which] == HELD || c->supplies[which] == BUFFERED)
            bytes += twi_min(c->item_bytes[which], INT64_MAX / PARTS);
    }
    const int64_t busy = c->on_gpu ? GPU_ITEMS : cpu_threads(c->run->given);
    const int64_t wanted = twi_max(CHUNK_BYTES / bytes, twi_min(busy, LARGEST_CHUNK / bytes));
    /* Where every chunk factors a shared A again, as much of B as there is of A pays for that. */
    const bool refactors =
        c->supplies[PART_A] == SHARED && !(c->s->operation->flags & TW_OPTION_SAME_MATRIX);
    const int64_t fewest = refactors ? twi_max(c->item_bytes[PART_A] / bytes, 1) : 1;
    c->items = twi_min(twi_max(wanted, fewest), c->s->count);
    c->chunks = twi_divide_up(c->s->count, c->items);
    if (c->supplies[PART_A] == SHARED && c->chunks > 1) /* it is factored once for all chunks */
        c->run->call.flags |= TW_OPTION_SAME_MATRIX & c->s->operation->flags;
    c->depth =
        (int)twi_min(twi_min(c->chunks, DEPTH), twi_max(BYTES_UNDER_WAY / bytes / c->items, 1));
}

static int64_t items_in(const chunking *c, int64_t chunk) {
    return twi_min(c->items, c->s->count - chunk * c->items);
}

static tw_view view_of(const chunking *c, int which, int64_t chunk, bool on_gpu) {
    const twi_array *array = &c->s->parts[which];
    const int owner = c->supplies[which] == IN_PLACE ? c->overwritten : which;
    const supply kind = c->supplies[owner];
    if (kind == ABSENT)
        return (tw_view){0};
    const int slot = kind == SHARED ? 0 : (int)(chunk % c->depth);
    char *data = on_gpu             ? c->gpu[slot][owner]
                 : kind == BUFFERED ? c->host[slot][owner]
                                    : c->s->parts[owner].data;
    if (!on_gpu && kind == HELD)
        data += chunk * c->items * c->item_bytes[owner];
    return tw_row_major(data, twi_dtype_of(array->type), kind == SHARED ? 1 : items_in(c, chunk),
                        array->shape[array->rank - 2], array->shape[array->rank - 1]);
}

/* The item of a part that broadcasting gives to a system. */
static int64_t item_for(const twi_array *array, const twi_array *all, int64_t system) {
    int64_t item = 0, stride = 1;
    for (int back = 3; back <= array->rank; ++back) {
        const int64_t own = array->shape[array->rank - back], whole = all->shape[all->rank - back];
        item += own > 1 ? system % whole * stride : 0;
        stride *= own;
        system /= whole;
    }
    return item;
}

static int fill(chunking *c, int which, int64_t first, int64_t count, char *to) {
    systems *s = c->s;
    const twi_array *array = &s->parts[which];
    const int64_t bytes = c->item_bytes[which];
    if (is_streamed(s, which) && s->operands[which]->element == TW_INDEX)
        return take_permutations(s, which, first, count, (int32_t *)to);
    if (is_streamed(s, which))
        return twi_source_take(&s->sources[which], array->type, to,
                               count * bytes / array->type.size)
                   ? EXIT_DONE
                   : fail_with(&s->error);
    for (int64_t at = 0; at < count; ++at)
        memcpy(to + at * bytes, (char *)array->data + item_for(array, s->x, first + at) * bytes,
               (size_t)bytes);
    return EXIT_DONE;
}

static int read_chunk(void *job, int64_t chunk) {
    chunking *c = job;
    const double start = twi_now();
    for (int which = 0; is_input(c->s, which); ++which)
        if (c->supplies[which] == BUFFERED)
            CLI_TRY(fill(c, which, chunk * c->items, items_in(c, chunk),
                         c->host[chunk % c->depth][which]));
    c->run->watch.seconds[READ] += twi_now() - start;
    return EXIT_DONE;
}

static int transfer(chunking *c, int64_t chunk, bool sends) {
    tw_context *context = sends ? c->sender : c->fetcher;
    const double start = twi_now();
    for (int which = 0; which < PARTS; ++which) {
        if (is_input(c->s, which) != sends || (c->supplies[which] == SHARED && chunk > 0))
            continue;
        const tw_view host = view_of(c, which, chunk, false), gpu = view_of(c, which, chunk, true);
        CLI_TRY(check_call(context, tw_copy(context, sends ? gpu.data : host.data,
                                            sends ? host.data : gpu.data,
                                            (size_t)(host.shape[0] * c->item_bytes[which]))));
    }
    CLI_TRY(check_call(context, tw_context_synchronize(context)));
    *(sends ? &c->sending_seconds : &c->run->watch.seconds[TRANSFER]) += twi_now() - start;
    return EXIT_DONE;
}

static int send_chunk(void *job, int64_t chunk) { return transfer(job, chunk, true); }
static int fetch_chunk(void *job, int64_t chunk) { return transfer(job, chunk, false); }

static int compute_chunk(void *job, int64_t chunk) {
    chunking *c = job;
    batch_run *run = c->run;
    const double start = twi_now();
    tw_view views[PARTS];
    for (int which = 0; which < PARTS; ++which) {
        views[which] = view_of(c, which, chunk, c->on_gpu);
        if (views[which].rank)
            views[which].rank = 1 + axes_of(c->s, which);
    }
    const tw_view a = views[PART_A];
    if (run->transposes_a)
        views[PART_A] = tw_column_major(a.data, a.dtype, a.shape[0], a.shape[2], a.shape[1]);
    const tw_operation *operation = c->s->operation;
    CLI_TRY(check_call(run->context, tw_run(run->context, operation, &run->call, views)));
    if (run->then)
        CLI_TRY(check_call(
            run->context,
            tw_run(run->context, run->then,
                   &(tw_options){sizeof(tw_options), 0, run->call.tolerance},
                   (tw_view[]){views[operation->input_count], views[operation->operand_count]})));
    CLI_TRY(check_call(run->context, tw_context_synchronize(run->context)));
    run->watch.seconds[COMPUTE] += twi_now() - start;
    return EXIT_DONE;
}

static int write_chunk(void *job, int64_t chunk) {
    chunking *c = job;
    const double start = twi_now();
    const int64_t first = chunk * c->items, count = items_in(c, chunk);
    tw_view views[PARTS];
    for (int which = 0; which < PARTS; ++which)
        views[which] = view_of(c, which, chunk, false);
    CLI_TRY(c->run->deliver(c->run->receiver, views, first, count));
    report_progress(first + count, c->s->count);
    c->run->watch.seconds[WRITE] += twi_now() - start;
    return EXIT_DONE;
}

static int allocate_slot(chunking *c, int slot) {
    tw_context *context = c->run->context;
    for (int which = 0; which < PARTS; ++which) {
        const supply kind = c->supplies[which];
        const int64_t bytes =
            twi_max(twi_product(kind == SHARED ? 1 : c->items, c->item_bytes[which]), 1);
        c->host[slot][which] = kind == BUFFERED ? twi_host_allocate((size_t)bytes) : NULL;
        if (kind == BUFFERED && !c->host[slot][which])
            return fail(EXIT_NO_RESOURCE, "not enough memory: a part of the batch needs %s",
                        twi_byte_size((double)bytes).text);
        if (c->on_gpu && (kind == HELD || kind == BUFFERED || (kind == SHARED && slot == 0)))
            CLI_TRY(check_call(context, tw_allocate(context, (size_t)bytes, &c->gpu[slot][which])));
    }
    return EXIT_DONE;
}

/* Each thread's stream runs beside those of the others. */
static int open_transfers(chunking *c) {
    void *const THREADS_OWN_STREAM = (void *)2; /* cudaStreamPerThread */
    tw_context *context = c->run->context;
    CLI_TRY(open_device_context(tw_context_device(context), &c->sender));
    CLI_TRY(open_device_context(tw_context_device(context), &c->fetcher));
    tw_context_set_stream(c->sender, THREADS_OWN_STREAM);
    tw_context_set_stream(c->fetcher, THREADS_OWN_STREAM);
    return check_call(context, tw_context_set_stream(context, THREADS_OWN_STREAM));
}

static int run_chunks(chunking *c) {
    static stage_work *const ON_CPU[] = {read_chunk, compute_chunk, write_chunk},
                             *const ON_GPU[] = {read_chunk, send_chunk, compute_chunk, fetch_chunk,
                                                write_chunk};
    plan_chunks(c);
    if (c->on_gpu)
        CLI_TRY(open_transfers(c));
    for (int slot = 0; slot < c->depth; ++slot)
        CLI_TRY(allocate_slot(c, slot));
    lap(&c->run->watch, START);
    report_progress(0, c->chunks > 1 ? c->s->count : 0);
    return run_stages(c->on_gpu ? ON_GPU : ON_CPU,
                      c->on_gpu ? TWI_COUNT_OF(ON_GPU) : TWI_COUNT_OF(ON_CPU), c, c->chunks,
                      c->depth);
}

int run_in_chunks(batch_run *run) {
    chunking c = {.run = run,
                  .s = &run->systems,
                  .overwritten = solves(&run->systems) ? PART_B : PART_A,
                  .on_gpu = tw_context_device(run->context) != TW_CPU};
    const int exit_status = c.s->count > 0 ? run_chunks(&c) : EXIT_DONE;
    run->watch.seconds[TRANSFER] += c.sending_seconds;
    for (int slot = 0; slot < DEPTH; ++slot)
        for (int which = 0; which < PARTS; ++which) {
            free(c.host[slot][which]);
            tw_free(run->context, c.gpu[slot][which]);
        }
    tw_context_destroy(c.sender);
    tw_context_destroy(c.fetcher);
    skip_lap(&run->watch);
    return exit_status;
}
