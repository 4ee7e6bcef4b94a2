/* Moves long-lived values from registers to the shared memory of the outputs that they become. */
#include <stdlib.h>

#include "core/numbers.h"
#include "fuse/gpu/source.h"

typedef struct lifetime {
    int first, last; /* places in the code */
} lifetime;

static int most_live(const twi_scalar_code *code, lifetime span) {
    int most = 0;
    for (int at = span.first; at <= span.last; ++at)
        most = (int)twi_max(most, code->live[at]);
    return most;
}

/* The longest-lived value that is last used in what the store at that place writes, or -1. */
static int oldest_source(const twi_scalar_code *code, const lifetime *lives, int at) {
    enum { SHORTEST_LIFE = 64 };
    const int written = *twi_arguments_of(code, code->order[at]);
    int oldest = -1;
    for (int i = 0; at > 0 && code->order[at - 1] == written && i < code->nodes[written].count;
         ++i) {
        const int x = twi_arguments_of(code, written)[i];
        if (twi_is_arithmetic(&code->nodes[x]) && !code->nodes[x].spilled_to &&
            lives[x].last == at - 1 &&
            lives[x].first < (oldest < 0 ? at - SHORTEST_LIFE : lives[oldest].first))
            oldest = x;
    }
    return oldest;
}

bool twi_spill_to_outputs(twi_scalar_code *code, int room) {
    lifetime *lives = calloc((size_t)code->count + 1, sizeof *lives);
    if (!lives)
        return false;
    for (int at = 0; at < code->length; ++at) {
        lives[code->order[at]].first = at;
        for (int i = 0; i < code->nodes[code->order[at]].count; ++i)
            lives[twi_arguments_of(code, code->order[at])[i]].last = at;
    }
    const lifetime all = {0, code->length - 1};
    code->peak -= most_live(code, all);
    for (int at = code->length - 1; at >= 0; --at) {
        const int x =
            code->nodes[code->order[at]].kind == TWI_STORE ? oldest_source(code, lives, at) : -1;
        if (x < 0 || most_live(code, lives[x]) <= room)
            continue;
        code->nodes[x].spilled_to = code->order[at];
        for (int within = lives[x].first + 1; within <= lives[x].last; ++within)
            --code->live[within];
    }
    code->peak += most_live(code, all);
    free(lives);
    return true;
}
