#include "cli/batched/auxiliary.h"

#include <inttypes.h>
#include <math.h>

#include "cli/common/cli.h"
#include "core/numbers.h"

/* The size that a letter of an operand's axes stands for, or 1 for none. */
static int64_t size_named(const systems *s, char letter) {
    if (letter == 'p')
        return twi_min(s->m, s->n);
    for (int which = PART_A; letter && which <= PART_A + solves(s); ++which) {
        const char *axes = s->operands[which]->axes, *found = strchr(axes, letter);
        if (found)
            return s->parts[which].shape[s->parts[which].rank - 2 + (found - axes)];
    }
    return 1;
}

twi_type type_of_part(const systems *s, int which) {
    const tw_element element = s->operands[which]->element;
    return element == TW_INDEX  ? twi_type_of(TW_I32)
           : element == TW_REAL ? twi_part_type(s->a.type)
                                : s->a.type;
}

/* A part with the batch axes of `like`. */
static twi_array part_like(const systems *s, int which, twi_array like) {
    const tw_operand *operand = s->operands[which];
    like.type = type_of_part(s, which);
    like.shape[like.rank - 2] = size_named(s, operand->axes[0]);
    like.shape[like.rank - 1] = axes_of(s, which) > 1 ? size_named(s, operand->axes[1]) : 1;
    like.data = NULL;
    return like;
}

int copy_permutation(const char *name, const twi_array *read, int64_t start, int64_t n,
                     int64_t matrix, int32_t *permutation) {
    memset(permutation, 0, (size_t)n * sizeof *permutation); /* to mark with */
    for (int64_t i = 0; i < n; ++i) {
        const double item = twi_array_get(read, start + i);
        const bool in_range = item >= 0 && item < (double)n && item == floor(item);
        if (!in_range || permutation[(int64_t)item]++)
            return fail(EXIT_BAD_INPUT,
                        "%s: the list of matrix %" PRId64 " is no permutation of 0 to %" PRId64
                        ": it holds %g%s",
                        name, matrix, n - 1, item, in_range ? " twice" : "");
    }
    for (int64_t i = 0; i < n; ++i)
        permutation[i] = (int32_t)twi_array_get(read, start + i);
    return EXIT_DONE;
}

static int copy_permutations(const systems *s, int which, const twi_array *read, int64_t first,
                             int32_t *permutations) {
    const int64_t n = s->n, entries = twi_array_count(read, read->rank);
    for (int64_t start = 0; start < entries; start += n)
        CLI_TRY(copy_permutation(s->sources[which].reader.input.name, read, start, n,
                                 first + start / n, permutations + start));
    return EXIT_DONE;
}

int take_permutations(systems *s, int which, int64_t first, int64_t count, int32_t *permutations) {
    twi_source *source = &s->sources[which];
    twi_array read = {.type = source->header.type, .rank = 2, .shape = {count, s->n}};
    const bool ok = twi_array_allocate(&read, source->reader.input.name, &s->error) &&
                    twi_source_take(source, read.type, read.data, count * s->n);
    const int exit_status =
        ok ? copy_permutations(s, which, &read, first, permutations) : fail_with(&s->error);
    twi_array_free(&read);
    return exit_status;
}

static int open_permutations(const options *given, const char *path, systems *s, int which,
                             twi_array *read) {
    twi_source *source = &s->sources[which];
    CLI_TRY(open_part(given, path, TWI_VECTORS, source, read, &s->error));
    if (read->type.kind == 'c')
        return fail(EXIT_BAD_INPUT, "%s is complex, but a permutation holds whole numbers", path);
    const int64_t n = s->n, entries = twi_array_count(&s->a, s->a.rank - 1);
    const int axis = read->rank - 1 - (read->rank > 1 && n > 1 && read->shape[read->rank - 1] == 1);
    if (twi_array_count(read, read->rank) != entries ||
        (n > 1 && entries && read->shape[axis] != n))
        return fail(EXIT_BAD_INPUT,
                    "%s has shape %s and the factors have shape %s: each matrix needs a "
                    "permutation of its n indices",
                    path, twi_array_shape(read).text, twi_array_shape(&s->a).text);
    if (source->is_pending && is_streamed(s, PART_A))
        return EXIT_DONE;
    if (!twi_source_finish(source, read) ||
        (read->sparse && !twi_array_to_dense(read, twi_type_of(TW_F64), path, &s->error)) ||
        !twi_array_allocate(&s->parts[which], path, &s->error))
        return fail_with(&s->error);
    return copy_permutations(s, which, read, 0, s->parts[which].data);
}

/* Factors without pivoting need no file of rows: one identity serves them all. */
static int share_identity(systems *s, int which) {
    twi_array *identity = &s->parts[which];
    *identity = (twi_array){.type = identity->type, .rank = 2, .shape = {s->n, 1}};
    if (!twi_array_allocate(identity, "the permutation", &s->error))
        return fail_with(&s->error);
    for (int32_t i = 0; i < s->n; ++i)
        ((int32_t *)identity->data)[i] = i;
    return EXIT_DONE;
}

int prepare_auxiliary(const options *given, systems *s) {
    const int first_output = s->operation->input_count;
    for (int which = PART_A + 1 + solves(s); s->operands[which]; ++which) {
        const bool is_reported = which == status_part(s) || which == ranks_part(s);
        if (s->operands[which]->is_optional && !s->paths[which] && !is_reported)
            continue;
        s->parts[which] = part_like(s, which, which < first_output ? s->a : *s->x);
        twi_array read = {0};
        const int exit_status = which >= first_output ? EXIT_DONE
                                : s->paths[which]
                                    ? open_permutations(given, s->paths[which], s, which, &read)
                                    : share_identity(s, which);
        twi_array_free(&read);
        CLI_TRY(exit_status);
    }
    if (!solves(s))
        s->result = as_written(s, result_part(s));
    return EXIT_DONE;
}

twi_array as_written(const systems *s, int which) {
    twi_array array = s->parts[which];
    array.vectors = axes_of(s, which) == 1;
    array.rank -= 2 - axes_of(s, which);
    if (which == status_part(s)) {
        array.rank = 1;
        array.shape[0] = s->count;
    }
    return array;
}
