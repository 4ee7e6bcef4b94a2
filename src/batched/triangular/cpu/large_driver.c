/* Shares large matrices out. While there is one for each thread, a thread owns a matrix. The others
 * are worked on together, in stages whose tasks are block columns, and then ranges of right-hand
 * sides or, where those are too few, their block rows. None of this changes any arithmetic. */
#include "batched/triangular/cpu/large_driver.h"

enum {
    WORK_PER_THREAD = 1 << 21, /* in multiply-adds times bytes; less would not pay for waking it */
    WORK_PER_ENTRY = 16,       /* what reading an entry costs, in multiply-adds */
    WIDEST = 1536 / sizeof(scalar), /* right-hand sides in a range, which share the packing */
    SPARE_ROWS = 16,                /* a vector down a column may start in the last row */
    NARROWEST = 2 * LANES,
    BLOCKS_PER_THREAD = 4,    /* of a triangle, for one more thread on a range to pay */
    BANDS_PER_THREAD = 4,     /* of a triangle; they differ in length */
    MOST_COPY_BYTES = 1 << 29 /* of the matrices in hand, unless one has more */
};

/* The workspace holds an area for each thread, and then for each of the `slots` matrices that are
 * worked on at once a large_matrix, its progress, its indices and its copy. */
typedef struct layout {
    bool copies;
    int64_t matrices, columns; /* distinct matrices, and the right-hand sides of each */
    int64_t blocks, height, slots;
    int64_t thread_bytes, index_offset, copy_offset, slot_bytes;
} layout;

enum { MATRIX_BYTES = (sizeof(large_matrix) / CACHE_LINE + 1) * CACHE_LINE };

typedef struct job {
    const twi_run *run;
    const large_method *method;
    layout sizes;
    char *thread_areas, *slot_areas;
    thread_group threads;
    int64_t first_slot, count; /* of the matrices in hand */
    int64_t width, ranges;     /* of the right-hand sides of each */
    int64_t band_height;
} job;

/* An odd multiple, so that the rows use every cache set. */
static int64_t pitch_for(int64_t width) {
    return (twi_divide_up(width, WIDTH_MULTIPLE) | 1) * WIDTH_MULTIPLE;
}

/* It grows with the count and k, and a factorization needs the most. */
static layout layout_of(const tw_context *context, const twi_run *run, bool copies) {
    const bool shares = twi_solves(run) && twi_has_one_matrix(run);
    const int64_t all_columns = twi_product(twi_max(run->k, 1), run->count);
    layout s = {.copies = copies,
                .matrices = shares ? 1 : run->count,
                .columns = shares ? all_columns : run->k,
                .blocks = twi_divide_up(run->n, BLOCK),
                .height = twi_round_up(run->n, 8) + SPARE_ROWS};
    const int64_t width = twi_has_factors(run) ? twi_min(all_columns, WIDEST) : WIDEST;
    const int64_t copy_bytes = copies * s.blocks * s.height * BLOCK * (int64_t)sizeof(scalar);
    s.thread_bytes = (int64_t)(sizeof(progress) +
                               (2 * BLOCK_ENTRIES + s.height * pitch_for(width)) * sizeof(scalar));
    s.index_offset = MATRIX_BYTES + s.blocks * (int64_t)sizeof(progress);
    s.copy_offset =
        s.index_offset + twi_round_up(3 * run->n * (int64_t)sizeof(int32_t), CACHE_LINE);
    s.slot_bytes = s.copy_offset + copy_bytes;
    s.slots = twi_min(s.matrices, twi_thread_limit(context));
    if (copies)
        s.slots = twi_min(s.slots, twi_max(MOST_COPY_BYTES / copy_bytes, 1));
    return s;
}

/* The operands may have no addresses yet, so any square X may be about to overwrite A. */
size_t twi_large_workspace(const tw_context *context, const twi_run *run, const char *family) {
    if (!large_is_preferred(context, run) && !*twi_forced(context, family))
        return 0;
    const bool may_overwrite = run->task == TWI_SUBSTITUTE && run->k == run->n;
    const layout s = layout_of(context, run, !twi_has_factors(run) || may_overwrite);
    return (size_t)(twi_thread_limit(context) * s.thread_bytes + s.slots * s.slot_bytes);
}

static large_matrix *matrix_in(const job *work, int64_t slot) {
    return (large_matrix *)(work->slot_areas + (work->first_slot + slot) * work->sizes.slot_bytes);
}

static progress *progress_of(const job *work, int64_t thread) {
    return (progress *)(work->thread_areas + thread * work->sizes.thread_bytes);
}

static large_scratch scratch_of(const job *work, int64_t thread) {
    scalar *blocks = (scalar *)(progress_of(work, thread) + 1);
    return (large_scratch){blocks, blocks + 2 * BLOCK_ENTRIES};
}

static void open_matrix(const job *work, int64_t slot, int64_t index) {
    const layout *s = &work->sizes;
    large_matrix *m = matrix_in(work, slot);
    char *area = (char *)m;
    const block_matrix copy = {
        {(scalar *)(area + s->copy_offset), BLOCK, 1}, BLOCK_ENTRIES, s->height * BLOCK};
    *m = (large_matrix){.system = {s->copies ? copy : blocks_of(strided_of(work->run->a, index, 0)),
                                   .index = index},
                        .columns = (progress *)(area + MATRIX_BYTES),
                        .indices = (int32_t *)(area + s->index_offset)};
    for (int64_t j = 0; j < s->blocks; ++j)
        publish(&m->columns[j], 0);
}

static void factor_columns(const void *argument, int thread, int64_t begin, int64_t end) {
    const job *work = argument;
    for (int64_t task = begin; task < end; ++task) {
        large_matrix *m = matrix_in(work, task % work->count);
        if (twi_has_factors(work->run))
            load_block_column(work->run, m, 0, task / work->count);
        else
            work->method->factor(work->run, m, task / work->count, scratch_of(work, thread));
    }
}

/* A matrix's first task examines it, and the others finish a block column each. */
static void finish_columns(const void *argument, int thread, int64_t begin, int64_t end) {
    const job *work = argument;
    (void)thread;
    for (int64_t task = begin; task < end; ++task) {
        large_matrix *m = matrix_in(work, task % work->count);
        if (task >= work->count) {
            work->method->finish(work->run, m, task / work->count - 1);
            continue;
        }
        work->method->examine(work->run, m);
        report(work->run, m->system.index, work->run->count / work->sizes.matrices, m->system.info);
    }
}

/* A task stores a block row or a block column, whichever lies together in the output. */
static void store_factors(const void *argument, int thread, int64_t begin, int64_t end) {
    const job *work = argument;
    const twi_run *run = work->run;
    const int64_t blocks = work->sizes.blocks;
    const bool by_rows = twi_abs(run->out.col_stride) < twi_abs(run->out.row_stride);
    scalar *filler = scratch_of(work, thread).blocks;
    for (int64_t task = begin; task < end; ++task) {
        const block_system *s = &matrix_in(work, task / blocks)->system;
        const block_matrix out = blocks_of(strided_of(run->out, s->index, 0));
        for (int j = 0; j < BLOCK; ++j)
            filler[j] = s->info ? scalar_of(NAN, NAN) : scalar_of(0, 0);
        for (int64_t other = 0; other < blocks; ++other) {
            const int64_t i = by_rows ? task % blocks : other, j = by_rows ? other : task % blocks;
            const strided block = block_at(s->matrix, i, j);
            const bool fills = work->method->is_lower && (j > i || s->info);
            twi_unpack_block(fills ? filler : (scalar *)block.data, fills ? 0 : block.row_stride,
                             block_at(out, i, j), block_size(run->n, i), block_size(run->n, j));
        }
    }
}

/* A step solves one band of one triangle, for a range whose columns lie in the area of thread
 * `owner`. */
static void solve_step(const job *work, int thread, int64_t range, int64_t owner, int64_t step) {
    const int64_t first = range % work->ranges * work->width;
    const column_range columns = {first, twi_min(work->width, work->sizes.columns - first),
                                  pitch_for(work->width), scratch_of(work, owner).rest,
                                  progress_of(work, owner)};
    const int64_t bands = twi_divide_up(work->sizes.blocks, work->band_height);
    const int64_t top = step % bands * work->band_height;
    twi_substitute_band(work->run, &matrix_in(work, range / work->ranges)->system, columns,
                        step / bands,
                        (band){top, twi_min(top + work->band_height, work->sizes.blocks)},
                        scratch_of(work, thread).blocks);
}

static int64_t steps_of(const job *work) {
    return matrix_in(work, 0)->system.passes * twi_divide_up(work->sizes.blocks, work->band_height);
}

static void solve_ranges(const void *argument, int thread, int64_t begin, int64_t end) {
    const job *work = argument;
    for (int64_t range = begin; range < end; ++range) {
        publish(progress_of(work, thread), 0);
        for (int64_t step = 0; step < steps_of(work); ++step)
            solve_step(work, thread, range, thread, step);
    }
}

static void solve_steps(const void *argument, int thread, int64_t begin, int64_t end) {
    const job *work = argument;
    const int64_t ranges = work->count * work->ranges;
    for (int64_t task = begin; task < end; ++task)
        solve_step(work, thread, task % ranges, task % ranges, task / ranges);
}

static void solve(job *work) {
    const int64_t columns = work->sizes.columns, threads = work->threads.size;
    const int64_t per_range = twi_max(work->sizes.blocks / BLOCKS_PER_THREAD, 1);
    int64_t ranges = work->count * twi_divide_up(columns, WIDEST);
    ranges = ranges >= threads ? twi_round_up(ranges, threads)
                               : twi_max(ranges, twi_divide_up(threads, per_range));
    work->width = twi_round_up(twi_divide_up(columns, ranges / work->count), LANES);
    work->width = twi_min(twi_max(work->width, NARROWEST), columns);
    work->ranges = twi_divide_up(columns, work->width);
    ranges = work->count * work->ranges;
    /* One column reads the matrix in longer runs the taller its bands are. */
    work->band_height = columns == 1 ? TALLEST_BAND : 1;
    if (ranges >= threads || per_range == 1) {
        run_tasks(work->threads, ranges, solve_ranges, work);
        return;
    }
    for (int64_t range = 0; range < ranges; ++range)
        publish(progress_of(work, range), 0);
    work->threads.size = (int)twi_min(threads, 2 * ranges * per_range);
    work->band_height =
        twi_min(work->band_height,
                twi_divide_up(work->sizes.blocks * ranges, BANDS_PER_THREAD * work->threads.size));
    run_tasks(work->threads, ranges * steps_of(work), solve_steps, work);
}

/* Takes `count` matrices from number `first` on through every stage. */
static void run_together(job work, int64_t first, int64_t count) {
    const twi_run *run = work.run;
    const int64_t columns = count * work.sizes.blocks;
    const bool finishes = work.method->finish && !twi_has_factors(run) && run->task != TWI_REDUCE;
    work.count = count;
    for (int64_t slot = 0; slot < count; ++slot)
        open_matrix(&work, slot, first + slot);
    if (work.sizes.copies)
        run_tasks(work.threads, columns, factor_columns, &work);
    run_tasks(work.threads, finishes ? columns : count, finish_columns, &work);
    if (run->task == TWI_FACTOR)
        run_tasks(work.threads, columns, store_factors, &work);
    else if (twi_solves(run) && run->k > 0)
        solve(&work);
}

static void run_alone(const void *argument, int thread, int64_t begin, int64_t end) {
    job own = *(const job *)argument;
    own.threads = (thread_group){own.threads.context, thread, 1};
    own.first_slot = thread;
    for (int64_t index = begin; index < end; ++index)
        run_together(own, index, 1);
}

tw_status twi_large_run(const tw_context *context, const twi_run *run, void *workspace,
                        const large_method *method) {
    const bool overwrites = twi_overwrites_a(run) && run->k == run->n; /* an empty X may lie at A */
    const layout s = layout_of(context, run, !twi_has_factors(run) || overwrites);
    const int limit = twi_thread_limit(context);
    const double n = (double)run->n,
                 per_entry = (twi_has_factors(run) ? 0 : n / 3) + (double)s.columns;
    const double shares = (double)s.matrices * n * n * (per_entry + WORK_PER_ENTRY) * PARTS *
                          sizeof(scalar) / WORK_PER_THREAD;
    const int threads = shares < limit ? (int)shares + 1 : limit;
    const job work = {run,
                      method,
                      s,
                      workspace,
                      (char *)workspace + limit * s.thread_bytes,
                      .threads = {context, 0, threads}};
    const int64_t owned = s.slots < threads ? 0 : s.matrices / threads * threads;
    run_tasks(work.threads, owned, run_alone, &work);
    for (int64_t first = owned; first < s.matrices; first += s.slots)
        run_together(work, first, twi_min(s.slots, s.matrices - first));
    return TW_OK;
}
