/* The recorder's clock, and how the agent turns its readings into time. */
#pragma once

#include "base/clock.h"

typedef enum tick_source { TICKS_MONOTONIC, TICKS_COUNTER } tick_source;

/* The CPU's counter where it is steady and the same on all cores, unless STEPSCOPE_CLOCK is
 * "monotonic". */
tick_source ticks_best_source(void);

static inline uint64_t ticks_read_counter(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks = 0;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return (uint64_t)clock_monotonic_ns();
#endif
}

static inline uint64_t ticks_read(tick_source source)
{
    return source == TICKS_COUNTER ? ticks_read_counter() : (uint64_t)clock_monotonic_ns();
}

typedef struct tick_anchor {
    uint64_t ticks;
    int64_t monotonic_ns;
} tick_anchor;

/* The counter's rate is measured against the monotonic clock over the last minute or two. */
typedef struct tick_clock {
    tick_source source;
    tick_anchor older;
    tick_anchor old;
    tick_anchor latest;
    int64_t unix_minus_monotonic_ns;
    double ns_per_tick;
} tick_clock;

void tick_clock_start(tick_clock *clock, tick_source source);
void tick_clock_update(tick_clock *clock);

/* Both are exact enough near the last update, and bounded for any input. */
int64_t tick_clock_unix_ns(const tick_clock *clock, uint64_t ticks);
uint64_t tick_clock_ticks(const tick_clock *clock, int64_t unix_ns);
