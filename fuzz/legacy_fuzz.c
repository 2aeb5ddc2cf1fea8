/* The input is an old per-tool file's suffix, as "op_profile.json", a newline, and its contents. */
#include "../tests/support/exercise.h"
#include "base/text.h"
#include "formats/legacy/tool_files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    span contents = {size == 0 ? "" : (const char *)data, size};
    span suffix = span_take_until(&contents, '\n');
    char stem[32];
    text_copy(stem, sizeof stem, span_take_until(&suffix, '.'));
    const legacy_format *format = legacy_format_named(stem, span_is(suffix, "json"));
    profile capture = {0};
    ready_result *ready = calloc(1, sizeof *ready);
    if (ready == NULL || !array_push(&capture.ready, ready)) {
        abort();
    }
    stepscope_error error;
    if (format != NULL &&
        legacy_format_read(format, (source){.bytes = contents}, ready, &error) == STEPSCOPE_OK) {
        (void)exercise_tools(&capture);
    }
    profile_release(&capture);
    return 0;
}
