/* Accounts for every moment of a host's steps.
 *
 * With a device, a step lasts until the work that it launched is done: those are the summary's
 * `paced` steps. Each moment of them belongs to the device's work, or else to what the host was
 * doing (owners.h), and a replay says what each owner costs (replay.h). On a CPU the steps' split
 * has most of that already, so only the long stretches without an op are looked at.
 *
 * Reading needs no steps, and may run beside the summary's other passes. */
#pragma once

#include "analysis/ledger/host_stalls.h"
#include "model/summary.h"

/* A zeroed one is empty. */
typedef struct ledger_reading {
    device_timeline timeline;
    stretch_list stalls;
    stretch_list owned; /* Flat. */
    bool has_ops;
    bool has_markers; /* In the device's queue, for most steps. */
} ledger_reading;

/* `idle` has the long stretches in which no op runs. `after_ops` leaves kernels and ops out. */
bool ledger_read(ledger_reading *out, const host_threads *threads, const stretch_list *idle,
                 bool after_ops);
void ledger_reading_release(ledger_reading *reading);

/* Fills `paced`, `ledger` and `named_owners`, and doubts the steps that must not count. */
bool ledger_add_up(const ledger_reading *reading, host_summary *out);
