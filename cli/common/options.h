/* The options of every command, parsed once. */
#ifndef TW_CLI_COMMON_OPTIONS_H
#define TW_CLI_COMMON_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include "io/array.h"
#include "io/client.h"
#include "tilework.h"

typedef enum option_id {
    OPTION_NONE,
    OPTION_OUTPUT,
    OPTION_METHOD,
    OPTION_SOLVE_METHOD,
    OPTION_PIVOT,
    OPTION_UPPER,
    OPTION_UNIT_DIAGONAL,
    OPTION_VECTORS,
    OPTION_FACTORED,
    OPTION_TRANSPOSE,
    OPTION_CONJUGATE,
    OPTION_ROWS,
    OPTION_COLS,
    OPTION_RANK,
    OPTION_TOLERANCE,
    OPTION_LOG,
    OPTION_SIGN,
    OPTION_EIGENVECTORS,
    OPTION_LEFT,
    OPTION_RIGHT,
    OPTION_STRETCH,
    OPTION_PROPER,
    OPTION_ORTHOGONAL,
    OPTION_RTOL,
    OPTION_LSTSQ_RANK,
    OPTION_PRECISION,
    OPTION_ALPHA,
    OPTION_BETA,
    OPTION_ADD,
    OPTION_BLOCKS,
    OPTION_BLOCK_SIZES,
    OPTION_PATH,
    OPTION_EXPLAIN,
    OPTION_PANEL,
    OPTION_SHARE,
    OPTION_CASE,
    OPTION_MATRIX,
    OPTION_STEPS,
    OPTION_REFLEXIVE,
    OPTION_DOT,
    OPTION_MEMORY,
    OPTION_INPUT,
    OPTION_HEADER,
    OPTION_NO_HEADER,
    OPTION_COLUMNS,
    OPTION_NO_COMMENTS,
    OPTION_CLEAR_PADDING,
    OPTION_SHAPE,
    OPTION_DEGREE,
    OPTION_INFO,
    OPTION_SIZE,
    OPTION_BATCH,
    OPTION_RHS,
    OPTION_SHARED,
    OPTION_SEED,
    OPTION_LAYOUT,
    OPTION_TRIALS,
    OPTION_DEVICE,
    OPTION_DTYPE,
    OPTION_THREADS,
    OPTION_DIGITS,
    OPTION_TIME,
    OPTION_JSON,
    OPTION_COUNT
} option_id;

typedef struct option_spec {
    const char *name;
    const char *argument; /* NULL for a flag */
    const char *help;
    char letter;
    bool is_choice;      /* the argument lists the choices */
    bool is_later;       /* than a released option that starts alike, and keeps its abbreviations */
    int64_t least, most; /* of a number; `most` is 0 for anything else */
} option_spec;

extern const option_spec OPTION_SPECS[OPTION_COUNT];

#define GRAPH_SHAPES "uniform|rmat|grid|path|cycle"
typedef enum graph_shape { UNIFORM, RMAT, GRID, PATH, CYCLE } graph_shape;

enum { MOST_OPERANDS = 2, MOST_TRIALS = 1000 };

typedef struct options {
    const char *operands[MOST_OPERANDS];
    const char *text[OPTION_COUNT]; /* NULL where absent, and "" for a flag that is present */
    int64_t value[OPTION_COUNT];    /* of a number, or the index of a choice */
    twi_client *files;
} options;

typedef struct command {
    const char *name, *operands, *summary, *details, *example;
    int fewest_operands, most_operands;
    bool prints_as_it_goes;
    option_id accepts[OPTION_COUNT];
    int (*run)(const options *given);
} command;

/* Parses the arguments after the command's name and runs it. Returns the exit status. */
int run_command(const command *chosen, int argc, char **argv);

static inline bool has(const options *given, option_id id) { return given->text[id] != 0; }

static inline int64_t value_or(const options *given, option_id id, int64_t fallback) {
    return has(given, id) ? given->value[id] : fallback;
}

/* The type that --dtype names, or 0. */
static inline tw_dtype dtype_asked(const options *given) {
    static const tw_dtype CHOICES[] = {TW_F32, TW_F64, TW_C64, TW_C128};
    return has(given, OPTION_DTYPE) ? CHOICES[given->value[OPTION_DTYPE]] : (tw_dtype)0;
}

static inline twi_type type_asked(const options *given, twi_type fallback) {
    return has(given, OPTION_DTYPE) ? twi_type_of(dtype_asked(given)) : fallback;
}

/* The bytes of its real part, or 0. */
static inline int float_size_asked(const options *given) {
    return twi_part_type(twi_type_of(dtype_asked(given))).size;
}

static inline tw_sparse_path path_asked(const options *given) {
    return (tw_sparse_path)value_or(given, OPTION_PATH, TW_PATH_AUTO);
}

/* These read -n as one size, and --share, and return an exit status. */
int size_asked(const options *given, int64_t fallback, int64_t *n);
int share_asked(const options *given, double *share);

/* Reads a finite number, and returns an exit status. */
int real_asked(const options *given, option_id id, double fallback, double *value);

/* The same for one that may be complex, as 1+2j. */
int scalar_asked(const options *given, option_id id, double fallback, twi_complex *value);

/* These return an exit status. The first refuses a real --dtype for an input that is complex, and
 * the second a complex --dtype for sparse work. */
int check_type_asked(const options *given, const char *name, twi_type input);
int check_sparse_type_asked(const options *given);

/* In the order of the choices of --method, whose first three are those of --pivot. */
typedef enum method {
    METHOD_PARTIAL,
    METHOD_COMPLETE,
    METHOD_UNPIVOTED,
    METHOD_CHOLESKY,
    METHOD_TRIANGULAR
} method;

static inline method method_asked(const options *given) {
    return (method)(given->value[OPTION_METHOD] | given->value[OPTION_SOLVE_METHOD] |
                    given->value[OPTION_PIVOT]);
}

/* The operation that solves by that method. */
static inline const char *solve_named(method chosen) {
    return chosen == METHOD_TRIANGULAR ? "solve_triangular"
           : chosen == METHOD_CHOLESKY ? "cholesky_solve"
                                       : "lu_solve";
}

/* As in tw_options. */
static inline unsigned flags_asked(const options *given) {
    return TW_OPTION_UPPER * has(given, OPTION_UPPER) |
           TW_OPTION_TRANSPOSE * has(given, OPTION_TRANSPOSE) |
           TW_OPTION_CONJUGATE * has(given, OPTION_CONJUGATE) |
           TW_OPTION_UNIT_DIAGONAL * has(given, OPTION_UNIT_DIAGONAL) |
           TW_OPTION_PROPER * has(given, OPTION_PROPER) |
           TW_OPTION_COMPLETE * (method_asked(given) == METHOD_COMPLETE) |
           TW_OPTION_UNPIVOTED * (method_asked(given) == METHOD_UNPIVOTED);
}

/* The index of `text` among `choices`, which are separated by |, or -1. */
int choice_index(const char *choices, const char *text);

#endif
