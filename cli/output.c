#include "output.h"

#include <unistd.h>

#include "cli.h"
#include "io/sparse_writer.h"

twi_format format_for(const char *path, twi_format usual) {
    if (path && twi_format_of_name(path) != TWI_NO_FORMAT)
        return twi_format_of_name(path);
    const bool needs_text = !path || (is_standard_stream(path) && isatty(STDOUT_FILENO));
    return (usual == TWI_NPY || usual == TWI_BLOCKS) && needs_text ? TWI_TSV : usual;
}

twi_format sparse_format_for(const char *path, twi_format usual, const tw_bsr *sizes) {
    const twi_format format = format_for(path, usual);
    const bool is_named = path && twi_format_of_name(path) != TWI_NO_FORMAT;
    twi_error ignored;
    return is_named || twi_format_holds_sparse(format, sizes, "", &ignored) ? format : TWI_TSV;
}

int plan_output(const char *path, twi_format usual, const twi_array *array, output *planned) {
    *planned = (output){path, array, format_for(path, usual)};
    twi_error error;
    if (twi_format_holds(planned->format, array, path ? path : "-", &error))
        return EXIT_DONE;
    planned->format = TWI_TSV;
    return path && twi_format_of_name(path) != TWI_NO_FORMAT ? fail_with(&error) : EXIT_DONE;
}

int write_outputs(const output *outputs, int count, const options *given) {
    twi_writer writers[MOST_OUTPUTS];
    twi_error error;
    bool ok = true;
    int opened = 0;
    for (; ok && opened < count; ++opened)
        ok = twi_writer_open(&writers[opened], outputs[opened].path ? outputs[opened].path : "-",
                             &error);
    for (int i = 0; ok && i < count; ++i)
        for (int j = 0; ok && j < i; ++j)
            if (twi_writers_collide(&writers[j], &writers[i]))
                ok = TWI_RAISE(&error, TWI_BAD_INPUT, "two outputs both name %s", writers[j].name);
    for (int i = 0; ok && i < count; ++i) {
        twi_write(&writers[i], outputs[i].format, outputs[i].array,
                  (int)value_or(given, OPTION_DIGITS, -1));
        ok = twi_writer_finish(&writers[i]);
    }
    for (int i = 0; ok && i < count; ++i)
        ok = twi_writer_commit(&writers[i]);
    for (int i = 0; i < opened; ++i)
        twi_writer_close(&writers[i]);
    return ok ? EXIT_DONE : fail_with(&error);
}

int write_sparse(const char *path, twi_format usual, const tw_sparse *matrix,
                 const options *given) {
    const tw_bsr sizes = tw_sparse_arrays(matrix);
    twi_error error;
    return twi_save_sparse(path ? path : "-", sparse_format_for(path, usual, &sizes), matrix,
                           (int)value_or(given, OPTION_DIGITS, -1), &error)
               ? EXIT_DONE
               : fail_with(&error);
}
