/* The closure of a dense graph, by Boolean products: A (I + A)^(steps - 1), on the transposes. */
#include "graph/closure.h"

/* Whole tiles, which the kernels read as they do those of a source range. */
static tw_bits square_of(int64_t nodes) {
    return (tw_bits){NULL, nodes, nodes, twi_round_up(twi_words_for(nodes), TWI_TILE_WORDS)};
}

/* Three matrices, and as much as two more in a product's workspace. */
int64_t twi_powers_bytes(int64_t nodes) { return 5 * 8 * nodes * square_of(nodes).stride; }

/* Any exponent from the longest path on gives the same, and a power of two is cheapest. */
static uint64_t exponent_of(int64_t nodes, int64_t steps) {
    return steps == TW_ANY_STEPS ? UINT64_C(2) << (63 - __builtin_clzll((uint64_t)nodes | 1))
                                 : (uint64_t)twi_max(steps - 1, 0);
}

double twi_powers_seconds(const tw_context *context, int64_t nodes, int64_t steps) {
    enum { USUAL_PRODUCTS = 6 }; /* after which a dense graph's powers have stopped growing */
    const uint64_t exponent = exponent_of(nodes, steps) | 1;
    const int products = 64 - __builtin_clzll(exponent) + __builtin_popcountll(exponent) - 1;
    return (double)twi_min(products, USUAL_PRODUCTS) * twi_bit_product_seconds(context, nodes);
}

typedef struct powers {
    tw_bits base, power, spare;
    int64_t *starts, entries; /* of the power */
} powers;

static tw_status multiply_power(tw_context *context, powers *p, tw_bits by, bool *grew) {
    const tw_bits product = p->spare;
    const int64_t before = p->entries;
    TWI_TRY(tw_bits_multiply(context, p->power, by, product));
    TWI_TRY(twi_bit_kernels_of(context)->count(context, product, p->starts, &p->entries));
    p->spare = p->power;
    p->power = product;
    *grew = p->entries > before;
    return TW_OK;
}

static tw_status raise_base(tw_context *context, powers *p, uint64_t exponent) {
    bool grew = true;
    TWI_TRY(tw_copy(context, p->power.words, p->base.words,
                    (size_t)(p->base.rows * p->base.stride) * sizeof *p->base.words));
    for (int bit = 62 - __builtin_clzll(exponent); bit >= 0 && grew; --bit) {
        TWI_TRY(multiply_power(context, p, p->power, &grew));
        if (grew && exponent >> bit & 1)
            TWI_TRY(multiply_power(context, p, p->base, &grew));
    }
    return TW_OK;
}

static tw_status take_powers(tw_context *context, twi_allocations *held, tw_csr graph,
                             uint64_t exponent, tw_bits result) {
    const twi_reach_kernels *kernels = twi_reach_kernels_of(context);
    const int64_t words = result.rows * result.stride;
    powers p = {result, result, result, NULL, 0};
    TWI_TRY(TWI_ALLOCATE(context, held, context->device, words, p.power.words));
    TWI_TRY(TWI_ALLOCATE(context, held, context->device, words, p.spare.words));
    TWI_TRY(TWI_ALLOCATE(context, held, context->device, graph.nodes + 1, p.starts));
    TWI_TRY(kernels->mark_edges(context, graph, true, p.base));
    TWI_TRY(raise_base(context, &p, exponent));
    TWI_TRY(kernels->mark_edges(context, graph, false, p.spare));
    return tw_bits_multiply(context, p.power, p.spare, result);
}

tw_status twi_close_by_powers(tw_context *context, tw_csr graph, tw_closure *closure) {
    twi_reach *reach = &closure->reach;
    const uint64_t exponent = exponent_of(graph.nodes, reach->steps);
    tw_bits result = square_of(graph.nodes);
    TWI_TRY(TWI_ALLOCATE(context, &closure->held, context->device, result.rows * result.stride,
                         result.words));
    reach->rows.nodes = reach->end = reach->columns = graph.nodes;
    closure->is_whole = true;
    reach->column_of = reach->row_of_column = reach->row_of;
    reach->words = result.words;
    reach->tile_stride = TWI_TILE_WORDS;
    reach->row_stride = result.stride;
    if (exponent == 0)
        return twi_reach_kernels_of(context)->mark_edges(context, graph, false, result);
    twi_allocations held = {0};
    const tw_status status = take_powers(context, &held, graph, exponent, result);
    twi_release(context, &held);
    return status;
}
