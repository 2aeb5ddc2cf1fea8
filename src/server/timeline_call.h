/* What the timeline's routes share. */
#pragma once

#include "server/call.h"
#include "server/timeline/matches.h"

stepscope_status call_timeline(api_call *call, timeline **out, stepscope_error *error);

/* The event that the parameters `track` and `event` name. */
stepscope_status call_event(api_call *call, const timeline *layout, event_ref *out,
                            stepscope_error *error);

/* What the call searches for: `text`, or the row that `is` and others name. With neither, the key
 * is NULL. */
stepscope_status call_match_query(api_call *call, match_query *out, stepscope_error *error);
