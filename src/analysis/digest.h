/* What `report` shows when no tool is named: the verdict, then the steps and where their time goes.
 * It is made of the tools' own tables, so it never disagrees with them. */
#pragma once

#include "analysis/tool.h"

/* It points into the profile, and must not move. */
typedef struct digest {
    const profile *capture;
    const char *host_name; /* The only one that it covers, or NULL. */
    table_set verdict;     /* See verdict/verdict.h. The options do not sort or shorten it. */
    table_set tables;
} digest;

/* Needs only summaries, unless the options have a step range. Release `out` in either case. */
stepscope_status digest_make(const profile *capture, const tool_options *options, digest *out,
                             stepscope_error *error);
void digest_release(digest *report);
