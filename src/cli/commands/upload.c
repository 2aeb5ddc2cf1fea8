#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/cloud_options.h"
#include "model/id_map.h"
#include "store/logdir.h"
#include "store/publish.h"
#include "store/tensorboard_upload.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct uploader {
    const char *logdir;
    tensorboard_experiment experiment;
    bool follows;
    id_map sent; /* These two are sets of versions. */
    id_map seen; /* In the round before. */
    size_t failures;
} uploader;

static void show_file(const store_entry *file, size_t index, size_t count)
{
    log_line("  [%zu/%zu] %s, %.1f MB", index + 1, count, file->name,
             (double)file->facts.size / 1e6);
}

static stepscope_status upload_capture(const uploader *self, const logdir_capture *capture,
                                       stepscope_error *error)
{
    const char *slash = strrchr(capture->run, '/');
    tensorboard_upload upload = {
        .folder = capture->folder,
        .run = {capture->run, slash == NULL ? 0 : (size_t)(slash - capture->run)},
        .session = slash == NULL ? capture->run : slash + 1,
        .time_unix_ns = capture->time_unix_ns,
        .on_file = show_file};
    log_line("uploading %s", capture->run);
    TRY(tensorboard_upload_capture(&self->experiment, &upload, error));
    log_line("uploaded %s", capture->run);
    return STEPSCOPE_OK;
}

/* When following, a capture waits until it is unchanged for a round: it may still be written. */
static stepscope_status upload_round(uploader *self, stepscope_error *error)
{
    logdir_listing captures = {0};
    id_map seen = {0};
    stepscope_status status = logdir_list(self->logdir, LOGDIR_FOLLOW_LINKS, &captures, error);
    for (size_t i = captures.count; i > 0 && status == STEPSCOPE_OK; i--) {
        const logdir_capture *capture = &captures.items[i - 1];
        uint64_t version = text_hash(capture->stamp, span_of(capture->run));
        bool is_new = id_map_get(&self->seen, version) == NO_INDEX;
        if (!id_map_put(&seen, version, 0)) {
            status = error_no_memory(error);
        } else if (!capture->is_session && is_new) {
            log_line("%s is left out: TensorBoard shows only what is in plugins/profile",
                     capture->run);
        } else if (!capture->is_session || !logdir_capture_has_profile(capture) ||
                   id_map_get(&self->sent, version) != NO_INDEX || (self->follows && is_new)) {
            continue;
        } else if (upload_capture(self, capture, error) == STEPSCOPE_OK) {
            status = id_map_put(&self->sent, version, 0) ? status : error_no_memory(error);
        } else {
            log_line("%s is not uploaded: %s", capture->run, error->message);
            self->failures++;
        }
    }
    id_map_release(&self->seen);
    self->seen = seen;
    logdir_listing_release(&captures);
    return status;
}

/* Nothing needs finishing: the next upload takes up whatever this one leaves. */
static void stop_following(int signal_number)
{
    (void)signal_number;
    _exit(EXIT_DONE);
}

_Noreturn static void follow(uploader *self, int64_t interval_ns)
{
    signal(SIGINT, stop_following);
    signal(SIGTERM, stop_following);
    log_line("following %s; Ctrl-C ends it", self->logdir);
    for (;; clock_sleep_ns(interval_ns)) {
        stepscope_error error;
        stepscope_status status = upload_round(self, &error);
        if (status != STEPSCOPE_OK && status != STEPSCOPE_NOT_FOUND) {
            (void)cli_fail(&error);
        }
    }
}

static int upload_once(uploader *self)
{
    stepscope_error error;
    if (upload_round(self, &error) != STEPSCOPE_OK) {
        return cli_fail(&error);
    }
    if (self->sent.count + self->failures == 0) {
        log_line("%s: there is no capture to upload", self->logdir);
    }
    return self->sent.count == 0 ? EXIT_FAILED : self->failures > 0 ? EXIT_PARTIAL : EXIT_DONE;
}

static int upload_to_tensorboard(const cli_call *call, const char *tensorboard,
                                 const char *experiment, int64_t interval_ns)
{
    stepscope_error error;
    vertex_name name;
    store_facts facts;
    uploader self = {.logdir = call->operands[0], .follows = cli_has(call, "follow")};
    if (cloud_resource(call, "tensorboards", tensorboard, &name, &error) != STEPSCOPE_OK ||
        (!self.follows && store_stat(self.logdir, &facts, &error) != STEPSCOPE_OK) ||
        experiment_open(name.text, experiment, &self.experiment, &error) != STEPSCOPE_OK) {
        return cli_fail(&error);
    }
    buffer page = {0};
    vertex_append_page_url(&page, name.text,
                           vertex_name_part(self.experiment.name.text, VERTEX_PART_EXPERIMENT));
    buffer_append_char(&page, '\n');
    int result = cli_print(&page, EXIT_DONE);
    if (self.follows) {
        follow(&self, interval_ns);
    }
    result = result == EXIT_DONE ? upload_once(&self) : result;
    id_map_release(&self.sent);
    id_map_release(&self.seen);
    return result;
}

static int run(const cli_call *call)
{
    const char *logdir = call->operands[0];
    const char *tensorboard =
        cli_value(call, "tensorboard", text_from_environment("AIP_TENSORBOARD_RESOURCE_NAME"));
    const char *experiment =
        cli_value(call, "experiment", text_from_environment("CLOUD_ML_JOB_ID"));
    int64_t interval_ns = 5 * NS_PER_SECOND;
    if (!cli_duration_ns(call, "interval", &interval_ns)) {
        return EXIT_USAGE;
    }
    stepscope_error error;
    if (cli_has(call, "pending")) {
        return publish_pending(logdir, &error) == STEPSCOPE_OK ? EXIT_DONE : cli_fail(&error);
    }
    if (tensorboard == NULL || span_of(experiment).size == 0) {
        return cli_usage_error(call, "give --tensorboard and --experiment, or --pending");
    }
    return upload_to_tensorboard(call, tensorboard, experiment,
                                 MAX_OF(interval_ns, 10 * NS_PER_MS));
}

const cli_command upload_command = {
    .name = "upload",
    .group = CLI_CLOUD,
    .summary = "Upload a logdir's captures to a Vertex AI TensorBoard",
    .usage = "LOGDIR --tensorboard TENSORBOARD --experiment NAME",
    .description =
        "LOGDIR is local, gs:// or s3://. What is there already is not sent again, so it is safe\n"
        "to repeat. Prints the address of the experiment's page.",
    .example = "stepscope upload logs --tensorboard 1234567890 --experiment mnist --follow\n"
               "stepscope upload gs://bucket/logs --pending",
    .options =
        {
            {"tensorboard", "TENSORBOARD", "Id or name (default: AIP_TENSORBOARD_RESOURCE_NAME)"},
            {"experiment", "NAME", "Created if need be (default: CLOUD_ML_JOB_ID)"},
            {"follow", NULL, "Keep uploading new captures until interrupted"},
            {"interval", "TIME", "Between two looks at the logdir (default: 5s)"},
            {"pending", NULL, "Instead, send what an outage left on this machine for LOGDIR"},
            CLOUD_LOCATION_OPTIONS,
        },
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
