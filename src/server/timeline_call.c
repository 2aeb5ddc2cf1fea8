#include "server/timeline_call.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *const TABLE_NAMES[] = {
    [IDENTITY_EVENT] = "event", [IDENTITY_OP] = "op",     [IDENTITY_KERNEL] = "kernel",
    [IDENTITY_COST] = "cost",   [IDENTITY_CALL] = "call", [IDENTITY_COLLECTIVE] = "collective",
    [IDENTITY_STAGE] = "stage"};

stepscope_status call_timeline(api_call *call, timeline **out, stepscope_error *error)
{
    open_run *run = NULL;
    TRY(call_run(call, "run", RUN_AS_LOADED, &run, error));
    return open_run_timeline(run, out, error);
}

stepscope_status call_event(api_call *call, const timeline *layout, event_ref *out,
                            stepscope_error *error)
{
    int64_t number = 0;
    int64_t index = 0;
    TRY(call_number(call, "track", 0, UINT32_MAX, &number, error));
    TRY(call_number(call, "event", 0, UINT32_MAX, &index, error));
    const timeline_track *shown =
        number < (int64_t)layout->tracks.count ? &layout->tracks.items[number] : NULL;
    if (shown == NULL || shown->line == NULL || shown->zoom.rows.count == 0 ||
        index >= shown->line->count) {
        return error_set(error, STEPSCOPE_NOT_FOUND, "track %" PRId64 " has no event %" PRId64,
                         number, index);
    }
    *out = (event_ref){number, index};
    return STEPSCOPE_OK;
}

/* A parameter, which also becomes part of the query's key. */
static const char *keyed(api_call *call, buffer *key, const char *name)
{
    const char *value = call_text(call, name);
    buffer_printf(key, "%zu:%s", span_of(value).size, span_of(value).data);
    return value;
}

static uint64_t keyed_hash(api_call *call, buffer *key, const char *name)
{
    return strtoull(span_of(keyed(call, key, name)).data, NULL, 16);
}

static stepscope_status read_row(api_call *call, const char *kind, buffer *key, match_query *out,
                                 stepscope_error *error)
{
    const char *name = keyed(call, key, "name");
    if (strcmp(kind, "step") == 0) {
        out->kind = MATCH_STEP;
        out->series = name;
        /* A double would lose the last digits of a large number. */
        return text_to_int(span_of(keyed(call, key, "step")), &out->step)
                   ? STEPSCOPE_OK
                   : error_set(error, STEPSCOPE_BAD_ARGUMENT, "step must be a whole number");
    }
    out->kind = MATCH_ROW;
    out->row.name = span_of(name);
    out->row.name_hash = keyed_hash(call, key, "hash");
    out->row.type = span_of(keyed(call, key, "type"));
    out->row.program = span_of(keyed(call, key, "program"));
    out->row.callers_hash = keyed_hash(call, key, "callers");
    out->row.launch_hash = keyed_hash(call, key, "launch");
    const char *where = keyed(call, key, "where");
    for (identity_table i = 0; i < ARRAY_COUNT(TABLE_NAMES); i++) {
        if (strcmp(kind, TABLE_NAMES[i]) == 0) {
            out->row.table = i;
            out->row.where = span_of(where);
            out->place = i == IDENTITY_EVENT ? where : NULL;
            return STEPSCOPE_OK;
        }
    }
    return error_set(
        error, STEPSCOPE_BAD_ARGUMENT,
        "'is' must be event, op, kernel, cost, call, collective, stage or step, not '%s'", kind);
}

stepscope_status call_match_query(api_call *call, match_query *out, stepscope_error *error)
{
    buffer key = {0};
    stepscope_status status = STEPSCOPE_OK;
    *out = (match_query){.host = keyed(call, &key, "host")};
    const char *kind = keyed(call, &key, "is");
    if (kind != NULL) {
        status = read_row(call, kind, &key, out, error);
    } else if ((out->text = keyed(call, &key, "text")) != NULL) {
        out->is_regex = keyed(call, &key, "regex") != NULL;
        out->reads_args = keyed(call, &key, "args") != NULL;
    }
    if (key.failed || !array_push(&call->values, key.data)) {
        buffer_release(&key);
        return error_no_memory(error);
    }
    out->key = kind != NULL || out->text != NULL ? buffer_text(&key) : NULL;
    return status;
}
