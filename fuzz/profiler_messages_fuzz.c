/* The protobuf that an agent reads: a request, a worker's reply, and a framework's XSpace. */
#include "agent/sources/framework_xspace.h"
#include "capture/profiler_messages.h"
#include "capture/reply_store.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    span message = {(const char *)data, size};
    stepscope_error error;
    profile_call call;
    if (profile_call_decode(message, &call, &error) == STEPSCOPE_OK &&
        (call.request.duration_ms > CAPTURE_MAX_DURATION_MS || call.start_unix_ns < 0)) {
        abort();
    }
    reply_workers workers = {0};
    (void)profile_reply_decode(message, "node", &workers, &error);
    for (size_t i = 0; i < workers.count; i++) {
        char *name = workers.items[i].report.name;
        worker_name_clean(name);
        if (name[0] == '\0' || name[0] == '.' || strchr(name, '/') != NULL) {
            abort();
        }
    }
    free(workers.items);
    framework_xspace parts;
    if (framework_xspace_scan(message, &parts, &error) == STEPSCOPE_OK &&
        parts.before.size + parts.host_plane.size + parts.after.size > size) {
        abort();
    }
    return 0;
}
