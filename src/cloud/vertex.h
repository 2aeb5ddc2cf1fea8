/* Vertex AI's REST API. A resource's name, "projects/P/locations/L/...", also chooses the endpoint.
 * On success the caller releases each `*out` with json_decref(). */
#pragma once

#include "cloud/api.h"

typedef struct vertex_name {
    char text[640];
} vertex_name;

/* Fails unless the result is a name that is safe in a URL. */
stepscope_status vertex_name_format(vertex_name *out, stepscope_error *error, const char *format,
                                    ...) PRINTF_LIKE(3);

/* The `index`th part between slashes, or the empty span. */
span vertex_name_part(const char *name, size_t index);

enum {
    VERTEX_PART_PROJECT = 1,
    VERTEX_PART_REGION = 3,
    VERTEX_PART_COLLECTION,
    VERTEX_PART_ID,
    VERTEX_PART_EXPERIMENT = 7,
    VERTEX_PART_RUN = 9,
    VERTEX_PART_SERIES = 11,
};

/* The URL is <endpoint>/v1/<name><suffix>. `body` and `out` may be NULL. */
stepscope_status vertex_call(const char *method, const char *name, const char *suffix,
                             const json_t *body, json_t **out, stepscope_error *error);

/* Every page of <parent>/<collection>, whose items come under `key`. `filter` may be NULL. */
stepscope_status vertex_list(const char *parent, const char *collection, const char *key,
                             const char *filter, json_t **out, stepscope_error *error);

/* Creates a job or a TensorBoard at most once. The API has no request id, so `resource` gets a
 * label that finds it if the reply is lost. A long operation is awaited. */
stepscope_status vertex_create_once(const char *location, const char *collection, json_t *resource,
                                    json_t **out, stepscope_error *error);

/* Awaits the long operation. */
stepscope_status vertex_delete(const char *name, stepscope_error *error);

/* Sleeps between two polls, longer each time. Start `*pause_ns` at 0. */
void vertex_pause(int64_t *pause_ns);

/* Appends the address of an experiment's page in the hosted TensorBoard. */
void vertex_append_page_url(buffer *out, const char *tensorboard, span experiment);

/* The base URL that serves a region. */
void vertex_append_endpoint(buffer *out, span region);
