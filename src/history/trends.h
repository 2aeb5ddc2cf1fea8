/* What changed for the worse in the course of an attempt: the pace, one rank, or memory. */
#pragma once

#include "history/attempts.h"

/* Appends an event for each. False without memory. */
bool trends_find(const run_history *run, const run_account *account, const attempt *one,
                 run_events *out);
