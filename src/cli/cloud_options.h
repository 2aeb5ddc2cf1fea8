/* What the commands that manage Vertex AI's resources have in common. */
#pragma once

#include "cli/command.h"
#include "cli/confirm.h"
#include "cloud/vertex.h"

/* clang-format off */
#define CLOUD_LOCATION_OPTIONS \
    {"project", "ID", "Google Cloud project (default: GOOGLE_CLOUD_PROJECT, or the credentials')"}, \
    {"region", "NAME", "Vertex AI region (default: GOOGLE_CLOUD_REGION, or us-central1)"}
#define CLOUD_FORMAT_OPTION {"format", "text|json", "How to print the result"}
/* clang-format on */

typedef struct cloud_verb {
    const char *name;
    const char *operand; /* What follows the verb, for the usage error; NULL for nothing. */
    int (*run)(const cli_call *call);
    bool takes_more;
} cloud_verb;

/* Runs the verb that the first operand names. */
int cloud_run_verb(const cli_call *call, const cloud_verb *verbs, size_t count);

/* projects/P/locations/L, from the options and the environment. */
stepscope_status cloud_location(const cli_call *call, vertex_name *out, stepscope_error *error);

/* `given` is an id in that location, or a whole name in `collection`. */
stepscope_status cloud_resource(const cli_call *call, const char *collection, const char *given,
                                vertex_name *out, stepscope_error *error);

/* Appends a text line about one resource, without its end. */
typedef void cloud_describe(buffer *out, const json_t *resource);

/* Prints a resource or an array of them, as JSON or a line each, and releases it. */
int cloud_print(const cli_call *call, json_t *value, cloud_describe *describe, int status);

/* The verbs `list` and `delete`. `warning` ends the question. */
int cloud_list(const cli_call *call, const char *collection, cloud_describe *describe);
int cloud_delete(const cli_call *call, const char *collection, const char *warning);
