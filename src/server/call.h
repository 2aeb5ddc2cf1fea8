/* One request to the API. Its handler runs off the loop, and may block. */
#pragma once

#include "base/array.h"
#include "server/dashboard.h"
#include "wire/json_writer.h"

typedef struct api_call {
    dashboard *owner;
    span query;
    bool has_token;
    buffer body;
    json_writer json;         /* Writes to `body`. */
    const char *content_type; /* JSON unless a handler sets it. */
    const char *disposition;  /* May be NULL. */
    ARRAY_OF(char *) values;
    ARRAY_OF(open_run *) runs;
} api_call;

/* A failure replaces the body with the error's message. */
typedef stepscope_status api_handler(api_call *call, stepscope_error *error);

/* A parameter, decoded and valid until the call ends. NULL if it is absent or empty. */
const char *call_text(api_call *call, const char *name);

/* Leaves `*out` alone if the parameter is absent. Fractions are dropped. */
stepscope_status call_number(api_call *call, const char *name, int64_t min, int64_t max,
                             int64_t *out, stepscope_error *error);

/* The run that a parameter names, held until the call ends. */
stepscope_status call_run(api_call *call, const char *name, run_freshness freshness, open_run **out,
                          stepscope_error *error);

/* run_cache_check() of each run that the call holds. */
stepscope_status call_check_runs(api_call *call, stepscope_error *error);

void call_release(api_call *call);

api_handler api_runs, api_run, api_progress, api_tool, api_diff, api_query;
api_handler api_tracks, api_view, api_event, api_neighbour, api_search, api_matches, api_range;
api_handler api_live, api_capture, api_captures, api_stop_capture;
api_handler api_histories, api_history;
api_handler tensorboard_runs, tensorboard_run_tools, tensorboard_tools, tensorboard_hosts,
    tensorboard_module_list;
api_handler tensorboard_data, tensorboard_data_csv, tensorboard_capture, tensorboard_version;
