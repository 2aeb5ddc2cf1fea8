/* Field numbers of tensorflow.profiler.XSpace, and the names that stepscope adds to it. */
#pragma once

enum { XSPACE_PLANES = 1, XSPACE_ERRORS = 2, XSPACE_WARNINGS = 3, XSPACE_HOSTNAMES = 4 };

enum {
    XPLANE_ID = 1,
    XPLANE_NAME = 2,
    XPLANE_LINES = 3,
    XPLANE_EVENT_METADATA = 4,
    XPLANE_STAT_METADATA = 5,
    XPLANE_STATS = 6,
};

enum {
    XLINE_ID = 1,
    XLINE_NAME = 2,
    XLINE_TIMESTAMP_NS = 3,
    XLINE_EVENTS = 4,
    XLINE_DISPLAY_NAME = 11,
};

enum {
    XEVENT_METADATA_ID = 1,
    XEVENT_OFFSET_PS = 2,
    XEVENT_DURATION_PS = 3,
    XEVENT_STATS = 4,
};

enum {
    XSTAT_METADATA_ID = 1,
    XSTAT_DOUBLE = 2,
    XSTAT_UINT64 = 3,
    XSTAT_INT64 = 4,
    XSTAT_STRING = 5,
    XSTAT_BYTES = 6,
    XSTAT_REF = 7,
};

/* XStatMetadata shares the first two. */
enum { XMETADATA_ID = 1, XMETADATA_NAME = 2, XMETADATA_DISPLAY_NAME = 4, XMETADATA_STATS = 5 };

enum { MAP_KEY = 1, MAP_VALUE = 2 };

#define XPLANE_HOST "/host:CPU"
#define XPLANE_ENVIRONMENT "Task Environment"
#define XSTAT_PROFILE_START "profile_start_time"
#define XSTAT_PROFILE_STOP "profile_stop_time"

/* Zero-length events named after their counter, each with the double stat "value". */
#define XLINE_COUNTERS "_counters_"
#define XSTAT_COUNTER_VALUE "value"

/* A scope that an edge of the capture cut is clipped to it, and marked. A cut step has its number
 * in "partial_step_num" instead of "step_num", so that no reader averages it in. */
#define XSTAT_UNFINISHED "unfinished"
#define XSTAT_BEGAN_EARLIER "began_earlier"
#define XSTAT_PARTIAL_STEP "partial_step_num"

/* Endings of a line's or thread's name that say what its format cannot. */
#define OUR_TRACK " (stepscope)"
#define EXPORTED_INSTANTS " (instant events)"
#define EXPORTED_ASYNC " (asynchronous spans)"
