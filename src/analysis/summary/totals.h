/* Count, total and self time, by event name and by op, and what the tools that add up events share.
 */
#pragma once

#include "analysis/summary/time_window.h"
#include "model/args.h"
#include "model/op_name.h"

/* Fills `totals`, `ops` and `open_scopes`. */
bool totals_add_up(const host_trace *trace, time_window window, host_summary *out);

/* The op that a host's events of this kind are. */
op_name op_of_host_kind(const host_trace *trace, const event_kind *kind);

/* How many parents above a launch are searched for its op. */
enum { MAX_OP_SEARCH = 64 };

/* The host's op inside which a piece of device work was launched, if there is one. */
event_ref launching_op(const host_trace *trace, const track *line, uint32_t index);

/* The framework's op that started a piece of device work. `args` may be read into, and the result
 * is valid until it next is. */
op_name op_of_device_work(const host_trace *trace, const track *line, uint32_t index,
                          arg_list *args);

/* Each event's duration less its children's, for storage_free(); NULL without memory. */
int64_t *track_self_times(const track *line);

/* From the end of a launch to the start of its work; -1 if the launch is unknown. */
static inline int64_t launch_delay_ps(const host_trace *trace, const track *line, uint32_t index)
{
    if (line->launch == NULL || line->launch[index].track == NO_INDEX) {
        return -1;
    }
    const track *thread = &trace->tracks.items[line->launch[index].track];
    return MAX_OF(line->start_ps[index] - event_end_ps(thread, line->launch[index].index), 0);
}

static inline void time_total_add(time_total *sum, time_total more)
{
    sum->count += more.count;
    sum->total_ps += more.total_ps;
    sum->self_ps += more.self_ps;
}
