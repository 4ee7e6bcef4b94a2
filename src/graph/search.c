#include "graph/search.h"

#include <string.h>

#include "core/sort.h"
#include "cpu/processor.h"

enum {
    SAMPLES = 128,
    SAMPLING_ERROR = 4, /* how far all sources may exceed what the samples allowed */
    MOST_THREADS = 32,  /* each takes eight bytes a node */
    SOURCES_AT_ONCE = 256,
    FEWEST_BUFFERED_PAIRS = 1 << 20
};

/* A source's bits cost about as much as following one edge for so many nodes of the graph. */
enum { NODES_PER_EDGE_ON_CPU = 512, NODES_PER_EDGE_ON_GPU = 8192 };
enum { FEWEST_NODES_ON_CPU = 1 << 15, FEWEST_NODES_ON_GPU = 1 << 17 };

typedef struct visit {
    uint64_t *marks, *queue;
    int64_t count, work, steps; /* the nodes reached, the edges followed, and the levels */
} visit;

static int64_t scratch_words(int64_t nodes) {
    return twi_round_up(twi_words_for(nodes) + nodes, 8);
}

static inline void follow(tw_csr graph, int64_t tail, visit *v) {
    v->work += graph.indptr[tail + 1] - graph.indptr[tail];
    for (int64_t edge = graph.indptr[tail]; edge < graph.indptr[tail + 1]; ++edge)
        if (!twi_has_bit(v->marks, graph.indices[edge])) {
            twi_set_bit(v->marks, graph.indices[edge]);
            v->queue[v->count++] = (uint64_t)graph.indices[edge];
        }
}

/* Breadth first, until the work is beyond `most`. The marks stay until forget() clears them. */
static visit visit_from(const twi_search *search, int thread, int64_t source, int64_t most) {
    const tw_csr graph = search->graph->arrays;
    uint64_t *marks = search->scratch + thread * scratch_words(graph.nodes);
    visit v = {marks, marks + twi_words_for(graph.nodes), 0, 1, 1};
    if (search->steps != 0)
        follow(graph, source, &v);
    for (int64_t next = 0; next < v.count && v.steps != search->steps && v.work <= most; ++v.steps)
        for (const int64_t end = v.count; next < end && v.work <= most; ++next)
            follow(graph, (int64_t)v.queue[next], &v);
    if (search->reflexive && !twi_has_bit(marks, source)) {
        twi_set_bit(marks, source);
        v.queue[v.count++] = (uint64_t)source;
    }
    return v;
}

static void forget(visit v) {
    for (int64_t at = 0; at < v.count; ++at)
        v.marks[v.queue[at] / 64] = 0;
}

static int threads_of(const tw_context *context, const twi_search *search) {
    return (int)twi_min(search->threads, twi_thread_limit(context));
}

typedef struct counting {
    const twi_search *search;
    int64_t *counts;
    bool has_gpu_counts;
    _Atomic int64_t *allowance;
} counting;

static void count_sources(const void *argument, int thread, int64_t first, int64_t end) {
    const counting *job = argument;
    int64_t left = *job->allowance;
    const int64_t before = left;
    for (; first < end && left >= 0; ++first) {
        if (job->has_gpu_counts && job->counts[first] != TWI_UNCOUNTED)
            continue;
        const visit v = visit_from(job->search, thread, first, left);
        job->counts[first] = v.count;
        left -= v.work;
        forget(v);
    }
    *job->allowance -= before - left;
}

twi_sample twi_sample_search(const twi_search *search, int64_t most) {
    int64_t work = 0, levels = 0;
    for (int64_t sample = 0; sample < SAMPLES && work <= SAMPLES * most; ++sample) {
        const visit v = visit_from(search, 0, twi_sampled_node(search->graph->arrays, sample),
                                   SAMPLES * most - work);
        work += v.work;
        levels += v.steps;
        forget(v);
    }
    return (twi_sample){(double)work / SAMPLES, (double)levels / SAMPLES};
}

twi_extent twi_search_extent(const twi_search *search, int64_t source, int64_t most) {
    const visit v = visit_from(search, 0, source, most);
    forget(v);
    return (twi_extent){v.count, v.steps};
}

int64_t twi_most_search_work(tw_csr graph, bool on_gpu) {
    const int64_t most = graph.nodes / (on_gpu ? NODES_PER_EDGE_ON_GPU : NODES_PER_EDGE_ON_CPU);
    const bool is_large = graph.nodes > (on_gpu ? FEWEST_NODES_ON_GPU : FEWEST_NODES_ON_CPU);
    return is_large && graph.edges <= most * graph.nodes ? most : 0;
}

/* A GPU waits at each narrow level, so there the threads compete with it as they do with their own
 * bits. */
int64_t twi_most_sampled_work_on_gpu(const tw_context *context, tw_csr graph, twi_sample sample) {
    enum { NARROW_LEVEL_EDGES = 16 };
    const int64_t most = twi_most_search_work(graph, true);
    return sample.work > NARROW_LEVEL_EDGES * sample.levels
               ? most
               : twi_min(most * twi_thread_limit(context), twi_most_search_work(graph, false));
}

static void clear_marks(const twi_search *search, int thread) {
    const int64_t nodes = search->graph->arrays.nodes;
    memset(search->scratch + thread * scratch_words(nodes), 0,
           (size_t)twi_words_for(nodes) * sizeof *search->scratch);
}

tw_status twi_hold_search_scratch(tw_context *context, twi_search *search) {
    TWI_TRY(TWI_ALLOCATE(context, &search->held, TW_CPU,
                         search->threads * scratch_words(search->graph->arrays.nodes),
                         search->scratch));
    clear_marks(search, 0);
    return TW_OK;
}

tw_status twi_try_search(tw_context *context, const tw_graph *graph, twi_search *search) {
    const int64_t nodes = graph->arrays.nodes;
    int64_t each = strcmp(twi_forced(context, "graph"), "search") == 0
                       ? INT32_MAX / SAMPLING_ERROR
                       : twi_most_search_work(graph->arrays, twi_on_gpu(context));
    if (nodes == 0 || each == 0)
        return TW_OK;
    search->threads = (int)twi_min(twi_thread_limit(context), MOST_THREADS);
    TWI_TRY(twi_graph_copy(context, graph, TW_CPU, &search->graph));
    TWI_TRY(tw_context_synchronize(context));
    TWI_TRY(twi_hold_search_scratch(context, search));
    twi_sample sample = twi_sample_search(search, each);
    const int64_t raised =
        twi_on_gpu(context) ? twi_most_sampled_work_on_gpu(context, graph->arrays, sample) : each;
    if (sample.work > (double)each && raised > each) {
        each = raised;
        sample = twi_sample_search(search, each);
    }
    if (sample.work > (double)each)
        return TW_OK;
    for (int thread = 1; thread < search->threads; ++thread)
        clear_marks(search, thread);
    int64_t *starts;
    _Atomic int64_t allowance = SAMPLING_ERROR * each * nodes;
    TWI_TRY(TWI_ALLOCATE(context, &search->held, TW_CPU, nodes + 1, starts));
#ifdef TW_WITH_CUDA
    if (twi_on_gpu(context))
        TWI_TRY(twi_count_reached_on_gpu(context, graph->arrays, search, starts + 1));
#endif
    twi_parallel_for(context, search->threads, nodes, SOURCES_AT_ONCE, count_sources,
                     &(counting){search, starts + 1, twi_on_gpu(context), &allowance});
    for (int64_t node = starts[0] = 0; allowance >= 0 && node < nodes; ++node)
        starts[node + 1] += starts[node];
    search->starts = allowance >= 0 ? starts : NULL;
    return TW_OK;
}

void twi_release_search(twi_search *search) {
    twi_release(NULL, &search->held);
    tw_graph_destroy(search->graph);
    search->graph = NULL;
}

static void list_sources(const void *argument, int thread, int64_t first, int64_t end) {
    const twi_search *search = argument;
    for (int64_t source = search->first + first; source < search->first + end; ++source) {
        const visit v = visit_from(search, thread, source, INT64_MAX);
        const int64_t place = search->starts[source] - search->starts[search->first];
        forget(v);
        twi_sort_distinct(v.queue, v.count);
        for (int64_t at = 0; at < v.count; ++at) {
            search->from[place + at] = (int32_t)source;
            search->to[place + at] = (int32_t)v.queue[at];
        }
    }
}

/* The last source, or the number of nodes, before which there are no more than so many pairs. */
static int64_t source_at(const twi_search *search, int64_t pairs) {
    int64_t low = 0, high = search->graph->arrays.nodes;
    while (low < high) {
        const int64_t middle = (low + high + 1) / 2;
        if (search->starts[middle] <= pairs)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

tw_status twi_search_pairs(tw_context *context, twi_search *search, int64_t skipped, int64_t count,
                           int32_t *from, int32_t *to) {
    const int64_t room = twi_max(search->graph->arrays.nodes, FEWEST_BUFFERED_PAIRS);
    const int64_t *starts = search->starts;
    if (!search->from)
        TWI_TRY(TWI_ALLOCATE(context, &search->held, TW_CPU, 2 * room, search->from));
    search->to = search->from + room;
    for (int64_t done = 0, some; done < count; done += some, skipped += some) {
        if (skipped < starts[search->first] || skipped >= starts[search->end]) {
            search->first = source_at(search, skipped);
            search->end = source_at(search, starts[search->first] + room);
            twi_parallel_for(context, threads_of(context, search), search->end - search->first,
                             SOURCES_AT_ONCE, list_sources, search);
        }
        const int64_t place = skipped - starts[search->first];
        some = twi_min(count - done, starts[search->end] - skipped);
        TWI_TRY(tw_copy(context, from + done, search->from + place, (size_t)some * sizeof *from));
        TWI_TRY(tw_copy(context, to + done, search->to + place, (size_t)some * sizeof *to));
        TWI_TRY(tw_context_synchronize(context));
    }
    return TW_OK;
}

typedef struct answering {
    const twi_search *search;
    twi_queries queries;
    int64_t *latest, *earlier; /* each source's queries form a list */
} answering;

static void answer_sources(const void *argument, int thread, int64_t first, int64_t end) {
    const answering *job = argument;
    for (; first < end; ++first) {
        const int32_t source = job->queries.from[first];
        if (job->latest[source] != first)
            continue;
        const visit v = visit_from(job->search, thread, source, INT64_MAX);
        for (int64_t at = first; at >= 0; at = job->earlier[at])
            job->queries.answers[at] = twi_has_bit(v.marks, job->queries.to[at]);
        forget(v);
    }
}

tw_status twi_search_answers(tw_context *context, const twi_search *search, twi_allocations *held,
                             twi_queries queries) {
    const int64_t count = queries.count;
    answering job = {search, queries, NULL, NULL};
    TWI_TRY(TWI_TO_HOST(context, held, count, job.queries.from));
    TWI_TRY(TWI_TO_HOST(context, held, count, job.queries.to));
    TWI_TRY(TWI_ALLOCATE(context, held, TW_CPU, count, job.queries.answers));
    TWI_TRY(TWI_ALLOCATE(context, held, TW_CPU, count, job.earlier));
    TWI_TRY(TWI_ALLOCATE(context, held, TW_CPU, search->graph->arrays.nodes, job.latest));
    for (int64_t at = 0; at < count; ++at) /* the others are never touched */
        job.latest[job.queries.from[at]] = -1;
    for (int64_t at = 0; at < count; ++at) {
        job.earlier[at] = job.latest[job.queries.from[at]];
        job.latest[job.queries.from[at]] = at;
    }
    twi_parallel_for(context, count > SOURCES_AT_ONCE ? threads_of(context, search) : 1, count,
                     SOURCES_AT_ONCE, answer_sources, &job);
    TWI_TRY(tw_copy(context, queries.answers, job.queries.answers, (size_t)count));
    return tw_context_synchronize(context);
}

/* A search's bitmap of visited nodes is the source's row of the closure. */
tw_status twi_search_rows(tw_context *context, const twi_search *search, int64_t first,
                          tw_bits rows) {
    for (int64_t row = 0; row < rows.rows; ++row) {
        const visit v = visit_from(search, 0, first + row, INT64_MAX);
        tw_status status = tw_copy(context, rows.words + row * rows.stride, v.marks,
                                   (size_t)twi_words_for(rows.cols) * sizeof *v.marks);
        status = status ? status : tw_context_synchronize(context);
        forget(v);
        TWI_TRY(status);
    }
    return TW_OK;
}
