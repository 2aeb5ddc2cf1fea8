#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/report_common.h"
#include "history/review.h"
#include "loader/manifest.h"
#include "render/render.h"

/* Beyond this, a capture is only opened when --tools asks for it. */
enum { QUICK_BYTES = 8 << 20, QUICK_BYTES_IN_ALL = 64 << 20, NAMED_HOSTS = 3 };
enum { REMOTE_RUNS_OPENED = 5 };

typedef struct listed_capture {
    const logdir_capture *capture;
    host_names hosts;
    profile details; /* The trigger, and if `knows_tools` the hosts' summaries. */
    bool knows_tools;
    char time[32];
} listed_capture;

static void write_time(char out[32], int64_t unix_ns)
{
    time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
    struct tm local;
    if (localtime_r(&seconds, &local) != NULL) {
        strftime(out, 32, "%Y-%m-%d %H:%M:%S", &local);
    }
}

static table *add_runs(const run_folders *runs, table_set *out)
{
    static const table_column COLUMNS[] = {
        {"run", UNIT_TEXT},    {"name", UNIT_TEXT},   {"state", UNIT_TEXT},     {"time", UNIT_TEXT},
        {"bytes", UNIT_BYTES}, {"steps", UNIT_COUNT}, {"seconds", UNIT_NUMBER}, {NULL}};
    table *rows = table_set_add(out, "runs", "Runs, newest first", COLUMNS);
    uint64_t opened_bytes = 0;
    for (size_t i = 0; i < runs->count; i++) {
        const run_folder *folder = &runs->items[i];
        run_review review = {0};
        bool opens = opened_bytes <= QUICK_BYTES_IN_ALL &&
                     (i < REMOTE_RUNS_OPENED || !store_is_remote(folder->path));
        bool is_read = opens && run_review_read(folder, &review, NULL) == STEPSCOPE_OK;
        opened_bytes += folder->size;
        char time[32] = "";
        write_time(time, is_read ? review.account.time.start_ns : folder->modified_ns);
        table_add(rows, CELL_TEXT(folder->name[0] == '\0' ? "." : folder->name),
                  CELL_TEXT(run_fact_value(&review.run, "name")),
                  CELL_TEXT(is_read ? run_state_name(review.state)
                            : opens ? "damaged"
                                    : ""),
                  CELL_TEXT(time), CELL(folder->size),
                  is_read ? CELL(review.account.steps) : CELL_NONE,
                  is_read ? CELL(round((double)stretch_ns(review.account.time) / NS_PER_MS) / 1e3)
                          : CELL_NONE);
        run_review_release(&review);
    }
    return rows;
}

static stepscope_status describe(listed_capture *listed, bool opens, stepscope_error *error)
{
    const logdir_capture *capture = listed->capture;
    write_time(listed->time, capture->time_unix_ns);
    listed->knows_tools = opens;
    if (!opens ||
        loader_load(capture, &(loader_options){0}, &listed->details, error) != STEPSCOPE_OK) {
        profile_release(&listed->details);
        manifest found = manifest_read(capture);
        manifest_apply(&found, capture, &listed->details);
        manifest_release(&found);
    }
    return listed->details.failed ? error_no_memory(error)
                                  : loader_list_hosts(capture, &listed->hosts, error);
}

static void write_json(json_writer *json, const listed_capture *listed)
{
    const logdir_capture *capture = listed->capture;
    json_begin_object(json, NULL);
    json_write_text(json, "run", capture->run);
    json_write_text(json, "name", listed->details.name);
    json_write_text(json, "path", capture->folder);
    json_write_text(json, "time", listed->time);
    json_write_int(json, "time_unix_ms", capture->time_unix_ns / NS_PER_MS);
    json_write_int(json, "bytes", (int64_t)capture->size);
    json_write_text(json, "trigger", listed->details.trigger.kind);
    json_write_text(json, "reason", listed->details.trigger.reason);
    json_write_text(json, "failure", profile_failure(&listed->details));
    json_begin_array(json, "hosts");
    for (size_t i = 0; i < listed->hosts.count; i++) {
        json_write_text(json, NULL, listed->hosts.items[i]);
    }
    json_end_array(json);
    if (listed->knows_tools) {
        json_begin_array(json, "tools");
        for (const tool *which = TOOLS; which->name != NULL; which++) {
            if (tool_has_data(which, &listed->details)) {
                json_write_text(json, NULL, which->name);
            }
        }
        json_end_array(json);
    } else {
        json_write_text(json, "tools", NULL);
    }
    json_end_object(json);
}

static void add_row(table *rows, const listed_capture *listed, bool shows_tools)
{
    buffer hosts = {0};
    buffer trigger = {0};
    buffer tools = {0};
    for (size_t i = 0; i < MIN_OF(listed->hosts.count, NAMED_HOSTS); i++) {
        buffer_list_add(&hosts, ", ", span_of(listed->hosts.items[i]));
    }
    if (listed->hosts.count > NAMED_HOSTS) {
        buffer_printf(&hosts, " and %zu more", listed->hosts.count - NAMED_HOSTS);
    }
    const profile *details = &listed->details;
    if (details->trigger.kind != NULL) {
        buffer_printf(&trigger, "%s%s%s", details->trigger.kind,
                      details->trigger.reason[0] == '\0' ? "" : ": ", details->trigger.reason);
    }
    for (const tool *which = TOOLS; which->name != NULL && shows_tools; which++) {
        if (tool_has_data(which, details)) {
            buffer_list_add(&tools, " ", span_of(which->name));
        }
    }
    table_add(rows, CELL_TEXT(listed->capture->run), CELL_TEXT(details->name),
              CELL_TEXT(listed->time), CELL(listed->capture->size), CELL_SPAN(buffer_span(&hosts)),
              CELL_SPAN(buffer_span(&trigger)), CELL_SPAN(buffer_span(&tools)));
    buffer_release(&hosts);
    buffer_release(&trigger);
    buffer_release(&tools);
}

static stepscope_status list(const cli_call *call, const logdir_listing *captures,
                             const run_folders *runs, buffer *out, stepscope_error *error)
{
    static const table_column COLUMNS[] = {
        {"run", UNIT_TEXT},   {"name", UNIT_TEXT},    {"time", UNIT_TEXT},  {"size", UNIT_BYTES},
        {"hosts", UNIT_TEXT}, {"trigger", UNIT_TEXT}, {"tools", UNIT_TEXT}, {NULL}};
    table_set tables = {0};
    table *rows = table_set_add(&tables, "captures", "Captures, newest first", COLUMNS);
    json_writer json = {out};
    bool as_json = cli_wants_json(call);
    if (as_json) {
        json_begin_object(&json, NULL);
        json_write_text(&json, "logdir", call->operands[0]);
        json_begin_array(&json, "captures");
    }
    stepscope_status status = STEPSCOPE_OK;
    uint64_t opened_bytes = 0;
    for (size_t i = 0; i < captures->count && status == STEPSCOPE_OK; i++) {
        listed_capture listed = {&captures->items[i]};
        bool is_quick = as_json && !store_is_remote(call->operands[0]) &&
                        listed.capture->size <= QUICK_BYTES &&
                        (opened_bytes += listed.capture->size) <= QUICK_BYTES_IN_ALL;
        status = describe(&listed, is_quick || cli_has(call, "tools"), error);
        if (status == STEPSCOPE_OK && as_json) {
            write_json(&json, &listed);
        } else if (status == STEPSCOPE_OK) {
            add_row(rows, &listed, cli_has(call, "tools"));
        }
        host_names_release(&listed.hosts);
        profile_release(&listed.details);
    }
    const table *run_rows = add_runs(runs, &tables);
    if (as_json && run_rows != NULL) {
        json_end_array(&json);
        render_rows_json(&json, "runs", run_rows);
        json_end_object(&json);
        buffer_append_char(out, '\n');
    } else {
        render_text(out, &tables, (text_style){0});
    }
    status = status == STEPSCOPE_OK ? table_set_status(&tables, error) : status;
    table_set_release(&tables);
    return status;
}

static int run(const cli_call *call)
{
    logdir_listing captures = {0};
    buffer out = {0};
    stepscope_error error;
    stepscope_status status =
        logdir_list(call->operands[0], LOGDIR_FOLLOW_LINKS, &captures, &error);
    run_folders runs = {0};
    if (status == STEPSCOPE_OK) {
        (void)run_folders_list(call->operands[0], &runs, NULL);
        status = list(call, &captures, &runs, &out, &error);
    }
    if (status == STEPSCOPE_OK && captures.count + runs.count == 0) {
        log_line("%s holds no captures; `stepscope capture` takes one", call->operands[0]);
    }
    run_folders_release(&runs);
    logdir_listing_release(&captures);
    if (status != STEPSCOPE_OK) {
        buffer_release(&out);
        return cli_fail(&error);
    }
    return cli_print(&out, EXIT_DONE);
}

const cli_command ls_command = {
    .name = "ls",
    .group = CLI_READ,
    .summary = "List the captures and the runs in a log directory",
    .usage = "LOGDIR [--tools] [--format text|json]",
    .description =
        "Finds captures at any depth, local, gs:// or s3://, and PyTorch's flat folders too.",
    .example = "stepscope ls logs",
    .options = {{"tools", NULL, "open each capture, and list the tools that have data for it"},
                {"format", "text|json", "how to print it"}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
