/* A window in a trainer's ticks, and how ticks become an XSpace's picoseconds. */
#pragma once

#include <stdint.h>

typedef struct timescale {
    uint64_t start, end;
    int64_t start_ps;
    double ps_per_tick;
} timescale;

static inline uint64_t offset_ps(const timescale *scale, uint64_t ticks)
{
    return (uint64_t)(scale->start_ps +
                      (int64_t)((double)(int64_t)(ticks - scale->start) * scale->ps_per_tick));
}
