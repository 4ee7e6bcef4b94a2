/* Forward-backward search for the giant component of a shallow graph, on any number of threads. A
 * breadth-first search finds the set F that a pivot reaches, and passes over F find the nodes that
 * reach the pivot, so the graph is never transposed. Sets are bitmaps, which stay in the cache
 * where Tarjan's marks would not. Each step gives up once it stops paying, and leaves the rest to
 * Tarjan's search, on one thread. */
#include <math.h>
#include <string.h>

#include "boolean/boolean.h"
#include "cpu/processor.h"
#include "graph/components.h"

enum {
    FEWEST_EDGES = 1 << 18, /* below this, Tarjan's search runs in the cache too */
    MOST_THREADS = 64,      /* each has a bitmap */
    GRAIN = 128,            /* words of nodes */
    MOST_PIVOTS = 3,
    SMALLEST_SHARE = 16, /* one in this many nodes make a component large */
    MOST_SCANS = 32,     /* of every edge, in the backward passes */
    AHEAD = 8            /* nodes whose edges are prefetched */
};

/* Each level of a shallow graph multiplies what has been reached by at least this. */
static const double LEAST_GROWTH = 1.2;

typedef struct tally {
    int64_t nodes, edges;
} tally;

typedef struct search {
    const tw_context *context;
    tw_csr graph;
    int64_t words;
    int threads;
    uint64_t *reached, *frontier, *members;
    uint64_t *found; /* by each thread, since threads that shared one would contend for its lines */
    uint32_t *marks, label;
    tally *sums;
} search;

static int threads_for(const tw_context *context, tw_csr graph) {
    return (int)twi_min(twi_threads_for_bytes(context, 4 * graph.edges), MOST_THREADS);
}

int64_t twi_forward_backward_scratch(const tw_context *context, tw_csr graph) {
    return (3 + threads_for(context, graph)) * twi_words_for(graph.nodes) * 8;
}

static void add(const search *s, int64_t nodes, int64_t edges) {
    __atomic_fetch_add(&s->sums->nodes, nodes, __ATOMIC_RELAXED);
    __atomic_fetch_add(&s->sums->edges, edges, __ATOMIC_RELAXED);
}

static tally for_words(const search *s, twi_loop_body *body) {
    s->sums->nodes = s->sums->edges = 0;
    twi_parallel_for(s->context, s->threads, s->words, GRAIN, body, s);
    return *s->sums;
}

/* The nodes in up to GRAIN words of one bitmap and not of another, and AHEAD more of padding. */
typedef struct node_list {
    int32_t nodes[64 * GRAIN + AHEAD];
    int count;
} node_list;

static void list_nodes(node_list *list, const uint64_t *in, const uint64_t *not_in, int64_t first,
                       int64_t last) {
    int count = 0;
    for (int64_t word = first; word < twi_min(first + GRAIN, last); ++word)
        for (uint64_t bits = in[word] & ~(not_in ? not_in[word] : 0); bits; bits &= bits - 1)
            list->nodes[count++] = (int32_t)(64 * word + __builtin_ctzll(bits));
    memset(list->nodes + count, 0, AHEAD * sizeof *list->nodes);
    list->count = count;
}

static inline void prefetch_edges(tw_csr graph, const node_list *list, int at) {
    __builtin_prefetch(graph.indices + graph.indptr[list->nodes[at + AHEAD]]);
}

static void expand_frontier(const void *argument, int thread, int64_t first, int64_t last) {
    const search s = *(const search *)argument;
    uint64_t *found = s.found + thread * s.words;
    node_list list;
    for (; first < last; first += GRAIN) {
        list_nodes(&list, s.frontier, NULL, first, last);
        for (int at = 0; at < list.count; ++at) {
            const int64_t *edges = s.graph.indptr + list.nodes[at], end = edges[1];
            prefetch_edges(s.graph, &list, at);
            for (int64_t edge = edges[0]; edge < end; ++edge)
                twi_set_bit(found, s.graph.indices[edge]);
        }
    }
}

static void merge_found(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const search s = *(const search *)argument;
    int64_t count = 0;
    memcpy(s.frontier + first, s.found + first, (size_t)(last - first) * 8);
    for (int other = 1; other < s.threads; ++other)
        for (int64_t word = first; word < last; ++word)
            s.frontier[word] |= s.found[other * s.words + word];
    for (int64_t word = first; word < last; ++word) {
        const uint64_t fresh = s.frontier[word] &= ~s.reached[word];
        s.reached[word] |= fresh;
        count += fresh ? __builtin_popcountll(fresh) : 0;
    }
    add(&s, count, 0);
}

static void clear_sets(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const search *s = argument;
    for (int set = 0; set < 3 + s->threads; ++set)
        memset(s->reached + set * s->words + first, 0, (size_t)(last - first) * 8);
}

/* The number of nodes that the pivot reaches, or -1 if the graph is deep. */
static int64_t reach_forward(const search *s, int64_t pivot) {
    for_words(s, clear_sets);
    twi_set_bit(s->reached, pivot);
    twi_set_bit(s->frontier, pivot);
    int64_t reached = 1;
    for (int level = 0; (double)reached >= pow(LEAST_GROWTH, level); ++level) {
        for_words(s, expand_frontier);
        const int64_t fresh = for_words(s, merge_found).nodes;
        if (fresh == 0)
            return reached;
        reached += fresh;
    }
    return -1;
}

static inline bool is_shared_bit_set(const uint64_t *words, int64_t bit) {
    return __atomic_load_n(words + (bit >> 6), __ATOMIC_RELAXED) >> (bit & 63) & 1;
}

/* Adds to the members each reached node that has a member for a successor or, in trimming, has no
 * other successors. Other threads see that at once, which saves passes. */
static inline void grow_members(const search s, int64_t first, int64_t last, bool trims) {
    int64_t joined = 0, scanned = 0;
    node_list list;
    for (; first < last; first += GRAIN) {
        list_nodes(&list, s.reached, s.members, first, last);
        uint64_t fresh[GRAIN] = {0};
        for (int at = 0; at < list.count; ++at) {
            const int32_t node = list.nodes[at];
            const int64_t begin = s.graph.indptr[node], end = s.graph.indptr[node + 1];
            prefetch_edges(s.graph, &list, at);
            int64_t edge = begin;
            while (edge < end && is_shared_bit_set(s.members, s.graph.indices[edge]) == trims)
                ++edge;
            fresh[node / 64 - first] |= (uint64_t)((edge < end) != trims) << node % 64;
            scanned += edge - begin + 1;
        }
        for (int word = 0; word < GRAIN; ++word)
            if (fresh[word]) {
                __atomic_store_n(s.members + first + word, s.members[first + word] | fresh[word],
                                 __ATOMIC_RELAXED);
                joined += __builtin_popcountll(fresh[word]);
            }
    }
    add(&s, joined, scanned);
}

static void backward_pass(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    grow_members(*(const search *)argument, first, last, false);
}

static void trimming_pass(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    grow_members(*(const search *)argument, first, last, true);
}

/* The size of the pivot's component, or -1 if that would take too long to find. */
static int64_t reach_backward(const search *s, int64_t pivot) {
    twi_set_bit(s->members, pivot);
    int64_t size = 1;
    for (int64_t left = MOST_SCANS * s->graph.edges; left > 0;) {
        const tally scanned = for_words(s, backward_pass);
        if (scanned.nodes == 0)
            return size;
        size += scanned.nodes;
        left -= scanned.edges + s->words;
    }
    return -1;
}

/* The node with the most edges, of all or of those that were reached and are no members. */
static int64_t choose_pivot(const search *s, bool among_reached) {
    const int64_t *indptr = s->graph.indptr;
    int64_t pivot = 0, most = -1;
    for (int64_t node = 0; node < s->graph.nodes; ++node)
        if (indptr[node + 1] - indptr[node] > most &&
            (!among_reached || (twi_has_bit(s->reached, node) && !twi_has_bit(s->members, node)))) {
            pivot = node;
            most = indptr[node + 1] - indptr[node];
        }
    return pivot;
}

/* A pivot that only leads to the giant component is replaced by a node that it reaches. */
static int64_t find_giant(const search *s) {
    const int64_t large = s->graph.nodes / SMALLEST_SHARE;
    for (int attempt = 0; attempt < MOST_PIVOTS; ++attempt) {
        const int64_t pivot = choose_pivot(s, attempt > 0);
        if (reach_forward(s, pivot) <= large)
            return 0;
        const int64_t size = reach_backward(s, pivot);
        if (size < 0 || size > large)
            return twi_max(size, 0);
    }
    return 0;
}

/* The frontier holds the giant component, and the members that and the trimmed nodes. */
static void write_marks(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const search s = *(const search *)argument;
    const int64_t end = twi_min(64 * last, s.graph.nodes);
    for (int64_t node = 64 * first; node < end; ++node)
        s.marks[node] = TWI_UNSEEN;
    for (int64_t word = first; s.label && word < last; ++word) {
        for (uint64_t bits = s.members[word]; bits; bits &= bits - 1) {
            const uint32_t node = (uint32_t)(64 * word + __builtin_ctzll(bits));
            s.marks[node] = twi_has_bit(s.frontier, node) ? s.label : node | TWI_LABELLED;
        }
    }
}

static void trim(const search *s, int64_t left) {
    memcpy(s->frontier, s->members, (size_t)s->words * 8);
    for (int64_t word = 0; word < s->words; ++word)
        s->reached[word] = twi_word_mask(s->graph.nodes, word);
    for (int64_t trimmed = left; trimmed > left / 8 + s->words / 8; left -= trimmed)
        trimmed = for_words(s, trimming_pass).nodes;
}

bool twi_is_ordered(tw_csr graph) {
    unsigned directions = 0;
    for (int64_t node = 0; node < graph.nodes && directions != TWI_RISES_AND_FALLS; ++node)
        directions |= twi_directions(graph, node);
    return directions != TWI_RISES_AND_FALLS;
}

void twi_forward_backward(tw_context *context, tw_csr graph, uint32_t *marks, void *scratch) {
    const int64_t words = twi_words_for(graph.nodes);
    uint64_t *sets = scratch;
    tally sums;
    search s = {context,
                graph,
                words,
                threads_for(context, graph),
                sets,
                sets + words,
                sets + 2 * words,
                sets + 3 * words,
                marks,
                0,
                &sums};
    const bool pays =
        graph.edges >= FEWEST_EDGES && strcmp(twi_forced(context, "graph"), "tarjan") != 0;
    if (pays && twi_is_ordered(graph)) {
        for (uint32_t node = 0; node < graph.nodes; ++node)
            marks[node] = node | TWI_LABELLED;
        twi_note_kernel(context, "graph", "forward_backward");
        return;
    }
    const int64_t giant = pays ? find_giant(&s) : 0;
    twi_note_kernel(context, "graph", giant > 0 ? "forward_backward" : "tarjan");
    if (giant > 0) {
        int64_t word = 0;
        while (!s.members[word])
            ++word;
        s.label = (uint32_t)(64 * word + __builtin_ctzll(s.members[word])) | TWI_LABELLED;
        trim(&s, graph.nodes - giant);
    }
    for_words(&s, write_marks);
}
