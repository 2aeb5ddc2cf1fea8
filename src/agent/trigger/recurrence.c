#include "agent/trigger/recurrence.h"

#include "base/array.h"

#include <math.h>

enum { STEP_SLACK = 4, FORGOTTEN_AFTER_INTERVALS = 3 };

bool pauses_are_alike(double known_ms, double new_ms)
{
    return new_ms <= 1.5 * known_ms && new_ms >= known_ms / 2;
}

static job_moment since(const pause_pattern *pattern, job_moment now)
{
    return (job_moment){now.step - MIN_OF(now.step, pattern->latest.step),
                        now.ms - pattern->latest.ms};
}

/* Pauses in a row are a burst, however even. */
static bool is_due(const pause_pattern *pattern, job_moment now)
{
    job_moment gap = since(pattern, now);
    double steps = (double)pattern->interval.step;
    return gap.step > STEP_SLACK &&
           (fabs((double)gap.step - steps) <= MAX_OF(STEP_SLACK, steps / 20) ||
            fabs(gap.ms - pattern->interval.ms) <= pattern->interval.ms / 20);
}

static bool is_remembered(const pause_pattern *pattern, job_moment now)
{
    job_moment gap = since(pattern, now);
    return pattern->pause_ms > 0 &&
           (pattern->count == 1 ||
            gap.step <= FORGOTTEN_AFTER_INTERVALS * pattern->interval.step + STEP_SLACK);
}

pause_pattern *recurrence_note(recurrence *self, double pause_ms, job_moment when)
{
    pause_pattern *stalest = self->patterns;
    for (pause_pattern *each = self->patterns; each < self->patterns + RECURRENCE_PATTERNS;
         each++) {
        if (!is_remembered(each, when)) {
            *each = (pause_pattern){0};
        } else if (pauses_are_alike(each->pause_ms, pause_ms)) {
            each->is_routine |= each->count >= 2 && is_due(each, when);
            /* An extra one between two routine ones does not shorten their interval. */
            job_moment gap = since(each, when);
            each->interval =
                each->is_routine && gap.step < each->interval.step ? each->interval : gap;
            each->pause_ms += (pause_ms - each->pause_ms) / 4;
            each->latest = when;
            each->count = MIN_OF(each->count + 1, 1000);
            return each;
        }
        stalest = each->latest.ms < stalest->latest.ms ? each : stalest;
    }
    *stalest = (pause_pattern){.pause_ms = pause_ms, .latest = when, .interval = when, .count = 1};
    return stalest;
}

double recurrence_expected_ms(const recurrence *self, job_moment now)
{
    double longest_ms = 0;
    for (const pause_pattern *each = self->patterns; each < self->patterns + RECURRENCE_PATTERNS;
         each++) {
        if (is_remembered(each, now) && (each->count > 1 || is_due(each, now))) {
            longest_ms = MAX_OF(longest_ms, each->pause_ms);
        }
    }
    return longest_ms;
}
