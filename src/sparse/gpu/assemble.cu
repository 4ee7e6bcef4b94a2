// Checks compressed rows, and sorts a list of blocks into them. Memory bounds the speed.
#include "cuda/sorted_pairs.cuh"
#include "sparse/padding.h"
#include "sparse/steps.h"

namespace {

struct Findings {
    int is_faulty, is_unsorted;
};

struct Inspection {
    tw_bsr matrix;
    Findings *found;
};

struct InspectRows : Inspection {
    TWI_DEVICE void operator()(int64_t row) const {
        const int64_t first = matrix.indptr[row];
        if ((row == 0 && first != 0) ||
            (row == twi_block_rows(&matrix) ? first != matrix.blocks
                                            : first > matrix.indptr[row + 1]))
            found->is_faulty = 1;
    }
};

struct InspectBlocks : Inspection {
    int64_t cols;

    TWI_DEVICE void operator()(int64_t row, int64_t block) const {
        const int32_t col = matrix.indices[block];
        if (col < 0 || col >= cols)
            found->is_faulty = 1;
        if (block > max(matrix.indptr[row], int64_t(0)) && col <= matrix.indices[block - 1])
            found->is_unsorted = 1;
    }
};

struct InspectPadding : Inspection {
    TWI_DEVICE void operator()(int64_t place) const {
        if (twi_is_padding(&matrix, place) && twi_element(matrix.values, matrix.dtype, place) != 0)
            found->is_faulty = 1;
    }
};

tw_status verdict(const Scratch &scratch, const Findings *found, Findings &host) {
    TWI_TRY(scratch.read(found, 1, &host));
    return host.is_faulty ? TW_ERROR_ARGUMENT : TW_OK;
}

// Coordinates of 64 bits become those of 32.
struct Narrow {
    const int64_t *wide;
    uint32_t *narrow;
    int64_t bound;
    Findings *found;

    TWI_DEVICE void operator()(int64_t at) const {
        const bool fits = uint64_t(wide[at]) < uint64_t(bound);
        narrow[at] = fits ? uint32_t(wide[at]) : 0;
        if (!fits)
            found->is_faulty = 1;
    }
};

// A thread owns a value of the sorted list. That of a new block adds its repeats, in the list's
// order and in f64, as the host does.
struct Gather : SortedPairs {
    const void *listed;
    tw_bsr matrix;
    Findings *found;

    // Whole runs, whose loads are in flight together, and then the rest.
    template <typename T>
    TWI_DEVICE double add_repeats(double sum, int64_t at, int64_t place) const {
        constexpr int RUN = 16;
        const T *values = static_cast<const T *>(listed);
        for (; at + RUN <= count && places[at + RUN] == place; at += RUN)
#pragma unroll
            for (int i = 0; i < RUN; ++i)
                sum += __ldg(values + __ldg(origins + at + i));
        for (; at < count && places[at + 1] == place; ++at)
            sum += values[origins[at]];
        return sum;
    }

    TWI_DEVICE void operator()(int64_t item) const {
        const int width = matrix.block_size * matrix.block_size;
        const int64_t at = width == 1 ? item : item / width, entry = item - at * width;
        const int64_t block = places[at];
        if (places[at + 1] == block)
            return;
        double sum = twi_element(listed, matrix.dtype, int64_t(origins[at]) * width + entry);
        if (at + 1 < count && places[at + 2] == block + 1)
            sum = matrix.dtype == TW_F32   ? add_repeats<float>(sum, at + 1, block + 1)
                  : matrix.dtype == TW_F64 ? add_repeats<double>(sum, at + 1, block + 1)
                  : matrix.dtype == TW_U16 ? add_repeats<uint16_t>(sum, at + 1, block + 1)
                                           : add_repeats<uint32_t>(sum, at + 1, block + 1);
        if (twi_dtype_holds(matrix.dtype, sum))
            twi_set_element(matrix.values, matrix.dtype, block * width + entry, sum);
        else
            found->is_faulty = 1;
        if (entry == 0)
            matrix.indices[block] = int32_t(cols[at]);
    }
};

// Compressed rows have been checked already, and coordinates have not.
tw_status assemble(Scratch &scratch, const twi_block_list &list, tw_sparse *matrix) {
    tw_context *context = scratch.context;
    const tw_bsr &given = list.arrays;
    const int64_t count = given.blocks, row_bound = twi_block_rows(&given),
                  col_bound = twi_block_cols(&given);
    uint32_t *rows, *cols = reinterpret_cast<uint32_t *>(given.indices);
    Findings *found, host;
    TWI_TRY(scratch.allocate_zeros(1, found));
    TWI_TRY(scratch.allocate(count, rows));
    if (given.indptr) {
        TWI_TRY(for_each_entry(context, given.indptr, row_bound, count, WriteRank<uint32_t>{rows}));
    } else {
        TWI_TRY(scratch.allocate(count, cols));
        TWI_TRY(for_each_item(
            context, count,
            Narrow{static_cast<const int64_t *>(list.rows.data), rows, row_bound, found}));
        TWI_TRY(for_each_item(
            context, count,
            Narrow{static_cast<const int64_t *>(list.cols.data), cols, col_bound, found}));
    }
    SortedPairs sorted;
    TWI_TRY(sort_pairs(scratch, count, rows, row_bound, cols, col_bound, true,
                       matrix->arrays.indptr, sorted));
    if (sorted.distinct < count && !list.repeats_add)
        return TW_ERROR_ARGUMENT;
    TWI_TRY(twi_sparse_reserve(context, matrix, sorted.distinct));
    TWI_TRY(for_each_item(context, count * given.block_size * given.block_size,
                          Gather{sorted, given.values, matrix->arrays, found}));
    return verdict(scratch, found, host);
}

} // namespace

tw_status twi_check_on_gpu(tw_context *context, const tw_bsr *arrays, bool *sorted) {
    return with_scratch(context, [&](Scratch &scratch) {
        const int64_t rows = twi_block_rows(arrays), m = arrays->block_size;
        Inspection job = {*arrays, nullptr};
        Findings host;
        TWI_TRY(scratch.allocate_zeros(1, job.found));
        TWI_TRY(for_each_item(context, rows + 1, InspectRows{job}));
        TWI_TRY(for_each_entry(context, arrays->indptr, rows, arrays->blocks,
                               InspectBlocks{job, twi_block_cols(arrays)}));
        if (arrays->values)
            TWI_TRY(for_each_item(context, arrays->blocks * m * m, InspectPadding{job}));
        TWI_TRY(verdict(scratch, job.found, host));
        *sorted = !host.is_unsorted;
        return TW_OK;
    });
}

tw_status twi_assemble_blocks_on_gpu(tw_context *context, const twi_block_list *list,
                                     tw_sparse **matrix) {
    TWI_TRY(twi_sparse_create(context, context->device, &list->arrays, matrix));
    return with_scratch(context,
                        [&](Scratch &scratch) { return assemble(scratch, *list, *matrix); });
}
