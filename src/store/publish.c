#include "store/publish.h"

#include "store/store.h"

stepscope_status publish_local_logdir(const char *logdir, buffer *out, stepscope_error *error)
{
    if (store_is_remote(logdir)) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "%s: not a local folder", logdir);
    }
    buffer_append_text(out, logdir);
    return buffer_status(out, error);
}

bool publish_is_needed(const char *logdir)
{
    return store_is_remote(logdir);
}

stepscope_status publish_pending(const char *logdir, stepscope_error *error)
{
    return publish_is_needed(logdir)
               ? error_set(error, STEPSCOPE_BAD_ARGUMENT, "%s: not a local folder", logdir)
               : STEPSCOPE_OK;
}
