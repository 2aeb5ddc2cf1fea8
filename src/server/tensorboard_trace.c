#include "server/tensorboard_trace.h"

#include "base/text.h"
#include "formats/export/export.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The reply is built in memory. */
enum { MAX_TRACE_EVENTS = 5000000 };

static int64_t edge_ps(api_call *call, const char *name, double fallback_ps)
{
    double given_ms = 0;
    bool is_given = text_to_double(span_of(call_text(call, name)), &given_ms) && !isnan(given_ms);
    double limit_ps = 2.0 * TIME_LIMIT_PS;
    return (int64_t)fmax(-limit_ps, fmin(limit_ps, is_given ? given_ms * 1e9 : fallback_ps));
}

static stepscope_status append_export(export_job job, buffer *out, stepscope_error *error)
{
    job.descriptor = memfd_create("trace", MFD_CLOEXEC);
    if (job.descriptor < 0) {
        return error_from_errno(error, "writing the trace");
    }
    stepscope_status status = export_chrome(&job, error);
    size_t size = (size_t)lseek(job.descriptor, 0, SEEK_END);
    char *room = status == STEPSCOPE_OK ? buffer_room(out, size) : NULL;
    if (room != NULL && pread(job.descriptor, room, size, 0) != (ssize_t)size) {
        status = error_set(error, STEPSCOPE_TOO_LARGE, "the trace is too large for one reply");
    }
    out->size += room == NULL ? 0 : size;
    close(job.descriptor);
    return status;
}

static uint64_t count_starts(const export_host *one)
{
    uint64_t count = 0;
    for (size_t i = 0; i < one->trace->tracks.count && one->end_ps > one->begin_ps; i++) {
        const track *line = &one->trace->tracks.items[i];
        count += track_first_from(line, one->end_ps) - track_first_from(line, one->begin_ps);
    }
    return count;
}

stepscope_status tensorboard_write_trace(api_call *call, const profile *capture, const char *wanted,
                                         stepscope_error *error)
{
    int64_t begin_ps = edge_ps(call, "start_time_ms", -INFINITY);
    int64_t end_ps = edge_ps(call, "end_time_ms", INFINITY);
    export_host *hosts = calloc(capture->hosts.count + 1, sizeof *hosts);
    if (hosts == NULL) {
        return error_no_memory(error);
    }
    export_job job = {hosts};
    uint64_t count = 0;
    for (size_t i = 0; i < capture->hosts.count; i++) {
        const profile_host *one = &capture->hosts.items[i];
        if (one->trace != NULL &&
            (wanted == NULL || span_list_has(span_of(wanted), ',', one->name))) {
            hosts[job.host_count] = (export_host){one->name, one->trace, one->shift_ps,
                                                  begin_ps - one->shift_ps, end_ps - one->shift_ps};
            count += count_starts(&hosts[job.host_count++]);
        }
    }
    stepscope_status status =
        job.host_count == 0 ? error_set(error, STEPSCOPE_NOT_FOUND, "No Data")
        : count > MAX_TRACE_EVENTS
            ? error_set(
                  error, STEPSCOPE_TOO_LARGE,
                  "over %d events: give start_time_ms and end_time_ms, or use `stepscope export`",
                  MAX_TRACE_EVENTS)
            : append_export(job, &call->body, error);
    free(hosts);
    return status;
}
