/* Tarjan's search on one thread, without recursion. A node on the stack is marked with its place
 * there. Labelled marks are larger than any place, so one minimum passes over them. The latency of
 * memory and mispredicted branches bound the speed. */
#include "core/internal.h"
#include "graph/components.h"

/* A node whose search is waiting for a successor's. Edges are numbered below 2^32. */
typedef struct frame {
    uint32_t edge, end, low, place;
} frame;

int64_t twi_tarjan_scratch(int64_t nodes) {
    return nodes * (int64_t)(sizeof(frame) + sizeof(uint32_t));
}

static inline void label_stack(uint32_t *marks, const uint32_t *first, const uint32_t *end) {
    uint32_t least = *first;
    for (const uint32_t *node = first + 1; node < end; ++node)
        least = *node < least ? *node : least;
    for (const uint32_t *node = first; node < end; ++node)
        marks[*node] = least | TWI_LABELLED;
}

static inline frame enter(tw_csr graph, uint32_t *marks, uint32_t *stack, uint32_t place,
                          uint32_t node) {
    const frame entered = {(uint32_t)graph.indptr[node], (uint32_t)graph.indptr[node + 1], place,
                           place};
    stack[place] = node;
    marks[node] = place;
    return entered;
}

static void search(tw_csr graph, uint32_t *marks, frame *frames, uint32_t *stack, uint32_t root) {
    uint32_t height = 0;
    frame *top = frames, own = enter(graph, marks, stack, height++, root);
    for (;;) {
        while (own.edge < own.end) {
            const uint32_t head = (uint32_t)graph.indices[own.edge++], mark = marks[head];
            __builtin_prefetch(graph.indptr + head);
            if (mark != TWI_UNSEEN) {
                own.low = mark < own.low ? mark : own.low;
                continue;
            }
            *top++ = own;
            own = enter(graph, marks, stack, height++, head);
        }
        if (own.low == own.place) {
            label_stack(marks, stack + own.place, stack + height);
            height = own.place;
        }
        if (top == frames)
            return;
        const uint32_t low = own.low;
        own = *--top;
        own.low = low < own.low ? low : own.low;
    }
}

static void marks_to_labels(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    uint32_t *marks = (uint32_t *)argument;
    for (int64_t node = first; node < last; ++node)
        marks[node] &= ~TWI_LABELLED;
}

void twi_tarjan(tw_context *context, tw_csr graph, uint32_t *marks, void *scratch) {
    frame *frames = scratch;
    for (uint32_t root = 0; root < graph.nodes; ++root)
        if (marks[root] == TWI_UNSEEN)
            search(graph, marks, frames, (uint32_t *)(frames + graph.nodes), root);
    tw_internal_parallel_for(context, graph.nodes, graph.nodes, 1 << 16, marks_to_labels, marks);
}
