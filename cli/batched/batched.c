#include "cli/batched/batched.h"

#include <inttypes.h>
#include <math.h>

#include "cli/batched/auxiliary.h"
#include "cli/batched/chunks.h"
#include "cli/batched/mixed.h"
#include "cli/common/output.h"
#include "core/numbers.h"

enum { MOST_NAMED = 5 };

/* Counts some matrices, and names the first few. */
typedef struct tally {
    int64_t count;
    char named[MOST_NAMED * 64];
} tally;

typedef struct job {
    const batched_command *command;
    batch_run run;
    output outputs[PARTS];
    int written[PARTS]; /* to each */
    int output_count;
    tally flagged;          /* matrices whose status is not 0 */
    tally deficient;        /* those whose rank is below min(m, n) */
    int32_t deficient_rank; /* of one of them */
} job;

static bool has_pivots(const batched_command *chosen) {
    return !chosen->is_spectral && !chosen->uses_qr;
}

/* An input that all systems share is sent once, and factored once. One that broadcasts along only
 * some axes is repeated for each system. */
static double copies_of(const systems *s, int which) {
    return is_input(s, which) && batch_of(&s->parts[which]) == 1 ? 1 : (double)s->count;
}

/* The rule of --device auto. A GPU must save more than its start-up and the transfers cost. Both
 * devices spread a factorization or a solve over all their processors, but the iteration for
 * eigenvalues or singular values of a small matrix occupies only one. */
static bool gpu_pays(const job *work) {
    const double flops_per_processor = 4e10, multiprocessors = 100;
    const systems *s = &work->run.systems;
    const double p = (double)twi_min(s->m, s->n), count = (double)s->count;
    const double m = (double)s->m, n = (double)s->n;
    const double k = solves(s) ? (double)s->x->shape[s->x->rank - 1] : 0;
    const double threads = cpu_threads(work->run.given);
    const double per_column = work->command->uses_qr ? 4 : 2; /* flops for each entry of A */
    const double flops =
        m * n * (copies_of(s, PART_A) * p * s->operation->cubes + count * per_column * k);
    /* A complex number is twice as wide as its parts, and takes four times their arithmetic. */
    const double alone = flops * twi_parts(s->a.type) * s->a.type.size / 4 / flops_per_processor;
    const double share_saved = work->command->is_spectral && p <= 128 && count > 0
                                   ? (ceil(count / threads) - ceil(count / multiprocessors)) / count
                                   : 1 / threads - 1 / multiprocessors;
    double bytes = 0;
    for (int which = 0; which < PARTS; ++which) {
        const twi_array *part = &s->parts[which];
        if (part->rank)
            bytes += copies_of(s, which) * (double)part->shape[part->rank - 2] *
                     (double)part->shape[part->rank - 1] * part->type.size;
    }
    return GPU_START_SECONDS + bytes / GPU_TRANSFER_RATE < alone * share_saved;
}

static void name_in(tally *t, int64_t matrix, const char *cause) {
    const size_t used = strlen(t->named);
    snprintf(t->named + used, sizeof t->named - used, "%smatrix %" PRId64 " (%s)", used ? ", " : "",
             matrix, cause);
}

static twi_text unnamed_in(const tally *t) {
    twi_text others = {""};
    if (t->count > MOST_NAMED)
        snprintf(others.text, sizeof others.text, " and %" PRId64 " more", t->count - MOST_NAMED);
    return others;
}

static void note_statuses(job *work, const int32_t *info, int64_t first, int64_t count) {
    for (int64_t m = 0; m < count; ++m)
        if (info[m] != 0 && ++work->flagged.count <= MOST_NAMED) {
            char cause[24];
            if (!has_pivots(work->command))
                snprintf(cause, sizeof cause, "not %s",
                         info[m] == TW_NOT_FINITE ? "finite" : "converged");
            else
                snprintf(cause, sizeof cause, "pivot %d", info[m]);
            name_in(&work->flagged, first + m, cause);
        }
}

/* A matrix that failed has a negative rank. */
static void note_ranks(job *work, const int32_t *ranks, int64_t first, int64_t count) {
    const int64_t full = twi_min(work->run.systems.m, work->run.systems.n);
    for (int64_t m = 0; m < count; ++m)
        if (ranks[m] >= 0 && ranks[m] < full && ++work->deficient.count <= MOST_NAMED) {
            char cause[24];
            snprintf(cause, sizeof cause, "rank %d", ranks[m]);
            name_in(&work->deficient, first + m, cause);
            work->deficient_rank = ranks[m];
        }
}

static int write_pairs(job *work, output *to, const tw_view *parts, int64_t count) {
    twi_array pairs = {.type = to->array.type, .rank = 2, .shape = {count, 2}};
    const twi_array halves[] = {{.type = twi_type_of(parts[1].dtype), .data = parts[1].data},
                                {.type = twi_type_of(parts[0].dtype), .data = parts[0].data}};
    if (!twi_array_allocate(&pairs, "the result", &to->error))
        return fail_with(&to->error);
    for (int64_t at = 0; at < 2 * count; ++at)
        twi_array_set_scalar(&pairs, at, twi_array_get_scalar(&halves[at % 2], at / 2));
    const int exit_status = add_to_output(to, pairs.data, 2 * count, work->run.given);
    twi_array_free(&pairs);
    return exit_status;
}

static int deliver(void *receiver, const tw_view *parts, int64_t first, int64_t count) {
    job *work = receiver;
    note_statuses(work, parts[status_part(&work->run.systems)].data, first, count);
    if (ranks_part(&work->run.systems))
        note_ranks(work, parts[ranks_part(&work->run.systems)].data, first, count);
    for (int i = 0; i < work->output_count; ++i) {
        const tw_view *view = &parts[work->written[i]];
        CLI_TRY(work->written[i] == result_part(&work->run.systems) && work->command->writes_pairs
                    ? write_pairs(work, &work->outputs[i], view, count)
                    : add_to_output(&work->outputs[i], view->data,
                                    view->shape[0] * view->shape[1] * view->shape[2],
                                    work->run.given));
    }
    return EXIT_DONE;
}

#define RANK_ADVICE                                                                                \
    "; if the columns differ much in size or lie far from 0, centre or scale them, or lower "      \
    "--rtol"

static void report_ranks(const job *work) {
    const systems *s = &work->run.systems;
    const tally *deficient = &work->deficient;
    if (batch_of(&s->a) == 1)
        complain("%s is rank-deficient: its shape is %s and its rank is %d; of the solutions that "
                 "fit equally well, this is the one of least norm" RANK_ADVICE,
                 input_name(work->run.given->operands[0]), twi_array_shape(&s->a).text,
                 work->deficient_rank);
    else
        complain("%" PRId64 " of %" PRId64 " matrices %s rank-deficient: %s%s; matrices count "
                 "from 0; the solutions are those of least norm" RANK_ADVICE,
                 deficient->count, s->count, deficient->count == 1 ? "is" : "are", deficient->named,
                 unnamed_in(deficient).text);
}

static int report(const job *work) {
    const batch_run *run = &work->run;
    const char *failure = run->systems.operation->failure;
    const int64_t flagged = work->flagged.count, failed = failure ? flagged : 0;
    if (work->deficient.count)
        report_ranks(work);
    /* Without pivoting a regular matrix may have a zero pivot, so lu and det tell of it too. */
    const bool is_unpivoted = method_asked(run->given) == METHOD_UNPIVOTED;
    if (failed || (flagged && is_unpivoted))
        complain("%" PRId64 " of %" PRId64 " matrices %s %s: %s%s; matrices count from 0%s",
                 flagged, run->systems.count, flagged == 1 ? "is" : "are",
                 failure ? failure : "singular or not finite", work->flagged.named,
                 unnamed_in(&work->flagged).text,
                 is_unpivoted ? "; pivoting was turned off, and may be needed" : "");
    report_times(&run->watch, run->given, tw_context_device(run->context));
    if (has(run->given, OPTION_JSON)) {
        printf(", \"batch\": %" PRId64 ", \"n\": %" PRId64 ", \"failed\": %" PRId64,
               run->systems.count, run->systems.n, failed);
        if (takes_rectangles(&run->systems))
            printf(", \"m\": %" PRId64, run->systems.m);
        if (!failure)
            printf(", \"singular\": %" PRId64, flagged);
        if (ranks_part(&run->systems))
            printf(", \"rank_deficient\": %" PRId64, work->deficient.count);
        puts("}");
    }
    return failed ? EXIT_SOME_FAILED : EXIT_DONE;
}

static const char *destination_of(const batch_run *run, int which) {
    return is_input(&run->systems, which) ? NULL : run->systems.paths[which];
}

static int check_destinations(const batch_run *run) {
    const char *result = run->given->text[OPTION_OUTPUT];
    int users = (has(run->given, OPTION_JSON) || !result) + is_standard_stream(result);
    for (int which = 0; which < PARTS; ++which)
        users += is_standard_stream(destination_of(run, which));
    if (users > 1)
        return fail(EXIT_BAD_INPUT, "only one of the result, --json and outputs such as --info "
                                    "can use standard output");
    return EXIT_DONE;
}

/* Batch text is for matrices and vectors, so a number for each matrix goes in a table. */
static int plan_part(job *work, int which, const char *path, twi_array array, bool is_numbers) {
    const twi_format usual = work->run.systems.sources[PART_A].format;
    output *planned = &work->outputs[work->output_count];
    work->written[work->output_count++] = which;
    if (!is_numbers || array.type.kind == 'c' || format_for(path, usual) != TWI_BATCH_TEXT)
        return plan_output(path, usual, &array, planned);
    *planned = (output){path, array, TWI_TSV};
    return EXIT_DONE;
}

static int plan_outputs(job *work) {
    const options *given = work->run.given;
    const systems *s = &work->run.systems;
    const int chief = result_part(s);
    twi_array result = s->result;
    if (work->command->writes_pairs) {
        result.type = s->a.type;
        result.shape[result.rank++] = 2;
        result.vectors = true;
    }
    if (writes_result(given))
        CLI_TRY(plan_part(work, chief, given->text[OPTION_OUTPUT], result, axes_of(s, chief) == 0));
    for (int which = s->operation->input_count; which < PARTS; ++which)
        if (s->paths[which])
            CLI_TRY(plan_part(work, which, s->paths[which], as_written(s, which),
                              axes_of(s, which) == 0));
    return open_outputs(work->outputs, work->output_count);
}

/* Cholesky's solves have no flag for it. For Hermitian A, A^H = A and conj(A) = A^T, whose triangle
 * or factor is the transpose of the one given, and so lies on the other side of the diagonal. */
static void conjugate_hermitian(batch_run *run) {
    const systems *s = &run->systems;
    run->transposes_a = s->a.type.kind == 'c' && !(s->operation->flags & TW_OPTION_TRANSPOSE) &&
                        has(run->given, OPTION_TRANSPOSE) != has(run->given, OPTION_CONJUGATE);
    run->call.flags ^= run->transposes_a ? TW_OPTION_UPPER : 0;
}

static int run_job(job *work) {
    batch_run *run = &work->run;
    int device;
    CLI_TRY(check_destinations(run));
    CLI_TRY(device_asked(run->given, &device));
    lap(&run->watch, START);
    const bool is_mixed = has(run->given, OPTION_BLOCK_SIZES);
    if (is_mixed && device >= 0)
        return fail(EXIT_BAD_INPUT, "--block-sizes runs on the CPU; pass --device cpu");
    CLI_TRY((is_mixed ? load_mixed : load_systems)(run->given, &run->systems));
    if (!is_mixed)
        CLI_TRY(prepare_auxiliary(run->given, &run->systems));
    CLI_TRY(plan_outputs(work));
    conjugate_hermitian(run);
    lap(&run->watch, READ);
    CLI_TRY(open_context(run->given, device, device == DEVICE_AUTO && !is_mixed && gpu_pays(work),
                         &run->context));
    CLI_TRY(is_mixed ? run_mixed(run) : run_in_chunks(run));
    CLI_TRY(commit_outputs(work->outputs, work->output_count, run->given));
    lap(&run->watch, WRITE);
    return report(work);
}

int run_batched(const batched_command *chosen, const options *given) {
    const tw_operation *operation = tw_operation_named(chosen->operation);
    job work = {.command = chosen,
                .run = {.then = chosen->then && has(given, chosen->then_file)
                                    ? tw_operation_named(chosen->then)
                                    : NULL,
                        .call = {sizeof(tw_options), flags_asked(given) & operation->flags,
                                 chosen->tolerance},
                        .given = given,
                        .systems = {.operation = operation,
                                    .needs_whole_blocks = !has_pivots(chosen),
                                    .weighs_tables = chosen->uses_qr},
                        .watch = start_stopwatch(),
                        .deliver = deliver,
                        .receiver = &work}};
    systems *s = &work.run.systems;
    const int count = operation->operand_count;
    for (int i = 0; i < count; ++i) {
        s->operands[i] = &operation->operands[i];
        s->paths[i] = given->text[i + 1 == count ? OPTION_INFO : chosen->files[i]];
    }
    if (work.run.then) {
        s->operands[count] = &work.run.then->operands[1];
        s->paths[count] = given->text[chosen->then_file];
    }
    const int exit_status = run_job(&work);
    close_outputs(work.outputs, work.output_count);
    tw_context_destroy(work.run.context);
    free_systems(&work.run.systems);
    return exit_status;
}

int rtol_asked(const options *given, double *rtol) {
    CLI_TRY(real_asked(given, OPTION_RTOL, TW_DEFAULT_TOLERANCE, rtol));
    return has(given, OPTION_RTOL) && *rtol < 0
               ? fail(EXIT_BAD_INPUT, "--rtol must be a number of at least 0, not '%s'",
                      given->text[OPTION_RTOL])
               : EXIT_DONE;
}

int check_triangle(const options *given) {
    return has(given, OPTION_UPPER) && method_asked(given) < METHOD_CHOLESKY
               ? fail(EXIT_BAD_INPUT,
                      "--upper needs --method cholesky%s; LU reads the whole matrix",
                      given->operands[1] ? " or triangular" : "")
               : EXIT_DONE;
}
