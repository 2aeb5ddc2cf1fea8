#include "cli/cloud_job_request.h"

#include "base/text.h"
#include "base/url.h"
#include "cloud/gcs.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

stepscope_status job_request_location(const cli_call *call, vertex_name *out,
                                      stepscope_error *error)
{
    const char *tensorboard = cli_value(call, "tensorboard", "");
    if (strchr(tensorboard, '/') == NULL) {
        return cloud_location(call, out, error);
    }
    span project = span_of(cli_value(call, "project", ""));
    span region = span_of(cli_value(call, "region", ""));
    project = project.size > 0 ? project : vertex_name_part(tensorboard, VERTEX_PART_PROJECT);
    region = region.size > 0 ? region : vertex_name_part(tensorboard, VERTEX_PART_REGION);
    return vertex_name_format(out, error, "projects/%.*s/locations/%.*s", SPAN_PRINT(project),
                              SPAN_PRINT(region));
}

/* Takes over `item`. After a failure `*array` is NULL, which json_pack() then refuses. */
static void append(json_t **array, json_t *item)
{
    if (json_array_append_new(*array, item) != 0) {
        json_decref(*array);
        *array = NULL;
    }
}

static json_t *container_spec(const cli_call *call)
{
    json_t *command = json_array();
    json_t *arguments = json_array();
    json_t *variables = json_array();
    for (const cli_given *given = call->given; given < call->given + call->given_count; given++) {
        span value = span_of(given->value);
        if (strcmp(given->option->name, "command") == 0) {
            append(&command, json_string(given->value));
        } else if (strcmp(given->option->name, "env") == 0) {
            span name = span_take_until(&value, '=');
            append(&variables,
                   json_pack("{s:s%,s:s}", "name", name.data, name.size, "value", value.data));
        }
    }
    for (int i = 1; i < call->operand_count; i++) {
        append(&arguments, json_string(call->operands[i]));
    }
    return json_pack("{s:s,s:o,s:o,s:o}", "imageUri", cli_value(call, "image", ""), "command",
                     command, "args", arguments, "env", variables);
}

static json_t *machine_spec(const cli_call *call, int64_t accelerators)
{
    const char *machine = cli_value(call, "machine-type", "n1-standard-4");
    if (!cli_has(call, "accelerator-type")) {
        return json_pack("{s:s}", "machineType", machine);
    }
    /* gcloud also takes the spelling nvidia-tesla-t4. */
    char type[64];
    text_copy(type, sizeof type, span_of(cli_value(call, "accelerator-type", "")));
    for (char *letter = type; *letter != '\0'; letter++) {
        *letter = *letter == '-' ? '_' : (char)toupper((unsigned char)*letter);
    }
    return json_pack("{s:s,s:s,s:i}", "machineType", machine, "acceleratorType", type,
                     "acceleratorCount", (int)accelerators);
}

static json_t *worker_pool(const cli_call *call, int64_t accelerators, int64_t replicas)
{
    char count[24];
    snprintf(count, sizeof count, "%" PRId64, replicas);
    return json_pack("{s:o,s:s,s:o}", "machineSpec", machine_spec(call, accelerators),
                     "replicaCount", count, "containerSpec", container_spec(call));
}

static int check_options(const cli_call *call)
{
    const char *output = cli_value(call, "base-output-dir", NULL);
    if (cli_value(call, "image", "")[0] == '\0') {
        return cli_usage_error(call, "submit needs --image");
    }
    url_parts url;
    if (output != NULL && !(url_split(output, &url) && span_is(url.scheme, GCS_SCHEME))) {
        return cli_usage_error(call, "--base-output-dir takes a gs:// folder, not '%s'", output);
    }
    if (cli_has(call, "tensorboard") && (output == NULL || !cli_has(call, "service-account"))) {
        return cli_usage_error(call, "--tensorboard needs --service-account and --base-output-dir");
    }
    if (cli_has(call, "accelerator-count") && !cli_has(call, "accelerator-type")) {
        return cli_usage_error(call, "--accelerator-count needs --accelerator-type");
    }
    for (const cli_given *given = call->given; given < call->given + call->given_count; given++) {
        if (strcmp(given->option->name, "env") == 0 &&
            (strchr(given->value, '=') == NULL || given->value[0] == '=')) {
            return cli_usage_error(call, "--env takes NAME=VALUE, not '%s'", given->value);
        }
    }
    return EXIT_DONE;
}

int job_request_build(const cli_call *call, json_t **out)
{
    int64_t replicas = 1;
    int64_t accelerators = 1;
    if (check_options(call) != EXIT_DONE || !cli_int(call, "replicas", 1, 100000, &replicas) ||
        !cli_int(call, "accelerator-count", 1, 4096, &accelerators)) {
        return EXIT_USAGE;
    }
    stepscope_error error;
    vertex_name tensorboard;
    const char *given_tensorboard = cli_value(call, "tensorboard", NULL);
    if (given_tensorboard != NULL && cloud_resource(call, "tensorboards", given_tensorboard,
                                                    &tensorboard, &error) != STEPSCOPE_OK) {
        return cli_fail(&error);
    }
    /* The first pool is the chief alone. */
    json_t *pools = json_array();
    append(&pools, worker_pool(call, accelerators, 1));
    if (replicas > 1) {
        append(&pools, worker_pool(call, accelerators, replicas - 1));
    }
    const char *output = cli_value(call, "base-output-dir", NULL);
    json_t *directory = output == NULL ? NULL : json_pack("{s:s}", "outputUriPrefix", output);
    bool lost_directory = output != NULL && directory == NULL;
    *out = json_pack("{s:s,s:{s:o,s:s*,s:s*,s:o*}}", "displayName",
                     cli_value(call, "name", "stepscope"), "jobSpec", "workerPoolSpecs", pools,
                     "serviceAccount", cli_value(call, "service-account", NULL), "tensorboard",
                     given_tensorboard == NULL ? NULL : tensorboard.text, "baseOutputDirectory",
                     directory);
    if (*out == NULL || lost_directory) {
        json_decref(*out);
        return cli_usage_error(call, "options and arguments must be UTF-8");
    }
    return EXIT_DONE;
}
