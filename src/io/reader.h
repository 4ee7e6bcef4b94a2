/* Buffered reading of a file or standard input, gzipped or not, as bytes, words or lines. */
#ifndef TW_IO_READER_H
#define TW_IO_READER_H

#include "io/error.h"
#include "io/number.h"

typedef struct twi_reader {
    const char *name;
    twi_error *error;
    bool failed;        /* the error is set, and nothing more is read */
    int64_t line;       /* of the word or line returned last */
    int64_t most_bytes; /* a bound on the content, or INT64_MAX for a pipe */
    bool size_is_exact;

    int descriptor;
    struct gzFile_s *file; /* NULL where the descriptor is read directly */
    char *buffer, *at, *end;
    size_t capacity;
    int64_t next_line;
    bool exhausted;
} twi_reader;

/* Says from a file's first bytes and its size that it is not gzip, whatever they look like. */
typedef bool twi_plain_test(twi_span start, int64_t size);

/* "-" is standard input. */
bool twi_reader_open(twi_reader *reader, const char *path, twi_plain_test *is_plain,
                     twi_error *error);
void twi_reader_close(twi_reader *reader);

/* The next `bytes` or more, or all that is left, without consuming them. */
twi_span twi_reader_peek(twi_reader *reader, size_t bytes);

/* Returns how many bytes were read, which is fewer only at the end or on failure. */
int64_t twi_reader_bytes(twi_reader *reader, void *to, int64_t bytes);

/* These are false at the end or on failure. A span lasts until the next read. Lines end with LF,
 * CRLF or CR. */
bool twi_reader_word(twi_reader *reader, twi_span *word);
bool twi_reader_line(twi_reader *reader, twi_span *line);

/* Blames the current line, unless reading itself has failed and so is the real cause. */
void twi_reader_blame(twi_reader *reader, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
#define TWI_REJECT(...) (twi_reader_blame(__VA_ARGS__), false)

/* Parse a word, or reject it with a message that says what it should have been. */
bool twi_reader_real(twi_reader *reader, twi_span word, int size, double *value);
bool twi_reader_count(twi_reader *reader, twi_span word, const char *what, int64_t *value);

static inline bool twi_is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/* Takes the first word off `text`; false if there is none. */
bool twi_span_word(twi_span *text, twi_span *word);
twi_span twi_span_trim(twi_span text);

/* The first `c` in the text, or NULL. */
const char *twi_span_find(twi_span text, char c);

/* Compares with a lower-case word, ignoring case. */
bool twi_span_is(twi_span text, const char *word);

/* The start of a span, safe to show in a message. */
typedef struct twi_excerpt {
    char text[48];
} twi_excerpt;
twi_excerpt twi_span_excerpt(twi_span text);

#endif
