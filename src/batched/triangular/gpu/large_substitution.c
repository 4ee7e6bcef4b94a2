/* Cuts a solve into rounds whose unknowns fit in the workspace, and launches their passes. */
#include "batched/triangular/gpu/large_substitution.h"

/* A strip is TWI_TILE columns of one matrix, or all of them if they are few. */
enum {
    MOST_BYTES = 1 << 28,
    FEWEST_STRIPS = 512, /* that a round may hold, if the bytes allow: enough to fill a GPU */
    COUNTERS = 2         /* of a strip: one for each pass */
};

typedef struct rounds {
    bool is_shared, has_few;
    int64_t matrices, columns, strips; /* in all, and the last two of each matrix */
    int64_t strip_bytes, room;         /* of the unknowns; the strips of a round */
} rounds;

static rounds rounds_of(const twi_run *run) {
    const bool is_shared = twi_has_one_matrix(run);
    rounds r = {.is_shared = is_shared,
                .matrices = is_shared ? 1 : run->count,
                .columns = twi_product(run->k, is_shared ? run->count : 1)};
    r.has_few = r.columns <= TWI_MOST_TRSV_COLUMNS;
    r.strips = twi_max(twi_divide_up(r.columns, TWI_TILE), 1);
    const int64_t wide_bytes = run->n * TWI_TILE * TWI_SCALAR_BYTES;
    r.strip_bytes = r.has_few ? 2 * run->n * r.columns * TWI_SCALAR_BYTES : wide_bytes;
    const int64_t like_a = twi_product(r.matrices, twi_divide_up(run->n, TWI_TILE));
    r.room = twi_min(twi_max(like_a, FEWEST_STRIPS), twi_max(MOST_BYTES / wide_bytes, 1));
    r.room = twi_min(r.room, twi_product(r.matrices, r.strips));
    return r;
}

static int64_t counter_bytes(rounds r) { return COUNTERS * (1 + r.room) * (int64_t)sizeof(int); }

static int64_t bytes_of(rounds r) {
    return twi_round_up(r.room * (int64_t)sizeof(int32_t), TWI_AREA_ALIGNMENT) +
           twi_round_up(counter_bytes(r), TWI_AREA_ALIGNMENT) +
           twi_round_up(r.room * r.strip_bytes, TWI_AREA_ALIGNMENT);
}

int64_t TWI_VARIANT(twi_substitution_bytes)(const twi_run *run) { return bytes_of(rounds_of(run)); }

static twi_operand from_matrix(twi_operand operand, int64_t first, size_t element_bytes) {
    operand.data = operand.data ? twi_matrix_at(&operand, first, element_bytes) : NULL;
    return operand;
}

static twi_triangles triangles_from(twi_triangles t, int64_t first) {
    t.lower = from_matrix(t.lower, first, TWI_SCALAR_BYTES);
    t.upper = from_matrix(t.upper, first, TWI_SCALAR_BYTES);
    t.rows = from_matrix(t.rows, first, sizeof(int32_t));
    t.cols = from_matrix(t.cols, first, sizeof(int32_t));
    t.statuses = from_matrix(t.statuses, first, sizeof(int32_t));
    return t;
}

static twi_operand reversed(twi_operand t, int64_t n) {
    return (twi_operand){(char *)t.data +
                             (n - 1) * (t.row_stride + t.col_stride) * TWI_SCALAR_BYTES,
                         t.batch_stride, -t.row_stride, -t.col_stride};
}

static tw_status run_passes(tw_context *context, rounds r, const twi_triangles *t,
                            twi_substitution pass) {
    tw_status (*const launch)(tw_context *, const twi_substitution *) =
        r.has_few ? TWI_VARIANT(twi_trsv) : TWI_VARIANT(twi_trsm);
    pass.is_first = true;
    if (t->lower.data) {
        pass.t = t->lower;
        pass.division = t->of_lower;
        pass.is_last = !t->upper.data;
        TWI_TRY(launch(context, &pass));
        pass.is_first = false;
    }
    if (!t->upper.data)
        return TW_OK;
    pass.t = reversed(t->upper, pass.n);
    pass.division = t->of_upper;
    pass.conjugates_in = pass.is_first ? pass.conjugates_in : t->conjugates_upper;
    pass.conjugates_out ^= t->conjugates_upper;
    pass.is_reversed = pass.is_last = true;
    pass.counters += 1 + r.room;
    return launch(context, &pass);
}

tw_status TWI_VARIANT(twi_substitute)(tw_context *context, const twi_run *run,
                                      const twi_triangles *triangles, char *workspace) {
    const rounds r = rounds_of(run);
    int32_t *const statuses = twi_take_area(&workspace, r.room * (int64_t)sizeof(int32_t));
    int *const counters = twi_take_area(&workspace, counter_bytes(r));
    const int64_t together = twi_max(r.room / r.strips, 1);
    for (int64_t first = 0; first < r.matrices; first += together)
        for (int64_t strip = 0; strip < r.strips; strip += r.room) {
            const int matrices = (int)twi_min(together, r.matrices - first);
            const twi_triangles_check check = {
                .triangles = triangles_from(*triangles, first),
                .info = from_matrix(run->info, first, sizeof(int32_t)),
                .n = (int)run->n,
                .matrices = matrices,
                .systems = strip > 0     ? 0
                           : r.is_shared ? run->count
                                         : matrices,
                .zeroed_bytes =
                    workspace - (char *)counters + (r.has_few ? matrices * r.strip_bytes : 0),
                .statuses = statuses,
                .zeroed = counters};
            const twi_substitution pass = {
                .b = from_matrix(run->b, first, TWI_SCALAR_BYTES),
                .x = from_matrix(run->out, first, TWI_SCALAR_BYTES),
                .rows = check.triangles.rows,
                .cols = check.triangles.cols,
                .conjugates_in = twi_conjugates(run) && !twi_inverts(run),
                .conjugates_out = twi_conjugates(run),
                .n = (int)run->n,
                .matrices = matrices,
                .columns = (int)twi_min(r.room * TWI_TILE, r.columns - strip * TWI_TILE),
                .k = run->k,
                .first_column = strip * TWI_TILE,
                .statuses = statuses,
                .counters = counters,
                .y = workspace};
            TWI_TRY(TWI_VARIANT(twi_check_triangles)(context, &check));
            if (r.columns > 0)
                TWI_TRY(run_passes(context, r, &check.triangles, pass));
        }
    return TW_OK;
}
