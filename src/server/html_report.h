/* The dashboard for one capture as a single file, which needs no server. */
#pragma once

#include "analysis/tool.h"

/* `capture` must have its events. The page opens at the view `first`, which may be NULL. Of the
 * options, the table, filter and sort do not apply. */
stepscope_status html_report_write(const profile *capture, const char *first,
                                   const tool_options *options, buffer *out,
                                   stepscope_error *error);
