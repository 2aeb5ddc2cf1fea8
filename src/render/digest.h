/* What `report` shows when no tool is named: the verdict, then the steps and where their time goes.
 */
#pragma once

#include "analysis/verdict/verdict.h"
#include "render/render.h"

/* It points into the profile, and must not move. */
typedef struct digest {
    const profile *capture;
    const char *host_name; /* The only one that it covers, or NULL. */
    verdict reached;
    table_set tables;
} digest;

/* Needs only summaries, unless the options have a step range. Release `out->tables` in either case.
 */
stepscope_status digest_make(const profile *capture, const tool_options *options, digest *out,
                             stepscope_error *error);

void render_digest_text(buffer *out, const digest *report, text_style style);
void render_verdict_text(buffer *out, const verdict *reached);

/* These write members of an object that the caller opened. */
void render_digest_json(json_writer *json, const digest *report);
void render_warnings_json(json_writer *json, const profile *capture);
