/* A call to one of Google's JSON APIs, with credentials, retries and readable errors.
 *
 * A refused token is renewed, and a failure that may pass is tried again after a pause (backoff.h).
 * A lost reply does not show whether the server acted, so a call must either be safe to repeat or
 * say that it is not. A refusal names who was refused, and the role that they need. */
#pragma once

#include "cloud/transfer.h"
#include "wire/json_tree.h"

typedef struct api_request {
    const char *method;
    buffer url;
    span body;
    const char *headers[2];
    const char *role; /* Named if the call is refused. */
    bool anonymous;
    /* Tried again only where the server cannot have acted. STEPSCOPE_UNAVAILABLE with a reply that
     * is not `never_sent` then means that it may have. */
    bool must_not_repeat;
} api_request;

#define API_JSON_HEADER "Content-Type: application/json"

/* Both release the request's URL. Release `reply` in either case. */
stepscope_status api_call(api_request *request, transfer_reply *reply, stepscope_error *error);

/* On success `*out` is an object for the caller to json_decref(). `out` may be NULL. */
stepscope_status api_call_json(api_request *request, json_t **out, stepscope_error *error);

stepscope_status api_parse_reply(const transfer_reply *reply, json_t **out, stepscope_error *error);

/* Follows nextPageToken and gathers the array `key` of every page, until there are `enough` items
 * or, with 0, all. The URL must have a query already. The caller releases `*out` on success. */
stepscope_status api_list(api_request *request, const char *key, size_t enough, json_t **out,
                          stepscope_error *error);
