#include "base/log.h"
#include "cli/confirm.h"
#include "store/logdir.h"

static stepscope_status choose_runs(const cli_call *call, logdir_listing *out,
                                    stepscope_error *error)
{
    for (int i = 1; i < call->operand_count; i++) {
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

static stepscope_status choose_all(const char *path, logdir_listing *out, stepscope_error *error)
{
    store_facts facts = {0};
    TRY(store_stat(path, &facts, error));
    if (!facts.is_folder) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "%s is a file: give a capture's folder, or a logdir", path);
    }
    TRY(logdir_list(path, LOGDIR_STAY_INSIDE, out, error));
    return out->count > 0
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

static int remove_captures(const cli_call *call, const logdir_capture *captures, size_t count)
{
    bool dry_run = cli_has(call, "dry-run");
    for (size_t i = 0; i < count && (dry_run || !cli_has(call, "yes")); i++) {
        log_line("  %s  (%zu files, %.1f MB)", captures[i].run, captures[i].files.count,
                 (double)captures[i].size / 1e6);
    }
    if (dry_run || count == 0) {
        log_line("nothing was deleted");
        return EXIT_DONE;
    }
    if (!cli_confirm(call, "delete %zu capture%s from %s?", count, count == 1 ? "" : "s",
                     call->operands[0])) {
        return EXIT_FAILED;
    }
    size_t removed = 0;
    for (size_t i = 0; i < count; i++) {
        stepscope_error error;
        if (remove_capture(&captures[i], &error) == STEPSCOPE_OK) {
            log_line("deleted %s", captures[i].run);
            removed++;
        } else {
            (void)cli_fail(&error);
        }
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
    logdir_listing chosen = {0};
    stepscope_status status = names_runs ? choose_runs(call, &chosen, &error)
                                         : choose_all(call->operands[0], &chosen, &error);
    size_t kept = MIN_OF((size_t)keep, chosen.count);
    int result = status == STEPSCOPE_OK
                     ? remove_captures(call, chosen.items + kept, chosen.count - kept)
                     : cli_fail(&error);
    logdir_listing_release(&chosen);
    return result;
}

const cli_command rm_command = {
    .name = "rm",
    .group = CLI_MANAGE,
    .summary = "Delete captures",
    .usage = "PATH [RUN...]",
    .description =
        "Deletes the named runs of a logdir, or every capture in or below PATH, local or\n"
        "gs://. Checkpoints, event files and everything else stay. It asks first.",
    .example = "stepscope rm logs 2026_01_02_03_04_05\n"
               "stepscope rm gs://bucket/logs --keep 3 --yes",
    .options = {{"keep", "N", "Spare the newest N captures"},
                {"dry-run", NULL, "Only list what would be deleted"},
                YES_OPTION},
    .min_operands = 1,
    .max_operands = CLI_ANY_COUNT,
    .run = run,
};
