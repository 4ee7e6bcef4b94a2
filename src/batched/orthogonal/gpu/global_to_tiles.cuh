// Moves matrices between a run's operands and the tiles of thread groups, in shared memory or
// workspace. A warp or a block moves all its matrices together, and sorts the results on the way
// out.
#ifndef TW_BATCHED_ORTHOGONAL_GPU_GLOBAL_TO_TILES_CUH
#define TW_BATCHED_ORTHOGONAL_GPU_GLOBAL_TO_TILES_CUH

#include "batched/orthogonal/storage.h"

constexpr int MOST_WARP_BYTES = 96 << 10; // of shared memory, which every GPU has

struct TileJob {
    twi_run run;
    storage arrays;
    int64_t stride; // between the matrices' arrays, in numbers
};

// The stride is an odd number of vectors, so that the groups of a warp fall in different banks.
static inline TileJob job_for(const twi_run &run, const storage &s) {
    return {run, s, (twi_divide_up(s.size, VECTOR_NUMBERS) | 1) * VECTOR_NUMBERS};
}

static inline int64_t bytes_of(const TileJob &job) { return job.stride * int64_t(sizeof(number)); }

// Calls visit(i, j, offset) on this thread's share of a matrix's entries, in the operand's order.
template <typename Visit>
TWI_DEVICE void for_each_entry(const twi_operand &operand, region r, int thread, int threads,
                               Visit visit) {
    if (!operand.data || r.cols == 0)
        return;
    const bool by_columns = r.cols == 1 || is_column_major(operand);
    const unsigned length = by_columns ? r.rows : r.cols, lines = by_columns ? r.cols : r.rows;
    const unsigned line_step = threads / length, step = threads % length;
#pragma unroll 1
    for (unsigned line = thread / length, along = thread % length; line < lines;) {
        const int i = int(by_columns ? along : line), j = int(by_columns ? line : along);
        visit(i, j, i * operand.row_stride + j * operand.col_stride);
        const bool wraps = along + step >= length;
        along += step - (wraps ? length : 0);
        line += line_step + wraps;
    }
}

// order[k] is where the k-th value lies. Equal values keep their order, as do those of a failed
// matrix, which are all NaN.
TWI_DEVICE void find_order(thread_group group, const storage &s, number *values, int *order) {
    const int n = s.a.cols, vectors = vectors_in((n + TWI_COMPLEX) / ELEMENT_NUMBERS);
    const number sign = s.order == RISING ? 1 : -1;
#pragma unroll 1
    for (int k = n + group.thread; k < vectors * VECTOR_NUMBERS; k += group.threads)
        values[k] = NAN;
    barrier(group);
#pragma unroll 1
    for (int j = group.thread; j < n; j += group.threads) {
        const number own = sign * values[j];
        int before = 0, equal = 0;
#pragma unroll 2
        for (int p = 0; p < vectors; ++p) {
            const Vec16<number> some = vec16(values + p * VECTOR_NUMBERS);
#pragma unroll
            for (int e = 0; e < VECTOR_NUMBERS; ++e)
                before += some.at[e] * sign < own, equal += some.at[e] * sign == own;
        }
#pragma unroll 1
        for (int k = 0; equal > 1 && k < j; ++k)
            before += values[k] == values[j];
        order[s.order == UNSORTED || equal == 0 ? j : before] = j;
    }
    barrier(group);
}

// This thread's number among those that move matrices together.
TWI_DEVICE int mover_of(thread_group group) {
    return int(group.is_block ? threadIdx.x : threadIdx.x % WARP);
}

// Loads `count` matrices from number `first` on. Past the end of the run, the last is repeated.
template <bool IN_SHARED>
TWI_DEVICE void load_tiles(const TileJob &job, thread_group group, number *memory, int64_t first,
                           int count) {
    const twi_operand &a = job.run.a;
    const int matrices = matrices_from(job.run, first, count),
              stride = int(job.stride) / ELEMENT_NUMBERS;
    for_each_entry(a, job.arrays.a, mover_of(group), group.threads * count,
                   [&](int i, int j, int64_t offset) {
                       element *place = column_of(tile_of(memory, job.arrays.a), j) + i;
                       const element *entry = matrix_of<element>(a, first) + offset;
#pragma unroll 8
                       for (int q = 0; q < count;
                            ++q, place += stride, entry += q < matrices ? a.batch_stride : 0)
                           copy_in<IN_SHARED>(place, entry);
                   });
    if (IN_SHARED)
        await_copies();
    barrier(group);
}

// Stores their results. If SORTS, the order takes the place of e. Offset must hold the size of a
// tile.
template <bool SORTS, typename Offset = int>
TWI_DEVICE void store_tiles(const TileJob &job, thread_group group, number *memory, int64_t first,
                            int count, int status) {
    const twi_run &run = job.run;
    const storage &s = job.arrays;
    const int matrices = matrices_from(run, first, count), stride = int(job.stride);
    const int own = count == 1 ? 0 : mover_of(group) / group.threads;
    if (group.thread == 0 && own < matrices)
        report(run, first + own, status);
    if (SORTS)
        find_order(group, s, memory + own * stride + s.d,
                   reinterpret_cast<int *>(memory + own * stride + s.e));
    const auto store = [&](auto *data, const twi_operand &out, region r, bool are_values) {
        using T = std::remove_pointer_t<decltype(data)>;
        for_each_entry(out, r, mover_of(group), group.threads * count,
                       [&](int i, int j, int64_t offset) {
                           const int index = are_values ? i : j, pitch = are_values ? 1 : r.pitch;
                           const bool is_sorted = SORTS && index < s.a.cols;
                           const T *place = data + (are_values ? 0 : i);
                           const number *order = memory + s.e;
                           T *entry = matrix_of<T>(out, first) + offset;
#pragma unroll 8
                           for (int q = 0; q < count; ++q) {
                               const int source =
                                   is_sorted ? reinterpret_cast<const int *>(order)[index] : index;
                               store_if(q < matrices, entry, place[Offset(source) * pitch]);
                               entry += out.batch_stride, order += stride;
                               // NOLINTNEXTLINE(bugprone-sizeof-expression): 1 for a real T
                               place += stride / int(sizeof(T) / sizeof(number));
                           }
                       });
    };
#pragma unroll 1
    for (int which = 0; which < 3; ++which) {
        const twi_operand &out = which == 0 ? run.out : run.aux[which - 1];
        const bool are_values = which - 1 == TWI_VALUES;
        const region r = which == 0 ? s.left : are_values ? s.values : s.right;
        if (TWI_COMPLEX && are_values)
            store(memory + r.offset, out, r, true);
        else
            store(elements_at(memory + r.offset), out, r, !TWI_COMPLEX && are_values);
    }
}

// The groups of a warp, of `size` lanes each, in which `parts` neighbours take each column
// together.
TWI_DEVICE thread_group group_in_warp(int size, int parts) {
    const int lane = int(threadIdx.x) & (size - 1);
    return {lane,
            size,
            lane,
            size,
            lane & (parts - 1),
            parts,
            parts == size ? 0 : lane / parts,
            parts == size ? 1 : size / parts,
            false};
}

// A whole block, in which `parts` neighbours take each column together.
TWI_DEVICE thread_group group_of_block(int parts) {
    const int thread = int(threadIdx.x), threads = int(blockDim.x);
    return {thread, threads,        thread % WARP,   WARP, thread % parts,
            parts,  thread / parts, threads / parts, true};
}

#endif
