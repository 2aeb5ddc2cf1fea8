/* A profile's steps, tracks and counters as numbered tracks on one axis, each with a zoom index.
 * It borrows the profile, and threads may share it. Times are picoseconds on the shared axis. */
#pragma once

#include "model/args.h"
#include "model/flows.h"
#include "model/profile.h"
#include "model/zoom/zoom_track.h"
#include "wire/json_writer.h"

#include <pthread.h>

typedef struct timeline_host {
    const profile_host *source;
    track steps;          /* Only starts and durations, in the order of the summary's steps. */
    uint32_t first_track; /* The number of its events' track 0. */
    /* See flows.h. */
    bool has_flows;
    flow_list flows;
    uint32_t *flow_order[2];
} timeline_host;

typedef struct timeline_track {
    timeline_host *owner;
    const track *line;     /* NULL for a counter. */
    const counter *series; /* NULL for the others. */
    zoom_track zoom;
    bool is_built;
    bool is_leftover;           /* It holds only a profiler's marks of its own start and end. */
    ARRAY_OF(uint32_t) matches; /* A column of rising places in `zoom.events`. See matches.h. */
} timeline_track;

typedef struct timeline {
    const profile *capture;
    ARRAY_OF(timeline_host) hosts;
    ARRAY_OF(timeline_track) tracks;
    pthread_mutex_t flows_lock;
    pthread_mutex_t matches_lock;
    char *matches_key;
} timeline;

/* Release `out` in either case. */
stepscope_status timeline_build(const profile *capture, timeline *out, stepscope_error *error);
void timeline_release(timeline *layout);

static inline bool timeline_track_is_steps(const timeline_track *shown)
{
    return shown->line == &shown->owner->steps;
}

static inline int64_t timeline_start_of(const timeline *layout, event_ref at)
{
    const timeline_track *shown = &layout->tracks.items[at.track];
    return shown->line->start_ps[at.index] + shown->owner->source->shift_ps;
}

/* An event's name, or a step's, as in "train 12". */
void timeline_append_name(buffer *out, const timeline_track *shown, uint32_t index);

/* Where an event ran: "Host" or a device, and after that whatever sets it apart from the work
 * there. Times may be added up only within one place. */
void timeline_append_place(buffer *out, const timeline_track *shown, uint32_t index);

/* Its value, cut to a length that a page can show. */
void timeline_append_arg(buffer *out, const arg *given);

/* Writes, into an open object, what the page needs to find an event. */
void timeline_write_place(json_writer *json, const timeline *layout, event_ref at);

/* An object that describes every track with something in it. */
void timeline_write_tracks(json_writer *json, const char *key, const timeline *layout);

typedef struct timeline_view {
    zoom_window window;
    const char *rows; /* "track:first-last,...", or NULL for every row. */
    bool with_flows;
    bool keeps_grain;   /* For boxes that will be magnified. Otherwise some that look alike join. */
    bool marks_matches; /* The caller holds them. */
} timeline_view;

/* An object with the boxes of those rows, of a size that the rows and the grain bound. */
stepscope_status timeline_write_view(json_writer *json, const char *key, timeline *layout,
                                     const timeline_view *view, stepscope_error *error);
