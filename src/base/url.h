/* Tells a URL from a local path, and splits it. Which schemes are known is the store's matter. */
#pragma once

#include "base/span.h"

/* <scheme>://<host>/<path>. All three borrow from the text, and may be empty. */
typedef struct url_parts {
    span scheme;
    span host; /* In a store's URL, the bucket. */
    span path; /* Without the slash before it. */
} url_parts;

/* False for a local path: one whose first slash is not that of "://". `out` may be NULL. */
static inline bool url_split(const char *text, url_parts *out)
{
    span rest = span_of(text);
    span head = span_take_until(&rest, '/');
    bool is_url = span_ends_with(head, ":") && span_starts_with(rest, "/");
    if (is_url && out != NULL) {
        out->scheme = (span){head.data, head.size - 1};
        out->path = (span){rest.data + 1, rest.size - 1};
        out->host = span_take_until(&out->path, '/');
    }
    return is_url;
}
