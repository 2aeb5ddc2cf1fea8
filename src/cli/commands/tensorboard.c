#include "base/array.h"
#include "base/log.h"
#include "cli/cloud_options.h"

static void describe_name(buffer *out, const json_t *tensorboard)
{
    buffer_append_text(out, json_member_text(tensorboard, "name"));
}

static void describe_tensorboard(buffer *out, const json_t *tensorboard)
{
    buffer_printf(out, "%s  %s", json_member_text(tensorboard, "name"),
                  json_member_text(tensorboard, "displayName"));
}

static int create_tensorboard(const cli_call *call)
{
    json_t *wanted = json_pack("{s:s,s:s*}", "displayName", call->operands[1], "description",
                               cli_value(call, "description", NULL));
    if (wanted == NULL) {
        return cli_usage_error(call, "the name and description must be UTF-8");
    }
    stepscope_error error;
    vertex_name location;
    json_t *tensorboard = NULL;
    stepscope_status status = cloud_location(call, &location, &error);
    if (status == STEPSCOPE_OK) {
        log_line("creating a TensorBoard in %s", location.text);
        status = vertex_create_once(location.text, "tensorboards", wanted, &tensorboard, &error);
    }
    json_decref(wanted);
    return status == STEPSCOPE_OK ? cloud_print(call, tensorboard, describe_name, EXIT_DONE)
                                  : cli_fail(&error);
}

static int list_boards(const cli_call *call)
{
    return cloud_list(call, "tensorboards", describe_tensorboard);
}

static int delete_tensorboard(const cli_call *call)
{
    return cloud_delete(call, "tensorboards", ", with all its experiments");
}

static int run(const cli_call *call)
{
    static const cloud_verb verbs[] = {
        {"create", "a display name", create_tensorboard},
        {"list", NULL, list_boards},
        {"delete", "the TensorBoard's id or name", delete_tensorboard},
    };
    return cloud_run_verb(call, verbs, ARRAY_COUNT(verbs));
}

const cli_command tensorboard_command = {
    .name = "tensorboard",
    .group = CLI_CLOUD,
    .summary = "Create, list or delete Vertex AI TensorBoard instances",
    .usage = "create NAME | list | delete TENSORBOARD",
    .description = "`create` waits until the instance is ready, and prints its resource name.",
    .example = "stepscope tensorboard create profiles --project my-project\n"
               "stepscope tensorboard list\n"
               "stepscope tensorboard delete 1234567890",
    .options = {CLOUD_LOCATION_OPTIONS,
                {"description", "TEXT", "Describes a new instance"},
                YES_OPTION,
                CLOUD_FORMAT_OPTION},
    .min_operands = 1,
    .max_operands = 2,
    .run = run,
};
