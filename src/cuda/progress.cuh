// How the blocks of one launch wait for each other's results. Each takes its work by a ticket, in
// an order in which work only waits for earlier work. That has then started, so no number of blocks
// can deadlock. All counters and stamps start as zeros.
#ifndef TW_CUDA_PROGRESS_CUH
#define TW_CUDA_PROGRESS_CUH

#include "cuda/kernel.cuh"

// Every thread of the block gets the first one's value().
template <typename Value> TWI_DEVICE int from_first_thread(Value value) {
    __shared__ int passed;
    __syncthreads();
    if (threadIdx.x == 0)
        passed = value();
    __syncthreads();
    return passed;
}

TWI_DEVICE int take_ticket(int *tickets) {
    return from_first_thread([&] { return atomicAdd(tickets, 1); });
}

// Returns the counter once it has reached `least`.
TWI_DEVICE int await_progress(const int *counter, int least) {
    for (;;) {
        int seen;
        asm volatile("ld.acquire.gpu.global.s32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory");
        if (seen >= least)
            return seen;
    }
}

// The whole block calls it, after writing what the new count announces.
TWI_DEVICE void publish_progress(int *counter, int count) {
    __syncthreads();
    if (threadIdx.x == 0)
        asm volatile("st.release.gpu.global.s32 [%0], %1;" : : "l"(counter), "r"(count) : "memory");
}

// A value that announces itself, which takes one trip to memory where a counter takes three. Each
// 32 bits of it share a word, which moves whole, with a stamp.
template <typename T> struct alignas(2 * sizeof(T)) Stamped {
    static constexpr int WORDS = sizeof(T) / 4;
    volatile uint64_t words[WORDS];

    TWI_DEVICE void store(T value, unsigned stamp) {
        unsigned parts[WORDS];
        memcpy(parts, &value, sizeof value);
#pragma unroll
        for (int i = 0; i < WORDS; ++i)
            words[i] = uint64_t(stamp) << 32 | parts[i];
    }

    // Gives the stamp, or 0 if the words have different ones.
    TWI_DEVICE unsigned load(T &value) const {
        unsigned parts[WORDS], stamp;
#pragma unroll
        for (int i = 0; i < WORDS; ++i) {
            const uint64_t word = words[i];
            parts[i] = unsigned(word);
            stamp = i == 0 || stamp == word >> 32 ? unsigned(word >> 32) : 0;
        }
        memcpy(&value, parts, sizeof value);
        return stamp;
    }
};

#endif
