/* What the commands that read profiles share. */
#pragma once

#include "analysis/tool.h"
#include "cli/command.h"
#include "loader/loader.h"
#include "render/render.h"

/* clang-format off */
#define HOST_OPTION {"host", "NAME", "only this host"}
#define STEPS_OPTION {"steps", "FIRST:LAST", "only these steps, by number; either end may be left out"}
#define NO_CACHE_OPTION {"no-cache", NULL, "neither use nor fill the index cache"}
#define TABLE_OPTIONS \
    {"table", "NAME", "only this one of the tool's tables"}, \
    {"sort", "COLUMN", "largest first; -COLUMN for the other way"}, \
    {"filter", "TEXT", "only rows that contain this"}, \
    {"limit", "N", "at most this many rows (text shows 30; 0 shows all)"}, \
    {"wide", NULL, "do not shorten long names"}
/* clang-format on */

/* Reads whichever of those options the command has, and --tool. `which` is NULL without that.
 * On false, the usage error is printed. */
bool report_read_options(const cli_call *call, const tool **which, tool_options *out);

/* Loads with progress on a terminal, and prints the warnings and which capture was taken.
 * On false, the error is printed. Release `out` in either case. */
bool report_load(const cli_call *call, const char *path, loader_options options, profile *out);

/* The same, but a folder without a capture stands for its newest run, and `is_run` is then set. A
 * run has no events, and --steps is applied to it already. */
bool report_load_any(const cli_call *call, const char *path, loader_options options, profile *out,
                     bool *is_run);

/* Writes a command's description: `text` and then the names in TOOLS, wrapped for the help.
 * It allocates nothing, so that it can run before main(). */
void report_describe(char *out, size_t capacity, const char *text, bool summaries_only);

text_style report_text_style(const cli_call *call);
bool report_wants_csv(const cli_call *call);
void report_print_warnings(const profile *capture);

/* Prints one tool's tables, or the digest if `which` is NULL. Returns the exit status. */
int report_print(const cli_call *call, const profile *capture, const tool *which,
                 const tool_options *options);

/* A bad option is wrong usage, and anything else a failure. */
int report_fail(const cli_call *call, const stepscope_error *error);
