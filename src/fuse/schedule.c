/* Orders scalar code so that few values are live at once, by list scheduling on expression trees. A
 * node with one use belongs to its user's tree. A tree runs as soon as it frees as many values as
 * it makes, and otherwise in the better of two orders: the program's, in which a product overwrites
 * an operand, or as late as possible, in which a tall matrix is summed a row at a time and never
 * held. Loads and numbers cost nothing, since they can be read again. */
#include <stdlib.h>

#include "core/numbers.h"
#include "fuse/scalar.h"

enum { LARGEST_TREE = 40, NONE = -1 };

typedef struct vertex {
    int uses, root, size;
    int next_member; /* in the root's tree, whose list starts at `members` and ends with the root */
    /* The rest is for roots. */
    int members, depth, made; /* the values that it leaves: 1, 0 for a store, or a call's results */
    int inputs, users;        /* lists of edges */
    int waiting, unfinished;  /* of its inputs and its users */
    bool is_done;
} vertex;

typedef struct edge {
    int from, to, next_input, next_user;
} edge;

typedef struct scheduler {
    const twi_scalar_code *code;
    vertex *at;
    edge *edges;
    int edge_count;
    int *stack, height;
    int *order, *live, length, now_live, peak;
} scheduler;

static bool is_root(const scheduler *s, int node) { return s->at[node].root == node; }
static bool is_sink(int kind) { return kind == TWI_STORE || kind == TWI_REPORT; }

static void count_uses(scheduler *s) {
    for (int n = s->code->count - 1; n >= 0; --n) {
        const twi_node *node = &s->code->nodes[n];
        s->at[n].uses += is_sink(node->kind);
        for (int i = 0; s->at[n].uses && i < node->count; ++i) /* a call's arguments are held */
            s->at[twi_arguments_of(s->code, n)[i]].uses += node->kind == TWI_CALL ? 2 : 1;
    }
}

static void find_roots(scheduler *s) {
    for (int n = 0; n < s->code->count; ++n) {
        const twi_node *node = &s->code->nodes[n];
        vertex *v = &s->at[n];
        v->root = v->members = v->inputs = v->users = NONE;
        if (!v->uses || twi_is_leaf(node))
            continue;
        v->size = 1;
        for (int i = 0; i < node->count; ++i) {
            const int argument = twi_arguments_of(s->code, n)[i];
            v->size += is_root(s, argument) ? 0 : s->at[argument].size;
        }
        if (!twi_is_arithmetic(node) || v->uses > 1 || node->ends_tree || v->size > LARGEST_TREE)
            v->root = n;
        v->made = !is_sink(node->kind) && node->kind != TWI_CALL;
        if (node->kind == TWI_RESULT)
            ++s->at[*twi_arguments_of(s->code, n)].made;
    }
}

static void link_trees(scheduler *s) {
    const twi_scalar_code *code = s->code;
    for (int n = code->count - 1; n >= 0; --n) {
        const int root = s->at[n].root;
        if (root == NONE)
            continue;
        s->at[n].next_member = s->at[root].members;
        s->at[root].members = n;
        for (int i = 0; i < code->nodes[n].count; ++i) {
            const int argument = twi_arguments_of(code, n)[i];
            vertex *from = &s->at[argument];
            if (is_root(s, argument))
                from->depth = (int)twi_max(from->depth, s->at[root].depth + 1);
            else if (!twi_is_leaf(&code->nodes[argument]))
                from->root = root;
        }
    }
    for (int root = 0; root < code->count; ++root)
        for (int n = s->at[root].members; n != NONE; n = s->at[n].next_member)
            for (int i = 0; i < code->nodes[n].count; ++i) {
                const int argument = twi_arguments_of(code, n)[i];
                vertex *from = &s->at[argument];
                if (!is_root(s, argument) ||
                    (from->users != NONE && s->edges[from->users].to == root))
                    continue;
                s->edges[s->edge_count] = (edge){argument, root, s->at[root].inputs, from->users};
                s->at[root].inputs = from->users = s->edge_count++;
            }
}

static bool is_call(const scheduler *s, int node) { return s->code->nodes[node].kind == TWI_CALL; }

/* The change in live values. A call makes its results, so they add nothing themselves. */
static int growth(const scheduler *s, int root) {
    if (s->code->nodes[root].kind == TWI_RESULT)
        return 0;
    int change = s->at[root].made;
    for (int e = s->at[root].inputs; e != NONE; e = s->edges[e].next_input)
        change -= s->at[s->edges[e].from].unfinished == 1;
    return change;
}

static void consider(scheduler *s, int root) {
    vertex *v = &s->at[root];
    if (!v->is_done && !v->waiting && growth(s, root) <= 0) {
        v->is_done = true;
        s->stack[s->height++] = root;
    }
}

static void emit(scheduler *s, int root) {
    int loaded = 0; /* a call has all its arguments in registers */
    for (int i = 0; is_call(s, root) && i < s->code->nodes[root].count; ++i)
        loaded += s->code->nodes[twi_arguments_of(s->code, root)[i]].kind == TWI_LOAD;
    for (int n = s->at[root].members; n != NONE; n = s->at[n].next_member) {
        s->live[s->length] = s->now_live;
        s->order[s->length++] = n;
    }
    s->peak = (int)twi_max(s->peak, s->now_live + loaded);
    s->now_live += growth(s, root);
    for (int e = s->at[root].inputs; e != NONE; e = s->edges[e].next_input) {
        vertex *from = &s->at[s->edges[e].from];
        if (--from->unfinished == 1)
            for (int u = from->users; u != NONE; u = s->edges[u].next_user)
                consider(s, s->edges[u].to);
    }
    /* The list runs from the last user, so the first ends on top of the stack. */
    for (int u = s->at[root].users; u != NONE; u = s->edges[u].next_user) {
        --s->at[s->edges[u].to].waiting;
        consider(s, s->edges[u].to);
    }
}

/* `keys` has the roots in its low words, each after its inputs. */
static void run_in_order(scheduler *s, const int64_t *keys, int roots) {
    s->length = s->now_live = s->peak = 0;
    for (int n = 0; n < s->code->count; ++n)
        s->at[n].is_done = false;
    for (int e = 0; e < s->edge_count; ++e) {
        ++s->at[s->edges[e].to].waiting;
        ++s->at[s->edges[e].from].unfinished;
    }
    for (int i = 0; i < roots; ++i) {
        const int root = (int)(keys[i] & INT32_MAX);
        if (!s->at[root].is_done) {
            s->at[root].is_done = true;
            emit(s, root);
        }
        while (s->height)
            emit(s, s->stack[--s->height]);
    }
}

static int compare_keys(const void *a, const void *b) {
    const int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static void run_in_better_order(scheduler *s, int64_t *keys) {
    int roots = 0;
    for (int n = 0; n < s->code->count; ++n)
        if (is_root(s, n))
            keys[roots++] = (int64_t)(INT32_MAX - s->at[n].depth) << 32 | n;
    run_in_order(s, keys, roots);
    const int in_program_order = s->peak;
    qsort(keys, (size_t)roots, sizeof *keys, compare_keys);
    run_in_order(s, keys, roots);
    if (s->peak < in_program_order)
        return;
    for (int i = 0; i < roots; ++i)
        keys[i] &= INT32_MAX;
    qsort(keys, (size_t)roots, sizeof *keys, compare_keys);
    run_in_order(s, keys, roots);
}

bool twi_schedule(twi_scalar_code *code) {
    const size_t count = (size_t)code->count + 1;
    scheduler s = {code, .at = calloc(count, sizeof *s.at),
                   .edges = calloc((size_t)code->argument_count + 1, sizeof *s.edges),
                   .stack = calloc(count, sizeof *s.stack)};
    int64_t *keys = calloc(count, sizeof *keys);
    s.order = code->order = calloc(count, sizeof *s.order);
    s.live = code->live = calloc(count, sizeof *s.live);
    const bool ok = s.at && s.edges && s.stack && s.order && s.live && keys;
    if (ok) {
        count_uses(&s);
        find_roots(&s);
        link_trees(&s);
        run_in_better_order(&s, keys);
        code->length = s.length;
        code->peak = s.peak;
    }
    free(keys);
    free(s.stack);
    free(s.edges);
    free(s.at);
    return ok;
}
