// Batches of small products. A block copies a group of whole matrices to shared memory, each thread
// computes a few entries of one product there, and the results are copied out. Both copies follow
// the order of memory, which bounds the speed up to about n = 16.
#include "gemm/gpu/operands.cuh"

namespace {

constexpr int THREADS = 128;

// So that 7 blocks share a multiprocessor, or 5 with complex numbers, whose matrices are fewer.
template <typename T> constexpr int GROUP_BYTES = (is_complex<T> ? 38 : 28) << 10;

// So many matrices of any size fill whole 16 bytes.
template <typename T> constexpr int GROUP_UNIT = is_complex<T> ? Vec16<T>::SIZE : 4;

// One operand's matrices. In shared memory they keep the order of their two axes.
template <typename T> struct Staged {
    static constexpr int VECTOR_SIZE = Vec16<T>::SIZE;
    T *data;
    int64_t matrix_stride, outer_stride, inner_stride;
    Divisor size, inner;
    int start, pitch, row_step, col_step; // in shared memory; no pitch where all are one matrix
    bool is_dense, is_interleaved;
    short gap; // after each row or column there

    static Staged of(twi_operand operand, int rows, int cols, int start) {
        const bool by_rows =
            rows == 1 || (cols > 1 && twi_abs(operand.col_stride) <= twi_abs(operand.row_stride));
        const twi_operand own = by_rows ? operand : twi_transposed(operand);
        const int size = rows * cols, inner = by_rows ? cols : rows;
        const bool is_dense = own.batch_stride == size && (size == 1 || own.col_stride == 1) &&
                              (size == inner || own.row_stride == inner) && is_aligned_16(own.data);
        // An odd number of accesses from one matrix to the next spreads them over the banks.
        // Complex rows are long enough to need the same.
        const int gap =
            is_complex<T> && inner >= 8 && inner % (2 * VECTOR_SIZE) == 0 ? VECTOR_SIZE : 0;
        const int span = gap ? size / inner * (inner + gap) : size;
        const int pitch = !is_dense ? span | 1 : span % VECTOR_SIZE ? span : span | VECTOR_SIZE;
        return {static_cast<T *>(own.data),
                own.batch_stride,
                own.row_stride,
                own.col_stride,
                Divisor::of(twi_max(size, 1)),
                Divisor::of(twi_max(inner, 1)),
                start,
                own.batch_stride ? pitch : 0,
                by_rows ? inner + gap : 1,
                by_rows ? 1 : inner + gap,
                is_dense,
                own.batch_stride && twi_abs(own.batch_stride) < twi_abs(own.col_stride),
                short(gap)};
    }

    int end(int group) const {
        const int span = size.value + size.value / inner.value * gap;
        return start + int(twi_round_up(pitch ? int64_t(pitch) * group : span, VECTOR_SIZE));
    }

    // As in A^H A.
    bool has_entries_of(const Staged &other) const {
        return data == other.data && matrix_stride == other.matrix_stride &&
               outer_stride == other.outer_stride && inner_stride == other.inner_stride &&
               size.value == other.size.value && inner.value == other.inner.value;
    }

    // The gaps before an entry, which may be of a later matrix.
    TWI_DEVICE int gaps_before(int entry) const {
        return is_complex<T> ? inner.divide(entry) * gap : 0;
    }

    // Calls move(global, shared) on pointers to single entries, or to 16-byte vectors.
    template <typename Move>
    TWI_DEVICE void each(T *shared, int64_t first, int count, Divisor group, Move move) const {
        T *const global = data + first * matrix_stride;
        if (is_dense && count % GROUP_UNIT<T> == 0) {
            const int padding = pitch - size.value - gaps_before(size.value);
            for (int at = int(threadIdx.x) * VECTOR_SIZE; at < count * size.value;
                 at += THREADS * VECTOR_SIZE)
                move(reinterpret_cast<AlignedArray<T, VECTOR_SIZE> *>(global + at),
                     reinterpret_cast<AlignedArray<T, VECTOR_SIZE> *>(
                         shared + start + at + size.divide(at) * padding + gaps_before(at)));
            return;
        }
        const int total = size.value * (is_interleaved ? group.value : pitch ? count : 1);
        for (int at = int(threadIdx.x); at < total; at += THREADS) {
            const int entry = is_interleaved ? group.divide(at) : at - size.divide(at) * size.value,
                      matrix = is_interleaved ? at - entry * group.value : size.divide(at),
                      outer = inner.divide(entry);
            if (matrix < count)
                move(reinterpret_cast<AlignedArray<T, 1> *>(
                         global + matrix * matrix_stride + outer * outer_stride +
                         (entry - outer * inner.value) * inner_stride),
                     reinterpret_cast<AlignedArray<T, 1> *>(shared + start + matrix * pitch +
                                                            entry + gaps_before(entry)));
        }
    }
};

template <typename T> struct Job {
    Staged<T> a, b, c;
    Result<T> result;
    int64_t count;
    int k, down;
    Divisor group, across, threads_per_matrix; // down by across threads share a product
    bool conjugates_a;
};

// A thread's rows are `down` apart and its columns `across`, so neighbours read neighbours.
template <typename T, int THREAD_M, int THREAD_N, bool CONJUGATES_A>
TWI_DEVICE void multiply_entries(const Job<T> &job, T *shared, int matrix, int member) {
    const int top = job.across.divide(member), left = member - top * job.across.value;
    const int rows = int(job.result.rows), cols = int(job.result.cols);
    const T *a[THREAD_M], *b[THREAD_N];
#pragma unroll
    for (int i = 0; i < THREAD_M; ++i)
        a[i] = shared + job.a.start + matrix * job.a.pitch +
               min(top + i * job.down, rows - 1) * job.a.row_step;
#pragma unroll
    for (int j = 0; j < THREAD_N; ++j)
        b[j] = shared + job.b.start + matrix * job.b.pitch +
               min(left + j * job.across.value, cols - 1) * job.b.col_step;
    T sums[THREAD_M][THREAD_N] = {};
#pragma unroll 2
    for (int kk = 0; kk < job.k; ++kk)
#pragma unroll
        for (int i = 0; i < THREAD_M; ++i)
#pragma unroll
            for (int j = 0; j < THREAD_N; ++j)
                sums[i][j] = fma(conjugate_if(CONJUGATES_A, a[i][kk * job.a.col_step]),
                                 b[j][kk * job.b.row_step], sums[i][j]);
    T *const c = shared + job.c.start + matrix * job.c.pitch;
#pragma unroll
    for (int i = 0; i < THREAD_M; ++i)
#pragma unroll
        for (int j = 0; j < THREAD_N; ++j) {
            const int row = top + i * job.down, col = left + j * job.across.value;
            if (row < rows && col < cols)
                c[row * job.c.row_step + col * job.c.col_step] = sums[i][j];
        }
}

template <typename T, int THREAD_M, int THREAD_N>
__global__ void __launch_bounds__(THREADS) multiply_small(const __grid_constant__ Job<T> job) {
    T *const shared = shared_memory<T>();
    const int64_t first = int64_t(blockIdx.x) * job.group.value;
    const int count = int(min(job.count - first, int64_t(job.group.value)));
    const auto load = [](auto *global, auto *staged) {
        is_complex<T> ? copy_lines_async(staged, global) : copy_async(staged, global);
    };
    job.a.each(shared, first, count, job.group, load);
    if (!is_complex<T> || job.b.start != job.a.start)
        job.b.each(shared, first, count, job.group, load);
    await_copies();
    __syncthreads();
    for (int at = int(threadIdx.x); at < count * job.threads_per_matrix.value; at += THREADS) {
        const int matrix = job.threads_per_matrix.divide(at);
        const int member = at - matrix * job.threads_per_matrix.value;
        if (is_complex<T> && job.conjugates_a)
            multiply_entries<T, THREAD_M, THREAD_N, true>(job, shared, matrix, member);
        else
            multiply_entries<T, THREAD_M, THREAD_N, false>(job, shared, matrix, member);
    }
    __syncthreads();
    job.c.each(shared, first, count, job.group,
               [&](auto *global, auto *staged) { job.result.finish(global->at, *staged); });
}

// Complex arithmetic is too long for idle lanes, so its group is the one that fills warps best.
template <typename T> int group_for(int64_t most, int threads_per_matrix) {
    const auto share_of_lanes = [=](int64_t group) {
        return double(group) / double(twi_divide_up(group * threads_per_matrix, WARP));
    };
    const int largest = int(twi_max(most / GROUP_UNIT<T>, 1)) * GROUP_UNIT<T>;
    int best = largest;
    for (int group = largest; is_complex<T> && group > twi_max(largest - WARP, 0);
         group -= GROUP_UNIT<T>)
        best = share_of_lanes(group) > share_of_lanes(best) ? group : best;
    return best;
}

template <typename T, int THREAD_M, int THREAD_N>
tw_status run(tw_context *context, const twi_gemm &product) {
    const int m = int(product.m), n = int(product.n), k = int(product.k);
    const int down = int(twi_divide_up(m, THREAD_M)), across = int(twi_divide_up(n, THREAD_N));
    const auto a = Staged<T>::of(product.a, m, k, 0);
    auto b = Staged<T>::of(product.b, k, n, 0);
    const bool shares_entries = is_complex<T> && b.has_entries_of(a);
    const int entries = m * n + (product.a.batch_stride ? m * k : 0) +
                        (product.b.batch_stride && !shares_entries ? k * n : 0);
    const int group = group_for<T>(
        twi_min(GROUP_BYTES<T> / sizeof(T) / entries, product.count / context->gpu.multiprocessors),
        down * across);
    b.start = shares_entries ? 0 : a.end(group);
    const auto c = Staged<T>::of(product.c, m, n, b.end(group));
    const Job<T> job = {a,
                        b,
                        c,
                        Result<T>::of(product),
                        product.count,
                        k,
                        down,
                        Divisor::of(group),
                        Divisor::of(across),
                        Divisor::of(int64_t(down) * across),
                        conjugates_only_one(product)};
    return launch(context, multiply_small<T, THREAD_M, THREAD_N>,
                  {twi_divide_up(product.count, group), 1}, THREADS, c.end(group) * sizeof(T), job);
}

// Picks the thread tile that wastes the least.
template <typename T> tw_status run_best(tw_context *context, const twi_gemm &product) {
    const int64_t m = product.m, n = product.n;
    const auto cost = [=](int side) {
        return twi_divide_up(m, side) * twi_divide_up(n, side) * side;
    };
    // A group has fewer complex matrices, and so needs more threads for each.
    constexpr int OF_A_ROW = is_complex<T> ? 2 : 4, MOST_ROWS = sizeof(T) == 16 ? 2 : 4;
    return (n == 1               ? run<T, 1, 1>
            : m == 1             ? run<T, 1, OF_A_ROW>
            : m <= 2 || n <= 4   ? run<T, 2, 2>
            : cost(3) <= cost(4) ? run<T, 3, 3>
                                 : run<T, MOST_ROWS, 4>)(context, product);
}

} // namespace

tw_status twi_multiply_small(tw_context *context, const twi_split_k_gemm *work) {
    const twi_gemm *product = &work->product;
    const twi_gemm flat = product->m > product->n ? twi_gemm_transposed(product) : *product;
    return with_type_of(flat, [&](auto zero) { return run_best<decltype(zero)>(context, flat); });
}
