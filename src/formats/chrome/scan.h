/* Splits a Chrome trace's event array into events. This touches nothing but the text, so that
 * pieces of one file can be scanned side by side. */
#pragma once

#include "model/args.h"
#include "wire/json_reader.h"

typedef struct chrome_event {
    __int128 time_ps;
    int64_t duration_ps; /* Negative if absent or absurd. */
    const char *at;
    json_value name;
    json_value category;
    span pid;
    span tid;
    span id;
    span args;
    uint64_t packed_pid; /* Equal only for equal ids. 0 if the id is too long for that. */
    uint64_t packed_tid;
    uint32_t twin_distance; /* How far back in the piece an event with this name and category is. */
    uint32_t kind_entry;    /* 0 at first; for whoever adds the events. */
    char phase;             /* CHROME_BROKEN if the event could not be read. */
    bool has_time;
    bool was_repaired;
    bool had_decimal_comma; /* In its times. */
} chrome_event;

enum { CHROME_BROKEN = '!' };

typedef enum chrome_stop {
    STOP_AT_LIMIT,
    STOP_AT_BRACKET,
    STOP_AT_END,   /* Of the text, between two events. */
    STOP_IN_EVENT, /* The text ends inside one. */
    STOP_NO_MEMORY,
} chrome_stop;

typedef struct chrome_piece {
    const char *start;
    const char *limit; /* Events that start at or after this are left to the next piece. */
    const char *end;   /* Of the text. */
    /* Results. */
    ARRAY_OF(chrome_event) events; /* A column. */
    const char *reached;
    chrome_stop stop;
    bool met_fault; /* An event was not valid JSON. */
} chrome_piece;

void chrome_scan(chrome_piece *piece);

/* The first place from `at` on, and before `limit`, that looks like the start of an event;
 * else NULL. It may look back as far as `origin`, which must be before `at`. */
const char *chrome_find_event(const char *origin, const char *at, const char *limit,
                              const char *end);
