/* A command is one file, commands/<name>.c, that defines `const cli_command <name>_command`.
 * Parsing, --help, shell completion and the man page all come from that description. */
#pragma once

#include "base/buffer.h"

typedef enum cli_exit {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_PARTIAL = 3,
    EXIT_REGRESSION = 4,
} cli_exit;

enum { CLI_MAX_OPTIONS = 32, CLI_ANY_COUNT = -1 };

typedef struct cli_option {
    const char *name; /* Without dashes. "-" and "_" are the same on the command line. */
    const char
        *value; /* NULL for a switch; "DIR"; or the choices, "text|json", which are checked. */
    const char *help;
    char letter;
} cli_option;

typedef struct cli_command cli_command;

typedef struct cli_given {
    const cli_option *option;
    const char *value;
} cli_given;

typedef struct cli_call {
    const cli_command *command;
    char **operands; /* Ends with NULL. */
    int operand_count;
    cli_given *given; /* In order, repeats included. */
    int given_count;
} cli_call;

/* Sections of the help, in order. */
typedef enum cli_group { CLI_RECORD, CLI_READ, CLI_MANAGE, CLI_CLOUD, CLI_HIDDEN } cli_group;

struct cli_command {
    const char *name;
    cli_group group;
    const char *summary;
    const char *usage;       /* What follows the name. */
    const char *description; /* May be NULL. */
    const char *example;     /* One command a line. */
    cli_option options[CLI_MAX_OPTIONS];
    int min_operands;
    int max_operands;
    bool runs_a_program; /* Options end at the first operand. */
    int (*run)(const cli_call *call);
};

/* Ends with NULL. */
extern const cli_command *const CLI_COMMANDS[];

/* The option's last value, or `fallback`. */
const char *cli_value(const cli_call *call, const char *name, const char *fallback);
bool cli_has(const cli_call *call, const char *name);
bool cli_wants_json(const cli_call *call);

/* These leave `*out` alone when the option is absent. On false, the usage error is printed. */
bool cli_int(const cli_call *call, const char *name, int64_t min, int64_t max, int64_t *out);
bool cli_duration_ns(const cli_call *call, const char *name, int64_t *out);

/* Each prints to stderr and returns the exit status. */
int cli_usage_error(const cli_call *call, const char *format, ...) PRINTF_LIKE(2);
int cli_fail(const stepscope_error *error);

/* Writes a result to stdout and releases it. Returns `status`, or EXIT_FAILED. */
int cli_print(buffer *result, int status);
