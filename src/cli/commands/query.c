#include "query/query.h"
#include "base/log.h"
#include "base/memory_room.h"
#include "cli/report_common.h"
#include "query/output.h"
#include "render/digest.h"

#include <unistd.h>

enum { TEXT_ROWS = 1000, TEXT_WIDTH = 100 };

static stepscope_status write_result(const cli_call *call, const profile *capture,
                                     const query_result *result, buffer *out,
                                     stepscope_error *error)
{
    if (cli_wants_json(call)) {
        json_writer json = {out};
        json_begin_object(&json, NULL);
        query_write_json(&json, result);
        render_warnings_json(&json, capture);
        json_end_object(&json);
        buffer_append_char(out, '\n');
        return STEPSCOPE_OK;
    }
    for (name_id i = 1; i < names_count(&result->notes); i++) {
        log_line("%s%s", names_text(&result->notes, i),
                 i == 1 && result->is_cut ? " --limit 0 prints them all." : "");
    }
    if (report_wants_csv(call)) {
        return query_write_csv(out, result, error);
    }
    query_write_text(out, result, cli_has(call, "wide") ? 0 : TEXT_WIDTH);
    return STEPSCOPE_OK;
}

static int print_result(const cli_call *call, const profile *capture, query_limits limits)
{
    query_result result;
    buffer out = {0};
    stepscope_error error;
    stepscope_status status = query_run(capture, call->operands[1], limits, &result, &error);
    status = status == STEPSCOPE_OK ? write_result(call, capture, &result, &out, &error) : status;
    query_result_release(&result);
    if (profile_check_files(capture, &error) != STEPSCOPE_OK || status != STEPSCOPE_OK) {
        buffer_release(&out);
        return report_fail(call, &error);
    }
    return cli_print(&out, capture->is_partial ? EXIT_PARTIAL : EXIT_DONE);
}

static int run(const cli_call *call)
{
    query_limits limits = {.memory_bytes = (int64_t)(memory_room_of("", getpid()) / 4 * 3)};
    int64_t rows = cli_wants_json(call) || report_wants_csv(call) ? 0 : TEXT_ROWS;
    if (!cli_int(call, "limit", 0, INT64_MAX, &rows) ||
        !cli_duration_ns(call, "timeout", &limits.time_ns)) {
        return EXIT_USAGE;
    }
    limits.rows = (size_t)rows;
    profile capture;
    bool is_run = false;
    loader_options wanted = {.with_events = true};
    int status = report_load_any(call, call->operands[0], wanted, &capture, &is_run)
                     ? print_result(call, &capture, limits)
                     : EXIT_FAILED;
    profile_release(&capture);
    return status;
}

const cli_command query_command = {
    .name = "query",
    .group = CLI_READ,
    .summary = "Ask a profile anything, in SQL",
    .usage = "PATH SQL [--format text|json|csv]",
    .description =
        "SQL is one SELECT, in SQLite's dialect. The tables are events, instants, kernels,\n"
        "copies, samples, steps, collectives and readings, and those of report's tools.\n"
        "The table called tables lists them all, with their columns. arg(id, 'name') gives\n"
        "an event's argument. Times are microseconds.",
    .example = "stepscope query logs 'SELECT * FROM tables' --wide\n"
               "stepscope query logs 'SELECT name, sum(self_us) FROM events GROUP BY name'",
    .options = {{"format", "text|json|csv", "how to print it"},
                {"limit", "N", "at most this many rows (text shows 1000; 0 shows all)"},
                {"timeout", "DURATION", "stop a query that takes longer"},
                {"wide", NULL, "do not shorten long text"},
                NO_CACHE_OPTION},
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
