/* Learns the pauses that a job makes again and again: a validation, a checkpoint that nobody
 * marked, the wait for a device's queue. Pauses of about one length make a pattern, which is
 * routine once they have come at even intervals, in steps or in time. A pattern that stays away for
 * a few of its intervals is forgotten. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { RECURRENCE_PATTERNS = 8 };

/* When something happened: after so many steps, and so long after the start. */
typedef struct job_moment {
    uint64_t step;
    double ms;
} job_moment;

typedef struct pause_pattern {
    double pause_ms; /* 0 in a free place. */
    job_moment latest;
    job_moment interval; /* Before the latest; for the first, since the start. */
    int count;
    bool is_routine;
} pause_pattern;

typedef struct recurrence {
    pause_pattern patterns[RECURRENCE_PATTERNS];
} recurrence;

bool pauses_are_alike(double known_ms, double new_ms);

/* Returns the pattern that the pause now belongs to. */
pause_pattern *recurrence_note(recurrence *self, double pause_ms, job_moment when);

/* The longest pause that would be no surprise now: one that recurs, or is due for its second time.
 */
double recurrence_expected_ms(const recurrence *self, job_moment now);
