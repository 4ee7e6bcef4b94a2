/* Tells a file's format from its content. */
#include <inttypes.h>
#include <string.h>

#include "core/numbers.h"
#include "io/formats/bare_numbers.h"
#include "io/formats/formats.h"
#include "io/formats/signatures.h"
#include "io/text/complex_numerals.h"

enum { SNIFF_BYTES = 1 << 16 };

const char *twi_format_name(twi_format format) {
    static const char *const NAMES[] = {[TWI_NPY] = "npy",
                                        [TWI_BATCH_TEXT] = "batch text",
                                        [TWI_MATRIX_MARKET] = "Matrix Market",
                                        [TWI_CSV] = "CSV",
                                        [TWI_TSV] = "TSV",
                                        [TWI_BLOCKS] = "block binary",
                                        [TWI_NPZ] = "npz",
                                        [TWI_SPARSE_NPZ] = "sparse npz",
                                        [TWI_OCTAVE] = "Octave",
                                        [TWI_SPARSE_OCTAVE] = "sparse Octave",
                                        [TWI_EDGES] = "edge list",
                                        [TWI_DIMACS] = "DIMACS",
                                        [TWI_METIS] = "METIS",
                                        [TWI_ADJACENCY_LIST] = "adjacency list"};
    return NAMES[format];
}

twi_format twi_format_of_name(const char *path) {
    static const char *const EXTENSIONS[] = {
        [TWI_NPY] = ".npy", [TWI_BATCH_TEXT] = ".txt", [TWI_MATRIX_MARKET] = ".mtx",
        [TWI_CSV] = ".csv", [TWI_TSV] = ".tsv",        [TWI_BLOCKS] = ".blk"};
    for (int format = TWI_NPY; format < TWI_COUNT_OF(EXTENSIONS); ++format)
        if (twi_has_extension(path, EXTENSIONS[format]))
            return (twi_format)format;
    return TWI_NO_FORMAT;
}

static bool reject_foreign(twi_reader *reader, const char *what, bool is_text) {
    return TWI_REJECT(reader, "%s: this is %s, which tilework does not read; %s",
                      is_text ? "line 1" : "byte 0", what,
                      is_text ? "convert it to an edge list or to Matrix Market"
                              : "save the array alone, as .npy or .csv, plain or gzipped");
}

/* Block binary of one size has the same first bytes, but is unlikely to have a name after them. */
static bool is_zip(twi_span start) {
    enum { NAME_LENGTH = 26, NAME = 30 };
    return twi_span_starts(start, "PK\3\4") && twi_span_length(start) > NAME &&
           start.begin[NAME_LENGTH] != 0 && (unsigned char)start.begin[NAME] >= ' ';
}

static bool seems_graph(twi_span text, const char *path, bool is_whole) {
    return twi_is_named_metis(path) || twi_seems_edges(twi_span_trim(text), is_whole) ||
           (is_whole && twi_is_metis(text, path));
}

bool twi_recognise(twi_reader *reader, const char *path, twi_expected expected,
                   twi_format *format) {
    const twi_input *input = &reader->input;
    twi_span text = twi_reader_peek(reader, SNIFF_BYTES);
    const twi_format named = twi_format_of_name(path);
    *format = TWI_NPY;
    if (twi_span_starts(text, TWI_NPY_MAGIC))
        return true;
    *format = TWI_BLOCKS;
    if ((named == TWI_BLOCKS && twi_span_find(text, '\0')) ||
        (input->size_is_exact && twi_is_block_binary(text, input->most_bytes)) ||
        (twi_is_block_binary(text, -1) && !is_zip(text)))
        return true;
    *format = TWI_NPZ;
    if (is_zip(text))
        return true;
    if (twi_foreign_binary(text))
        return reject_foreign(reader, twi_foreign_binary(text), false);
    twi_reader_expect_text(reader);
    text = twi_reader_peek(reader, SNIFF_BYTES);
    const bool is_whole = twi_span_length(text) < SNIFF_BYTES;
    text.end = text.begin + twi_min(twi_span_length(text), SNIFF_BYTES);
    const char *zero = twi_span_find(text, '\0');
    if (zero)
        return TWI_REJECT(reader,
                          "byte %d: with a zero there, the file is neither text nor a .npy array, "
                          "and as block binary its header is truncated or damaged",
                          (int)(zero - text.begin));
    if (twi_foreign_text(text))
        return reject_foreign(reader, twi_foreign_text(text), true);
    *format = twi_signed_text(text);
    if (*format && *format != TWI_OCTAVE && expected == TWI_AN_ARRAY)
        return TWI_REJECT(reader,
                          "this is a graph (%s), and no array; it is for scc and closure, or in "
                          "Python for kind=\"graph\"",
                          twi_format_name(*format));
    if (*format)
        return !input->failed;
    const bool is_graph =
        expected == TWI_A_GRAPH || (expected == TWI_ANYTHING && seems_graph(text, path, is_whole));
    const twi_span numeral =
        expected == TWI_A_GRAPH ? (twi_span){0} : twi_find_complex_row(text, is_graph);
    if (numeral.begin && !twi_span_starts(twi_span_trim(text), "%%"))
        return TWI_REJECT(reader, "line %" PRId64 ": '%s' is " TWI_COMPLEX_IN_TEXT,
                          twi_line_of(text, numeral.begin), twi_span_excerpt(numeral).text);
    text = twi_span_trim(text);
    const bool may_be_edges = expected == TWI_A_GRAPH && named != TWI_NPY &&
                              named != TWI_MATRIX_MARKET && named != TWI_BLOCKS;
    if (text.begin == text.end && is_whole && !may_be_edges)
        return TWI_REJECT(reader, "the file is empty");
    *format = (is_graph ? twi_guess_graph_text : twi_guess_array_text)(text, named);
    return !input->failed;
}
