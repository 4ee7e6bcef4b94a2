// Staging for kernels with a matrix per thread. A warp copies contiguous records (matrices or
// permutations) between global and shared memory in 16-byte vectors; a thread takes whole records.
#ifndef TW_BATCHED_GPU_CONTIGUOUS_TO_SHARED_CUH
#define TW_BATCHED_GPU_CONTIGUOUS_TO_SHARED_CUH

#include "cuda/access.cuh"

// Up to COUNT records of LENGTH elements.
template <typename T, int LENGTH, int COUNT> struct Records {
    static constexpr int WIDTH = Vec16<T>::SIZE;
    static constexpr bool WHOLE_VECTORS = LENGTH % WIDTH == 0;
    // An odd number of accesses apart, so that the lanes fall in different banks. Gaps within a
    // 128-byte line would cost the copies more than that saves.
    static constexpr bool PADDED = WHOLE_VECTORS && LENGTH * sizeof(T) >= 128;
    static constexpr int PITCH = PADDED ? (LENGTH / WIDTH | 1) * WIDTH : LENGTH;
    static constexpr int ELEMENTS = COUNT * PITCH;
    static constexpr int VECTORS = COUNT * LENGTH / WIDTH;

    T *shared;

    TWI_DEVICE T *place_of(unsigned element) const {
        return shared + element + element / LENGTH * (PITCH - LENGTH);
    }

    template <typename Move>
    TWI_DEVICE void for_each_vector(const T *global, int count, int lane, Move move) const {
        if (count == COUNT && is_aligned_16(global)) {
#pragma unroll
            for (int first = 0; first < VECTORS; first += WARP)
                if (first + WARP <= VECTORS || first + lane < VECTORS)
                    move(&vec16(place_of((first + lane) * WIDTH)), first + lane);
        } else {
#pragma unroll 4
            for (int element = lane; element < count * LENGTH; element += WARP)
                move(place_of(element), element);
        }
    }

    TWI_DEVICE void load(const T *global, int count, int lane) const {
        for_each_vector(global, count, lane, [&](auto *place, int index) {
            copy_lines_async(place, (decltype(place))global + index);
        });
    }

    TWI_DEVICE void store(T *global, int count, int lane) const {
        for_each_vector(global, count, lane, [&](auto *place, int index) {
            reinterpret_cast<decltype(place)>(global)[index] = *place;
        });
    }

    TWI_DEVICE void read(int record, T (&values)[LENGTH]) const {
        const T *from = shared + record * PITCH;
#pragma unroll
        for (int e = 0; e < LENGTH; e += WHOLE_VECTORS ? WIDTH : 1) {
            if constexpr (WHOLE_VECTORS) {
                const Vec16<T> vector = vec16(from + e);
#pragma unroll
                for (int w = 0; w < WIDTH; ++w)
                    values[e + w] = vector.at[w];
            } else {
                values[e] = from[e];
            }
        }
    }

    TWI_DEVICE void write(int record, const T (&values)[LENGTH]) const {
        T *to = shared + record * PITCH;
#pragma unroll
        for (int e = 0; e < LENGTH; e += WHOLE_VECTORS ? WIDTH : 1) {
            if constexpr (WHOLE_VECTORS) {
                Vec16<T> vector;
#pragma unroll
                for (int w = 0; w < WIDTH; ++w)
                    vector.at[w] = values[e + w];
                vec16(to + e) = vector;
            } else {
                to[e] = values[e];
            }
        }
    }
};

#endif
