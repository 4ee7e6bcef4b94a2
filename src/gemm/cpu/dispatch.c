/* Picks the CPU kernel and partitions the work. A thread takes whole products, or one rectangle of
 * C over all of k, so threads never wait for each other and their number changes no result. The
 * shares are fixed, so a core that another process uses delays the whole product. */
#include "gemm/cpu/dispatch.h"

#include <math.h>
#include <string.h>

#include "cpu/processor.h"
#include "cpu/variants.h"

TWI_DECLARE_VARIANTS(twi_packed_product, twi_multiply_packed);
TWI_DECLARE_VARIANTS(twi_batch_product, twi_multiply_small);
TWI_DECLARE_VARIANTS(twi_batch_product, twi_multiply_dots);

enum {
    WORK_PER_THREAD = 1 << 19, /* in f32 multiply-adds; less would not pay for waking it */
    WORK_PER_ENTRY = 16,       /* what reading or packing an entry costs, in the same unit */
    TURNS_PER_THREAD = 8       /* through a batch, so that a slow thread holds up little */
};

typedef struct job {
    const char *name; /* of the kernel */
    twi_gemm product;
    twi_packed_product *packed;
    twi_batch_product *direct; /* NULL for the packed kernel */
    int threads;
    int64_t rows, cols, down, across; /* of a rectangle, and the rectangles of a product */
    int64_t block_k, block_cols, thread_bytes;
    char *workspace;
} job;

/* Whether A's rows and B's columns are contiguous along k. A single one may be gathered. */
static bool has_dense_lines(const twi_gemm *p) {
    return p->k <= 1 ||
           ((p->a.col_stride == 1 || p->m == 1) && (p->b.row_stride == 1 || p->n == 1));
}

static tw_status pick_kernel(tw_context *context, job *work) {
    static twi_packed_product *const PACKED[][TWI_DTYPES] = TWI_VARIANT_TABLE(twi_multiply_packed);
    static twi_batch_product *const SMALL[][TWI_DTYPES] = TWI_VARIANT_TABLE(twi_multiply_small);
    static twi_batch_product *const DOTS[][TWI_DTYPES] = TWI_VARIANT_TABLE(twi_multiply_dots);
    const twi_gemm *p = &work->product;
    const bool is_small = p->k == 0 || twi_max(twi_max(p->m, p->n), p->k) <= TWI_MOST_SMALL;
    const bool prefers_dots = has_dense_lines(p) && twi_min(p->m, p->n) == 1 && p->k > 4;
    const char *forced = twi_forced(context, "gemm");
    const char *name = *forced ? forced : prefers_dots ? "dots" : is_small ? "small" : "packed";
    if (strcmp(name, "dots") == 0 && has_dense_lines(p))
        work->direct = DOTS[context->isa][p->dtype];
    else if (strcmp(name, "small") == 0 && is_small)
        work->direct = SMALL[context->isa][p->dtype];
    else if (strcmp(name, "packed") == 0 && p->k > 0)
        work->packed = PACKED[context->isa][p->dtype];
    else
        return twi_fail(context, TW_ERROR_ARGUMENT, "the kernel '%s' does not support this product",
                        name);
    work->name = name;
    return TW_OK;
}

/* Cuts each product into the rectangles with which the slowest thread finishes soonest. */
static void cut(job *work, int64_t tile_cols) {
    const twi_gemm *p = &work->product;
    const int64_t most = p->count >= (int64_t)TURNS_PER_THREAD * work->threads ? 1 : work->threads;
    double least = INFINITY;
    work->rows = twi_max(p->m, 1);
    work->cols = twi_max(p->n, 1);
    for (int64_t down = 1; down <= most; ++down)
        for (int64_t across = 1; down * across <= most; ++across) {
            const int64_t rows = twi_round_up(twi_divide_up(p->m, down), TWI_TILE_ROWS / 3),
                          cols = twi_round_up(twi_divide_up(p->n, across), tile_cols);
            const double packed_entries =
                (double)cols + (double)(rows * twi_divide_up(cols, work->block_cols));
            const double time = (double)twi_divide_up(p->count * down * across, work->threads) *
                                ((double)rows * (double)cols + WORK_PER_ENTRY * packed_entries);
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

static tw_status plan(tw_context *context, const twi_gemm *product, job *work) {
    *work = (job){.product = twi_gemm_by_rows(product)};
    TWI_TRY(pick_kernel(context, work));
    const twi_gemm *p = &work->product;
    const int64_t entry = twi_gemm_entry_bytes(p), tile_cols = TWI_TILE_ROW_BYTES / entry;
    const double m = (double)p->m, n = (double)p->n, k = (double)p->k;
    const double shares = (double)(p->count * entry) / 4 / WORK_PER_THREAD *
                          (m * n * k + WORK_PER_ENTRY * (m * n + (m + n) * k));
    const int limit = twi_thread_limit(context);
    work->threads = shares < limit ? (int)shares + 1 : limit;
    const int64_t most_k = entry == 4 ? TWI_F32_BLOCK_K : TWI_F64_BLOCK_K;
    work->block_k = even_block_k(p, most_k);
    /* The block of B has half the L2 cache, and A and C pass through the rest. */
    const int64_t column_bytes = most_k * entry;
    work->block_cols = twi_max(twi_cpu_l2_bytes() / 2 / column_bytes / tile_cols, 1) * tile_cols;
    cut(work, tile_cols);
    work->block_cols = twi_round_up(
        twi_divide_up(work->cols, twi_divide_up(work->cols, work->block_cols)), tile_cols);
    work->thread_bytes = work->packed ? TWI_PACKED_A_BYTES + work->block_cols * column_bytes : 0;
    return TW_OK;
}

static twi_gemm rectangle_of(const job *work, int64_t number) {
    const int64_t each = work->down * work->across, top = number % each / work->across * work->rows,
                  left = number % work->across * work->cols;
    twi_gemm p = twi_gemm_from(&work->product, number / each, 1);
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

static void run_kernel(const job *work, int thread, twi_gemm some) {
    if (work->direct)
        work->direct(&some);
    else
        work->packed(&some, work->block_k, work->block_cols,
                     work->workspace + thread * work->thread_bytes);
}

static void multiply_some(const void *argument, int thread, int64_t first, int64_t last) {
    const job *work = argument;
    if (work->down * work->across == 1)
        run_kernel(work, thread, twi_gemm_from(&work->product, first, last - first));
    else
        for (int64_t number = first; number < last; ++number)
            run_kernel(work, thread, rectangle_of(work, number));
}

static tw_status workspace_of(tw_context *context, const twi_gemm *product, int64_t *bytes) {
    job work;
    TWI_TRY(plan(context, product, &work));
    *bytes = work.threads * work.thread_bytes;
    return TW_OK;
}

static tw_status multiply(tw_context *context, const twi_gemm *product) {
    job work;
    TWI_TRY(plan(context, product, &work));
    twi_note_kernel(context, "gemm", work.name);
    TWI_TRY(twi_workspace_get(context, (size_t)(work.threads * work.thread_bytes),
                              (void **)&work.workspace));
    const int64_t count = product->count * work.down * work.across;
    twi_parallel_for(context, work.threads, count,
                     twi_max(count / work.threads / TURNS_PER_THREAD, 1), multiply_some, &work);
    return TW_OK;
}

static const char *kernel_at(int index) {
    static const char *const NAMES[] = {"dots", "small", "packed"};
    return index < TWI_COUNT_OF(NAMES) ? NAMES[index] : NULL;
}

const twi_gemm_device TWI_CPU_GEMM = {workspace_of, multiply, kernel_at};
