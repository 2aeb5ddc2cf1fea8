/* Who holds a hung job up, by the hosts' latest collectives.
 *
 * A member of a group is absent if another has called a collective that it has not. That needs no
 * open wait, so it also holds where a host only queues its collectives for a device. An absent host
 * may itself wait for a third, so the one at fault is the one that waits for nobody. If all wait,
 * or they disagree on what a collective is, the majority is taken to be right. */
#pragma once

#include "analysis/common/tool_input.h"

/* A call, and the host whose summary has its names. */
typedef struct host_call {
    const host_view *view;
    const collective_call *call; /* NULL for none. */
} host_call;

typedef enum holdup_kind {
    HOLDUP_NONE,      /* The collectives show nothing amiss. */
    HOLDUP_ABSENT,    /* The suspects have not called `expected`, and wait for nobody. */
    HOLDUP_DIFFERENT, /* They called `actual` in its place. */
    HOLDUP_DISPUTED,  /* `expected` and `actual` conflict, and neither has a majority. */
} holdup_kind;

typedef struct holdup {
    holdup_kind kind;
    bool *is_suspect; /* For each of the input's hosts. */
    size_t suspect_count;
    host_call expected;
    host_call actual; /* Of the first suspect. */
    bool failed;      /* Memory ran out. */
} holdup;

holdup holdup_find(const tool_input *input);
void holdup_release(holdup *found);

/* The call that the host was in when the capture ended, or NULL. Of several, the oldest. */
const collective_call *open_collective(const host_summary *summary);

/* 3 for "worker3"; -1 for a name of another form. */
int64_t rank_of_host(const host_view *view);
