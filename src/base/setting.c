#include "base/setting.h"

#include "base/log.h"
#include "base/text.h"

#include <stdatomic.h>

uint64_t setting_megabytes(const char *name, uint64_t fallback_bytes)
{
    static atomic_bool has_warned;
    const char *given = text_from_environment(name);
    int64_t megabytes = 0;
    if (text_to_int(span_of(given), &megabytes) && megabytes >= 0 && megabytes < INT32_MAX) {
        return (uint64_t)megabytes * MIB;
    }
    if (given != NULL && !atomic_exchange(&has_warned, true)) {
        log_line("%s is '%s', not a whole number of megabytes, and is ignored", name, given);
    }
    return fallback_bytes;
}
