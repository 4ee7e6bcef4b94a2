#include "lists.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "cli.h"
#include "core/numbers.h"

static const twi_type INT32 = {'i', sizeof(int32_t)};

/* A column of `length` for each matrix of `like`. */
static int allocate_list(const twi_array *like, twi_type type, int64_t length, twi_array *list) {
    twi_error error;
    *list = *like;
    list->type = type;
    list->shape[list->rank - 2] = length;
    list->shape[list->rank - 1] = 1;
    list->data = NULL;
    return twi_array_allocate(list, "the results", &error) ? EXIT_DONE : fail_with(&error);
}

static int copy_orders(const char *path, const twi_array *read, const twi_array *a,
                       twi_array *list) {
    const int64_t n = a->shape[a->rank - 1], entries = twi_array_count(a, a->rank - 1);
    const int axis = read->rank - 1 - (read->rank > 1 && n > 1 && read->shape[read->rank - 1] == 1);
    if (twi_array_count(read, read->rank) != entries ||
        (n > 1 && entries && read->shape[axis] != n))
        return fail(EXIT_BAD_INPUT,
                    "%s has shape %s and the factors have shape %s: each matrix needs a "
                    "permutation of its n indices",
                    path, twi_array_shape(read).text, twi_array_shape(a).text);
    CLI_TRY(allocate_list(a, INT32, n, list));
    for (int64_t first = 0; first < entries; first += n) {
        int32_t *order = (int32_t *)list->data + first; /* zero, and so free to mark with */
        for (int64_t i = 0; i < n; ++i) {
            const double item = twi_array_get(read, first + i);
            const bool in_range = item >= 0 && item < (double)n && item == floor(item);
            if (!in_range || order[(int64_t)item]++)
                return fail(EXIT_BAD_INPUT,
                            "%s: the list of matrix %" PRId64 " is no permutation of 0 to %" PRId64
                            ": it holds %g%s",
                            path, first / n, n - 1, item, in_range ? " twice" : "");
        }
        for (int64_t i = 0; i < n; ++i)
            order[i] = (int32_t)twi_array_get(read, first + i);
    }
    return EXIT_DONE;
}

static int read_orders(const char *path, const twi_array *a, twi_array *list) {
    twi_array read = {0};
    twi_format format;
    twi_error error;
    const bool ok =
        twi_load(path, (twi_load_options){TWI_VECTORS, sizeof(double)}, &read, &format, &error) &&
        (!read.sparse || twi_array_to_floats(&read, sizeof(double), path, &error));
    const int exit_status = ok ? copy_orders(path, &read, a, list) : fail_with(&error);
    twi_array_free(&read);
    return exit_status;
}

static int prepare_determinants(const options *given, systems *s) {
    const twi_array *a = &s->a;
    twi_error error;
    CLI_TRY(allocate_list(a, a->type, 1, &s->x));
    s->result = list_of(s, PART_X);
    if (!has(given, OPTION_LOG))
        return EXIT_DONE;
    s->result.shape[s->result.rank++] = 2;
    s->result.vectors = true;
    s->result.data = NULL;
    CLI_TRY(allocate_list(a, a->type, 1, &s->signs));
    return twi_array_allocate(&s->result, "the results", &error) ? EXIT_DONE : fail_with(&error);
}

int prepare_lists(const options *given, systems *s) {
    if (s->gives == GIVES_NUMBERS)
        CLI_TRY(prepare_determinants(given, s));
    for (int which = PART_ROWS; which <= PART_COLS; ++which) {
        const char *path = given->text[which == PART_ROWS ? OPTION_ROWS : OPTION_COLS];
        if (path)
            CLI_TRY(s->gives == GIVES_SOLUTIONS
                        ? read_orders(path, &s->a, &s->parts[which])
                        : allocate_list(&s->a, INT32, s->n, &s->parts[which]));
    }
    if (has(given, OPTION_RANK))
        CLI_TRY(allocate_list(&s->x, INT32, 1, &s->ranks));
    return allocate_list(&s->x, INT32, 1, &s->info);
}

twi_array list_of(const systems *s, part which) {
    twi_array list = s->parts[which];
    list.vectors = which == PART_ROWS || which == PART_COLS;
    list.rank -= list.vectors ? 1 : 2;
    if (which == PART_INFO) {
        list.rank = 1;
        list.shape[0] = s->count;
    }
    return list;
}

void pair_signs(systems *s) {
    for (int64_t m = 0; s->signs.data && m < s->count; ++m) {
        twi_array_set(&s->result, 2 * m, twi_array_get(&s->signs, m));
        twi_array_set(&s->result, 2 * m + 1, twi_array_get(&s->x, m));
    }
}
