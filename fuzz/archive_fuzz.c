/* The input is a cached summary or index. The checksum is passed over, to reach the checks behind
 * it. */
#include "../tests/support/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_summary(span bytes, profile *capture)
{
    profile_host *one = &capture->hosts.items[0];
    free(one->events);
    one->events = NULL;
    archive file = archive_read_from(bytes, SUMMARY_LABEL, false);
    archive_summary(&file, &one->summary);
    if (archive_is_sound(&file) && profile_finish(capture, NULL) == STEPSCOPE_OK) {
        (void)exercise_tools(capture);
    }
}

static void read_index(span bytes, profile *capture)
{
    host *events = capture->hosts.items[0].events;
    int descriptor = memfd_create("index", 0);
    (void)file_write_all(descriptor, bytes, NULL);
    events->index = exercise_map(descriptor);
    archive file = archive_read_from(events->index.bytes, INDEX_LABEL, true);
    archive_require_memory(&file, array_push(&events->sources, (source){.bytes = SPAN("")}));
    archive_events(&file, events);
    if (archive_is_sound(&file)) {
        (void)exercise_host(capture);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    span bytes = {size == 0 ? "" : (const char *)data, size};
    profile capture = {0};
    if (exercise_add_host(&capture) != NULL) {
        (span_starts_with(bytes, "STEPSCOP" INDEX_LABEL) ? read_index : read_summary)(bytes,
                                                                                      &capture);
    }
    profile_release(&capture);
    return 0;
}
