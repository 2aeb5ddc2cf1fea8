#include "analysis/summary/collectives.h"

bool collectives_add_up(const host_trace *trace, time_window window, host_summary *out)
{
    (void)trace;
    (void)window;
    (void)out;
    return true;
}
