/* The operands of a batched command: opened, given one type, and checked against each other. */
#ifndef TW_CLI_BATCHED_SYSTEMS_H
#define TW_CLI_BATCHED_SYSTEMS_H

#include <string.h>

#include "cli/common/options.h"
#include "io/formats/file.h"
#include "pointers/sizes.h"

/* The parts are the operation's operands, and one more for a command that goes on from its result.
 * Each has the shape (..., rows, cols), also if it holds vectors or numbers. */
enum { PART_A, PART_B, PARTS = TW_MAX_OPERANDS + 2 };

/* A part that is absent has no axes. Only an input that is held whole has data; the values of one
 * that is streamed are pending in its source. */
typedef struct systems {
    const tw_operation *operation;
    const tw_operand *operands[PARTS]; /* NULL after the last */
    const char *paths[PARTS];          /* of the files that options name */
    union {
        twi_array parts[PARTS];
        struct {
            twi_array a, b; /* if it solves */
        };
    };
    twi_array *x; /* the part that goes to -o */
    twi_source sources[PARTS];
    twi_error error;         /* of the sources */
    twi_array result;        /* in the shape that the user expects */
    bool needs_whole_blocks; /* padding would change the results */
    bool weighs_tables;      /* a text may be one column, with decimal commas */
    twi_array sizes;         /* of mixed blocks, as int32; n is then the largest */
    twi_sums sums;           /* of those sizes */
    int64_t m, n, count;
} systems;

/* Set the operation, operands and paths first. Free them even if this fails. */
int load_systems(const options *given, systems *s);
void free_systems(systems *s);

int check_standard_input(const options *given);

/* Opens a source, and gives `array` its type and shape. */
int open_part(const options *given, const char *path, twi_content content, twi_source *source,
              twi_array *array, twi_error *error);

static inline bool holds_vectors(const options *given, const twi_array *b) {
    return b->vectors || b->rank == 1 || has(given, OPTION_VECTORS);
}

static inline bool is_input(const systems *s, int which) {
    return which < s->operation->input_count;
}

static inline bool solves(const systems *s) { return is_input(s, PART_B); }
static inline int status_part(const systems *s) { return s->operation->operand_count - 1; }

/* The first output that is not optional. */
static inline int result_part(const systems *s) {
    int which = s->operation->input_count;
    while (s->operands[which]->is_optional)
        ++which;
    return which;
}

static inline bool takes_rectangles(const systems *s) {
    return s->operands[PART_A]->axes[0] != s->operands[PART_A]->axes[1];
}

/* The ranks that least squares finds, or 0. */
static inline int ranks_part(const systems *s) {
    return solves(s) && takes_rectangles(s) ? result_part(s) + 1 : 0;
}

static inline int axes_of(const systems *s, int which) {
    return (int)strlen(s->operands[which]->axes);
}
static inline bool is_streamed(const systems *s, int which) { return s->sources[which].is_pending; }

static inline int64_t batch_of(const twi_array *array) {
    return twi_array_count(array, array->rank - 2);
}

#endif
