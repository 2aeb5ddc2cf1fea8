/* Turns scanned Chrome events into a host's tracks, in the order of the file. */
#pragma once

#include "formats/chrome/scan.h"
#include "model/host_builder.h"

/* Stand-ins in a track's columns, which chrome_events_finish() settles. A start of 0 is real in
 * a trace that begins there, and means "unset" in one that begins in 2023. */
#define CHROME_TIME_ZERO INT64_MIN
enum { CHROME_STILL_OPEN = -1, CHROME_UNUSABLE = -2 };

/* How often something happened, and where first. */
typedef struct tally {
    uint64_t count;
    size_t first_byte;
} tally;

/* A "B" or "b" event that waits for its end. */
typedef struct open_span {
    event_ref event;
    uint32_t below; /* The one that was open before it on its thread or id, or NO_INDEX. */
} open_span;

/* Start from `{.builder, .text}`, with each `first_` the host's count of those. */
typedef struct chrome_events {
    host_builder *builder;
    span text;
    size_t first_track;
    size_t first_counter;
    size_t first_launch;
    size_t first_flow_point;

    __int128 origin_ps; /* Times are stored less this. */
    bool has_origin;
    int64_t first_ps; /* Apart from those that are 0. */
    int64_t last_ps;

    name_table raw_names; /* Names, categories and ids as they are in the file. */
    id_map kinds;
    id_map processes;
    id_map tracks[3]; /* Threads, their instants, and asynchronous spans. */
    id_map open_tops;
    ARRAY_OF(open_span) open_spans;
    uint32_t free_span; /* One more than the first unused one, which `below` chains; or 0. */
    struct {
        uint64_t packed_pid;
        uint64_t packed_tid;
        uint32_t track;
        bool category_is_known;
    } recent;
    arg_list args;
    buffer scratch;

    uint64_t read_count;
    uint64_t set_aside_count;
    tally broken;
    tally repaired;
    tally decimal_commas; /* Not all are counted. */
    tally unescaped;
    tally raw_bytes;
    tally unmatched_ends;
    tally unsupported;
} chrome_events;

/* Until there is an origin, takes the median of the first times, so that one absurd time does
 * not put all the others out of range. Call it before adding those events. */
void chrome_events_choose_origin(chrome_events *reader, const chrome_event *events, size_t count);
/* `event` must be in its piece. */
void chrome_events_add(chrome_events *reader, chrome_event *event);

/* `base_unix_ns` is what the file's times count from, or 0. */
void chrome_events_finish(chrome_events *reader, int64_t base_unix_ns);
void chrome_events_release(chrome_events *reader);
