#include "cli/cloud_options.h"

#include "base/log.h"
#include "base/text.h"
#include "cloud/credentials.h"

#include <stdlib.h>

int cloud_run_verb(const cli_call *call, const cloud_verb *verbs, size_t count)
{
    for (const cloud_verb *verb = verbs; verb < verbs + count; verb++) {
        if (strcmp(verb->name, call->operands[0]) != 0) {
            continue;
        }
        int wanted = verb->operand == NULL ? 1 : 2;
        if (call->operand_count < wanted) {
            return cli_usage_error(call, "%s needs %s", verb->name, verb->operand);
        }
        if (call->operand_count > wanted && !verb->takes_more) {
            return cli_usage_error(call, "unexpected '%s'", call->operands[wanted]);
        }
        return verb->run(call);
    }
    return cli_usage_error(call, "unknown action '%s'", call->operands[0]);
}

stepscope_status cloud_location(const cli_call *call, vertex_name *out, stepscope_error *error)
{
    const char *region = cli_value(call, "region", text_from_environment("GOOGLE_CLOUD_REGION"));
    region = region != NULL ? region : text_from_environment("CLOUD_ML_REGION");
    buffer project = {0};
    buffer_append_text(&project, cli_value(call, "project", ""));
    stepscope_status status =
        project.size > 0 ? STEPSCOPE_OK : credentials_append_project(&project, error);
    if (status == STEPSCOPE_OK) {
        status = vertex_name_format(out, error, "projects/%s/locations/%s", buffer_text(&project),
                                    region != NULL ? region : "us-central1");
    }
    buffer_release(&project);
    return status;
}

stepscope_status cloud_resource(const cli_call *call, const char *collection, const char *given,
                                vertex_name *out, stepscope_error *error)
{
    if (strchr(given, '/') == NULL) {
        vertex_name location;
        TRY(cloud_location(call, &location, error));
        return vertex_name_format(out, error, "%s/%s/%s", location.text, collection, given);
    }
    if (!span_is(vertex_name_part(given, VERTEX_PART_COLLECTION), collection) ||
        !span_is(vertex_name_part(given, VERTEX_PART_ID), strrchr(given, '/') + 1) ||
        vertex_name_part(given, VERTEX_PART_ID + 1).size > 0) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "'%s' is neither an id nor projects/PROJECT/locations/REGION/%s/ID", given,
                         collection);
    }
    return vertex_name_format(out, error, "%s", given);
}

int cloud_print(const cli_call *call, json_t *value, cloud_describe *describe, int status)
{
    buffer out = {0};
    if (describe == NULL || cli_wants_json(call)) {
        char *text = json_to_text(value, JSON_INDENT(2) | JSON_ENSURE_ASCII);
        buffer_printf(&out, "%s\n", span_of(text).data);
        out.failed |= text == NULL;
        free(text);
    } else {
        for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
            buffer line = {0};
            describe(&line, json_is_array(value) ? json_array_get(value, i) : value);
            text_append_printable(&out, buffer_span(&line));
            buffer_append_char(&out, '\n');
            out.failed |= line.failed;
            buffer_release(&line);
        }
    }
    json_decref(value);
    return cli_print(&out, status);
}

int cloud_list(const cli_call *call, const char *collection, cloud_describe *describe)
{
    stepscope_error error;
    vertex_name location;
    json_t *items = NULL;
    if (cloud_location(call, &location, &error) != STEPSCOPE_OK ||
        vertex_list(location.text, collection, collection, NULL, &items, &error) != STEPSCOPE_OK) {
        return cli_fail(&error);
    }
    if (json_array_size(items) == 0) {
        log_line("there are none in %s", location.text);
    }
    return cloud_print(call, items, describe, EXIT_DONE);
}

int cloud_delete(const cli_call *call, const char *collection, const char *warning)
{
    stepscope_error error;
    vertex_name name;
    if (cloud_resource(call, collection, call->operands[1], &name, &error) != STEPSCOPE_OK) {
        return cli_fail(&error);
    }
    if (!cli_confirm(call, "delete %s%s?", name.text, warning)) {
        return EXIT_FAILED;
    }
    if (vertex_delete(name.text, &error) != STEPSCOPE_OK) {
        return cli_fail(&error);
    }
    log_line("deleted %s", name.text);
    return EXIT_DONE;
}
