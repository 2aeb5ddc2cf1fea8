#include "ring/ticks.h"

#include "base/array.h"
#include "base/file.h"

#include <stdlib.h>

#if defined(__x86_64__)
#include <cpuid.h>

static bool counter_is_reliable(void)
{
    enum { POWER_LEAF = 0x80000007, INVARIANT_TSC = 1 << 8 };
    unsigned unused = 0;
    unsigned features = 0;
    bool invariant =
        __get_cpuid(POWER_LEAF, &unused, &unused, &unused, &features) && features & INVARIANT_TSC;
    /* The kernel takes the counter off this list when it sees the cores disagree. */
    buffer sources = {0};
    (void)file_read("/sys/devices/system/clocksource/clocksource0/available_clocksource", 4096,
                    &sources, NULL);
    bool trusted = span_starts_with(buffer_span(&sources), "tsc ") ||
                   (invariant && span_contains(buffer_span(&sources), " tsc "));
    buffer_release(&sources);
    return trusted;
}
#else
static bool counter_is_reliable(void)
{
    return true; /* arm64 promises it; elsewhere the "counter" is the monotonic clock. */
}
#endif

tick_source ticks_best_source(void)
{
    bool refused = span_is(span_of(getenv("STEPSCOPE_CLOCK")), "monotonic");
    return !refused && counter_is_reliable() ? TICKS_COUNTER : TICKS_MONOTONIC;
}

/* Keeps the tightest of a few tries, since any one may be interrupted. */
static void read_clocks(tick_clock *clock)
{
    int64_t tightest = INT64_MAX;
    for (int attempt = 0; attempt < 4; attempt++) {
        int64_t before = clock_monotonic_ns();
        uint64_t ticks = ticks_read(clock->source);
        int64_t unix_ns = clock_unix_ns();
        int64_t width = clock_monotonic_ns() - before;
        if (width < tightest) {
            tightest = width;
            clock->latest = (tick_anchor){ticks, before + width / 2};
            clock->unix_minus_monotonic_ns = unix_ns - clock->latest.monotonic_ns;
        }
    }
}

void tick_clock_start(tick_clock *clock, tick_source source)
{
    *clock = (tick_clock){.source = source, .ns_per_tick = 1};
    read_clocks(clock);
    clock->older = clock->old = clock->latest;
    clock_sleep_ns(NS_PER_MS);
    tick_clock_update(clock);
}

void tick_clock_update(tick_clock *clock)
{
    read_clocks(clock);
    if (clock->latest.monotonic_ns - clock->old.monotonic_ns > 60 * NS_PER_SECOND) {
        clock->older = clock->old;
        clock->old = clock->latest;
    }
    if (clock->source == TICKS_COUNTER && clock->latest.ticks > clock->older.ticks) {
        clock->ns_per_tick = (double)(clock->latest.monotonic_ns - clock->older.monotonic_ns) /
                             (double)(clock->latest.ticks - clock->older.ticks);
    }
}

static int64_t bounded(double value)
{
    const double limit = 1e18;
    return (int64_t)MAX_OF(-limit, MIN_OF(value, limit));
}

int64_t tick_clock_unix_ns(const tick_clock *clock, uint64_t ticks)
{
    int64_t since_ns = bounded((double)(int64_t)(ticks - clock->latest.ticks) * clock->ns_per_tick);
    return clock->latest.monotonic_ns + clock->unix_minus_monotonic_ns + since_ns;
}

uint64_t tick_clock_ticks(const tick_clock *clock, int64_t unix_ns)
{
    int64_t latest_unix_ns = clock->latest.monotonic_ns + clock->unix_minus_monotonic_ns;
    int64_t since_ns = (int64_t)((uint64_t)unix_ns - (uint64_t)latest_unix_ns);
    int64_t ticks = (int64_t)clock->latest.ticks + bounded((double)since_ns / clock->ns_per_tick);
    return (uint64_t)MAX_OF(ticks, 1);
}
