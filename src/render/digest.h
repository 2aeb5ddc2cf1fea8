/* The digest as text and as JSON. */
#pragma once

#include "analysis/digest.h"
#include "render/render.h"

void render_digest_text(buffer *out, const digest *report, text_style style);
void render_verdict_text(buffer *out, const digest *report);

/* These write members of an object that the caller opened. */
void render_digest_json(json_writer *json, const digest *report);
void render_warnings_json(json_writer *json, const profile *capture);

/* The member "verdict" alone. */
void render_verdict_json(json_writer *json, const digest *report);
