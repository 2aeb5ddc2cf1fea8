/* What a framework's own event tells of its collective, in its name and its arguments. */
#pragma once

#include "model/args.h"
#include "model/summary.h"

/* For any library's spelling. COLLECTIVE_KIND_COUNT if it is none of them. */
collective_kind exchange_kind_in(span name);

/* Sets the kind, group, size, bytes and, if the event has one, the number. */
void exchange_describe(const host_trace *trace, event_ref event, arg_list *args, host_summary *out,
                       exchange *found);
