#include "agent/take_files.h"

#include "agent/ring_xspace.h"
#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { MAX_FOLDER_DEPTH = 8 };

static void find_plugin_files(const char *folder, int depth, mapped_file found[WORKER_FILE_COUNT])
{
    DIR *listing = depth > MAX_FOLDER_DEPTH ? NULL : opendir(folder);
    for (struct dirent *entry = NULL; listing != NULL && (entry = readdir(listing)) != NULL;) {
        char *path = entry->d_name[0] == '.' ? NULL : text_format("%s/%s", folder, entry->d_name);
        struct stat facts;
        if (path != NULL && lstat(path, &facts) == 0 && S_ISDIR(facts.st_mode)) {
            find_plugin_files(path, depth + 1, found);
        }
        for (worker_file kind = 0; kind < WORKER_STACKS && path != NULL; kind++) {
            if (found[kind].bytes.size == 0 &&
                span_ends_with(span_of(path), WORKER_FILE_SUFFIXES[kind])) {
                (void)mapped_file_open(&found[kind], path, NULL);
            }
        }
        free(path);
    }
    if (listing != NULL) {
        closedir(listing);
    }
}

/* The events are in the order of their starts by now, so a scope follows the one it lies in. */
static void describe_open_scopes(const take *self, buffer *out)
{
    const collector *source = &self->collector;
    buffer_printf(out, "Scopes open in %s (process %d), outermost first\n", self->report.name,
                  self->trainer->pid);
    for (size_t ring = 0; ring < source->rings.count; ring++) {
        const record_list *events = &source->rings.items[ring].events;
        bool has_heading = false;
        for (size_t i = 0; i < events->count; i++) {
            const ring_record *scope = &events->items[i];
            if (record_end(scope) != END_UNKNOWN || scope->start > self->end_ticks) {
                continue;
            }
            if (!has_heading) {
                buffer_printf(out, "\nThread %u, ", label_tid(scope->label));
                text_append_printable(out, collector_thread_name(source, label_tid(scope->label)));
                buffer_append_text(out, ":\n");
                has_heading = true;
            }
            buffer_append_text(out, "  ");
            text_append_printable(out, collector_name(source, label_name(scope->label)));
            if (label_kind(scope->label) == RECORD_STEP) {
                buffer_printf(out, " %" PRId64, (int64_t)scope->value);
            }
            buffer_printf(out, ", for %.1f s\n",
                          (double)(self->end_ticks - scope->start) * self->clock.ns_per_tick /
                              NS_PER_SECOND);
        }
    }
    if (self->python_stacks.size > 0) {
        buffer_append_text(out, "\nPython stacks\n\n");
    }
    for (span rest = buffer_span(&self->python_stacks); rest.size > 0;) {
        text_append_printable(out, span_take_until(&rest, '\n'));
        buffer_append_char(out, '\n');
    }
}

/* Returns whether the framework delivered anything. */
static bool write_xspace(take *self, const mapped_file found[WORKER_FILE_COUNT], buffer *out)
{
    xspace_plan plan = {.clock = &self->clock,
                        .start_ticks = self->start_ticks,
                        .end_ticks = self->end_ticks,
                        .framework_start_unix_ns = self->plugin_started_ns != 0
                                                       ? self->plugin_started_ns
                                                       : self->start_unix_ns};
    framework_xspace framework;
    stepscope_error error;
    if (found[WORKER_XSPACE].bytes.size > 0) {
        if (framework_xspace_scan(found[WORKER_XSPACE].bytes, &framework, &error) == STEPSCOPE_OK) {
            plan.framework = &framework;
        } else {
            take_note(self, "%s wrote a damaged file: %s", self->plugin, error.message);
        }
    }
    bool has_framework = plan.framework != NULL || found[WORKER_TORCH_TRACE].bytes.size > 0 ||
                         found[WORKER_TORCH_TRACE_GZIP].bytes.size > 0;
    if (has_framework && self->plugin_marks_steps) {
        plan.marked_from_ticks = tick_clock_ticks(&self->clock, plan.framework_start_unix_ns);
        plan.marked_until_ticks = tick_clock_ticks(&self->clock, self->plugin_stopped_ns);
    }
    xspace_totals totals = ring_xspace_write(&self->collector, &plan, out);
    self->report.events = totals.events;
    self->report.steps = totals.steps;
    return has_framework;
}

bool take_add_to_reply(take *self, reply_form form, buffer *reply)
{
    worker_report *report = &self->report;
    if (report->status != WORKER_OK) {
        profile_reply_add_worker(reply, report);
        return false;
    }
    mapped_file found[WORKER_FILE_COUNT] = {0};
    if (self->plugin_stopped_ns != 0 && self->folder != NULL) {
        find_plugin_files(self->folder, 0, found);
    }
    reply_file marks = profile_reply_begin_file(reply, form, report->name, WORKER_XSPACE);
    bool has_framework = write_xspace(self, found, reply);
    profile_reply_end_file(reply, marks);
    for (worker_file kind = 0; kind < WORKER_FILE_COUNT; kind++) {
        if (kind != WORKER_XSPACE && found[kind].bytes.size > 0) {
            marks = profile_reply_begin_file(reply, form, report->name, kind);
            buffer_append(reply, found[kind].bytes.data, found[kind].bytes.size);
            profile_reply_end_file(reply, marks);
        }
        mapped_file_release(&found[kind]);
    }
    if (self->wants_stacks) {
        marks = profile_reply_begin_file(reply, form, report->name, WORKER_STACKS);
        describe_open_scopes(self, reply);
        profile_reply_end_file(reply, marks);
    } else if (!has_framework && report->events == 0) {
        report->status = WORKER_EMPTY;
        take_note(self, "no step or scope ran during the capture");
    }
    profile_reply_add_worker(reply, report);
    return report->status == WORKER_OK;
}
