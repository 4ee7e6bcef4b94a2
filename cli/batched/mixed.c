#include "cli/batched/mixed.h"

#include <inttypes.h>
#include <math.h>

#include "cli/batched/auxiliary.h"
#include "cli/common/cli.h"
#include "core/numbers.h"

static bool is_list(const twi_array *array) {
    int long_axes = 0;
    for (int axis = 0; axis < array->rank; ++axis)
        long_axes += array->shape[axis] > 1;
    return long_axes < 2;
}

/* Reads one row or column, as f64. Sizes have no header, though their first two look like one. */
static int read_list(const options *given, const char *path, bool has_no_header, twi_array *list) {
    twi_error error;
    twi_source source = {0};
    const char *name = input_name(path);
    bool ok = twi_source_open(&source, path, TWI_AN_ARRAY, given->files, &error);
    if (has_no_header && source.format == TWI_BATCH_TEXT)
        source.format = TWI_TSV;
    ok = ok &&
         twi_source_begin(&source, (twi_load_options){TWI_VECTORS, .float_size = sizeof(double)},
                          list) &&
         twi_source_finish(&source, list) &&
         twi_array_to_dense(list, twi_type_of(TW_F64), name, &error);
    twi_source_close(&source);
    if (!ok)
        return fail_with(&error);
    return is_list(list) ? EXIT_DONE
                         : fail(EXIT_BAD_INPUT, "%s has shape %s, but must be one row or column",
                                name, twi_array_shape(list).text);
}

static int take_sizes(const twi_array *list, const char *name, systems *s) {
    s->count = twi_array_count(list, list->rank);
    s->sizes = (twi_array){.type = twi_type_of(TW_I32), .rank = 1, .shape = {s->count}};
    if (!twi_array_allocate(&s->sizes, name, &s->error))
        return fail_with(&s->error);
    for (int64_t i = 0; i < s->count; ++i) {
        const double n = twi_array_get(list, i);
        if (!(n >= 0 && n <= TWI_LARGEST_MIXED && n == floor(n)))
            return fail(EXIT_BAD_INPUT,
                        "%s: the size of block %" PRId64
                        " is %g, but must be a whole number from 0 to 2^20",
                        name, i, n);
        ((int32_t *)s->sizes.data)[i] = (int32_t)n;
        s->sums.sizes += (int64_t)n;
        s->sums.squares += (int64_t)(n * n);
        s->m = s->n = twi_max(s->n, (int64_t)n);
    }
    return EXIT_DONE;
}

static int take_lists(const twi_array *list, const char *name, systems *s, int which) {
    const int32_t *sizes = s->sizes.data;
    twi_array *part = &s->parts[which];
    if (twi_array_count(list, list->rank) != part->shape[0])
        return fail(EXIT_BAD_INPUT, "%s has shape %s, but the block sizes add up to %" PRId64, name,
                    twi_array_shape(list).text, part->shape[0]);
    if (!twi_array_allocate(part, name, &s->error))
        return fail_with(&s->error);
    for (int64_t i = 0, start = 0; i < s->count; start += sizes[i++])
        CLI_TRY(copy_permutation(name, list, start, sizes[i], i, (int32_t *)part->data + start));
    return EXIT_DONE;
}

/* The permutations of that part, or with PART_A the sizes. */
static int load_list(const options *given, const char *path, systems *s, int which) {
    twi_array list = {0};
    int exit_status = read_list(given, path, which == PART_A, &list);
    if (exit_status == EXIT_DONE)
        exit_status = which == PART_A ? take_sizes(&list, input_name(path), s)
                                      : take_lists(&list, input_name(path), s, which);
    twi_array_free(&list);
    return exit_status;
}

static int open_operand(const options *given, systems *s, int which) {
    const bool is_matrix = which == PART_A && !has(given, OPTION_FACTORED);
    twi_array *part = &s->parts[which];
    CLI_TRY(open_part(given, given->operands[which], is_matrix ? TWI_MATRICES : TWI_VECTORS,
                      &s->sources[which], part, &s->error));
    return check_type_asked(given, input_name(given->operands[which]), part->type);
}

/* Batch text is parsed to the type that both operands decide. */
static int read_operand(systems *s, int which, twi_type type) {
    twi_array *part = &s->parts[which];
    if (is_streamed(s, which) && s->sources[which].format == TWI_BATCH_TEXT)
        part->type = twi_part_type(type);
    return twi_source_finish(&s->sources[which], part) ? EXIT_DONE : fail_with(&s->error);
}

/* Factors are flat already, and so may be any A. */
static int shape_a(const options *given, systems *s, twi_type type) {
    const char *name = input_name(given->operands[0]);
    const twi_sums sums = s->sums;
    twi_array *a = &s->a;
    if (has(given, OPTION_FACTORED) || a->rank == 1) {
        if (!is_list(a) || twi_array_count(a, a->rank) != sums.squares)
            return fail(EXIT_BAD_INPUT,
                        "%s has shape %s, but these blocks are a flat array of %" PRId64, name,
                        twi_array_shape(a).text, sums.squares);
        return twi_array_to_dense(a, type, name, &s->error) ? EXIT_DONE : fail_with(&s->error);
    }
    if (a->rank < 2 || twi_array_count(a, a->rank - 2) != 1 ||
        a->shape[a->rank - 2] != sums.sizes || a->shape[a->rank - 1] != sums.sizes)
        return fail(EXIT_BAD_INPUT,
                    "%s has shape %s, but the block sizes add up to %" PRId64
                    ", and need one square matrix of that size",
                    name, twi_array_shape(a).text, sums.sizes);
    return twi_array_to_ragged(a, s->sizes.data, s->count, type, name, &s->error)
               ? EXIT_DONE
               : fail_with(&s->error);
}

static int shape_b(const options *given, systems *s, twi_type type) {
    const char *name = input_name(given->operands[1]);
    const int64_t rows = s->sums.sizes;
    twi_array *b = &s->b;
    const int axes = holds_vectors(given, b) ? 1 : 2;
    if (b->rank < axes || twi_array_count(b, b->rank - axes) != 1 ||
        b->shape[b->rank - axes] != rows)
        return fail(EXIT_BAD_INPUT,
                    "%s has shape %s, but must be one matrix or vector with %" PRId64
                    " rows, the sum of the block sizes",
                    name, twi_array_shape(b).text, rows);
    if (!twi_array_to_dense(b, type, name, &s->error))
        return fail_with(&s->error);
    s->result = *b;
    s->result.vectors = axes == 1;
    s->result.data = NULL;
    *b = (twi_array){.type = type,
                     .rank = 2,
                     .shape = {rows, axes == 1 ? 1 : b->shape[b->rank - 1]},
                     .data = b->data};
    return EXIT_DONE;
}

/* In the shape from which as_written makes a flat array. */
static twi_array flat_part(const systems *s, int which) {
    const char *axes = s->operands[which]->axes;
    const twi_sums sums = s->sums;
    const bool is_solution = strchr(axes, 'k');
    const int64_t lengths[] = {s->count, sums.sizes, is_solution ? sums.sizes : sums.squares};
    return (twi_array){.type = type_of_part(s, which),
                       .rank = is_solution ? 2 : 3 - axes_of(s, which),
                       .shape = {lengths[axes_of(s, which)], is_solution ? s->b.shape[1] : 1, 1}};
}

int load_mixed(const options *given, systems *s) {
    if (has(given, OPTION_BLOCKS))
        return fail(EXIT_BAD_INPUT, "--blocks and --block-sizes exclude each other");
    CLI_TRY(check_standard_input(given));
    CLI_TRY(load_list(given, given->text[OPTION_BLOCK_SIZES], s, PART_A));
    for (int which = PART_A; which <= PART_A + solves(s); ++which)
        CLI_TRY(open_operand(given, s, which));
    const twi_type type =
        type_asked(given, twi_promoted(s->a.type, solves(s) ? s->b.type : s->a.type));
    for (int which = PART_A; which <= PART_A + solves(s); ++which)
        CLI_TRY(read_operand(s, which, type));
    if (solves(s))
        CLI_TRY(shape_b(given, s, type));
    CLI_TRY(shape_a(given, s, type));
    for (int which = PART_A + 1 + solves(s); s->operands[which]; ++which) {
        if (s->operands[which]->is_optional && !s->paths[which] && which != status_part(s))
            continue;
        s->parts[which] = flat_part(s, which);
        if (s->paths[which] && is_input(s, which))
            CLI_TRY(load_list(given, s->paths[which], s, which));
    }
    if (!solves(s))
        s->result = as_written(s, result_part(s));
    return EXIT_DONE;
}

static int compute(batch_run *run, const tw_sizes *plan) {
    systems *s = &run->systems;
    tw_matrices operands[PARTS] = {0};
    tw_view views[PARTS] = {0};
    for (int which = 0; s->operands[which]; ++which) {
        twi_array *part = &s->parts[which];
        if (!part->rank && which != PART_A)
            continue;
        if (!is_input(s, which) && !twi_array_allocate(part, "the result", &s->error))
            return fail_with(&s->error);
        const tw_dtype dtype = twi_dtype_of(part->type);
        operands[which] =
            tw_ragged(part->data, dtype, plan, TW_OWN_SIZE,
                      strchr(s->operands[which]->axes, 'k') ? part->shape[1] : TW_OWN_SIZE);
        views[which] = tw_row_major(part->data, dtype, twi_array_count(part, part->rank), 1, 1);
    }
    if (run->transposes_a)
        operands[PART_A] = tw_transposed_matrices(operands[PART_A]);
    CLI_TRY(check_call(run->context,
                       tw_run_pointers(run->context, s->operation, &run->call, operands)));
    if (run->then)
        CLI_TRY(check_call(
            run->context, tw_run_pointers(run->context, run->then,
                                          &(tw_options){sizeof(tw_options), 0, run->call.tolerance},
                                          (tw_matrices[]){operands[s->operation->input_count],
                                                          operands[s->operation->operand_count]})));
    lap(&run->watch, COMPUTE);
    return run->deliver(run->receiver, views, 0, s->count);
}

int run_mixed(batch_run *run) {
    systems *s = &run->systems;
    tw_sizes *plan;
    CLI_TRY(
        check_call(run->context, tw_sizes_create(run->context, s->sizes.data, s->count, &plan)));
    const int exit_status = compute(run, plan);
    tw_sizes_destroy(plan);
    for (int which = s->operation->input_count; which < PARTS; ++which)
        twi_array_free(&s->parts[which]);
    return exit_status;
}
