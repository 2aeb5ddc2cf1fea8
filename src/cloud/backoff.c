#include "cloud/backoff.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"

#define HURRIED_NS (2 * NS_PER_SECOND)

static _Thread_local bool is_thread_hurried;

void backoff_set_hurried(bool is_hurried)
{
    is_thread_hurried = is_hurried;
}

bool backoff_is_hurried(void)
{
    return is_thread_hurried;
}

static int64_t configured_ns(const char *variable, int64_t fallback_ns)
{
    int64_t value_ns = 0;
    return text_to_duration_ns(span_of(text_from_environment(variable)), NS_PER_SECOND, &value_ns)
               ? MIN_OF(value_ns, INT64_MAX / 8)
               : fallback_ns;
}

int64_t backoff_first_delay_ns(void)
{
    int64_t delay_ns = configured_ns("STEPSCOPE_RETRY_DELAY", NS_PER_SECOND);
    return MAX_OF(delay_ns, NS_PER_MS);
}

bool backoff_retries(backoff *state, stepscope_status status)
{
    if (status != STEPSCOPE_UNAVAILABLE) {
        return false;
    }
    int64_t now_ns = clock_monotonic_ns();
    if (state->delay_ns == 0) {
        state->delay_ns = backoff_first_delay_ns();
        int64_t patience_ns = configured_ns("STEPSCOPE_RETRY_FOR", 120 * NS_PER_SECOND);
        state->deadline_ns =
            now_ns + (is_thread_hurried ? MIN_OF(patience_ns, HURRIED_NS) : patience_ns);
    }
    if (now_ns >= state->deadline_ns) {
        return false;
    }
    /* The clock's low bits are jitter enough to keep many hosts from retrying together. */
    int64_t pause_ns = state->delay_ns / 2 + now_ns % (state->delay_ns / 2);
    clock_sleep_ns(MIN_OF(pause_ns, state->deadline_ns - now_ns));
    state->delay_ns = MIN_OF(state->delay_ns * 2, 60 * NS_PER_SECOND);
    return true;
}
