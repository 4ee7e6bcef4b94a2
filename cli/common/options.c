#include "cli/common/options.h"

#include <complex.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/common/cli.h"
#include "cli/common/suggest.h"
#include "io/number.h"
#include "io/text/complex_numerals.h"
#include "sparse/bsr.h"

/* getopt_long's codes for options without a letter start above every character. */
enum { FIRST_CODE = 256, VERSION_CODE = FIRST_CODE + OPTION_COUNT };

static int code_of(option_id id) {
    return OPTION_SPECS[id].letter ? OPTION_SPECS[id].letter : FIRST_CODE + (int)id;
}

int choice_index(const char *choices, const char *text) {
    for (int index = 0;; ++index) {
        const size_t length = strcspn(choices, "|");
        if (strlen(text) == length && strncmp(choices, text, length) == 0)
            return index;
        if (!choices[length])
            return -1;
        choices += length + 1;
    }
}

int size_asked(const options *given, int64_t fallback, int64_t *n) {
    const char *text = given->text[OPTION_SIZE];
    *n = fallback;
    if (text &&
        (twi_parse_integer((twi_span){text, text + strlen(text)}, n) != TWI_NUMBER || *n < 0))
        return fail(EXIT_BAD_INPUT, "-n must be a whole number that is not negative, not '%s'",
                    text);
    return EXIT_DONE;
}

int share_asked(const options *given, double *share) {
    CLI_TRY(real_asked(given, OPTION_SHARE, 0.01, share));
    return *share >= 0 && *share <= 1
               ? EXIT_DONE
               : fail(EXIT_BAD_INPUT, "--share must be a number from 0 to 1, not '%s'",
                      given->text[OPTION_SHARE]);
}

int real_asked(const options *given, option_id id, double fallback, double *value) {
    const char *text = given->text[id];
    *value = fallback;
    if (text && (twi_parse_real((twi_span){text, text + strlen(text)}, sizeof *value, value) !=
                     TWI_NUMBER ||
                 !isfinite(*value)))
        return fail(EXIT_BAD_INPUT, "--%s must be a finite number, not '%s'", OPTION_SPECS[id].name,
                    text);
    return EXIT_DONE;
}

int scalar_asked(const options *given, option_id id, double fallback, twi_complex *value) {
    const char *text = given->text[id];
    double real;
    if (text && twi_parse_complex((twi_span){text, text + strlen(text)}, value) &&
        isfinite(creal(*value)) && isfinite(cimag(*value)))
        return EXIT_DONE;
    CLI_TRY(real_asked(given, id, fallback, &real));
    *value = real;
    return EXIT_DONE;
}

int check_type_asked(const options *given, const char *name, twi_type input) {
    return input.kind == 'c' && type_asked(given, input).kind != 'c'
               ? fail(EXIT_BAD_INPUT,
                      "%s is complex, and --dtype %s would drop its imaginary part; choose c64 or "
                      "c128",
                      name, given->text[OPTION_DTYPE])
               : EXIT_DONE;
}

int check_sparse_type_asked(const options *given) {
    return twi_type_of(dtype_asked(given)).kind == 'c'
               ? fail(EXIT_BAD_INPUT, "--dtype %s: " TWI_NO_COMPLEX_SPARSE,
                      given->text[OPTION_DTYPE])
               : EXIT_DONE;
}

static int print_help(const command *chosen) {
    enum { HELP_COLUMN = 32 };
    printf("usage: tilework %s %s[options]\n\n%s.\n%s\n%s", chosen->name, chosen->operands,
           chosen->summary, chosen->details, *chosen->accepts ? "\noptions:\n" : "");
    for (const option_id *id = chosen->accepts; *id; ++id) {
        const option_spec *spec = &OPTION_SPECS[*id];
        const int width = (spec->letter ? printf("  -%c, ", spec->letter) : printf("      "));
        const int used =
            width + printf("--%s %s", spec->name, spec->argument ? spec->argument : "");
        const bool fits = used <= HELP_COLUMN;
        printf("%s%*s %s\n", fits ? "" : "\n", HELP_COLUMN - (fits ? used : 0), "", spec->help);
    }
    printf("\nexample:\n  %s\n", chosen->example);
    return EXIT_DONE;
}

static int take_option(option_id id, const char *text, options *given) {
    const option_spec *spec = &OPTION_SPECS[id];
    int64_t *value = &given->value[id];
    given->text[id] = text;
    if (spec->argument && !*text)
        return fail(EXIT_BAD_INPUT, "--%s needs a value", spec->name);
    if (spec->argument && spec->is_choice) {
        *value = choice_index(spec->argument, text);
        if (*value < 0)
            return fail(EXIT_BAD_INPUT, "--%s must be %s, not '%s'%s", spec->name, spec->argument,
                        text, nearest_of(text, spec->argument).text);
    }
    if (spec->most &&
        (twi_parse_integer((twi_span){text, text + strlen(text)}, value) != TWI_NUMBER ||
         *value < spec->least || *value > spec->most))
        return fail(EXIT_BAD_INPUT,
                    "--%s must be a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                    spec->name, spec->least, spec->most, text);
    return EXIT_DONE;
}

static int refuse_option(const command *chosen, int letter, const char *word) {
    const char dashed[] = {'-', (char)letter, '\0'};
    suggestion best = suggestion_for(word + strspn(word, "-"));
    if (*word == '-' && best.length > 1) {
        consider(&best, "--", "help|version");
        for (const option_id *id = chosen->accepts; *id; ++id)
            consider(&best, "--", OPTION_SPECS[*id].name);
    }
    if (best.distance == 0 && word[1] == '-' && strchr(word, '='))
        return fail(EXIT_BAD_INPUT, "%.*s takes no value", (int)strcspn(word, "="), word);
    if (*best.text)
        return fail(EXIT_BAD_INPUT, "%s has no option %s%s", chosen->name, word, best.text);
    return fail(EXIT_BAD_INPUT, "%s has no option %s; see tilework %s --help", chosen->name,
                letter ? dashed : word, chosen->name);
}

static bool takes(const command *chosen, option_id wanted) {
    const option_id *id = chosen->accepts;
    while (*id && *id != wanted)
        ++id;
    return *id;
}

/* A bar would get in the way of results, or of typing, on the same terminal. */
static bool has_room_for_bar(const command *chosen, const options *given) {
    const char *terminal = getenv("TERM");
    bool prints =
        takes(chosen, OPTION_OUTPUT) && !has(given, OPTION_OUTPUT) && writes_result(given);
    for (int id = 0; id < OPTION_COUNT; ++id)
        prints |= is_standard_stream(given->text[id]);
    prints |= is_standard_stream(given->operands[1]);
    const bool is_typed = is_standard_stream(given->operands[0]) && isatty(STDIN_FILENO);
    return isatty(STDERR_FILENO) && !chosen->prints_as_it_goes && !is_typed &&
           !(prints && isatty(STDOUT_FILENO)) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static void pass_on(const char *name, const char *text) { complain("%s: %s", name, text); }

static void warn(twi_client *client, const char *name, const char *text) {
    (void)client;
    complain("warning: %s: %s", name, text);
}

static int run_with_files(const command *chosen, options given) {
    twi_client files = {.threads = (int)value_or(&given, OPTION_THREADS, 0),
                        .digits = (int)value_or(&given, OPTION_DIGITS, TWI_SHORTEST),
                        .note = pass_on,
                        .warn = warn};
    given.files = &files;
    if (has_room_for_bar(chosen, &given))
        start_progress(&files);
    const int exit_status = chosen->run(&given);
    end_progress();
    return exit_status;
}

static int next_among(const command *chosen, bool with_later, int argc, char **argv) {
    struct option table[OPTION_COUNT + 3] = {{"help", no_argument, NULL, 'h'},
                                             {"version", no_argument, NULL, VERSION_CODE}};
    int rows = 2;
    for (const option_id *id = chosen->accepts; *id; ++id)
        if (with_later || !OPTION_SPECS[*id].is_later)
            table[rows++] = (struct option){
                OPTION_SPECS[*id].name,
                OPTION_SPECS[*id].argument ? required_argument : no_argument, NULL, code_of(*id)};
    return getopt_long(argc, argv, ":ho:n:", table, NULL);
}

/* An ambiguous abbreviation is read again, without the later options. */
static int next_option(const command *chosen, int argc, char **argv) {
    const int code = next_among(chosen, true, argc, argv);
    if (code != '?' || optopt)
        return code;
    --optind;
    return next_among(chosen, false, argc, argv);
}

int run_command(const command *chosen, int argc, char **argv) {
    options given = {0};
    for (int code; (code = next_option(chosen, argc, argv)) != -1;) {
        if (code == 'h')
            return print_help(chosen);
        if (code == VERSION_CODE)
            return print_version();
        if (code == ':')
            return fail(EXIT_BAD_INPUT, "%s needs a value", argv[optind - 1]);
        const option_id *id = chosen->accepts;
        while (*id && code_of(*id) != code)
            ++id;
        if (!*id) {
            const int letter = code != '?' ? code : optopt < FIRST_CODE ? optopt : 0;
            /* Within a word of several letters, getopt has not moved on yet. */
            const bool is_within = letter && code == '?' && optind < argc &&
                                   argv[optind][0] == '-' && argv[optind][1] == letter;
            return refuse_option(chosen, letter, argv[optind - !is_within]);
        }
        CLI_TRY(take_option(*id, optarg ? optarg : "", &given));
    }

    const int count = argc - optind;
    if (count < chosen->fewest_operands || count > chosen->most_operands)
        return fail(EXIT_BAD_INPUT, "too %s arguments; usage: tilework %s %s[options]",
                    count > chosen->most_operands ? "many" : "few", chosen->name, chosen->operands);
    for (int i = 0; i < count; ++i)
        given.operands[i] = argv[optind + i];
    return run_with_files(chosen, given);
}
