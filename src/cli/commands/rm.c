#include "base/log.h"
#include "cli/confirm.h"
#include "history/folder.h"
#include "store/logdir.h"

/* The first `kept` of each list stay, and so does a run's history that is not named. */
typedef struct removal {
    logdir_listing captures;
    run_folders histories;
    size_t kept;
} removal;

static bool names_history(const char *operand, const run_folder *history)
{
    span name = span_without_end_slashes(span_of(operand));
    return span_is(name, history->name) ||
           span_equal(name, span_after_last(span_of(history->name), '/'));
}

static bool is_history_chosen(const cli_call *call, const removal *chosen, size_t index)
{
    bool is_chosen = call->operand_count == 1 && index >= chosen->kept;
    for (int i = 1; i < call->operand_count; i++) {
        is_chosen |= names_history(call->operands[i], &chosen->histories.items[index]);
    }
    return is_chosen;
}

static stepscope_status choose_named(const cli_call *call, const run_folders *histories,
                                     logdir_listing *out, stepscope_error *error)
{
    for (int i = 1; i < call->operand_count; i++) {
        bool is_history = false;
        for (size_t each = 0; each < histories->count; each++) {
            is_history |= names_history(call->operands[i], &histories->items[each]);
        }
        if (is_history) {
            continue;
        }
        if (!array_reserve(out, out->count + 1)) {
            return error_no_memory(error);
        }
        logdir_capture *capture = &out->items[out->count];
        TRY(logdir_open_run(call->operands[0], call->operands[i], capture, error));
        bool is_repeat = false;
        for (size_t other = 0; other < out->count; other++) {
            is_repeat = is_repeat || strcmp(out->items[other].run, capture->run) == 0;
        }
        if (is_repeat) {
            logdir_capture_release(capture);
        } else {
            out->count++;
        }
    }
    return STEPSCOPE_OK;
}

static stepscope_status choose_all(const char *path, size_t history_count, logdir_listing *out,
                                   stepscope_error *error)
{
    store_facts facts = {0};
    TRY(store_stat(path, &facts, error));
    if (!facts.is_folder) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "%s is a file: give a capture's folder, or a logdir", path);
    }
    TRY(logdir_list(path, LOGDIR_STAY_INSIDE, out, error));
    return out->count + history_count > 0
               ? STEPSCOPE_OK
               : error_set(error, STEPSCOPE_NOT_FOUND, "%s: no capture in or below it", path);
}

/* Outside plugins/profile, the folder may hold the user's other files. */
static stepscope_status remove_capture(const logdir_capture *capture, stepscope_error *error)
{
    if (capture->is_session) {
        return store_remove(capture->folder, error);
    }
    for (size_t i = 0; i < capture->files.count; i++) {
        TRY(store_remove(capture->files.items[i].path, error));
    }
    return STEPSCOPE_OK;
}

static bool confirms(const cli_call *call, size_t captures, size_t histories)
{
    buffer what = {0};
    if (captures > 0) {
        buffer_printf(&what, "%zu capture%s%s", captures, captures == 1 ? "" : "s",
                      histories > 0 ? " and " : "");
    }
    if (histories > 0) {
        buffer_printf(&what, "the history of %zu run%s", histories, histories == 1 ? "" : "s");
    }
    bool is_confirmed =
        cli_confirm(call, "delete %s from %s?", buffer_text(&what), call->operands[0]);
    buffer_release(&what);
    return is_confirmed;
}

static bool tell_removed(stepscope_status status, const char *name, const stepscope_error *error)
{
    if (status == STEPSCOPE_OK) {
        log_line("deleted %s", name);
    } else {
        (void)cli_fail(error);
    }
    return status == STEPSCOPE_OK;
}

static int remove_chosen(const cli_call *call, const removal *chosen)
{
    const logdir_capture *captures = chosen->captures.items;
    const run_folder *histories = chosen->histories.items;
    bool dry_run = cli_has(call, "dry-run");
    bool lists = dry_run || !cli_has(call, "yes");
    size_t capture_count = chosen->captures.count - MIN_OF(chosen->kept, chosen->captures.count);
    size_t count = capture_count;
    for (size_t i = chosen->kept; i < chosen->captures.count && lists; i++) {
        log_line("  %s  (%zu files, %.1f MB)", captures[i].run, captures[i].files.count,
                 (double)captures[i].size / 1e6);
    }
    for (size_t i = 0; i < chosen->histories.count; i++) {
        count += is_history_chosen(call, chosen, i);
        if (lists && is_history_chosen(call, chosen, i)) {
            log_line("  %s  (a run's history, %.1f MB)", histories[i].path,
                     (double)histories[i].size / 1e6);
        }
    }
    if (dry_run || count == 0) {
        log_line("nothing was deleted");
        return EXIT_DONE;
    }
    if (!confirms(call, capture_count, count - capture_count)) {
        return EXIT_FAILED;
    }
    size_t removed = 0;
    stepscope_error error;
    for (size_t i = chosen->kept; i < chosen->captures.count; i++) {
        removed += tell_removed(remove_capture(&captures[i], &error), captures[i].run, &error);
    }
    for (size_t i = 0; i < chosen->histories.count; i++) {
        removed +=
            is_history_chosen(call, chosen, i) &&
            tell_removed(run_folder_remove(&histories[i], &error), histories[i].path, &error);
    }
    return removed == count ? EXIT_DONE : removed > 0 ? EXIT_PARTIAL : EXIT_FAILED;
}

static int run(const cli_call *call)
{
    int64_t keep = 0;
    if (!cli_int(call, "keep", 0, INT32_MAX, &keep)) {
        return EXIT_USAGE;
    }
    bool names_runs = call->operand_count > 1;
    if (names_runs && cli_has(call, "keep")) {
        return cli_usage_error(call, "give either runs or --keep");
    }
    stepscope_error error;
    removal chosen = {.kept = (size_t)keep};
    (void)run_folders_list(call->operands[0], &chosen.histories, NULL);
    stepscope_status status =
        names_runs
            ? choose_named(call, &chosen.histories, &chosen.captures, &error)
            : choose_all(call->operands[0], chosen.histories.count, &chosen.captures, &error);
    int result = status == STEPSCOPE_OK ? remove_chosen(call, &chosen) : cli_fail(&error);
    logdir_listing_release(&chosen.captures);
    run_folders_release(&chosen.histories);
    return result;
}

const cli_command rm_command = {
    .name = "rm",
    .group = CLI_MANAGE,
    .summary = "Delete captures, and the histories of runs",
    .usage = "PATH [RUN...]",
    .description =
        "Deletes the captures and runs that are named as `ls` lists them, or all in or below\n"
        "PATH, local, gs:// or s3://. Checkpoints, event files and everything else stay. It asks "
        "first.",
    .example = "stepscope rm logs 2026_01_02_03_04_05\n"
               "stepscope rm gs://bucket/logs --keep 3 --yes",
    .options = {{"keep", "N", "Spare the newest N captures, and the newest N runs"},
                {"dry-run", NULL, "Only list what would be deleted"},
                YES_OPTION},
    .min_operands = 1,
    .max_operands = CLI_ANY_COUNT,
    .run = run,
};
