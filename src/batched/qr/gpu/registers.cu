// QR with the matrix in the registers of 1 to 256 threads; see register_columns.cuh. Bound by
// instructions, and at the smallest sizes by the copies through shared memory.
#include "batched/qr/gpu/register_columns.cuh"
#include "batched/qr/gpu/strided_to_shared.cuh"
#include "batched/qr/operands.h"

namespace {

struct Job {
    twi_run run;
    GroupLayout layout;
    TileCopy a, r, q;
};

// Q = H_FIRST ... H_(end - 1) Q, from the identity. H_k leaves the columns before k alone.
template <int FIRST, typename Class>
TWI_DEVICE void form_q(const RegisterColumns<Class> &g, Scalar (&q)[Class::COLS][Class::ROWS],
                       int end) {
    if constexpr (FIRST + Class::STAGE < Class::N)
        form_q<FIRST + Class::STAGE>(g, q, end);
#pragma unroll 1
    for (int k = min(FIRST + Class::STAGE, end) - 1; k >= max(FIRST, g.layout.front); --k)
        g.reflect(k, false, Class::surely_above(FIRST), q, FIRST / Class::OWNERS);
}

template <typename Class>
__global__ void __launch_bounds__(Class::MOST_THREADS, Class::BLOCKS)
    qr_registers(const __grid_constant__ Job job) {
    constexpr int ROWS = Class::ROWS, COLS = Class::COLS;
    const twi_run &run = job.run;
    const RegisterColumns<Class> g(job.layout);
    const int64_t first = int64_t(blockIdx.x) * job.layout.matrices;
    const int matrices = matrices_from(run, first, job.layout.matrices),
              end = job.layout.front + int(twi_reflectors(&run));
    Scalar *corner = g.block_memory + job.layout.corner(job.layout.pitch);
    job.a.move<true>(corner, matrix_of<Scalar>(run.a, first), matrices);
    await_copies();
    g.barrier();

    Scalar a[COLS][ROWS];
    Real unscales[COLS];
    const int status = g.read(a, int(run.m), int(run.n), false, unscales).status(true);
    const Scalar fault = status ? not_a_number<Scalar>() : 0;
    if (g.is_leader() && g.group < matrices)
        report(run, first + g.group, status);
    g.factor(a, end);
    g.barrier();

#pragma unroll
    for (int j = 0; j < COLS; ++j) {
        Scalar r[ROWS];
        g.column_of_r(a, j, unscales[j], fault, r);
        g.store(g.tile_column(g.column_of(j)), r, 0, Class::maybe_above(Class::N));
    }
    g.barrier();
    if (run.aux[TWI_R].data)
        job.r.move<false>(corner, matrix_of<Scalar>(run.aux[TWI_R], first), matrices);
    if (!run.out.data)
        return;
    g.barrier();

    g.write_reflectors(a);
    g.barrier();
#pragma unroll
    for (int j = 0; j < COLS; ++j)
#pragma unroll
        for (int i = 0; i < ROWS; ++i)
            a[j][i] = g.beside_diagonal(j, i, fault, Scalar(1) + fault, fault);
    form_q<0>(g, a, end);
    g.barrier();
#pragma unroll
    for (int j = 0; j < COLS; ++j)
        g.store(g.tile_column(g.column_of(j)), a[j]);
    g.barrier();
    job.q.move<false>(corner, matrix_of<Scalar>(run.out, first), matrices);
}

// clang-format off
#if TWI_COMPLEX && TWI_BITS == 64
using Classes = SizeClasses<
    SizeClass<4, 4, 2, 2, 2, 12>,        // 8 by 8
    SizeClass<6, 3, 4, 2, 2, 12>,        // 12 by 12
    SizeClass<8, 4, 4, 2, 2, 8>,         // 16 by 16
    SizeClass<5, 5, 4, 4, 4, 12>,        // 20 by 20
    SizeClass<6, 3, 8, 4, 4, 12>,        // 24 by 24
    SizeClass<8, 4, 8, 4, 4, 8>,         // 32 by 32
    SizeClass<5, 5, 8, 8, 8, 12>,        // 40 by 40
    SizeClass<6, 3, 16, 8, 8, 12>,       // 48 by 48
    SizeClass<8, 4, 16, 8, 16, 8>,       // 64 to 128 by 64
    SizeClass<8, 4, 1, 1, 32, 8>,        // 8 to 256 by 4
    SizeClass<8, 4, 2, 2, 32, 8>,        // 16 to 256 by 8
    SizeClass<8, 4, 4, 4, 32, 8>,        // 32 to 256 by 16
    SizeClass<8, 4, 8, 8, 32, 8>>;       // 64 to 256 by 32
#elif !TWI_COMPLEX && TWI_BITS == 32
using Classes = SizeClasses<
    SizeClass<8, 4, 1, 1, 1, 24>,        // 8 by 4
    SizeClass<12, 3, 4, 1, 1, 24>,       // 12 by 12
    SizeClass<16, 4, 4, 1, 1, 16>,       // 16 by 16
    SizeClass<20, 5, 4, 1, 1, 12>,       // 20 by 20
    SizeClass<24, 3, 8, 1, 1, 16>,       // 24 by 24
    SizeClass<16, 7, 4, 2, 2, 12>,       // 32 by 28
    SizeClass<16, 4, 8, 2, 2, 16>,       // 32 by 32
    SizeClass<20, 5, 8, 2, 2, 12>,       // 40 by 40
    SizeClass<12, 6, 8, 4, 4, 16>,       // 48 by 48
    SizeClass<16, 4, 16, 4, 4, 16>,      // 64 by 64
    SizeClass<24, 3, 32, 4, 4, 16>,      // 96 by 96
    SizeClass<32, 4, 32, 4, 4, 8>,       // 128 by 128
    SizeClass<16, 4, 1, 1, 32, 16>,      // 16 to 512 by 4
    SizeClass<8, 8, 1, 1, 32, 16>,       // 8 to 256 by 8
    SizeClass<16, 4, 2, 1, 32, 16>,      // 16 to 512 by 8
    SizeClass<16, 4, 4, 2, 32, 16>,      // 32 to 512 by 16
    SizeClass<16, 4, 8, 4, 32, 16>,      // 64 to 512 by 32
    SizeClass<16, 4, 16, 8, 16, 16>>;    // 128 to 256 by 64
#else // entries of 8 bytes
using Classes = SizeClasses<
    SizeClass<8, 4, 1, 1, 1, 16>,        // 8 by 4
    SizeClass<12, 3, 4, 1, 1, 16>,       // 12 by 12
    SizeClass<16, 4, 4, 1, 1, 8>,        // 16 by 16
    SizeClass<10, 5, 4, 2, 2, 12>,       // 20 by 20
    SizeClass<12, 3, 8, 2, 2, 16>,       // 24 by 24
#if !TWI_COMPLEX
    SizeClass<8, 7, 4, 4, 4, 12>,        // 32 by 28
#endif
    SizeClass<16, 4, 8, 2, 2, 8>,        // 32 by 32
    SizeClass<10, 5, 8, 4, 4, 12>,       // 40 by 40
    SizeClass<12, 3, 16, 4, 4, 16>,      // 48 by 48
    SizeClass<16, 4, 16, 4, 4, 8>,       // 64 by 64
    SizeClass<16, 4, 32, 8, 8, 8>,       // 128 by 128
    SizeClass<16, 4, 1, 1, 32, 8>,       // 16 to 512 by 4
    SizeClass<16, 4, 2, 1, 32, 8>,       // 16 to 512 by 8
    SizeClass<16, 4, 4, 2, 32, 8>,       // 32 to 512 by 16
    SizeClass<16, 4, 8, 4, 32, 8>,       // 64 to 512 by 32
    SizeClass<16, 4, 16, 8, 16, 8>>;     // 128 to 256 by 64
#endif
// clang-format on

// The registers must hold Q too.
template <typename Visit> bool with_class(const twi_run *run, Visit visit) {
    const int64_t cols = twi_max(run->n, twi_inner_size(run));
    return Classes::find(run->m, cols, [&](auto size, int parts) {
        visit(size, GroupLayout(size, parts, run->m, cols));
    });
}

bool supports_operation(const twi_run *run) {
    return with_class(run, [](auto, const GroupLayout &) {});
}

bool fits(const tw_context *context, const twi_run *run) {
    size_t bytes = 0;
    with_class(run, [&](auto, const GroupLayout &layout) { bytes = layout.bytes(); });
    return bytes <= size_t(context->gpu.shared_bytes);
}

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    Job job = {*run};
    void (*kernel)(Job) = nullptr;
    with_class(run, [&](auto size, const GroupLayout &own) {
        job.layout = own;
        kernel = qr_registers<decltype(size)>;
    });
    if (!kernel) // supports_operation has found one
        return TW_ERROR_ARGUMENT;
    const GroupLayout &layout = job.layout;
    const auto copy = [&](const twi_operand &x, int64_t rows, int64_t cols) {
        return TileCopy::of(x, layout.threads, layout.matrices, layout.stride(), rows, cols,
                            layout.pitch);
    };
    job.a = copy(run->a, run->m, run->n);
    job.r = copy(run->aux[TWI_R], twi_inner_size(run), run->n);
    job.q = copy(run->out, run->m, twi_inner_size(run));
    return launch(context, kernel, {twi_divide_up(run->count, layout.matrices), 1}, layout.threads,
                  layout.bytes(), job);
}

} // namespace

TWI_DEFINE_KERNEL(twi_qr_registers) = {run_kernel, nullptr, supports_operation, fits};
