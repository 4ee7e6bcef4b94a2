#include "batched/triangular/gpu/large_rounds.h"

#include "batched/strided_copy.h"

enum { MOST_BYTES = 1 << 29 }; /* of a round's matrices, unless one has more */

/* Given factors are read where they lie, unless the solutions may overwrite them. */
static bool holds_matrices(const twi_run *run) {
    return !twi_has_factors(run) || (!twi_shares_columns(run) && run->k == run->n);
}

static bool is_shared(const twi_run *run) { return twi_solves(run) && twi_has_one_matrix(run); }

static int64_t round_count(const twi_large_method *method, const twi_run *run) {
    return holds_matrices(run) && !is_shared(run)
               ? twi_min(twi_max(MOST_BYTES / method->bytes(run->n), 1), run->count)
               : run->count;
}

static int64_t matrix_bytes(const twi_large_method *method, const twi_run *run) {
    return holds_matrices(run) * (is_shared(run) ? 1 : round_count(method, run)) *
           method->bytes(run->n);
}

size_t TWI_VARIANT(twi_large_workspace)(const twi_large_method *method, const twi_run *run) {
    twi_run round = *run;
    round.count = round_count(method, run);
    return (size_t)(matrix_bytes(method, run) +
                    (twi_solves(run) ? TWI_VARIANT(twi_substitution_bytes)(&round) : 0));
}

static tw_status factor(tw_context *context, const twi_large_method *method, twi_run *run,
                        char *workspace) {
    const int64_t count = run->count;
    if (!is_shared(run))
        return method->factor(context, run, workspace);
    run->count = 1;
    TWI_TRY(method->factor(context, run, workspace));
    run->count = count;
    run->a.batch_stride = run->aux[0].batch_stride = run->aux[1].batch_stride = 0;
    return TW_OK;
}

static tw_status copy_factors(tw_context *context, twi_run *run, char *workspace) {
    const twi_operand a = run->a;
    const int64_t n = run->n;
    run->a = (twi_operand){workspace, n * n, n, 1};
    twi_strided_copy copy = {
        .to = workspace,
        .from = a.data,
        .element_bytes = TWI_SCALAR_BYTES,
        .rank = 3,
        .axes = {{run->count, n * n, a.batch_stride}, {n, n, a.row_stride}, {n, 1, a.col_stride}}};
    return twi_copy_strided(context, copy);
}

tw_status TWI_VARIANT(twi_large_run)(tw_context *context, const twi_large_method *method,
                                     const twi_run *run, char *workspace) {
    const int64_t most = round_count(method, run);
    const int64_t step = twi_divide_up(run->count, twi_divide_up(run->count, most));
    for (int64_t first = 0; first < run->count; first += step) {
        twi_run round =
            twi_round_of(run, first, twi_min(step, run->count - first), run->task != TWI_REDUCE);
        if (!twi_has_factors(run))
            TWI_TRY(factor(context, method, &round, workspace));
        else if (twi_overwrites_a(run) && holds_matrices(run))
            TWI_TRY(copy_factors(context, &round, workspace));
        if (!twi_solves(run))
            continue;
        const twi_triangles triangles = method->triangles(&round);
        TWI_TRY(TWI_VARIANT(twi_substitute)(context, &round, &triangles,
                                            workspace + matrix_bytes(method, run)));
    }
    return TW_OK;
}
