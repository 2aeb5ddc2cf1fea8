/* From the time that each owner had under the tracer to what it has without, and what the pace
 * would gain if it were gone. */
#pragma once

#include "analysis/ledger/replay.h"

/* `ledger` comes with the recorded times. `pauses_ps` is a period's checkpoints, compiles and
 * evaluation. */
void ledger_predict(ledger_totals *ledger, const replay *plan, double pauses_ps);

/* There is nothing to replay then, so each owner's gain is taken to be its time. */
void ledger_predict_without_launches(ledger_totals *ledger);
