/* tilework bench sparse: its cases, and their table. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/bench/bench.h"
#include "cli/bench/sparse_harness.h"
#include "cli/common/cli.h"
#include "cli/random/sparse.h"
#include "io/formats/file.h"
#include "io/formats/sparse.h"
#include "sparse/bsr.h"

typedef struct sparse_case {
    const char *name;
    int64_t n;
    int m;
    double share; /* 0 for the mesh, whose side is n, and for a file, whose n is 0 */
} sparse_case;

static const sparse_case CASES[] = {{"S1", 32768, 4, 0.001}, {"S2", 32768, 8, 0.001},
                                    {"M1", 32768, 4, 0.01},  {"M2", 32768, 8, 0.01},
                                    {"D1", 8192, 8, 0.1},    {"D2", 8192, 4, 0.5},
                                    {"D3", 32768, 8, 0.5},   {"mesh", 70, 3, 0}};

typedef struct session {
    const options *given;
    sparse_bench bench;
    tw_sparse *a, *b; /* b is NULL where a is squared */
    double copy_rate;
    int rows;
    bool all_right;
} session;

static int load_operand(session *s, const char *path, tw_dtype dtype) {
    twi_array array;
    twi_format format;
    twi_error error;
    if (!twi_load(path, (twi_load_options){.keeps_blocks = true}, &(twi_client){0}, &array, &format,
                  &error))
        return fail_with(&error);
    const int own_size = array.block_size ? array.block_size : TW_DETECT_BLOCKS;
    if (!array.sparse) {
        twi_array_free(&array);
        return fail(EXIT_BAD_INPUT, "%s does not hold a sparse matrix", path);
    }
    const bool ok =
        twi_array_to_sparse(&array, s->bench.host, path, &s->a, &error) &&
        twi_sparse_recast(&s->a, s->bench.host, dtype ? dtype : tw_sparse_arrays(s->a).dtype,
                          (int)value_or(s->given, OPTION_BLOCKS, own_size), path, &error);
    return ok ? EXIT_DONE : fail_with(&error);
}

static int make_operands(session *s, sparse_case chosen) {
    const tw_dtype asked = dtype_asked(s->given);
    const int m = (int)value_or(s->given, OPTION_BLOCKS, chosen.m);
    tw_context *host = s->bench.host;
    if (chosen.n == 0)
        return load_operand(s, chosen.name, asked);
    if (chosen.share == 0)
        return random_mesh(host, asked ? asked : TW_F32, chosen.n, m, 1, &s->a);
    CLI_TRY(random_blocks(host, asked ? asked : TW_U16, chosen.n, m, chosen.share, 1, &s->a));
    return random_blocks(host, asked ? asked : TW_U16, chosen.n, m, chosen.share, 2, &s->b);
}

static double bytes_of(tw_bsr matrix) {
    return (double)(twi_indptr_bytes(&matrix) + twi_index_bytes(&matrix) +
                    twi_value_bytes(&matrix));
}

static void print_row(session *s, const char *name, const sparse_contender *who,
                      const sparse_result *result, tw_bsr c) {
    static const char *const TYPES[] = {[TW_F32] = "f32", [TW_F64] = "f64", [TW_U16] = "u16"};
    const tw_bsr a = tw_sparse_arrays(s->bench.a);
    const double floor_seconds = (double)twi_value_bytes(&c) / s->copy_rate;
    if (!has(s->given, OPTION_JSON)) {
        printf("%-8s %-4s %8" PRId64 " %2d  %-13s ", name, TYPES[a.dtype], a.rows, a.block_size,
               who->name);
        if (!result->gave_up)
            printf("%10.3f %10.3f %10.3f %6.2f  ", 1e3 * result->seconds,
                   1e3 * result->first_seconds, 1e3 * floor_seconds, result->error);
        printf("%s\n", who == &SPARSE_PLAN ? "" : s->bench.note);
        fflush(stdout);
        return;
    }
    printf("%s\n{\"case\": ", s->rows++ ? "," : "");
    print_json_string(name);
    printf(", \"dtype\": \"%s\", \"n\": %" PRId64 ", \"block_size\": %d, \"library\": \"%s\", "
           "\"seconds\": %.5g, \"first_seconds\": %.5g, \"floor_seconds\": %.5g, "
           "\"copy_bytes_per_second\": %.5g, \"products\": %" PRId64 ", \"entries\": %" PRId64
           ", \"operand_bytes\": %.0f, \"memory_bytes\": %" PRId64
           ", \"saturated\": %.3f, \"error\": %.3g, \"note\": ",
           TYPES[a.dtype], a.rows, a.block_size, who->name, result->seconds, result->first_seconds,
           floor_seconds, s->copy_rate, s->bench.products, result->entries,
           bytes_of(a) + bytes_of(tw_sparse_arrays(s->bench.b)) + bytes_of(c), result->memory_bytes,
           result->saturated, fmin(result->error, 1e300));
    print_json_string(s->bench.note);
    putchar('}');
}

static int run_contenders(session *s, const char *name) {
    s->bench.a = s->a;
    s->bench.b = s->b ? s->b : s->a;
    tw_bsr c = tw_sparse_arrays(s->a);
    c.dtype = twi_result_dtype(c.dtype);
    for (const sparse_contender *const *who = SPARSE_CONTENDERS; *who; ++who) {
        sparse_result result;
        if (!(*who)->supports(&s->bench))
            continue;
        CLI_TRY(sparse_measure(&s->bench, *who, &result));
        if (*who == &SPARSE_TILEWORK)
            c.blocks = result.entries / c.block_size / c.block_size;
        s->all_right &= (*who)->is_peer || result.error <= 1;
        print_row(s, name, *who, &result, c);
    }
    return EXIT_DONE;
}

static int run_case(session *s, sparse_case chosen) {
    int exit_status = make_operands(s, chosen);
    if (!exit_status)
        exit_status = run_contenders(s, chosen.name);
    tw_sparse_destroy(s->a);
    tw_sparse_destroy(s->b);
    s->a = s->b = NULL;
    return exit_status;
}

static int run_cases(session *s) {
    const options *given = s->given;
    if (has(given, OPTION_SIZE) || has(given, OPTION_SHARE)) {
        sparse_case custom = {"random", 0, 4, 0};
        CLI_TRY(size_asked(given, 8192, &custom.n));
        CLI_TRY(share_asked(given, &custom.share));
        return custom.n && custom.share > 0
                   ? run_case(s, custom)
                   : fail(EXIT_BAD_INPUT, "-n and --share must be above 0");
    }
    const char *list = has(given, OPTION_CASE) ? given->text[OPTION_CASE] : "S1,S2,M2,D1";
    for (char name[PATH_MAX]; *list; list += *list == ',') {
        const size_t length = strcspn(list, ",");
        snprintf(name, sizeof name, "%.*s", (int)length, list);
        list += length;
        sparse_case chosen = {.name = name};
        for (int i = 0; i < TWI_COUNT_OF(CASES); ++i)
            if (strcmp(name, CASES[i].name) == 0)
                chosen = CASES[i];
        CLI_TRY(run_case(s, chosen));
    }
    return EXIT_DONE;
}

static int run_session(session *s) {
    CLI_TRY(open_context(s->given, TW_CPU, false, &s->bench.host));
    CLI_TRY(sparse_copy_rate(&s->bench, &s->copy_rate));
    if (!has(s->given, OPTION_JSON))
        printf("%-8s %-4s %8s %2s  %-13s %10s %10s %10s %6s\n", "case", "type", "n", "m", "library",
               "time, ms", "first, ms", "floor, ms", "error");
    CLI_TRY(run_cases(s));
    return s->all_right ? EXIT_DONE : EXIT_SOME_FAILED;
}

int bench_sparse(const options *given, int device, int threads) {
    session s = {.given = given,
                 .bench = {.device = device,
                           .threads = threads,
                           .trials = (int)value_or(given, OPTION_TRIALS, 7),
                           .path = path_asked(given)},
                 .all_right = true};
    const int exit_status = run_session(&s);
    tw_context_destroy(s.bench.host);
    return exit_status;
}
