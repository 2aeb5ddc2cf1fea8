#include "base/memory_room.h"

#include "base/array.h"
#include "base/file.h"

#include <stdlib.h>

typedef struct memory_controller {
    const char *name; /* In /proc/self/cgroup. */
    const char *mount;
    const char *limit;
    const char *usage;
} memory_controller;

static const memory_controller CONTROLLERS[] = {
    {"", "/sys/fs/cgroup", "memory.max", "memory.current"},
    {"memory", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes"},
};

/* Any group above this one may have the limit. */
static uint64_t room_in_group(const char *root, const memory_controller *files, span group)
{
    uint64_t room = UINT64_MAX;
    buffer text = {0};
    for (bool is_top = false; !is_top;
         group.size -= is_top ? 0 : span_after_last(group, '/').size + 1) {
        const char *names[] = {files->limit, files->usage};
        uint64_t bytes[2];
        for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
            const char *number = file_read_text(&text, "%s%s%.*s/%s", root, files->mount,
                                                SPAN_PRINT(group), names[i]);
            bytes[i] = strtoull(number, NULL, 10);
        }
        /* No limit is written "max". */
        room = bytes[0] == 0 ? room : MIN_OF(room, bytes[0] - MIN_OF(bytes[0], bytes[1]));
        is_top = !span_contains(group, "/");
    }
    buffer_release(&text);
    return room;
}

uint64_t memory_room(const char *root)
{
    static const char KEY[] = "MemAvailable:";
    buffer text = {0};
    const char *found = strstr(file_read_text(&text, "%s/proc/meminfo", root), KEY);
    uint64_t room = found == NULL ? 0 : strtoull(found + strlen(KEY), NULL, 10) * 1024;
    for (span rest = span_of(file_read_text(&text, "%s/proc/self/cgroup", root)); rest.size > 0;) {
        span group = span_take_until(&rest, '\n');
        (void)span_take_until(&group, ':');
        span name = span_take_until(&group, ':');
        for (size_t i = 0; i < ARRAY_COUNT(CONTROLLERS); i++) {
            uint64_t in_group = span_is(name, CONTROLLERS[i].name)
                                    ? room_in_group(root, &CONTROLLERS[i], group)
                                    : room;
            room = MIN_OF(room, in_group);
        }
    }
    buffer_release(&text);
    return room;
}
