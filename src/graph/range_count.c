/* Counts the pairs of a range of sources from the bits of a whole closure. That is the sum, over
 * the bits that are set, of the row's nodes times the column's sources in the range. */
#include <string.h>

#include "graph/closure.h"

enum { NO_PLACE = -1 };

static const int32_t *columns_on_host(const tw_closure *closure) {
    return closure->is_dense ? closure->host.row_of : closure->host.column_of;
}

/* Numbers the tiles that hold a column of those sources, and returns how many they are. */
static int32_t place_tiles(const int32_t *columns, int64_t sources, int32_t *places) {
    int32_t count = 0;
    for (int64_t at = 0; at < sources; ++at)
        if (columns[at] != TWI_NO_COLUMN && places[columns[at] / TWI_TILE_COLUMNS] == NO_PLACE)
            places[columns[at] / TWI_TILE_COLUMNS] = count++;
    return count;
}

/* The arrays lie in one allocation, so that a GPU gets them in one copy. */
enum { BYTES_PER_TILE = 2 * 8 * TWI_TILE_WORDS + 4 * TWI_TILE_COLUMNS + 4 };

static twi_weighting weighting_in(char *memory, int64_t tiles) {
    twi_weighting weighting = {.count = tiles, .counted = (uint64_t *)memory};
    weighting.shared = weighting.counted + tiles * TWI_TILE_WORDS;
    weighting.weights = (int32_t *)(weighting.shared + tiles * TWI_TILE_WORDS);
    weighting.tiles = weighting.weights + tiles * TWI_TILE_COLUMNS;
    return weighting;
}

static void weigh_columns(const int32_t *columns, int64_t sources, const int32_t *places,
                          twi_weighting weighting) {
    for (int64_t at = 0; at < sources; ++at) {
        if (columns[at] == TWI_NO_COLUMN)
            continue;
        const int32_t tile = columns[at] / TWI_TILE_COLUMNS;
        const int64_t place =
            (int64_t)places[tile] * TWI_TILE_COLUMNS + columns[at] % TWI_TILE_COLUMNS;
        weighting.tiles[places[tile]] = tile;
        if (weighting.weights[place]++ < 2)
            twi_set_bit(weighting.weights[place] == 1 ? weighting.counted : weighting.shared,
                        place);
    }
}

static tw_status count_bits(tw_context *context, twi_allocations *held, const twi_reach *reach,
                            const int32_t *columns, int64_t sources, int64_t *pairs) {
    const int64_t all = twi_divide_up(reach->columns, TWI_TILE_COLUMNS);
    int32_t *places;
    char *memory;
    TWI_TRY(TWI_ALLOCATE(context, held, TW_CPU, all, places));
    for (int64_t tile = 0; tile < all; ++tile)
        places[tile] = NO_PLACE;
    const int64_t tiles = place_tiles(columns, sources, places), bytes = tiles * BYTES_PER_TILE;
    if (tiles == 0)
        return TW_OK;
    TWI_TRY(TWI_ALLOCATE(context, held, TW_CPU, bytes, memory));
    memset(memory, 0, (size_t)bytes);
    weigh_columns(columns, sources, places, weighting_in(memory, tiles));
    TWI_TRY(TWI_TO_DEVICE(context, held, bytes, memory));
    return twi_reach_kernels_of(context)->count(context, reach, weighting_in(memory, tiles), pairs);
}

tw_status twi_count_whole(tw_context *context, const tw_closure *closure, int64_t first,
                          int64_t end, int64_t *pairs) {
    twi_allocations held = {0};
    *pairs = 0;
    const tw_status status = count_bits(context, &held, &closure->reach,
                                        columns_on_host(closure) + first, end - first, pairs);
    *pairs += closure->reach.reflexive ? end - first : 0;
    return twi_finish(context, status, &held);
}
