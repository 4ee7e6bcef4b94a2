// Decomposes matrices that thread groups hold in shared memory or workspace: the loads, the
// family's algorithm, the sort and the stores. A warp or a block moves all its matrices together.
#ifndef TW_BATCHED_ORTHOGONAL_GPU_GLOBAL_TO_TILES_CUH
#define TW_BATCHED_ORTHOGONAL_GPU_GLOBAL_TO_TILES_CUH

#include "batched/orthogonal/storage.h"

struct DecompositionJob {
    twi_run run;
    storage arrays;
    int64_t stride; // between the matrices' arrays, in numbers
    number *workspace;
    int parts; // of a block's owner of columns
};

// An odd number of vectors, so that the groups of a warp fall in different banks.
static inline int64_t stride_for(const storage &s) { return (twi_divide_up(s.size, WIDTH) | 1) * WIDTH; }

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

// order[k] is where the k-th value lies. Values that are equal, or NaN, keep their order.
TWI_DEVICE void find_order(thread_group group, const storage &s, const number *values, int *order) {
    const int n = s.a.cols;
    const number sign = s.order == RISING ? 1 : -1;
#pragma unroll 1
    for (int j = group.thread; j < n; j += group.threads) {
        const number own = sign * values[j];
        int rank = s.order == UNSORTED ? j : 0;
        for (int k = 0; s.order != UNSORTED && k < n; ++k)
            rank += k < j ? !(sign * values[k] > own) : sign * values[k] < own;
        order[rank] = j;
    }
    barrier(group);
}

// MATRICES of the run from `first` on, in `memory`. Past the end of the run, the last is repeated.
template <typename Family, int MATRICES, bool IN_SHARED>
TWI_DEVICE void decompose_tiles(const DecompositionJob &job, thread_group group, number *memory,
                                int64_t first) {
    const twi_run &run = job.run;
    const storage &s = job.arrays;
    const int thread = int(threadIdx.x), threads = group.threads * MATRICES;
    const int matrices = matrices_from(run, first, MATRICES), own = thread / group.threads;
    const int stride = MATRICES > 1 ? int(job.stride) : 0;
    for_each_entry(run.a, s.a, thread, threads, [&](int i, int j, int64_t offset) {
        number *place = column_of(tile_of(memory, s.a), j) + i;
        const number *entry = matrix_of<number>(run.a, first) + offset;
#pragma unroll
        for (int q = 0; q < MATRICES; ++q, entry += q < matrices ? run.a.batch_stride : 0)
            copy_in<IN_SHARED>(place + q * stride, entry);
    });
    if (IN_SHARED)
        await_copies();
    barrier(group);

    number *arrays = memory + own * stride;
    const number status = Family::decompose(group, &run, &s, arrays);
    if (group.thread == 0 && own < matrices)
        report(run, first + own, int(status));
    find_order(group, s, arrays + s.d, reinterpret_cast<int *>(arrays + s.e));

#pragma unroll 1
    for (int which = 0; which < 3; ++which) {
        const twi_operand &out = which == 0 ? run.out : run.aux[which - 1];
        const region &r = which == 0 ? s.left : which - 1 == TWI_VALUES ? s.values : s.right;
        const bool sorts_rows = &r == &s.values;
        for_each_entry(out, r, thread, threads, [&](int i, int j, int64_t offset) {
            const int sorted = sorts_rows ? i : j, pitch = sorts_rows ? 1 : r.pitch;
            const number *place = memory + r.offset + (sorts_rows ? 0 : i);
            const int *order = reinterpret_cast<int *>(memory + s.e) + sorted;
            number *entry = matrix_of<number>(out, first) + offset;
#pragma unroll
            for (int q = 0; q < MATRICES; ++q, entry += out.batch_stride) {
                const int source = sorted < s.a.cols ? order[q * stride * (sizeof(number) / 4)] : j;
                store_if(q < matrices, entry, place[q * stride + int64_t(source) * pitch]);
            }
        });
    }
}

#endif
