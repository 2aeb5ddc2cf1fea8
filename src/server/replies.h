/* The replies that both the server and a saved report give to the page. Each is one object. */
#pragma once

#include "analysis/tool.h"
#include "wire/json_writer.h"

/* Its hosts, the tools that have data, and what went wrong with it. */
void reply_write_run(json_writer *json, const char *key, const profile *capture);

/* render_set_json(), and "short_names": pairs of a kernel's name and what to show for it. */
void reply_write_tables(json_writer *json, const table_set *tables);

stepscope_status reply_write_tool(json_writer *json, const char *key, const tool *which,
                                  const profile *capture, const tool_options *options,
                                  stepscope_error *error);

/* The names of the capture's XLA programs, each once. Release `out` and check its `failed`. */
void profile_list_programs(const profile *capture, name_table *out);

uint64_t profile_event_count(const profile *capture);
