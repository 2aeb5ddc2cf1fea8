/* The floor for opening an XSpace: visits every field of every event and stat, and keeps nothing.
 */
#include "base/file.h"
#include "base/log.h"
#include "formats/xspace_schema.h"
#include "wire/proto_reader.h"

#include <inttypes.h>
#include <stdio.h>

static inline uint64_t walk_stat(proto_reader in)
{
    uint64_t sum = 0;
    for (proto_field field; proto_next(&in, &field);) {
        sum += field.value;
    }
    return sum;
}

#define DEFINE_WALK(name, nested_number, walk_nested)                                              \
    static inline uint64_t name(proto_reader in)                                                   \
    {                                                                                              \
        uint64_t sum = 0;                                                                          \
        for (proto_field field; proto_next(&in, &field);) {                                        \
            sum += field.number == (nested_number) ? walk_nested(proto_enter(&in, &field))         \
                                                   : field.value;                                  \
        }                                                                                          \
        return sum;                                                                                \
    }

DEFINE_WALK(walk_event, XEVENT_STATS, walk_stat)
DEFINE_WALK(walk_line, XLINE_EVENTS, walk_event)
DEFINE_WALK(walk_plane, XPLANE_LINES, walk_line)
DEFINE_WALK(walk_space, XSPACE_PLANES, walk_plane)

int main(int count, char **arguments)
{
    mapped_file file;
    stepscope_error error = {.message = "usage: xspace_walk FILE"};
    if (count != 2 || mapped_file_open(&file, arguments[1], &error) != STEPSCOPE_OK) {
        log_line("%s", error.message);
        return 1;
    }
    printf("%" PRIu64 "\n", walk_space(proto_reader_of(file.bytes)));
    mapped_file_release(&file);
    return 0;
}
