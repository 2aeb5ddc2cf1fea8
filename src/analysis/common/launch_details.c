#include "analysis/common/launch_details.h"

span launch_detail(span text, const char *key)
{
    for (size_t at = 0, end = 0; at < text.size; at = end + 1) {
        for (end = at; end < text.size && text.data[end] != ' ' && text.data[end] != '\n';) {
            end++;
        }
        span value = {text.data + at, end - at};
        if (span_is(span_take_until(&value, ':'), key)) {
            return value;
        }
    }
    return SPAN("");
}

void launch_append_size(buffer *out, const arg_list *args, const char *key)
{
    span xla = args_text(args, "kernel_details");
    span text = xla.size > 0 ? launch_detail(xla, key) : args_text(args, key);
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == ',' || (text.data[i] >= '0' && text.data[i] <= '9')) {
            buffer_append_char(out, text.data[i]);
        }
    }
}
