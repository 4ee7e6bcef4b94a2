/* What scc and closure share: the graph, its device, and the files that are being written. */
#ifndef TW_CLI_GRAPH_RUN_H
#define TW_CLI_GRAPH_RUN_H

#include "cli/common/staging.h"
#include "core/internal.h"
#include "io/formats/graphs/graph_writer.h"
#include "io/formats/sink.h"

#define GRAPH_OPTIONS                                                                              \
    OPTION_INPUT, OPTION_HEADER, OPTION_NO_HEADER, OPTION_COLUMNS, OPTION_NO_COMMENTS,             \
        OPTION_DEVICE, OPTION_THREADS, OPTION_TIME, OPTION_JSON

typedef struct graph_run {
    const options *given;
    stopwatch watch;
    twi_error error;
    twi_named_graph input;
    tw_context *host, *context;
    const tw_graph *graph; /* on the context's device */
    int64_t nodes, edges, steps;

    const char *path;  /* of the result, or NULL if that is not written */
    twi_format format; /* that its name has, if any */
    twi_writer result, drawing;
    twi_pair_writer pairs;
    char counts[128]; /* the command's own part of --json */

    /* Freed at the end. */
    tw_graph *copy, *condensed;
    tw_closure *closure;
    twi_array arrays[MOST_STAGED];
    staging staged;
} graph_run;

/* How the options say that a text is read, and what its reader had to say. */
int reading_asked(const options *given, twi_graph_options *how);
void pass_on_notices(const twi_named_graph *loaded, const char *name);

/* Reads the graph, opens the outputs and the device that suits what is wanted, and commits the
 * outputs if `work` succeeds. */
int run_on_graph(const options *given, twi_graph_result wanted, int (*work)(graph_run *run));

/* Gives a new array its memory on the host, and `on_device` the same on the device. */
int allocate_array(graph_run *run, twi_array array, twi_array **host, void **on_device);

/* Waits for a call that gave `status`, and brings its output to the host. */
int fetch_array(graph_run *run, tw_status status, const twi_array *host, const void *on_device);

int open_pairs(graph_run *run);

/* Writes the closure's Boolean matrix or, without a closure, that of mutual reach. It is refused
 * beforehand if it is too large. */
int check_matrix_room(graph_run *run);
int write_matrix(graph_run *run);

#endif
