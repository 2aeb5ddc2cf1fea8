/* What must be known of a framework's XSpace in order to add our lines to it. */
#pragma once

#include "base/error.h"
#include "base/span.h"

typedef struct framework_xspace {
    span before;     /* The fields ahead of its host plane, or all of them if it has none. */
    span host_plane; /* That plane's body. */
    span after;
    uint64_t last_metadata_id; /* The highest in either of the plane's tables. */
    int64_t start_unix_ns;     /* 0 where the file has no anchor, as before TensorFlow 2.16. */
} framework_xspace;

stepscope_status framework_xspace_scan(span bytes, framework_xspace *out, stepscope_error *error);
