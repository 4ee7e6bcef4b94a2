/* Compact CPU QR and least squares. A thread owns a group in cache, and a vector lane owns a
 * matrix. Deferred matrices wait until they fill a group of their own. Bound by the packing, and at
 * the larger sizes by the cache. */
#define TWI_COMPACT
#include "batched/cpu/partition.h"
#include "batched/orthogonal/cpu/tile_plan.h"
#include "batched/qr/algorithm.h"
#include "batched/qr/least_norm.h"

typedef struct job {
    const twi_run *run;
    qr_storage storage;
    compact_plan plans[TWI_INFO][2]; /* by slot, for a full set of columns and for the last */
    char *thread_areas;
} job;

struct mover {
    const job *work;
    int64_t first;
    int matrices;
    unsigned deferred;      /* a bit for each lane */
    const int64_t *members; /* the matrix of each lane, unless they follow `first` */
    traffic *flow;
};

static int64_t member_of(const mover *moves, int lane) {
    const int own = (int)twi_min(lane, moves->matrices - 1);
    return moves->members ? moves->members[own] : moves->first + own;
}

static void move_by_lanes(bool loads, const mover *moves, twi_operand operand, tile own) {
    for (int lane = 0; lane < (loads ? LANES : moves->matrices); ++lane) {
        loose_scalar *matrix = matrix_of(operand, member_of(moves, lane));
        for (int j = 0; j < own.cols && (loads || !(moves->deferred >> lane & 1)); ++j)
            for (int i = 0; i < own.rows; ++i) {
                loose_real *given = (loose_real *)(matrix + i * operand.row_stride +
                                                   j * operand.col_stride),
                           *packed = (loose_real *)(column_of(own, j) + i) + lane;
                for (int part = 0; part < PARTS; ++part, ++given, packed += LANES)
                    *(loads ? packed : given) = *(loads ? given : packed);
            }
    }
}

/* A deferred matrix's solution may be the place of its A or B. */
static void move_columns(bool loads, const mover *moves, int slot, tile own, int64_t first) {
    const twi_run *run = moves->work->run;
    twi_operand operand = run->operands[slot];
    const bool would_spoil =
        !loads && moves->deferred && (operand.data == run->a.data || operand.data == run->b.data);
    operand.data = (loose_scalar *)operand.data + first * operand.col_stride;
    const compact_plan *plan = &moves->work->plans[slot][first > 0 && own.cols < COLUMN_SET];
    const compact_chunk chunk = {own.data, 0, moves->matrices};
    if (moves->members || would_spoil)
        move_by_lanes(loads, moves, operand, own);
    else if (loads)
        compact_pack(plan, matrix_of(operand, moves->first), chunk, moves->flow);
    else
        compact_unpack(plan, matrix_of(operand, moves->first), chunk, moves->flow);
}

TWI_INLINE void load_tile(thread_group group, const mover *moves, int slot, tile to,
                          int64_t first) {
    (void)group;
    move_columns(true, moves, slot, to, first);
}

TWI_INLINE void store_tile(thread_group group, const mover *moves, int slot, tile from,
                           int64_t first) {
    (void)group;
    move_columns(false, moves, slot, from, first);
}

TWI_INLINE void report_outcome(thread_group group, const mover *moves, number status, number rank) {
    (void)group;
    const twi_run run = *moves->work->run;
    for (int lane = 0; lane < moves->matrices; ++lane)
        twi_report_outcome(&run, member_of(moves, lane), (int32_t)status[lane],
                           (int32_t)rank[lane]);
}

TWI_INLINE bool defer_unless(thread_group group, mover *moves, truth keeps) {
    (void)group;
    const unsigned all = (1U << moves->matrices) - 1;
    moves->deferred = all & ~vec_test_bits(keeps);
    return moves->deferred != all;
}

enum { AREA_ALIGNMENT = 2 * CACHE_LINE }; /* for a rotation, which is two vectors */

static int64_t plan_bytes(const twi_run *run) {
    const int64_t entries = run->m * (2 * run->n + twi_inner_size(run) + 4 * COLUMN_SET);
    return twi_round_up(entries * (int64_t)sizeof(compact_move), CACHE_LINE) + AREA_ALIGNMENT;
}

static int64_t thread_bytes(const twi_run *run) {
    return twi_round_up(numbers_for(run) * (int64_t)sizeof(vec), AREA_ALIGNMENT);
}

static size_t workspace_of(const tw_context *context, const twi_run *run) {
    return (size_t)(plan_bytes(run) + twi_partition_threads(context, run, LANES, twi_qr_cost(run)) *
                                          thread_bytes(run));
}

static __attribute__((noinline)) void solve_deferred(const job *work, const int64_t *members,
                                                     int count, vec *memory) {
    const least_norm_storage s = least_norm_storage_for(work->run);
    run_least_norm(ONE_THREAD, work->run, &s, memory,
                   &(mover){work, .matrices = count, .members = members});
}

static bool is_dense(twi_operand x, int64_t entries) {
    return x.data && x.batch_stride == entries && x.row_stride > 0 && x.col_stride > 0;
}

/* The lines of a small one arrive while the group is factored. */
static void prefetch_factor(const mover *moves, twi_operand factor, int64_t entries) {
    enum { MOST_ENTRIES = 100 };
    const int64_t bytes = moves->matrices * entries * (int64_t)sizeof(scalar);
    for (int64_t at = 0; entries <= MOST_ENTRIES && is_dense(factor, entries) && at < bytes;
         at += CACHE_LINE)
        __builtin_prefetch((char *)matrix_of(factor, moves->first) + at, 1);
}

static void run_range(const void *argument, int thread, int64_t begin, int64_t end) {
    const job *work = argument;
    const qr_storage s = work->storage;
    vec *memory = (vec *)(work->thread_areas + thread * thread_bytes(work->run));
    const twi_operand a = work->run->a;
    const int64_t entries = work->run->m * work->run->n, bytes = entries * (int64_t)sizeof(scalar);
    traffic flow = traffic_open((char *)memory, 0);
    int64_t waiting[LANES];
    int count = 0;
    for (int64_t first = begin; first < end; first += LANES) {
        mover moves = {work, first, (int)twi_min(LANES, end - first), .flow = &flow};
        const int64_t ahead =
            is_dense(a, entries) ? twi_min(LANES, end - first - moves.matrices) : 0;
        traffic_begin(&flow, LANES * bytes, matrix_of(a, first + (ahead ? LANES : 0)),
                      ahead * bytes);
        if (!twi_solves(work->run)) {
            prefetch_factor(&moves, work->run->out, (int64_t)s.a.rows * s.r.rows);
            prefetch_factor(&moves, work->run->aux[TWI_R], (int64_t)s.r.rows * s.r.cols);
        }
        run_qr(ONE_THREAD, work->run, &s, memory, &moves);
        for (unsigned lanes = moves.deferred; lanes; lanes &= lanes - 1) {
            waiting[count++] = first + __builtin_ctz(lanes);
            if (count == LANES)
                solve_deferred(work, waiting, count, memory);
            count %= LANES;
        }
    }
    if (count)
        solve_deferred(work, waiting, count, memory);
}

static void plan_slot(job *work, int slot, int last, region r, compact_move **moves) {
    r.offset = 0;
    work->plans[slot][last] = plan_for(work->run->operands[slot], r, moves);
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    const qr_storage s = qr_storage_for(run);
    char *areas = (char *)workspace + plan_bytes(run);
    job work = {run, s, .thread_areas = areas - (uintptr_t)areas % AREA_ALIGNMENT};
    compact_move *moves = workspace;
    plan_slot(&work, TWI_A, 0, s.a, &moves);
    plan_slot(&work, TWI_AUX + TWI_R, 0, s.r, &moves);
    if (!twi_solves(run))
        plan_slot(&work, TWI_OUT, 0, (region){0, s.a.pitch, s.a.rows, s.r.rows}, &moves);
    for (int last = 0; twi_solves(run) && last <= (run->k > COLUMN_SET); ++last) {
        const int cols = last ? (int)(run->k % COLUMN_SET) : s.b.cols;
        plan_slot(&work, TWI_B, last, (region){0, s.b.pitch, (int)twi_rows_of_b(run), cols},
                  &moves);
        plan_slot(&work, TWI_OUT, last, (region){0, s.b.pitch, (int)twi_rows_of_x(run), cols},
                  &moves);
    }
    twi_partition_by_cost(context, run, LANES, twi_qr_cost(run), run_range, &work);
    return TW_OK;
}

const twi_kernel TWI_VARIANT(twi_qr_compact) = {run_kernel, .supports_operation = twi_suits_lanes,
                                                .workspace = workspace_of};
