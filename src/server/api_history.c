/* The routes that show a whole run, from its history. */
#include "history/chart.h"
#include "history/telling.h"
#include "server/call.h"

#define LONGEST_RUN_MS (INT64_C(1) << 40)

/* A logdir that does not exist yet has no runs. */
static stepscope_status list_runs(api_call *call, run_folders *out, stepscope_error *error)
{
    *out = (run_folders){0};
    stepscope_status status = call->owner->runs.is_one_file
                                  ? STEPSCOPE_OK
                                  : run_folders_list(call->owner->options.logdir, out, error);
    return status == STEPSCOPE_NOT_FOUND ? STEPSCOPE_OK : status;
}

static span own_name(const run_folder *folder)
{
    return span_after_last(span_without_end_slashes(span_of(folder->path)), '/');
}

stepscope_status api_histories(api_call *call, stepscope_error *error)
{
    run_folders folders;
    stepscope_status status = list_runs(call, &folders, error);
    json_begin_object(&call->json, NULL);
    json_begin_array(&call->json, "histories");
    for (size_t i = 0; i < folders.count; i++) {
        json_begin_object(&call->json, NULL);
        json_write_span(&call->json, "name", own_name(&folders.items[i]));
        json_write_text(&call->json, "folder", folders.items[i].name);
        json_end_object(&call->json);
    }
    json_end_array(&call->json);
    json_end_object(&call->json);
    run_folders_release(&folders);
    return status;
}

static stepscope_status write_run(api_call *call, const run_folder *folder, judged_run *run,
                                  stepscope_error *error)
{
    int64_t from_ms = 0;
    int64_t to_ms = LONGEST_RUN_MS;
    TRY(call_number(call, "from_ms", 0, LONGEST_RUN_MS, &from_ms, error));
    TRY(call_number(call, "to_ms", 0, LONGEST_RUN_MS, &to_ms, error));
    TRY(run_review_read(folder, &run->review, error));
    TRY(judged_run_finish(run, error));
    json_begin_object(&call->json, NULL);
    run_tell_json(&call->json, run);
    json_write_int(&call->json, "now_unix_ms", clock_unix_ns() / NS_PER_MS);
    run_write_chart(&call->json, &run->review,
                    (run_stretch){from_ms * NS_PER_MS, to_ms * NS_PER_MS});
    json_end_object(&call->json);
    return STEPSCOPE_OK;
}

/* The name is looked up in the listing, and never becomes a path. */
stepscope_status api_history(api_call *call, stepscope_error *error)
{
    const char *name = call_text(call, "name");
    run_folders folders;
    stepscope_status status = list_runs(call, &folders, error);
    size_t index = 0;
    while (index < folders.count && name != NULL &&
           !span_is(own_name(&folders.items[index]), name)) {
        index++;
    }
    judged_run run = {0};
    if (status == STEPSCOPE_OK) {
        status = index < folders.count
                     ? write_run(call, &folders.items[index], &run, error)
                     : error_set(error, STEPSCOPE_NOT_FOUND, "the logdir has no such run");
    }
    judged_run_release(&run);
    run_folders_release(&folders);
    return status;
}
