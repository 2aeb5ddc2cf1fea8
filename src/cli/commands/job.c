#include "base/array.h"
#include "base/log.h"
#include "cli/cloud_job_request.h"

#define STATE_PREFIX "JOB_STATE_"

typedef struct job_state {
    const char *name;
    bool is_final;
    cli_exit exit;
} job_state;

/* By their numbers, which the API may send instead of names. */
static const job_state STATES[] = {
    {"UNSPECIFIED"},
    {"QUEUED"},
    {"PENDING"},
    {"RUNNING"},
    {"SUCCEEDED", true, EXIT_DONE},
    {"FAILED", true, EXIT_FAILED},
    {"CANCELLING"},
    {"CANCELLED", true, EXIT_FAILED},
    {"PAUSED", true, EXIT_FAILED},
    {"EXPIRED", true, EXIT_FAILED},
    {"UPDATING"},
    {"PARTIALLY_SUCCEEDED", true, EXIT_PARTIAL},
};

static const job_state *state_of(const json_t *job)
{
    span name = span_of(json_member_text(job, "state"));
    if (span_starts_with(name, STATE_PREFIX)) {
        name = span_of(name.data + strlen(STATE_PREFIX));
    }
    for (size_t i = 1; i < ARRAY_COUNT(STATES); i++) {
        if (json_member_int(job, "state") == (int64_t)i || span_is(name, STATES[i].name)) {
            return &STATES[i];
        }
    }
    return &STATES[0];
}

static void describe_name(buffer *out, const json_t *job)
{
    buffer_append_text(out, json_member_text(job, "name"));
}

static void describe_job(buffer *out, const json_t *job)
{
    buffer_printf(out, "%s  %-10s %s", json_member_text(job, "name"), state_of(job)->name,
                  json_member_text(job, "displayName"));
    const char *failure = json_member_text(json_object_get(job, "error"), "message");
    if (failure[0] != '\0') {
        buffer_printf(out, "  (%s)", failure);
    }
}

static void announce_pages(const json_t *job)
{
    const char *name = json_member_text(job, "name");
    span id = vertex_name_part(name, VERTEX_PART_ID);
    log_line("job: https://console.cloud.google.com/ai/platform/locations/%.*s/training/%.*s"
             "?project=%.*s",
             SPAN_PRINT(vertex_name_part(name, VERTEX_PART_REGION)), SPAN_PRINT(id),
             SPAN_PRINT(vertex_name_part(name, VERTEX_PART_PROJECT)));
    const char *tensorboard = json_member_text(json_object_get(job, "jobSpec"), "tensorboard");
    if (tensorboard[0] != '\0') {
        buffer url = {0};
        vertex_append_page_url(&url, tensorboard, id);
        log_line("TensorBoard: %s", buffer_text(&url));
        buffer_release(&url);
    }
}

/* Takes over `job`. With --wait, the exit status is that of the state it ends in, unless that is
 * the one `hoped_for`. */
static int show_job(const cli_call *call, json_t *job, cloud_describe *describe,
                    const char *hoped_for)
{
    announce_pages(job);
    if (!cli_has(call, "wait")) {
        return cloud_print(call, job, describe, EXIT_DONE);
    }
    int64_t pause_ns = 0;
    for (const job_state *shown = NULL;;) {
        const char *name = json_member_text(job, "name");
        if (shown == NULL || state_of(job) != shown) {
            shown = state_of(job);
            const char *failure = json_member_text(json_object_get(job, "error"), "message");
            log_line("%s is %s%s%s", name, shown->name, failure[0] != '\0' ? ": " : "", failure);
        }
        if (shown->is_final) {
            bool as_hoped = strcmp(shown->name, hoped_for) == 0;
            return cloud_print(call, job, describe, as_hoped ? EXIT_DONE : (int)shown->exit);
        }
        vertex_pause(&pause_ns);
        stepscope_error error;
        json_t *later = NULL;
        stepscope_status status = vertex_call("GET", name, "", NULL, &later, &error);
        json_decref(job);
        if (status != STEPSCOPE_OK) {
            error_write_prefix(&error, "the job goes on, but its state is unknown");
            return cli_fail(&error);
        }
        job = later;
    }
}

static int submit_job(const cli_call *call)
{
    json_t *request = NULL;
    int built = job_request_build(call, &request);
    if (built != EXIT_DONE) {
        return built;
    }
    if (cli_has(call, "dry-run")) {
        return cloud_print(call, request, NULL, EXIT_DONE);
    }
    stepscope_error error;
    vertex_name location;
    json_t *job = NULL;
    stepscope_status status = job_request_location(call, &location, &error);
    if (status == STEPSCOPE_OK) {
        status = vertex_create_once(location.text, "customJobs", request, &job, &error);
    }
    json_decref(request);
    return status == STEPSCOPE_OK ? show_job(call, job, describe_name, "SUCCEEDED")
                                  : cli_fail(&error);
}

static int inspect_job(const cli_call *call, bool cancel)
{
    stepscope_error error;
    vertex_name name;
    json_t *job = NULL;
    if (cloud_resource(call, "customJobs", call->operands[1], &name, &error) != STEPSCOPE_OK ||
        (cancel && vertex_call("POST", name.text, ":cancel", NULL, NULL, &error) != STEPSCOPE_OK) ||
        vertex_call("GET", name.text, "", NULL, &job, &error) != STEPSCOPE_OK) {
        return cli_fail(&error);
    }
    return show_job(call, job, describe_job, cancel ? "CANCELLED" : "SUCCEEDED");
}

static int job_status(const cli_call *call)
{
    return inspect_job(call, false);
}

static int cancel_job(const cli_call *call)
{
    return inspect_job(call, true);
}

static int list_jobs(const cli_call *call)
{
    return cloud_list(call, "customJobs", describe_job);
}

static int delete_job(const cli_call *call)
{
    return cloud_delete(call, "customJobs", "");
}

static int run(const cli_call *call)
{
    static const cloud_verb verbs[] = {
        {"submit", NULL, submit_job, .takes_more = true},
        {"list", NULL, list_jobs},
        {"status", "the job's id or name", job_status},
        {"cancel", "the job's id or name", cancel_job},
        {"delete", "the job's id or name", delete_job},
    };
    if (cli_has(call, "dry-run") && strcmp(call->operands[0], "submit") != 0) {
        return cli_usage_error(call, "--dry-run goes only with submit");
    }
    return cloud_run_verb(call, verbs, ARRAY_COUNT(verbs));
}

const cli_command job_command = {
    .name = "job",
    .group = CLI_CLOUD,
    .summary = "Submit and manage Vertex AI custom training jobs",
    .usage = "submit --image URI [-- ARGUMENT...] | list | status JOB | cancel JOB | delete JOB",
    .description = "`submit` prints the job's resource name. To profile the job, give it\n"
                   "--tensorboard, --service-account and --base-output-dir.",
    .example = "stepscope job submit --image IMAGE --replicas 2 --tensorboard 1234567890 "
               "--service-account EMAIL --base-output-dir gs://bucket/mnist -- --epochs 10\n"
               "stepscope job status 9876543210 --wait",
    .options =
        {
            CLOUD_LOCATION_OPTIONS,
            {"image", "URI", "The container image"},
            {"name", "TEXT", "The job's display name (default: stepscope)"},
            {"command", "WORD", "Replaces the image's entry point; repeat it for each word"},
            {"env", "NAME=VALUE", "Sets a variable in the container; may be repeated"},
            {"machine-type", "TYPE", "Of every replica (default: n1-standard-4)"},
            {"accelerator-type", "TYPE", "Such as NVIDIA_TESLA_T4"},
            {"accelerator-count", "N", "For each replica (default: 1)"},
            {"replicas", "N", "Machines, the chief included (default: 1)"},
            {"service-account", "EMAIL", "The account that the job runs as"},
            {"tensorboard", "TENSORBOARD", "Id or resource name of the instance to upload to"},
            {"base-output-dir", "URI", "A gs:// folder; captures go to its logs/"},
            {"wait", NULL, "Show each change of state until the job ends"},
            {"dry-run", NULL, "Print the request instead of sending it"},
            YES_OPTION,
            CLOUD_FORMAT_OPTION,
        },
    .min_operands = 1,
    .max_operands = CLI_ANY_COUNT,
    .run = run,
};
