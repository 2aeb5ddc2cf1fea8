#include "server/replies.h"

#include "base/short_name.h"
#include "render/digest.h"

#include <stdlib.h>

static void add_programs(const host_trace *trace, name_table *out)
{
    for (size_t i = 0; trace != NULL && i < trace->programs.count; i++) {
        names_add(out, names_get(&trace->names, trace->programs.items[i].name));
    }
}

void profile_list_programs(const profile *capture, name_table *out)
{
    for (size_t i = 0; i < capture->hosts.count; i++) {
        add_programs(capture->hosts.items[i].trace, out);
    }
    for (size_t i = 0; i < capture->ready.count; i++) {
        add_programs(capture->ready.items[i]->programs, out);
    }
}

uint64_t profile_event_count(const profile *capture)
{
    uint64_t count = 0;
    for (size_t i = 0; i < capture->hosts.count; i++) {
        count += capture->hosts.items[i].summary.facts.event_count;
    }
    return count;
}

static void write_names(json_writer *json, const char *key, name_table *names)
{
    json_begin_array(json, key);
    for (name_id i = 1; i < names_count(names); i++) {
        json_write_span(json, NULL, names_get(names, i));
    }
    json_end_array(json);
    json->out->failed |= names->failed;
    names_release(names);
}

static void write_tools(json_writer *json, const profile *capture)
{
    json_begin_array(json, "tools");
    for (const tool *which = TOOLS; which->name != NULL; which++) {
        json_begin_object(json, NULL);
        json_write_text(json, "name", which->name);
        json_write_text(json, "title", which->title);
        json_write_text(json, "not_measured",
                        tool_has_data(which, capture) ? NULL : which->how_to_record);
        json_end_object(json);
    }
    json_end_array(json);
}

void reply_write_run(json_writer *json, const char *key, const profile *capture)
{
    json_begin_object(json, key);
    json_write_text(json, "run", capture->run);
    json_write_int(json, "events", (int64_t)profile_event_count(capture));
    json_write_int(json, "span_ps", capture->span_ps);
    json_write_bool(json, "partial", capture->is_partial);
    json_write_text(json, "trigger", capture->trigger.kind);
    json_write_text(json, "reason", capture->trigger.reason);
    name_table names = {0};
    for (size_t i = 0; i < capture->hosts.count; i++) {
        names_add(&names, span_of(capture->hosts.items[i].name));
    }
    for (size_t i = 0; i < capture->ready.count; i++) {
        if (capture->ready.items[i]->programs == NULL) {
            names_add(&names, span_of(capture->ready.items[i]->host_name));
        }
    }
    write_names(json, "hosts", &names);
    profile_list_programs(capture, &names);
    write_names(json, "programs", &names);
    write_tools(json, capture);
    render_warnings_json(json, capture);
    json_end_object(json);
}

typedef struct short_pair {
    span name;
    name_id shortened;
} short_pair;

typedef ARRAY_OF(short_pair) short_pairs;

static int alike_together(const void *left, const void *right)
{
    const short_pair *a = left;
    const short_pair *b = right;
    return a->shortened != b->shortened
               ? (a->shortened > b->shortened) - (a->shortened < b->shortened)
               : strcmp(a->name.data, b->name.data);
}

/* Of its neighbours with the same short name, the closer one decides. Empty if there is none. */
static span difference_at(const short_pairs *pairs, size_t index)
{
    const short_pair *one = &pairs->items[index];
    span latest = {one->name.data, 0};
    for (size_t i = index > 0 ? index - 1 : 0; i <= index + 1 && i < pairs->count; i++) {
        if (i != index && pairs->items[i].shortened == one->shortened) {
            span word = short_name_difference(one->name, pairs->items[i].name);
            latest = word.data > latest.data ? word : latest;
        }
    }
    return latest;
}

static void write_short_names(json_writer *json, const name_table *texts)
{
    name_table shortened = {0};
    short_pairs pairs = {0};
    buffer text = {0};
    for (name_id i = 1; i < names_count(texts); i++) {
        text.size = 0;
        if (short_name_append(&text, names_get(texts, i))) {
            short_pair pair = {names_get(texts, i), names_add(&shortened, buffer_span(&text))};
            text.failed |= !array_push(&pairs, pair);
        }
    }
    if (pairs.count > 1) {
        qsort(pairs.items, pairs.count, sizeof *pairs.items, alike_together);
    }
    json_begin_array(json, "short_names");
    for (size_t i = 0; i < pairs.count; i++) {
        span word = difference_at(&pairs, i);
        text.size = 0;
        buffer_printf(&text, "%.*s%s%.*s", SPAN_PRINT(word), word.size > 0 ? ": " : "",
                      SPAN_PRINT(names_get(&shortened, pairs.items[i].shortened)));
        json_begin_array(json, NULL);
        json_write_span(json, NULL, pairs.items[i].name);
        json_write_span(json, NULL, buffer_span(&text));
        json_end_array(json);
    }
    json_end_array(json);
    json->out->failed |= text.failed || shortened.failed;
    buffer_release(&text);
    free(pairs.items);
    names_release(&shortened);
}

void reply_write_tables(json_writer *json, const table_set *tables)
{
    render_set_json(json, tables);
    write_short_names(json, &tables->texts);
}

stepscope_status reply_write_tool(json_writer *json, const char *key, const tool *which,
                                  const profile *capture, const tool_options *options,
                                  stepscope_error *error)
{
    table_set tables = {0};
    stepscope_status status = tool_run(which, capture, options, &tables, error);
    if (status == STEPSCOPE_OK) {
        json_begin_object(json, key);
        json_write_text(json, "tool", which->name);
        json_write_bool(json, "has_events", profile_event_count(capture) > 0);
        reply_write_tables(json, &tables);
        json_end_object(json);
    }
    table_set_release(&tables);
    return status;
}
