#include "io/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "core/numbers.h"

enum {
    BUFFER_BYTES = 1 << 18,
    LONGEST_LINE = 1 << 28,
    LARGEST_READ = 1 << 30, /* gzread counts in int */
    GZIP_MOST_RATIO = 1032
};

static void fail(twi_reader *reader, twi_fault fault, const char *cause) {
    twi_error_set(reader->error, fault, "%s: %s", reader->name, cause);
    reader->failed = reader->exhausted = true;
}

bool twi_reader_open(twi_reader *reader, const char *path, twi_plain_test *is_plain,
                     twi_error *error) {
    const bool piped = strcmp(path, "-") == 0;
    *reader = (twi_reader){.name = piped ? "standard input" : path,
                           .error = error,
                           .most_bytes = INT64_MAX,
                           .capacity = BUFFER_BYTES,
                           .next_line = 1};
    const int descriptor = piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        fail(reader, TWI_UNREADABLE, strerror(errno));
        return false;
    }
    reader->descriptor = descriptor;
    reader->at = reader->end = reader->buffer = malloc(BUFFER_BYTES);
    struct stat status;
    const int64_t size =
        fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
    const ssize_t seen = reader->buffer && size > 0 ? pread(descriptor, reader->buffer, 64, 0) : 0;
    const bool direct =
        seen > 0 && is_plain((twi_span){reader->buffer, reader->buffer + seen}, size);
    reader->file = reader->buffer && !direct ? gzdopen(descriptor, "rb") : NULL;
    if (!reader->file && !direct) {
        fail(reader, TWI_NO_MEMORY, "not enough memory");
        twi_reader_close(reader);
        return false;
    }
    if (reader->file)
        gzbuffer(reader->file, BUFFER_BYTES / 4);
    if (size > 0) {
        reader->size_is_exact = direct || gzdirect(reader->file);
        reader->most_bytes = twi_product(size, reader->size_is_exact ? 1 : GZIP_MOST_RATIO);
    }
    return true;
}

void twi_reader_close(twi_reader *reader) {
    if (reader->file)
        gzclose(reader->file);
    else
        close(reader->descriptor);
    free(reader->buffer);
}

static int64_t read_file(twi_reader *reader, char *to, int64_t bytes) {
    int64_t total = 0;
    while (total < bytes && !reader->exhausted) {
        const unsigned piece = (unsigned)twi_min(bytes - total, LARGEST_READ);
        const ssize_t got = reader->file ? gzread(reader->file, to + total, piece)
                                         : read(reader->descriptor, to + total, piece);
        if (got > 0) {
            total += got;
            continue;
        }
        reader->exhausted = true;
        int code = got < 0 ? Z_ERRNO : Z_OK;
        if (reader->file)
            gzerror(reader->file, &code);
        if (code == Z_ERRNO)
            fail(reader, TWI_UNREADABLE, strerror(errno));
        else if (code == Z_MEM_ERROR)
            fail(reader, TWI_NO_MEMORY, "not enough memory");
        else if (code != Z_OK)
            fail(reader, TWI_BAD_INPUT,
                 code == Z_BUF_ERROR ? "the gzip data is truncated" : "the gzip data is damaged");
    }
    return total;
}

/* Reads more after the unconsumed bytes, which move to the front. False if there is no more. */
static bool refill(twi_reader *reader) {
    if (reader->exhausted)
        return false;
    const size_t kept = (size_t)(reader->end - reader->at);
    memmove(reader->buffer, reader->at, kept);
    if (kept == reader->capacity) {
        char *grown = kept < LONGEST_LINE ? realloc(reader->buffer, 2 * kept) : NULL;
        if (!grown) {
            fail(reader, kept < LONGEST_LINE ? TWI_NO_MEMORY : TWI_BAD_INPUT,
                 kept < LONGEST_LINE ? "not enough memory" : "a line is longer than 256 MiB");
            return false;
        }
        reader->buffer = grown;
        reader->capacity *= 2;
    }
    const int64_t got =
        read_file(reader, reader->buffer + kept, (int64_t)(reader->capacity - kept));
    reader->at = reader->buffer;
    reader->end = reader->buffer + kept + got;
    return got > 0;
}

twi_span twi_reader_peek(twi_reader *reader, size_t bytes) {
    while ((size_t)(reader->end - reader->at) < bytes && refill(reader)) {
    }
    return (twi_span){reader->at, reader->end};
}

int64_t twi_reader_bytes(twi_reader *reader, void *to, int64_t bytes) {
    const int64_t buffered = twi_min(bytes, reader->end - reader->at);
    memcpy(to, reader->at, (size_t)buffered);
    reader->at += buffered;
    return buffered + read_file(reader, (char *)to + buffered, bytes - buffered);
}

/* Consumes one white-space character, or a CRLF. */
static void skip_space(twi_reader *reader) {
    const char c = *reader->at++;
    if (c == '\r' && (reader->at < reader->end || refill(reader)) && *reader->at == '\n')
        ++reader->at;
    reader->next_line += c == '\n' || c == '\r';
}

/* The length of the text before the next line end, or white space of any kind. */
static inline size_t measure(twi_reader *reader, bool stops_at_space) {
    size_t length = 0;
    do {
        for (const char *at = reader->at + length; at < reader->end; ++at, ++length)
            if (stops_at_space ? twi_is_space(*at) : *at == '\n' || *at == '\r')
                return length;
    } while (refill(reader));
    return length;
}

bool twi_reader_word(twi_reader *reader, twi_span *word) {
    while ((reader->at < reader->end || refill(reader)) && twi_is_space(*reader->at))
        skip_space(reader);
    const size_t length = measure(reader, true);
    *word = (twi_span){reader->at, reader->at + length};
    reader->at += length;
    if (length > 0)
        reader->line = reader->next_line;
    return length > 0 && !reader->failed;
}

bool twi_reader_line(twi_reader *reader, twi_span *line) {
    /* The last line's end was left, since skipping it could have moved the buffer. */
    if (reader->line == reader->next_line && (reader->at < reader->end || refill(reader)))
        skip_space(reader);
    if (reader->at == reader->end && !refill(reader))
        return false;
    const size_t length = measure(reader, false);
    *line = (twi_span){reader->at, reader->at + length};
    reader->at += length;
    reader->line = reader->next_line;
    return !reader->failed;
}

void twi_reader_blame(twi_reader *reader, const char *format, ...) {
    if (reader->failed)
        return;
    char cause[768];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (reader->line > 0)
        twi_error_set(reader->error, TWI_BAD_INPUT, "%s: line %" PRId64 ": %s", reader->name,
                      reader->line, cause);
    else
        twi_error_set(reader->error, TWI_BAD_INPUT, "%s: %s", reader->name, cause);
}

bool twi_reader_real(twi_reader *reader, twi_span word, int size, double *value) {
    const twi_parsed parsed = twi_parse_real(word, size, value);
    if (parsed == TWI_TOO_LARGE)
        return TWI_REJECT(reader, "%s is too large for f%d", twi_span_excerpt(word).text, 8 * size);
    return parsed == TWI_NUMBER ||
           TWI_REJECT(reader, "'%s' is not a number", twi_span_excerpt(word).text);
}

bool twi_reader_count(twi_reader *reader, twi_span word, const char *what, int64_t *value) {
    const twi_parsed parsed = twi_parse_integer(word, value);
    if (parsed == TWI_TOO_LARGE)
        return TWI_REJECT(reader, "%s, %s, is out of range", what, twi_span_excerpt(word).text);
    return (parsed == TWI_NUMBER && *value >= 0) ||
           TWI_REJECT(reader, "%s must be a whole number that is not negative, not '%s'", what,
                      twi_span_excerpt(word).text);
}

twi_span twi_span_trim(twi_span text) {
    while (text.begin < text.end && twi_is_space(*text.begin))
        ++text.begin;
    while (text.begin < text.end && twi_is_space(text.end[-1]))
        --text.end;
    return text;
}

bool twi_span_word(twi_span *text, twi_span *word) {
    *text = twi_span_trim(*text);
    word->begin = text->begin;
    while (text->begin < text->end && !twi_is_space(*text->begin))
        ++text->begin;
    word->end = text->begin;
    return word->end > word->begin;
}

const char *twi_span_find(twi_span text, char c) {
    return memchr(text.begin, c, (size_t)(text.end - text.begin));
}

bool twi_span_is(twi_span text, const char *word) {
    const size_t length = strlen(word);
    return (size_t)(text.end - text.begin) == length && strncasecmp(text.begin, word, length) == 0;
}

twi_excerpt twi_span_excerpt(twi_span text) {
    twi_excerpt excerpt = {{0}};
    const int64_t length = twi_min(text.end - text.begin, sizeof excerpt.text - 4);
    for (int64_t i = 0; i < length; ++i)
        excerpt.text[i] =
            (char)(text.begin[i] >= ' ' && text.begin[i] <= '~' ? text.begin[i] : '?');
    if (text.begin + length < text.end)
        memset(excerpt.text + length, '.', 3);
    return excerpt;
}
