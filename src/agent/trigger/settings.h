/* When the agent saves a capture unasked, and how often it may. */
#pragma once

#include "capture/request.h"

enum {
    TRIGGER_CONTEXT_MS = 10000, /* What is saved from before the trouble began. */
    SLOW_WORK_HANGS = 10,       /* A checkpoint or the like may last this many times `hang_ns`. */
};

/* A stall this many times the worst that was saved lately is never held back. */
#define TRIGGER_WORSE_FACTOR 1.5

typedef struct trigger_settings {
    bool is_on[TRIGGER_KIND_COUNT];
    double slow_factor;     /* A slow step takes this many times the median, */
    int64_t slow_margin_ns; /* and at least this much longer. */
    int64_t hang_ns;
    int64_t interval_ns;
    uint64_t retained_bytes;
} trigger_settings;

/* Reads the environment. A bad variable is named in `problems`, and keeps its default. */
void trigger_settings_read(trigger_settings *out, buffer *problems);

typedef struct trigger_limiter {
    int64_t next_ns[TRIGGER_KIND_COUNT];
    int firings[TRIGGER_KIND_COUNT];
    int64_t worst_ms[TRIGGER_KIND_COUNT];
} trigger_limiter;

/* Whether a trigger of this kind may fire now; if so, that is counted. A death always may, and a
 * slowdown once. For the others the wait doubles each time, so that a fault which recurs for weeks
 * is not saved every minute, and starts afresh after a quiet spell. */
bool trigger_limiter_admits(trigger_limiter *limiter, const trigger_settings *settings,
                            trigger_kind kind, int64_t stall_ms, int64_t now_ns);
