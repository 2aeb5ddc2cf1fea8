#include "base/memory_room.h"

#include "base/array.h"
#include "base/cgroup.h"
#include "base/file.h"

#include <stdlib.h>

static const struct {
    const char *limit;
    const char *usage;
    const char *reclaimable_key; /* In memory.stat. */
} NAMES_BY_VERSION[] = {
    [1] = {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file "},
    [2] = {"memory.max", "memory.current", "inactive_file "},
};

/* The number on the line that starts with `key`, or 0. */
static uint64_t number_of(const char *table, const char *key)
{
    for (span rest = span_of(table); rest.size > 0;) {
        span line = span_take_until(&rest, '\n');
        if (span_starts_with(line, key)) {
            return strtoull(line.data + strlen(key), NULL, 10);
        }
    }
    return 0;
}

static uint64_t room_in_group(const cgroup *group, bool counts_cache, buffer *text)
{
    uint64_t limit =
        number_of(cgroup_read(group, NAMES_BY_VERSION[group->version].limit, text), "");
    if (limit == 0) {
        return UINT64_MAX; /* No limit is written "max". */
    }
    uint64_t used = number_of(cgroup_read(group, NAMES_BY_VERSION[group->version].usage, text), "");
    if (counts_cache) {
        uint64_t cache = number_of(cgroup_read(group, "memory.stat", text),
                                   NAMES_BY_VERSION[group->version].reclaimable_key);
        used -= MIN_OF(used, cache);
    }
    return limit - MIN_OF(limit, used);
}

static uint64_t least_room(const char *root, int pid, bool counts_cache)
{
    buffer text = {0};
    uint64_t room =
        number_of(file_read_text(&text, "%s/proc/meminfo", root), "MemAvailable:") * 1024;
    cgroup group;
    for (bool has_group = cgroup_find(root, pid, "memory", &group); has_group;
         has_group = cgroup_to_parent(&group)) {
        uint64_t in_group = room_in_group(&group, counts_cache, &text);
        room = MIN_OF(room, in_group);
    }
    buffer_release(&text);
    return room;
}

uint64_t memory_room(const char *root)
{
    return least_room(root, CGROUP_OF_SELF, false);
}

uint64_t memory_room_of(const char *root, int pid)
{
    return least_room(root, pid, true);
}
