#include "cloud/experiment.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

/* Appends `text` as an experiment's or a run's id, which has only a-z, 0-9 and "-". */
static void experiment_append_id(buffer *out, span text)
{
    enum { MAX_SIZE = 110 }; /* Of 128, which leaves room for a suffix. */
    for (size_t i = 0; i < MIN_OF(text.size, MAX_SIZE); i++) {
        char byte = text.data[i];
        if (byte >= 'A' && byte <= 'Z') {
            byte += 'a' - 'A';
        }
        buffer_append_char(out, (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9') ? byte
                                                                                             : '-');
    }
}

/* Takes over `resource`. Returned names may hold the project's number, and are the ones to use. */
static stepscope_status extract_name(json_t *resource, vertex_name *out, stepscope_error *error)
{
    stepscope_status status =
        vertex_name_format(out, error, "%s", json_member_text(resource, "name"));
    json_decref(resource);
    return status;
}

/* Takes over `body`. */
static stepscope_status create(const char *parent, const char *collection, span id, json_t *body,
                               vertex_name *out, stepscope_error *error)
{
    buffer suffix = {0};
    buffer_append_text(&suffix, collection);
    experiment_append_id(&suffix, id);
    json_t *created = NULL;
    stepscope_status status =
        body == NULL || suffix.failed
            ? error_set(error, STEPSCOPE_BAD_ARGUMENT, "a name for Vertex AI must be UTF-8")
            : vertex_call("POST", parent, buffer_text(&suffix), body, &created, error);
    buffer_release(&suffix);
    json_decref(body);
    return status == STEPSCOPE_OK ? extract_name(created, out, error) : status;
}

stepscope_status experiment_open(const char *tensorboard, const char *id,
                                 tensorboard_experiment *out, stepscope_error *error)
{
    json_t *resource = NULL;
    TRY(vertex_call("GET", tensorboard, "", NULL, &resource, error));
    text_copy(out->blob_prefix, sizeof out->blob_prefix,
              span_of(json_member_text(resource, "blobStoragePathPrefix")));
    vertex_name tensorboard_name;
    TRY(extract_name(resource, &tensorboard_name, error));
    if (out->blob_prefix[0] == '\0') {
        return error_set(error, STEPSCOPE_BAD_DATA,
                         "%s is obsolete and has no bucket for profiles: create a new TensorBoard",
                         tensorboard);
    }
    stepscope_status status =
        create(tensorboard_name.text, "/experiments?tensorboardExperimentId=", span_of(id),
               json_object(), &out->name, error);
    if (status == STEPSCOPE_EXISTS) {
        buffer clean = {0};
        experiment_append_id(&clean, span_of(id));
        status = vertex_name_format(&out->name, error, "%s/experiments/%s", tensorboard_name.text,
                                    buffer_text(&clean));
        buffer_release(&clean);
    }
    return status;
}

/* Leaves `out` empty if no item has that display name. */
static stepscope_status find(const char *parent, const char *collection, const char *key,
                             const char *display_name, vertex_name *out, stepscope_error *error)
{
    /* A name that would need escaping is not put in a filter. */
    bool is_plain = strpbrk(display_name, "\"\\") == NULL;
    char *filter = is_plain ? text_format("display_name = \"%s\"", display_name) : NULL;
    json_t *items = NULL;
    stepscope_status status = vertex_list(parent, collection, key, filter, &items, error);
    out->text[0] = '\0';
    for (size_t i = 0; i < json_array_size(items) && out->text[0] == '\0'; i++) {
        json_t *item = json_array_get(items, i);
        if (strcmp(json_member_text(item, "displayName"), display_name) == 0) {
            status = extract_name(json_incref(item), out, error);
        }
    }
    json_decref(items);
    free(filter);
    return status;
}

static stepscope_status open_run(const char *experiment, const char *run, vertex_name *out,
                                 stepscope_error *error)
{
    /* "a/b" and "a-b" make the same id, so whichever comes second gets a hash in front. */
    buffer other_id = {0};
    span name = {run, strlen(run)};
    buffer_printf(&other_id, "r%08" PRIx32 "-%s", (uint32_t)text_hash(TEXT_HASH_SEED, name), run);
    span ids[] = {name, buffer_span(&other_id)};
    stepscope_status status = STEPSCOPE_EXISTS;
    for (size_t i = 0; i < ARRAY_COUNT(ids) && status == STEPSCOPE_EXISTS; i++) {
        status = create(experiment, "/runs?tensorboardRunId=", ids[i],
                        json_pack("{s:s}", "displayName", run), out, error);
        if (status == STEPSCOPE_EXISTS) {
            status = find(experiment, "runs", "tensorboardRuns", run, out, error);
            status = status == STEPSCOPE_OK && out->text[0] == '\0' ? STEPSCOPE_EXISTS : status;
        }
    }
    buffer_release(&other_id);
    return status;
}

stepscope_status experiment_open_series(const tensorboard_experiment *experiment, const char *run,
                                        const char *session, vertex_name *series,
                                        stepscope_error *error)
{
    vertex_name run_name;
    TRY(open_run(experiment->name.text, run, &run_name, error));
    json_t *body = json_pack("{s:s,s:s,s:s}", "displayName", session, "valueType", "BLOB_SEQUENCE",
                             "pluginName", "profile");
    stepscope_status status = create(run_name.text, "/timeSeries", SPAN(""), body, series, error);
    if (status != STEPSCOPE_EXISTS) {
        return status;
    }
    TRY(find(run_name.text, "timeSeries", "tensorboardTimeSeries", session, series, error));
    return series->text[0] != '\0' ? STEPSCOPE_OK : STEPSCOPE_EXISTS;
}

char *experiment_blob_folder(const tensorboard_experiment *experiment, const vertex_name *series)
{
    return text_format("gs://%s/tensorboard-%.*s/%.*s/%.*s/%.*s", experiment->blob_prefix,
                       SPAN_PRINT(vertex_name_part(series->text, VERTEX_PART_ID)),
                       SPAN_PRINT(vertex_name_part(series->text, VERTEX_PART_EXPERIMENT)),
                       SPAN_PRINT(vertex_name_part(series->text, VERTEX_PART_RUN)),
                       SPAN_PRINT(vertex_name_part(series->text, VERTEX_PART_SERIES)));
}

stepscope_status experiment_write_blobs(const vertex_name *series, json_t *blobs,
                                        int64_t time_unix_ns, stepscope_error *error)
{
    const char *series_part = strstr(series->text, "/timeSeries/");
    if (series_part == NULL) {
        return error_set(error, STEPSCOPE_BAD_DATA, "%s is not a series", series->text);
    }
    vertex_name run;
    text_copy(run.text, sizeof run.text,
              (span){series->text, (size_t)(series_part - series->text)});
    char wall_time[32];
    time_t seconds = time_unix_ns / NS_PER_SECOND;
    struct tm parts;
    strftime(wall_time, sizeof wall_time, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &parts));
    json_t *body =
        json_pack("{s:[{s:s,s:s,s:[{s:s,s:{s:O}}]}]}", "timeSeriesData", "tensorboardTimeSeriesId",
                  series_part + strlen("/timeSeries/"), "valueType", "BLOB_SEQUENCE", "values",
                  "wallTime", wall_time, "blobs", "values", blobs);
    stepscope_status status = body == NULL
                                  ? error_no_memory(error)
                                  : vertex_call("POST", run.text, ":write", body, NULL, error);
    json_decref(body);
    return status;
}
