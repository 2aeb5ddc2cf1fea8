/* A host's ledger at the job's own pace, from whatever its summary has: kernels, a CPU's ops,
 * scopes or samples. */
#pragma once

#include "analysis/verdict/periods.h"

/* Fills `one->balance`. */
void balance_make(host_periods *one);

static inline bool balance_has_device(const balance *sheet)
{
    return sheet->basis == LEDGER_OF_KERNELS || sheet->basis == LEDGER_OF_QUEUE;
}

/* Gives the script time that samples show to be its own. */
void balance_give_to_script(balance *sheet, double time_ps);
