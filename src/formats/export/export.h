/* Writes hosts as a Chrome trace or an XSpace, streaming, so that any size fits in memory. */
#pragma once

#include "model/host.h"

typedef struct export_host {
    const char *name;
    const host_trace *trace;
    int64_t shift_ps; /* Added to its times, which must then not be negative. */
    /* Only what overlaps this, in the host's own times. */
    int64_t begin_ps;
    int64_t end_ps;
} export_host;

typedef struct export_job {
    const export_host *hosts;
    size_t host_count;
    int64_t origin_unix_ns; /* Of the shifted times; 0 if unknown. */
    int descriptor;
    int64_t ops_end_unix_ns; /* When the first tracer ended, if one ended early; else 0. */
} export_job;

/* Times are cut to whole nanoseconds, which is what Perfetto keeps. */
stepscope_status export_chrome(const export_job *job, stepscope_error *error);

/* The descriptor must be that of an empty regular file. XProf expects one host in a file, so the
 * threads of several are put in one plane, and their devices are numbered through. */
stepscope_status export_xspace(const export_job *job, stepscope_error *error);

static inline bool export_has_time(const export_host *one, int64_t start_ps, int64_t end_ps)
{
    return start_ps < one->end_ps && (end_ps > one->begin_ps || start_ps >= one->begin_ps);
}

/* Output on its way to a descriptor. After a fault it is dropped. */
typedef struct export_stream {
    int descriptor;
    buffer pending;
    uint64_t written;
    stepscope_error fault;
} export_stream;

/* Writes what is pending, once that is worth a call. */
void export_stream_drain(export_stream *out);

/* Writes the rest and releases it. `failed` says whether memory ran out elsewhere. */
stepscope_status export_stream_finish(export_stream *out, bool failed, stepscope_error *error);

/* Appends a track's name, with the endings by which readers know its role. */
void export_append_track_name(buffer *out, const host_trace *trace, const track *line);
