/* The input is a cached summary or index. The checksum is passed over, to reach the checks behind
 * it. */
#include "../tests/support/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_summary(span bytes, profile *capture)
{
    profile_host *one = &capture->hosts.items[0];
    free(one->trace);
    one->trace = NULL;
    section_file file = section_file_read_from(bytes, SUMMARY_LABEL);
    section_summary(&file, &one->summary);
    if (section_file_is_sound(&file) && profile_finish(capture, NULL) == STEPSCOPE_OK) {
        (void)exercise_tools(capture);
    }
}

static void read_index(span bytes, profile *capture)
{
    host_trace *trace = capture->hosts.items[0].trace;
    int descriptor = memfd_create("index", 0);
    (void)file_write_all(descriptor, bytes, NULL);
    trace->index = exercise_map(descriptor);
    section_file file = section_file_read_from(trace->index.bytes, INDEX_LABEL);
    section_require_memory(&file, array_push(&trace->sources, (source){.bytes = SPAN("")}));
    section_trace(&file, trace);
    if (section_file_is_sound(&file)) {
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
