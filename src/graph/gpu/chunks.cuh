// Crosses the narrow levels of a chunk at once. With D the closure of the edges within the chunk,
// its rows X become X + D'X, a Boolean product whose terms are only the rows that are not zero yet.
// D is the same for every tile and source range, so it is found once.
#ifndef TW_GRAPH_GPU_CHUNKS_CUH
#define TW_GRAPH_GPU_CHUNKS_CUH

#include "graph/gpu/edges.cuh"
#include "graph/reach.h"

static_assert(THREADS == TWI_CHUNK_ROWS, "a warp owns the rows of one word of descendants");
constexpr int CHUNK_WORDS = TWI_CHUNK_ROWS / WARP;

// That word of each row's descendants, which has a bit for each of 32 rows of the chunk.
TWI_DEVICE uint32_t *descendants_in(const twi_reach &reach, twi_stage chunk, int word) {
    return reach.descendants + int64_t(chunk.place) * CHUNK_WORDS +
           word * (chunk.end - chunk.first);
}

// Warshall's method, with a thread for each row. It also finds the first edge that leaves.
TWI_DEVICE void close_chunk(const twi_reach &reach, twi_stage *stage) {
    __shared__ unsigned bits[CHUNK_WORDS][TWI_CHUNK_ROWS], first_leaving;
    const twi_stage chunk = *stage;
    const int rows = chunk.end - chunk.first, words = (rows + WARP - 1) / WARP;
    const int own = int(threadIdx.x);
    for (int word = 0; word < words; ++word)
        bits[word][own] = 0;
    if (own == 0)
        first_leaving = chunk.end_edge;
    __syncthreads();
    unsigned leaving = chunk.end_edge;
    for (int64_t edge = int64_t(chunk.first_edge) + own; edge < chunk.end_edge; edge += THREADS) {
        const int tail = reach.tails[edge] - chunk.first,
                  head = reach.rows.indices[edge] - chunk.first;
        if (head >= rows)
            leaving = min(leaving, unsigned(edge));
        else if (head != tail)
            atomicOr(&bits[head / WARP][tail], 1U << head % WARP);
    }
    atomicMin(&first_leaving, leaving);
    __syncthreads();
    for (int row = rows - 1; row > 0; --row) {
        if (own < row && bits[row / WARP][own] >> row % WARP & 1)
            for (int word = row / WARP; word < words; ++word)
                bits[word][own] |= bits[word][row];
        __syncthreads();
    }
    for (int word = 0; own < rows && word < words; ++word)
        descendants_in(reach, chunk, word)[own] = bits[word][own];
    if (own == 0)
        stage->first_edge = first_leaving;
}

TWI_DEVICE bool has_bits(uint4 bits) { return bits.x | bits.y | bits.z | bits.w; }

// ORs each of a tile's rows in the chunk into its descendants there. A warp owns 32 rows, and a
// thread a quarter of four of them. It ends with a barrier.
TWI_DEVICE void cross_chunk(const twi_reach &reach, twi_stage chunk, uint4 *tile) {
    constexpr int PARTS = 8 * TWI_TILE_WORDS / sizeof(uint4), STEP = WARP / PARTS;
    __shared__ uint4 entering[TWI_CHUNK_ROWS][PARTS];
    __shared__ int is_entered[TWI_CHUNK_ROWS];
    const int rows = chunk.end - chunk.first, warp = warp_index(), lane = int(threadIdx.x % WARP);
    const int top = warp * WARP + lane / PARTS, part = lane % PARTS;
    uint4 *own = tile + (int64_t(chunk.first) + top) * PARTS + part, bits[PARTS];
#pragma unroll
    for (int i = 0; i < PARTS; ++i)
        bits[i] = top + i * STEP < rows ? __ldcg(own + i * WARP) : uint4{};

    // Which of the warp's rows descend from row 32 group + lane. None does from a later row.
    unsigned descendants[CHUNK_WORDS];
    const uint32_t *stored = descendants_in(reach, chunk, warp) + lane;
    const int earlier = warp * WARP < rows ? min(rows, (warp + 1) * WARP) : 0;
#pragma unroll
    for (int group = 0; group < CHUNK_WORDS; ++group)
        descendants[group] = group * WARP + lane < earlier ? __ldg(stored + group * WARP) : 0;

#pragma unroll
    for (int i = 0; i < PARTS; ++i) {
        const unsigned holders = __ballot_sync(ALL_LANES, has_bits(bits[i]));
        entering[top + i * STEP][part] = bits[i];
        if (part == 0)
            is_entered[top + i * STEP] = holders >> lane & ((1 << PARTS) - 1);
    }
    __syncthreads();
#pragma unroll
    for (int group = 0; group < CHUNK_WORDS; ++group) {
        unsigned terms =
            __ballot_sync(ALL_LANES, descendants[group] && is_entered[group * WARP + lane]);
        for (; terms; terms &= terms - 1) {
            const int term = __ffs(int(terms)) - 1;
            const unsigned heads = __shfl_sync(ALL_LANES, descendants[group], term) >> lane / PARTS;
            const uint4 more = entering[group * WARP + term][part];
#pragma unroll
            for (int i = 0; i < PARTS; ++i)
                if (heads >> i * STEP & 1)
                    bits[i] = {bits[i].x | more.x, bits[i].y | more.y, bits[i].z | more.z,
                               bits[i].w | more.w};
        }
    }
#pragma unroll
    for (int i = 0; i < PARTS; ++i)
        if (has_bits(bits[i])) // which no row beyond the chunk has
            __stcg(own + i * WARP, bits[i]);
    __syncthreads();
}

#endif
