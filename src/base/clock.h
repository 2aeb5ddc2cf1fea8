/* Time in nanoseconds: monotonic for durations and deadlines, Unix for what others will read. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)

static inline int64_t clock_read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static inline int64_t clock_monotonic_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

static inline int64_t clock_unix_ns(void)
{
    return clock_read_ns(CLOCK_REALTIME);
}

static inline void clock_sleep_ns(int64_t duration_ns)
{
    struct timespec left = {duration_ns / NS_PER_SECOND, duration_ns % NS_PER_SECOND};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}
