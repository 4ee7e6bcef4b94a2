/* Partitions a product among the CPU's threads. One takes whole products, or one rectangle of C
 * over all of k or a chunk of it, and their number changes no result. The rectangles are fixed, so
 * a core that another process uses delays the whole product. */
#include "gemm/cpu/dispatch.h"

#include <math.h>

#include "cpu/processor.h"
#include "cpu/variants.h"
#include "gemm/cpu/split_k.h"
#include "gemm/unsplit.h"

TWI_DECLARE_VARIANTS(twi_packed_product, twi_multiply_packed);
TWI_DECLARE_VARIANTS(twi_small_m_product, twi_multiply_small_m);
TWI_DECLARE_VARIANTS(twi_blocked_product, twi_multiply_small_n);
TWI_DECLARE_VARIANTS(twi_batch_product, twi_multiply_small);
TWI_DECLARE_VARIANTS(twi_dot_products, twi_multiply_dots);

enum { TURNS_PER_THREAD = 8 }; /* through a batch, so that a slow thread holds up little */

typedef struct job {
    twi_cpu_gemm_kernel kernel;
    twi_isa isa;
    twi_split_k split;
    int threads;
    int64_t rows, cols, down, across; /* of a rectangle, and the rectangles of a product */
    int64_t block_k, block_cols, thread_bytes;
    char *workspace;
} job;

/* Cuts each product into the rectangles with which the slowest thread finishes soonest. */
static void cut(job *work, int64_t tile_cols) {
    const twi_gemm *p = &work->split.whole;
    const int64_t count = p->count * work->split.chunks;
    const int64_t most = count >= (int64_t)TURNS_PER_THREAD * work->threads ? 1 : work->threads;
    double least = INFINITY;
    work->rows = twi_max(p->m, 1);
    work->cols = twi_max(p->n, 1);
    for (int64_t down = 1; down <= most; ++down)
        for (int64_t across = 1; down * across <= most; ++across) {
            const int64_t rows = twi_round_up(twi_divide_up(p->m, down), TWI_TILE_ROWS / 3),
                          cols = twi_round_up(twi_divide_up(p->n, across), tile_cols);
            const double packed_entries =
                (double)cols + (double)(rows * twi_divide_up(cols, work->block_cols));
            const double time = (double)twi_divide_up(count * down * across, work->threads) *
                                ((double)rows * (double)cols + TWI_WORK_PER_ENTRY * packed_entries);
            if (time < least) {
                least = time;
                work->rows = rows;
                work->cols = cols;
            }
        }
    work->down = twi_divide_up(p->m, work->rows);
    work->across = twi_divide_up(p->n, work->cols);
}

/* The block size along k. Vendors sum a small or skinny C in many short partial sums; blocks of
 * about sqrt(2 k) are as accurate. A single block is no longer than OpenBLAS's with AVX2, which
 * halves a longer one. */
static int64_t even_block_k(const twi_gemm *p, int64_t most) {
    enum { LEAST_K = 128, LONGEST_SINGLE = 320, FEW_ROWS = 4, SMALL_RESULT = 64 * 64, UNIT = 16 };
    if (p->k <= most)
        most = twi_min(most, LONGEST_SINGLE);
    if (p->m <= FEW_ROWS || p->n == 1 || p->m * p->n <= SMALL_RESULT)
        most = twi_min(twi_max(twi_round_up((int64_t)sqrt(2 * (double)p->k), UNIT), LEAST_K), most);
    return twi_round_up(twi_divide_up(p->k, twi_max(twi_divide_up(p->k, most), 1)), UNIT);
}

/* The block of B has half the L2 cache, and A and C pass through the rest. */
static int64_t most_block_cols(int64_t column_bytes, int64_t tile_cols) {
    return twi_max(twi_cpu_l2_bytes() / 2 / column_bytes / tile_cols, 1) * tile_cols;
}

/* Completes a job that has its kernel and its split. */
static void share_out(const tw_context *context, job *work) {
    twi_gemm p = work->split.whole;
    const int64_t entry = twi_gemm_entry_bytes(&p), tile_cols = TWI_TILE_ROW_BYTES / entry;
    const double shares = twi_gemm_shares(&p);
    const int limit = twi_thread_limit(context);
    work->threads = shares < limit ? (int)shares + 1 : limit;
    const int64_t most_reals = twi_real_type(p.dtype) == TW_F32 ? TWI_F32_BLOCK_K : TWI_F64_BLOCK_K;
    p.k = work->split.chunk_k;
    work->block_k = even_block_k(&p, most_reals / twi_parts_of(p.dtype));
    const int64_t column_bytes = most_reals * entry;
    work->block_cols = most_block_cols(column_bytes, tile_cols);
    cut(work, tile_cols);
    work->block_cols = twi_round_up(
        twi_divide_up(work->cols, twi_divide_up(work->cols, work->block_cols)), tile_cols);
    work->thread_bytes =
        work->kernel == TWI_CPU_PACKED ? TWI_PACKED_A_BYTES + work->block_cols * column_bytes : 0;
}

static tw_status plan(tw_context *context, const twi_gemm *product, job *work) {
    twi_gemm p = *product;
    *work = (job){.isa = context->isa};
    TWI_TRY(twi_choose_gemm_kernel(context, &p, &work->kernel));
    work->split = twi_plan_split_k(&p, work->kernel);
    share_out(context, work);
    return TW_OK;
}

static twi_gemm rectangle_of(const job *work, int64_t number) {
    const int64_t each = work->down * work->across, top = number % each / work->across * work->rows,
                  left = number % work->across * work->cols;
    twi_gemm p = twi_split_k_chunk(&work->split, number / each);
    const int64_t entry = twi_gemm_entry_bytes(&p);
    if (p.k > 0) {
        p.a.data = (char *)p.a.data + top * p.a.row_stride * entry;
        p.b.data = (char *)p.b.data + left * p.b.col_stride * entry;
    }
    p.c.data = (char *)p.c.data + (top * p.c.row_stride + left * p.c.col_stride) * entry;
    p.m = twi_min(work->rows, p.m - top);
    p.n = twi_min(work->cols, p.n - left);
    return p;
}

static bool outgrows_caches(const twi_gemm *p) {
    enum { CACHED_BYTES = 16 << 20 };
    const int64_t entries = twi_product(twi_product(p->count, p->k), twi_max(p->m, p->n));
    return entries > CACHED_BYTES / twi_gemm_entry_bytes(p);
}

static void run_kernel(const job *work, int thread, twi_gemm some) {
    static twi_dot_products *const DOTS[][TWI_DTYPES] = TWI_VARIANT_TABLE(twi_multiply_dots);
    static twi_batch_product *const SMALL[][TWI_DTYPES] = TWI_VARIANT_TABLE(twi_multiply_small);
    static twi_small_m_product *const SMALL_M[][TWI_DTYPES] =
        TWI_VARIANT_TABLE(twi_multiply_small_m);
    static twi_blocked_product *const SMALL_N[][TWI_DTYPES] =
        TWI_VARIANT_TABLE(twi_multiply_small_n);
    static twi_packed_product *const PACKED[][TWI_DTYPES] = TWI_VARIANT_TABLE(twi_multiply_packed);
    if (work->kernel == TWI_CPU_DOTS)
        DOTS[work->isa][some.dtype](&some, outgrows_caches(&work->split.whole));
    else if (work->kernel == TWI_CPU_SMALL)
        SMALL[work->isa][some.dtype](&some);
    else if (work->kernel == TWI_CPU_SMALL_M)
        SMALL_M[work->isa][some.dtype](&some, work->block_k, outgrows_caches(&work->split.whole));
    else if (work->kernel == TWI_CPU_SMALL_N)
        SMALL_N[work->isa][some.dtype](&some, work->block_k);
    else
        PACKED[work->isa][some.dtype](&some, work->block_k, work->block_cols,
                                      work->workspace + thread * work->thread_bytes);
}

static void multiply_some(const void *argument, int thread, int64_t first, int64_t last) {
    const job *work = argument;
    if (work->down * work->across * work->split.chunks == 1)
        run_kernel(work, thread, twi_gemm_from(&work->split.whole, first, last - first));
    else
        for (int64_t number = first; number < last; ++number)
            run_kernel(work, thread, rectangle_of(work, number));
}

/* The threads' packed blocks come first, and then any partial results. */
static int64_t bytes_of(const job *work) {
    return work->threads * work->thread_bytes + work->split.bytes;
}

static tw_status workspace_of(tw_context *context, const twi_gemm *product, int64_t *bytes) {
    job work;
    TWI_TRY(plan(context, product, &work));
    *bytes = bytes_of(&work);
    return TW_OK;
}

static void run_job(const tw_context *context, const job *work) {
    const int64_t count = work->split.whole.count * work->split.chunks * work->down * work->across;
    twi_parallel_for(context, work->threads, count,
                     twi_max(count / work->threads / TURNS_PER_THREAD, 1), multiply_some, work);
}

static tw_status multiply(tw_context *context, const twi_gemm *product) {
    job work;
    TWI_TRY(plan(context, product, &work));
    twi_note_kernel(context, "gemm", twi_cpu_gemm_kernel_at((int)work.kernel));
    TWI_TRY(twi_workspace_get(context, (size_t)bytes_of(&work), (void **)&work.workspace));
    if (work.split.bytes)
        work.split.partials = work.workspace + work.threads * work.thread_bytes;
    run_job(context, &work);
    if (work.split.bytes)
        twi_split_k_reduce(context, &work.split);
    return TW_OK;
}

int64_t twi_unsplit_thread_bytes(void) {
    const int64_t column_bytes = TWI_F64_BLOCK_K * sizeof(double);
    return TWI_PACKED_A_BYTES +
           most_block_cols(column_bytes, TWI_TILE_ROW_BYTES / sizeof(double)) * column_bytes;
}

void twi_multiply_unsplit_on_cpu(const tw_context *context, const twi_gemm *product,
                                 void *workspace) {
    job work = {TWI_CPU_PACKED,
                context->isa,
                {twi_gemm_by_rows(product), .chunks = 1, .chunk_k = product->k},
                .workspace = workspace};
    share_out(context, &work);
    run_job(context, &work);
}

const twi_gemm_device TWI_CPU_GEMM = {workspace_of, multiply, twi_cpu_gemm_kernel_at};
