/* Puts bytes through a reader and everything behind it: summary, tools, renderers, exports and the
 * index. For the fuzz targets and the tests of failed allocations. */
#pragma once

#include "analysis/diff.h"
#include "formats/export/export.h"
#include "formats/table/profile_file.h"
#include "loader/layouts.h"
#include "render/digest.h"
#include "wire/json_reader.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Aborts unless every output is well formed. */
static inline stepscope_status exercise_tables(const table_set *tables)
{
    buffer out = {0};
    json_writer json = {&out};
    json_begin_object(&json, NULL);
    render_set_json(&json, tables);
    json_end_object(&json);
    if (!out.failed && !json_is_valid(buffer_span(&out))) {
        abort();
    }
    render_text(&out, tables, (text_style){5, 20});
    for (size_t i = 0; i < tables->tables.count; i++) {
        render_csv(&out, tables->tables.items[i]);
    }
    if (span_contains(buffer_span(&out), "\x1b")) {
        abort();
    }
    stepscope_status status = buffer_status(&out, NULL);
    buffer_release(&out);
    return status;
}

static inline stepscope_status exercise_tools(const profile *capture)
{
    stepscope_error error;
    bool has_events = capture->hosts.count == 0 || capture->hosts.items[0].trace != NULL;
    for (const tool *which = TOOLS;; which++) {
        table_set tables = {0};
        step_change change;
        tool_options options = {0};
        stepscope_status status =
            which->name == NULL ? diff_run(capture, capture, &options, &change, &tables, &error)
            : which->reads_events && !has_events
                ? STEPSCOPE_OK
                : tool_run(which, capture, &options, &tables, &error);
        status = status == STEPSCOPE_OK ? exercise_tables(&tables) : status;
        table_set_release(&tables);
        if (status == STEPSCOPE_NO_MEMORY || which->name == NULL) {
            return status;
        }
    }
}

/* The contents of a descriptor, which is closed. */
static inline mapped_file exercise_map(int descriptor)
{
    mapped_file contents;
    if (mapped_file_of(&contents, descriptor, NULL) != STEPSCOPE_OK) {
        abort();
    }
    close(descriptor);
    return contents;
}

static inline stepscope_status exercise_exports(const profile_host *one)
{
    export_host whole = {one->name, one->trace, one->shift_ps, INT64_MIN, INT64_MAX};
    export_job job = {&whole, 1, 0, memfd_create("export", 0)};
    stepscope_status status = export_chrome(&job, NULL);
    mapped_file written = exercise_map(job.descriptor);
    if (status == STEPSCOPE_OK && !json_is_valid(written.bytes)) {
        abort();
    }
    mapped_file_release(&written);
    job.descriptor = memfd_create("export", 0);
    status = status == STEPSCOPE_OK ? export_xspace(&job, NULL) : status;
    close(job.descriptor);
    return status;
}

/* Whatever the readers make, the checks of the index and the summary must accept. */
static inline stepscope_status exercise_index(profile_host *one)
{
    int descriptor = memfd_create("index", 0);
    section_file file = section_file_write_to(descriptor, INDEX_LABEL);
    section_trace(&file, one->trace);
    section_summary(&file, &one->summary);
    stepscope_status status = section_file_close(&file, NULL);
    host_trace copy = {.index = exercise_map(descriptor)};
    host_summary summary = {0};
    if (status == STEPSCOPE_OK &&
        array_push(&copy.sources, (source){.bytes = one->trace->sources.items[0].bytes})) {
        file = section_file_read_from(copy.index.bytes, INDEX_LABEL);
        section_trace(&file, &copy);
        section_summary(&file, &summary);
        status = section_file_close(&file, NULL);
    } else {
        status = STEPSCOPE_NO_MEMORY;
    }
    host_summary_release(&summary);
    host_release(&copy);
    if (status == STEPSCOPE_BAD_DATA) {
        abort();
    }
    return status;
}

/* Adds a host with no events yet, or gives NULL. */
static inline profile_host *exercise_add_host(profile *capture)
{
    if (!array_push(&capture->hosts, (profile_host){0})) {
        return NULL;
    }
    profile_host *one = &capture->hosts.items[0];
    one->name = strdup("host");
    one->trace = calloc(1, sizeof *one->trace);
    return one->name == NULL || one->trace == NULL ? NULL : one;
}

static inline stepscope_status exercise_host(profile *capture)
{
    stepscope_error error;
    profile_host *one = &capture->hosts.items[0];
    TRY(host_summarize(one->trace, (step_range){0}, &one->summary, &error));
    TRY(profile_finish(capture, &error));
    TRY(exercise_tools(capture));
    return exercise_exports(one);
}

/* `event_count` may be NULL. */
static inline stepscope_status exercise_file(span bytes, uint64_t *event_count)
{
    profile capture = {0};
    stepscope_error error;
    profile_host *one = exercise_add_host(&capture);
    host_builder builder = {.trace = one == NULL ? NULL : one->trace, .file_name = "file"};
    stepscope_status status = one == NULL
                                  ? STEPSCOPE_NO_MEMORY
                                  : profile_file_read(&builder, (source){.bytes = bytes}, &error);
    status = status == STEPSCOPE_OK ? host_builder_finish(&builder, &error) : status;
    status = status == STEPSCOPE_OK ? exercise_host(&capture) : status;
    status = status == STEPSCOPE_OK ? exercise_index(one) : status;
    if (event_count != NULL) {
        *event_count = status == STEPSCOPE_OK ? one->trace->facts.event_count : 0;
    }
    host_builder_release(&builder);
    profile_release(&capture);
    return status;
}
