#include "model/stacks.h"

#define GENERATOR_MARK " [generator]"

static const char *const STATE_NAMES[THREAD_STATE_COUNT] = {
    "[running Python]", "[running native code]", "[asleep]", "[waiting on a lock]",
    "[waiting for the GIL]"};

const char *thread_state_name(thread_state state)
{
    return STATE_NAMES[state];
}

thread_state thread_state_named(span name)
{
    thread_state state = 0;
    while (state < THREAD_STATE_COUNT && !span_is(name, STATE_NAMES[state])) {
        state++;
    }
    return state;
}

void frame_name_write(buffer *out, const frame_name *frame)
{
    buffer_printf(out, "%.*s%s (%.*s:%u)", SPAN_PRINT(frame->function),
                  frame->is_generator ? GENERATOR_MARK : "", SPAN_PRINT(frame->file), frame->line);
}

bool frame_name_parse(span name, frame_name *out)
{
    const char *bracket = name.size == 0 ? NULL : memmem(name.data, name.size, " (", 2);
    if (bracket == NULL || !span_ends_with(name, ")")) {
        return false;
    }
    span place = {bracket + 2, (size_t)(name.data + name.size - bracket) - 3};
    span digits = span_after_last(place, ':');
    int64_t line = 0;
    if (digits.size == place.size || !text_to_int(digits, &line) || line < 0 || line > INT32_MAX) {
        return false;
    }
    *out = (frame_name){.function = {name.data, (size_t)(bracket - name.data)},
                        .file = {place.data, place.size - digits.size - 1},
                        .line = (uint32_t)line};
    out->is_generator = span_ends_with(out->function, GENERATOR_MARK);
    out->function.size -= out->is_generator ? strlen(GENERATOR_MARK) : 0;
    return true;
}

uint32_t stack_frame_with(const stack_frame *frames, uint32_t frame, frame_trait trait)
{
    while (frame != NO_INDEX && (frames[frame].traits & trait) == 0) {
        frame = frames[frame].parent;
    }
    return frame;
}
