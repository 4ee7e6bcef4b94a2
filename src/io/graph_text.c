/* The memory of a graph text: its bytes, and its edges' ends. */
#include "io/graph_text.h"

#include <stdio.h>
#include <string.h>

#include "io/sparse.h"

static bool succeeded(const twi_graph_text *text, tw_status status) {
    return twi_succeeded(status, text->context, text->reader->input.name,
                         text->reader->input.error);
}

static void free_ends(twi_graph_text *text) {
    tw_free(text->context, text->ends.lows);
    tw_free(text->context, text->ends.highs);
    text->ends = (twi_mentions){0};
}

bool twi_reserve_ends(twi_graph_text *text, int64_t edges, bool is_wide) {
    const size_t bytes = (size_t)(2 * edges + 1) * sizeof *text->ends.lows;
    free_ends(text);
    text->ends.count = 2 * edges;
    return succeeded(text, tw_allocate(text->context, bytes, (void **)&text->ends.lows)) &&
           succeeded(text, tw_allocate(text->context, bytes * is_wide, (void **)&text->ends.highs));
}

bool twi_mention(twi_graph_text *text, int64_t at, twi_field field) {
    const twi_span name = twi_unescape(field);
    if (twi_span_length(name) > TWI_LONGEST_NAME)
        return TWI_REJECT_AT(text, name.begin, "the name '%s' is longer than %d bytes",
                             twi_span_excerpt(name).text, TWI_LONGEST_NAME);
    if (twi_span_find(name, '\0'))
        return TWI_REJECT_AT(text, name.begin, "a name has a zero byte");
    text->ends.text = text->all.begin;
    twi_set_key(text->ends, at, twi_text_key(text->all.begin, name));
    return true;
}

void twi_move_keys(twi_mentions ends, int64_t to, int64_t from, int64_t count) {
    if (to != from)
        memmove(ends.lows + to, ends.lows + from, (size_t)count * sizeof *ends.lows);
    if (to != from && ends.highs)
        memmove(ends.highs + to, ends.highs + from, (size_t)count * sizeof *ends.highs);
}

bool twi_number_ends(twi_graph_text *text) {
    return twi_number_nodes(text->context, text->ends, &text->loaded->names) ||
           TWI_RAISE(text->reader->input.error, TWI_NO_MEMORY,
                     "%s: not enough memory for the names", text->reader->input.name);
}

/* An accent may be part of its letter or follow it, and the two look alike. */
static bool mixes_accents(const twi_names *names) {
    bool has_joined = false, has_apart = false;
    for (int64_t at = 0; at < names->starts[names->count]; ++at) {
        has_joined |= names->text[at] >= '\xc3' && names->text[at] <= '\xc5';
        has_apart |= names->text[at] == '\xcc';
    }
    return has_joined && has_apart;
}

static void warn_of_spellings(const twi_graph_text *text) {
    twi_named_graph *loaded = text->loaded;
    const char *doubt = !loaded->names.text ? NULL
                        : text->is_legacy   ? "the text is not UTF-8, and is taken for Windows-1252"
                        : mixes_accents(&loaded->names)
                            ? "some accents are part of their letters and some follow them, so "
                              "names that look alike may be different nodes"
                            : NULL;
    const size_t used = strlen(loaded->warning);
    if (doubt)
        snprintf(loaded->warning + used, sizeof loaded->warning - used, "%s%s", used ? "; " : "",
                 doubt);
}

bool twi_read_graph_text(twi_graph_text *text) {
    bool ok = twi_reader_rest(text->reader, &text->all, &text->is_legacy) &&
              twi_find_layout(text, false) &&
              (text->is_matrix ? twi_find_layout(text, true) && twi_read_adjacency(text)
                               : twi_read_edge_list(text));
    if (ok)
        warn_of_spellings(text);
    twi_reader_release(text->reader);
    const int32_t *tails = (const int32_t *)text->ends.lows;
    const int64_t edges = text->ends.count / 2;
    ok = ok && succeeded(text, tw_graph_from_edges(text->context, text->loaded->names.count, edges,
                                                   tails, tails + edges, &text->loaded->graph));
    free_ends(text);
    return ok;
}
