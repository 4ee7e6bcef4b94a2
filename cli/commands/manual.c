/* The man page, written from the commands' own tables. */
#include <stdio.h>

#include "cli/commands/commands.h"

/* `font` is R, B or I. Each line starts with an escape, so none is taken for a request. */
static void print_text(char font, const char *text) {
    printf("\\f%c", font);
    for (; *text; ++text)
        if (*text == '-' || *text == '\\')
            fputs(*text == '-' ? "\\-" : "\\e", stdout);
        else if (*text == '\'' || *text == '^')
            fputs(*text == '^' ? "\\(ha" : "\\(aq", stdout);
        else
            printf("%c%s", *text, *text == '\n' ? "\\&" : *text == '|' ? "\\:" : "");
    fputs("\\fR", stdout);
}

static void print_line(const char *before, char font, const char *text) {
    fputs(before, stdout);
    print_text(font, text);
    putchar('\n');
}

static void print_option(const option_spec *spec) {
    puts(".TP");
    if (spec->letter)
        printf("\\fB\\-%c\\fR, ", spec->letter);
    fputs("\\fB\\-\\-", stdout);
    print_text('B', spec->name);
    if (spec->argument) {
        putchar(' ');
        print_text('I', spec->argument);
    }
    print_line("\n", 'R', spec->help);
}

static void print_command(const command *chosen) {
    printf(".SS %s\n\\fBtilework %s ", chosen->name, chosen->name);
    print_text('I', chosen->operands);
    printf("%s\n.PP\n", *chosen->accepts ? "[\\fIoptions\\fR]" : "");
    print_text('R', chosen->summary);
    print_line(".\n", 'R', chosen->details);
    for (const option_id *id = chosen->accepts; *id; ++id)
        print_option(&OPTION_SPECS[*id]);
    print_line(".PP\nExample:\n", 'B', chosen->example);
}

static void print_entries(const char *section, const char *const (*entries)[2]) {
    printf(".SH \"%s\"\n", section);
    for (; **entries; ++entries) {
        print_line(".TP\n", 'B', (*entries)[0]);
        print_line("", 'R', (*entries)[1]);
    }
}

static int run(const options *given) {
    static const char *const STATUSES[][2] = {
        {"0", "Done."},
        {"1", "Some matrices failed. They are NaN, and the others are right and written."},
        {"2", "Bad usage or input."},
        {"3", "No such device, not enough memory, or a failed write."},
        {NULL}};
    static const char *const VARIABLES[][2] = {
        {"TILEWORK_DEVICE", "The default of --device."},
        {"TILEWORK_ISA", "avx2 or portable caps the CPU's instruction set."},
        {"OMP_NUM_THREADS", "The default of --threads."},
        {NULL}};
    (void)given;
    printf(".TH TILEWORK 1 \"\" \"tilework %s\"\n.nh\n.ad l\n", tw_version());
    puts(".SH NAME\ntilework \\- batched factorizations, matrix products and graph reachability\n"
         ".SH SYNOPSIS\n\\fBtilework\\fR \\fIcommand\\fR [\\fIarguments\\fR] [\\fIoptions\\fR]");
    print_line(".SH DESCRIPTION\n", 'R',
               "tilework works on files, on the CPU or an NVIDIA GPU. It reads .npy, .npz,\n"
               "batch text, CSV, Matrix Market, Octave's text, block binary, edge and adjacency\n"
               "lists, DIMACS and METIS, which it knows by their content,\n"
               "gzipped or not. An output's format follows its extension. Without -o the result\n"
               "goes to standard output as text, and - names standard input or output. An output\n"
               "file appears whole or not at all. Every command takes --help and --version.\n"
               "Complex numbers are read from .npy, .npz and Matrix Market, written to .npy and\n"
               "Matrix Market, and printed as 1+2j. Sparse products are real.");
    puts(".SH COMMANDS");
    for (const command *const *each = COMMANDS; *each; ++each)
        print_command(*each);
    print_entries("EXIT STATUS", STATUSES);
    print_entries("ENVIRONMENT", VARIABLES);
    return EXIT_DONE;
}

const command MANUAL_COMMAND = {.name = "manual",
                                .operands = "",
                                .summary = "Print the man page",
                                .details = "It is in roff; read it through man -l -.",
                                .example = "tilework manual",
                                .prints_as_it_goes = true,
                                .run = run};
