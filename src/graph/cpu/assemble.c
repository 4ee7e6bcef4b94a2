/* From a list of edges to compressed rows on the CPU. One pass scatters the edges into buckets of
 * neighbouring tails, small enough for the cache; a thread then sorts a bucket by radix. */
#include <string.h>

#include "cpu/processor.h"
#include "graph/graph.h"

enum {
    BUCKET_EDGES = 1 << 14,
    MOST_BUCKETS = 1 << 11, /* more streams of writes than this overflow the caches */
    MOST_DIGIT_BITS = 11
};

typedef struct assembly {
    twi_edges edges;
    int64_t buckets, share; /* the edges that each part of the list has */
    int node_bits, shift;   /* a tail's bucket is what is left after the shift */
    int64_t *places;        /* by part and bucket: a count, and then where the next edge goes */
    int64_t *starts, *kept; /* of each bucket: in `keys`, and in the graph */
    uint64_t *keys, *spare; /* tail above head */
    tw_csr graph;
} assembly;

static void count_parts(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const assembly job = *(const assembly *)argument;
    for (int64_t part = first; part < last; ++part) {
        int64_t *counts = job.places + part * job.buckets;
        memset(counts, 0, (size_t)job.buckets * sizeof *counts);
        const int64_t end = twi_min((part + 1) * job.share, job.edges.count);
        for (int64_t edge = part * job.share; edge < end; ++edge)
            ++counts[job.edges.tails[edge] >> job.shift];
    }
}

static void scatter_parts(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const assembly job = *(const assembly *)argument;
    for (int64_t part = first; part < last; ++part) {
        int64_t *places = job.places + part * job.buckets;
        const int64_t end = twi_min((part + 1) * job.share, job.edges.count);
        for (int64_t edge = part * job.share; edge < end; ++edge) {
            const uint64_t tail = (uint64_t)job.edges.tails[edge];
            uint64_t *key = job.keys + places[tail >> job.shift]++;
            __builtin_prefetch(key + 8, 1);
            *key = tail << job.node_bits | (uint64_t)job.edges.heads[edge];
        }
    }
}

/* By the lowest `bits`. Returns whichever array ends with the keys. Each pass counts the digits of
 * the next while it moves the keys. */
static uint64_t *radix_sort(uint64_t *keys, uint64_t *spare, int64_t count, int bits) {
    const int passes = (int)twi_divide_up(bits, MOST_DIGIT_BITS);
    const int width = passes ? (int)twi_divide_up(bits, passes) : 0;
    const uint64_t mask = (UINT64_C(1) << width) - 1;
    uint32_t places[1 << MOST_DIGIT_BITS], counts[1 << MOST_DIGIT_BITS];
    bool rises = true;
    for (int64_t at = 1; rises && at < count; ++at)
        rises = keys[at - 1] <= keys[at];
    if (rises)
        return keys;
    memset(counts, 0, sizeof *counts << width);
    for (int64_t at = 0; at < count; ++at)
        ++counts[keys[at] & mask];
    for (int shift = 0; shift < bits; shift += width) {
        for (uint32_t digit = 0, total = 0; digit <= mask; counts[digit++] = 0) {
            places[digit] = total;
            total += counts[digit];
        }
        for (int64_t at = 0; at < count; ++at) {
            const uint64_t key = keys[at], digits = key >> shift;
            spare[places[digits & mask]++] = key;
            counts[digits >> width & mask] += shift + width < bits;
        }
        uint64_t *sorted = spare;
        spare = keys;
        keys = sorted;
    }
    return keys;
}

static void sort_buckets(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const assembly job = *(const assembly *)argument;
    for (int64_t bucket = first; bucket < last; ++bucket) {
        const int64_t start = job.starts[bucket], count = job.starts[bucket + 1] - start;
        uint64_t *keys = job.keys + start, previous = UINT64_MAX;
        /* A run of buckets shares one range of spare memory, which so stays in the cache. */
        const uint64_t *sorted =
            radix_sort(keys, job.spare + job.starts[first], count, job.shift + job.node_bits);
        int64_t kept = 0;
        for (int64_t at = 0; at < count; ++at) {
            const uint64_t key = sorted[at];
            keys[kept] = key;
            kept += key != previous;
            previous = key;
        }
        job.kept[bucket + 1] = kept;
    }
}

static void write_buckets(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const assembly job = *(const assembly *)argument;
    int64_t *ends = job.graph.indptr + 1;
    for (int64_t bucket = first; bucket < last; ++bucket) {
        const int64_t low = bucket << job.shift,
                      high = twi_min((bucket + 1) << job.shift, job.graph.nodes);
        const uint64_t *key = job.keys + job.starts[bucket];
        memset(ends + low, 0, (size_t)(high - low) * sizeof *ends);
        for (int64_t edge = job.kept[bucket]; edge < job.kept[bucket + 1]; ++edge, ++key) {
            job.graph.indices[edge] = (int32_t)(*key & ((UINT64_C(1) << job.node_bits) - 1));
            ends[*key >> job.node_bits] = edge + 1;
        }
        for (int64_t node = low, end = job.kept[bucket]; node < high; ++node)
            ends[node] = end = twi_max(end, ends[node]);
    }
}

static void place_buckets(const assembly *job, int parts) {
    int64_t total = job->starts[0] = 0;
    for (int64_t bucket = 0; bucket < job->buckets; job->starts[++bucket] = total)
        for (int part = 0; part < parts; ++part) {
            int64_t *place = &job->places[part * job->buckets + bucket];
            total += *place;
            *place = total - *place;
        }
}

static tw_status assemble(tw_context *context, twi_allocations *held, twi_edges edges,
                          tw_graph *graph) {
    const int64_t nodes = graph->arrays.nodes;
    const int threads = twi_threads_for_bytes(context, 8 * edges.count);
    assembly job = {edges, .share = twi_divide_up(edges.count, threads),
                    .node_bits = twi_bits_for(nodes)};
    job.shift = (int)twi_max(
        job.node_bits - twi_bits_for(twi_min(edges.count / BUCKET_EDGES, MOST_BUCKETS)), 0);
    job.buckets = twi_divide_up(nodes, INT64_C(1) << job.shift);
    TWI_TRY(TWI_ALLOCATE(context, held, TW_CPU, threads * job.buckets, job.places));
    TWI_TRY(TWI_ALLOCATE(context, held, TW_CPU, job.buckets + 1, job.starts));
    TWI_TRY(TWI_ALLOCATE(context, held, TW_CPU, job.buckets + 1, job.kept));
    TWI_TRY(TWI_ALLOCATE(context, held, TW_CPU, edges.count + 8, job.keys));
    TWI_TRY(TWI_ALLOCATE(context, held, TW_CPU, edges.count, job.spare));
    const int64_t grain = job.buckets / (4 * threads) + 1;
    twi_parallel_for(context, threads, threads, 1, count_parts, &job);
    place_buckets(&job, threads);
    twi_parallel_for(context, threads, threads, 1, scatter_parts, &job);
    twi_parallel_for(context, threads, job.buckets, grain, sort_buckets, &job);
    job.kept[0] = 0;
    for (int64_t bucket = 0; bucket < job.buckets; ++bucket)
        job.kept[bucket + 1] += job.kept[bucket];
    TWI_TRY(twi_graph_reserve(context, graph, job.kept[job.buckets]));
    job.graph = graph->arrays;
    job.graph.indptr[0] = 0;
    twi_parallel_for(context, threads, job.buckets, grain, write_buckets, &job);
    return TW_OK;
}

tw_status twi_assemble_on_cpu(tw_context *context, int64_t nodes, twi_edges edges,
                              tw_graph **graph) {
    TWI_TRY(twi_graph_create(context, TW_CPU, nodes, graph));
    twi_allocations held = {0};
    const tw_status status = assemble(context, &held, edges, *graph);
    twi_release(context, &held);
    return status;
}
