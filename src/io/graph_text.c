/* The memory of a graph text: its bytes, and its edges' ends. */
#include "io/graph_text.h"

#include <string.h>

#include "io/sparse.h"

static bool succeeded(const twi_graph_text *text, tw_status status) {
    return twi_succeeded(status, text->context, text->reader->name, text->reader->error);
}

static bool read_whole(twi_graph_text *text, twi_array *bytes) {
    enum { PADDING = 16 }; /* a line end, and zeros that digits are looked for in */
    twi_reader *reader = text->reader;
    int64_t room = reader->size_is_exact ? reader->most_bytes + 1 : 1 << 20, length = 0;
    int64_t capacity = room + PADDING;
    if (!succeeded(text, tw_allocate(text->context, (size_t)capacity, &bytes->data)))
        return false;
    for (int64_t got = room; got == room; length += got) {
        if (!twi_array_grow(bytes, &capacity, length + room + PADDING, INT64_MAX, reader->name,
                            reader->error))
            return false;
        got = twi_reader_bytes(reader, (char *)bytes->data + length, room);
    }
    char *content = bytes->data;
    memset(content + length, 0, PADDING);
    content[length] = '\n';
    text->all = (twi_span){content, content + length + 1};
    return !reader->failed;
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
           TWI_RAISE(text->reader->error, TWI_NO_MEMORY, "%s: not enough memory for the names",
                     text->reader->name);
}

bool twi_read_graph_text(twi_graph_text *text) {
    twi_array bytes = {0};
    bool ok = read_whole(text, &bytes) && twi_find_layout(text, false) &&
              (text->is_matrix ? twi_find_layout(text, true) && twi_read_adjacency(text)
                               : twi_read_edge_list(text));
    twi_array_free(&bytes);
    const int32_t *tails = (const int32_t *)text->ends.lows;
    const int64_t edges = text->ends.count / 2;
    ok = ok && succeeded(text, tw_graph_from_edges(text->context, text->loaded->names.count, edges,
                                                   tails, tails + edges, &text->loaded->graph));
    free_ends(text);
    return ok;
}
