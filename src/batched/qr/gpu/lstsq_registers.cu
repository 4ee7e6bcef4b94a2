// Least squares with the matrix in the registers of 1 to 256 threads; see register_columns.cuh. An
// owner's first column of B is reflected together with A. Any others meet the reflectors in shared
// memory, with the same arithmetic. Bound by instructions and their latency.
#include "batched/qr/gpu/deferred.cuh"
#include "batched/qr/gpu/register_triangle.cuh"
#include "batched/qr/gpu/strided_to_shared.cuh"

namespace {

struct Job {
    twi_run run;
    GroupLayout layout;
    TriangleLayout triangle;
    int columns, staged;   // where B's columns lie in shared memory, and how many at a time
    bool takes_several;    // an owner solves several of those together
    bool fuses;            // an owner's first one is reflected together with A
    bool keeps_reflectors; // for the others
    TileCopy a, b, x, r;
    Deferred deferred;
};

// The staged columns of B, which start at column `first`, become those of X.
template <typename Class> struct StagedColumns {
    static constexpr int SEVERAL = Class::N > 32 || TWI_COMPLEX ? 1
                                   : Class::COLS > 4            ? 3
                                                                : Class::COLS;
    using Column = Scalar[Class::ROWS];

    const Job &job;
    const RegisterColumns<Class> &g;
    const RegisterTriangle<Class> &triangle;
    int64_t first;

    TWI_DEVICE int count() const { return int(twi_min(job.run.k - first, job.staged)); }
    TWI_DEVICE Scalar *column_at(int j) const {
        return g.memory + job.columns + j * job.layout.pitch;
    }

    // Returns what undoes the column's scaling.
    TWI_DEVICE Real read(Column &b, int j) const {
        if (twi_inverts(&job.run)) {
            g.set_unit(b, int(first) + j);
            return 1;
        }
        const int rows = int(twi_rows_of_b(&job.run));
        if (j < job.staged)
            g.load(column_at(j), b);
        if (rows < Class::ROWS * g.parts)
            g.truncate(b, rows);
        return Scaling(g.normalize(b)).unscale;
    }

    // Solves the columns from `start` on, SLOTS to an owner. `y` may hold them, reflected.
    template <int SLOTS>
    TWI_DEVICE void solve(int start, Column (&y)[SLOTS], Real (&unscales)[SLOTS], bool is_reflected,
                          Real scale) const {
        const bool transposes = twi_transposes(&job.run), substitutes = twi_may_defer(&job.run);
        if (!is_reflected) {
#pragma unroll
            for (int j = 0; j < SLOTS; ++j)
                unscales[j] = read(y[j], start + g.column_of(j));
            if (substitutes && transposes)
                triangle.substitute_forward(y);
#pragma unroll 1
            for (int step = 0; step < triangle.n; ++step)
                g.reflect(transposes ? triangle.end() - 1 - step : job.layout.front + step,
                          !transposes, 0, y, 0);
        }
        if (substitutes && !transposes)
            triangle.template substitute_back<false>(y);
#pragma unroll
        for (int j = 0; j < SLOTS; ++j) {
            const tw::detail::Unscaling<Real> unscaling(unscales[j], scale);
#pragma unroll
            for (Scalar &entry : y[j])
                entry = unscaling(entry);
            if (start + g.column_of(j) < job.staged)
                g.store(column_at(start + g.column_of(j)), y[j]);
        }
    }
};

// The columns from `column` on, of the matrices that have a bit in `stored`.
TWI_DEVICE void store_solutions(const Job &job, Scalar *block_memory, int64_t first,
                                unsigned stored, int64_t column, int cols) {
    const twi_operand &out = job.run.out;
#pragma unroll 1
    while (stored) {
        const int start = __ffs(int(stored)) - 1;
        const unsigned rest = stored & (stored + (1U << start));
        job.x.move<false>(block_memory + start * job.layout.stride() + job.columns +
                              job.layout.front,
                          matrix_of<Scalar>(out, first + start) + column * out.col_stride,
                          __popc(stored ^ rest), cols);
        stored = rest;
    }
}

template <typename Class>
__global__ void __launch_bounds__(Class::MOST_THREADS, Class::BLOCKS)
    lstsq_registers(const __grid_constant__ Job job) {
    constexpr int ROWS = Class::ROWS, COLS = Class::COLS, OWNERS = Class::OWNERS;
    const twi_run &run = job.run;
    const RegisterColumns<Class> g(job.layout);
    const RegisterTriangle<Class> triangle = {g, job.triangle, int(run.n)};
    StagedColumns<Class> b = {job, g, triangle, 0};
    const int64_t first = int64_t(blockIdx.x) * job.layout.matrices;
    const int matrices = matrices_from(run, first, job.layout.matrices);
    const bool substitutes = twi_may_defer(&run);
    const auto load_b = [&] {
        if (run.b.data)
            job.b.move<true>(g.block_memory + job.columns + job.layout.front,
                             matrix_of<Scalar>(run.b, first) + b.first * run.b.col_stride, matrices,
                             b.count());
        await_copies();
        g.barrier();
    };
    job.a.move<true>(g.block_memory + job.layout.corner(job.layout.pitch),
                     matrix_of<Scalar>(run.a, first), matrices);
    load_b();

    Scalar a[COLS + 1][ROWS] = {};
    Real unscales[COLS];
    const Scaling whole = g.read(a, int(run.m), triangle.n, twi_factors_conjugate(&run), unscales);
    const int status = whole.status(true);
    const Real scale = status || substitutes ? whole.scale : Real(run.tolerance);
    Scalar y[1][ROWS];
    Real unscale[1] = {job.fuses ? b.read(a[COLS], g.owner) : 1};
    g.factor(a, triangle.end());
    g.barrier();
#pragma unroll
    for (int i = 0; i < ROWS; ++i)
        y[0][i] = a[COLS][i];
    Invariants invariants = {};
    if (substitutes)
        invariants = triangle.split_diagonal(a, unscales, scale);
    else
        triangle.write_r(a, unscales, scale, status ? not_a_number<Scalar>() : 0);
    if (job.keeps_reflectors)
        g.write_reflectors(a);
    g.barrier();

    bool is_kept = g.group < matrices;
    if (is_kept && g.is_leader())
        twi_report_outcome(&run, first + g.group, status, triangle.n);
    if (run.aux[TWI_R].data)
        job.r.move<false>(g.block_memory + job.triangle.offset +
                              job.layout.corner(job.triangle.pitch),
                          matrix_of<Scalar>(run.aux[TWI_R], first), matrices);
    const bool needs_rank = is_kept && !status;
    if (substitutes && !triangle.has_full_rank(invariants, Real(run.tolerance), needs_rank) &&
        needs_rank) {
        if (g.is_leader())
            job.deferred.add(first + g.group);
        is_kept = false;
    }
    const unsigned stored = __reduce_or_sync(ALL_LANES, unsigned(is_kept) << g.group);

#pragma unroll 1
    for (; stored && b.first < run.k; b.first += job.staged) {
        if (b.first > 0)
            load_b();
        if (b.SEVERAL > 1 && job.takes_several) {
#pragma unroll 1
            for (int start = 0; start < b.count(); start += b.SEVERAL * OWNERS) {
                Scalar several[b.SEVERAL][ROWS] = {};
                Real scales[b.SEVERAL];
                b.solve(start, several, scales, false, scale);
            }
#pragma unroll
            for (Scalar &entry : y[0]) // so that it needs no registers above
                entry = 0;
        } else {
#pragma unroll 1
            for (int start = 0; start < b.count(); start += OWNERS)
                b.solve(start, y, unscale, job.fuses && b.first + start == 0, scale);
        }
        g.barrier();
        store_solutions(job, g.block_memory, first, stored, b.first, b.count());
        g.barrier();
    }
}

// clang-format off
#if TWI_COMPLEX && TWI_BITS == 64
using Classes = SizeClasses<
    SizeClass<4, 2, 1, 1, 1, 16>,        // 4 by 2
    SizeClass<6, 3, 2, 2, 2, 8>,         // 12 by 6
    SizeClass<5, 5, 2, 4, 4, 8>,         // 20 by 10
    SizeClass<6, 3, 4, 4, 4, 8>,         // 24 by 12
    SizeClass<5, 5, 4, 8, 8, 8>,         // 40 by 20
    SizeClass<6, 6, 4, 8, 8, 8>,         // 48 by 24
    SizeClass<5, 5, 8, 16, 16, 8>,       // 80 by 40
    SizeClass<6, 6, 8, 16, 16, 8>,       // 96 by 48
    SizeClass<8, 4, 16, 8, 16, 8>,       // 64 to 128 by 64
    SizeClass<8, 4, 1, 1, 32, 8>,        // 8 to 256 by 4
    SizeClass<8, 4, 2, 2, 32, 8>,        // 16 to 256 by 8
    SizeClass<8, 4, 4, 4, 32, 8>,        // 32 to 256 by 16
    SizeClass<8, 4, 8, 8, 32, 8>>;       // 64 to 256 by 32
#elif !TWI_COMPLEX && TWI_BITS == 32
using Classes = SizeClasses<
    SizeClass<8, 4, 1, 1, 1, 24>,        // 8 by 4
    SizeClass<12, 6, 1, 1, 1, 16>,       // 12 by 6
    SizeClass<16, 4, 2, 1, 1, 16>,       // 16 by 8
    SizeClass<20, 5, 2, 1, 1, 12>,       // 20 by 10
    SizeClass<24, 3, 4, 1, 1, 12>,       // 24 by 12
    SizeClass<16, 7, 2, 2, 2, 12>,       // 32 by 14
    SizeClass<16, 4, 4, 2, 2, 16>,       // 32 by 16
    SizeClass<20, 5, 4, 2, 2, 12>,       // 40 by 20
    SizeClass<24, 3, 8, 2, 2, 12>,       // 48 by 24
    SizeClass<28, 4, 8, 2, 2, 8>,        // 56 by 32
    SizeClass<32, 4, 8, 2, 2, 8>,        // 64 by 32
    SizeClass<20, 5, 8, 4, 4, 12>,       // 80 by 40
    SizeClass<24, 3, 16, 4, 4, 12>,      // 96 by 48
    SizeClass<32, 4, 16, 4, 4, 8>,       // 128 by 64
    SizeClass<32, 4, 32, 8, 8, 8>,       // 256 by 128
    SizeClass<16, 4, 2, 4, 4, 16>,       // 64 by 8
    SizeClass<16, 4, 1, 1, 32, 16>,      // 16 to 512 by 4
    SizeClass<16, 4, 2, 1, 32, 16>,      // 16 to 512 by 8
    SizeClass<16, 4, 4, 2, 32, 16>,      // 32 to 512 by 16
    SizeClass<16, 4, 8, 4, 32, 16>,      // 64 to 512 by 32
    SizeClass<16, 4, 16, 8, 16, 16>>;    // 128 to 256 by 64
#else // entries of 8 bytes
using Classes = SizeClasses<
    SizeClass<8, 4, 1, 1, 1, 16>,        // 8 by 4
    SizeClass<12, 3, 2, 1, 1, 12>,       // 12 by 6
    SizeClass<16, 4, 2, 1, 1, 8>,        // 16 by 8
    SizeClass<10, 5, 2, 2, 2, 8>,        // 20 by 10
    SizeClass<12, 3, 4, 2, 2, 12>,       // 24 by 12
#if !TWI_COMPLEX
    SizeClass<14, 4, 4, 2, 2, 8>,        // 28 by 16
#endif
    SizeClass<16, 4, 4, 2, 2, 8>,        // 32 by 16
    SizeClass<10, 5, 4, 4, 4, 8>,        // 40 by 20
    SizeClass<12, 6, 4, 4, 4, 8>,        // 48 by 24
    SizeClass<16, 4, 8, 4, 4, 8>,        // 64 by 32
#if !TWI_COMPLEX
    SizeClass<14, 4, 8, 4, 4, 8>,        // 56 by 32
    SizeClass<10, 5, 8, 8, 8, 8>,        // 80 by 40
#endif
    SizeClass<12, 6, 8, 8, 8, 8>,        // 96 by 48
#if !TWI_COMPLEX
    SizeClass<16, 4, 2, 4, 4, 8>,        // 64 by 8
#endif
    SizeClass<16, 4, 1, 1, 32, 8>,       // 16 to 512 by 4
    SizeClass<16, 4, 2, 1, 32, 8>,       // 16 to 512 by 8
    SizeClass<16, 4, 4, 2, 32, 8>,       // 32 to 512 by 16
    SizeClass<16, 4, 8, 4, 32, 8>,       // 64 to 512 by 32
    SizeClass<16, 4, 16, 8, 16, 8>>;     // 128 to 256 by 64
#endif
// clang-format on

struct Plan {
    Job job;
    void (*kernel)(Job);
};

// Where the reflectors are not needed again, the triangle takes their place.
template <typename Class> Plan plan_for(const twi_run *run, int parts, bool may_take_several) {
    constexpr int OWNERS = Class::OWNERS, SEVERAL = StagedColumns<Class>::SEVERAL;
    constexpr int SECTOR = 32 / sizeof(Scalar),
                  MOST_SINGLE = sizeof(Scalar) < 16 ? 16 : 8; // columns
    Job job = {*run, GroupLayout(Class{}, parts, run->m, run->n)};
    job.takes_several =
        may_take_several && SEVERAL > 1 && 2 * run->k > SEVERAL * OWNERS && run->k > OWNERS;
    const int64_t set = job.takes_several ? SEVERAL * OWNERS : twi_min(OWNERS, MOST_SINGLE);
    job.staged = int(twi_min(run->k, twi_round_up(twi_min(SECTOR, Class::N), set)));
    job.fuses = !twi_transposes(run) && run->k > 0 && !job.takes_several;
    job.keeps_reflectors = run->k > (job.fuses ? set : 0);
    job.triangle.pitch = GroupLayout::pitch_for(Class::N);
    job.triangle.offset = job.keeps_reflectors ? job.layout.take(Class::N * job.triangle.pitch) : 0;
    job.triangle.reciprocals = job.layout.take(Class::N);
    job.columns = job.layout.take(job.staged * job.layout.pitch);
    return {job, lstsq_registers<Class>};
}

Plan plan_for(const twi_run *run, bool may_take_several) {
    Plan plan = {};
    Classes::find(run->m, run->n, [&](auto size, int parts) {
        plan = plan_for<decltype(size)>(run, parts, may_take_several);
    });
    return plan;
}

bool supports_operation(const twi_run *run) { return plan_for(run, false).kernel; }

// As if B had many columns, since their number must not change the kernel.
bool fits(const tw_context *context, const twi_run *run) {
    twi_run widest = *run;
    widest.k = INT_MAX;
    return plan_for(&widest, false).job.layout.bytes() <= size_t(context->gpu.shared_bytes);
}

tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    const bool has_room =
        plan_for(run, true).job.layout.bytes() <= size_t(context->gpu.shared_bytes);
    auto [job, kernel] = plan_for(run, has_room);
    const GroupLayout &layout = job.layout;
    const auto copy = [&](const twi_operand &x, int64_t rows, int64_t cols, int pitch) {
        return TileCopy::of(x, layout.threads, layout.matrices, layout.stride(), rows, cols, pitch);
    };
    job.a = copy(run->a, run->m, run->n, layout.pitch);
    job.b = copy(run->b, twi_rows_of_b(run), job.staged, layout.pitch);
    job.x = copy(run->out, twi_rows_of_x(run), job.staged, layout.pitch);
    job.r = copy(run->aux[TWI_R], run->n, run->n, job.triangle.pitch);
    job.deferred = {static_cast<unsigned long long *>(workspace)};
    TWI_TRY(job.deferred.clear(context, run));
    TWI_TRY(launch(context, kernel, {twi_divide_up(run->count, layout.matrices), 1}, layout.threads,
                   layout.bytes(), job));
    return TWI_VARIANT(twi_lstsq_deferred).run(context, run, workspace);
}

size_t workspace_of(const tw_context *context, const twi_run *run) {
    return TWI_VARIANT(twi_lstsq_deferred).workspace(context, run);
}

} // namespace

TWI_DEFINE_KERNEL(twi_lstsq_registers) = {run_kernel, nullptr, supports_operation, fits,
                                          workspace_of};
