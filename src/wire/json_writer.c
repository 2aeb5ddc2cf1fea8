#include "wire/json_writer.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

static bool is_plain(unsigned char byte)
{
    return byte >= 0x20 && byte < 0x7f && byte != '"' && byte != '\\' && byte != '<';
}

static void append_quoted(buffer *out, span text)
{
    buffer_append_char(out, '"');
    for (size_t at = 0; at < text.size;) {
        size_t end = at;
        while (end < text.size && is_plain((unsigned char)text.data[end])) {
            end++;
        }
        buffer_append(out, text.data + at, end - at);
        if (end == text.size) {
            break;
        }
        const unsigned char *bytes = (const unsigned char *)text.data + end;
        size_t length = text_utf8_length((span){text.data + end, text.size - end});
        if (length == 0) {
            buffer_append_text(out, "\\ufffd");
            length = 1;
        } else if (bytes[0] == '"' || bytes[0] == '\\') {
            buffer_printf(out, "\\%c", bytes[0]);
        } else if (length == 1 || (bytes[0] == 0xc2 && bytes[1] < 0xa0)) {
            buffer_printf(out, "\\u%04x", bytes[length - 1]);
        } else {
            buffer_append(out, bytes, length);
        }
        at = end + length;
    }
    buffer_append_char(out, '"');
}

static void begin_value(json_writer *json, const char *key)
{
    if (json->needs_comma) {
        buffer_append_char(json->out, ',');
    }
    if (key != NULL) {
        append_quoted(json->out, span_of(key));
        buffer_append_char(json->out, ':');
    }
    json->needs_comma = true;
}

void json_begin_object(json_writer *json, const char *key)
{
    json_write_raw(json, key, SPAN("{"));
    json->needs_comma = false;
}

void json_end_object(json_writer *json)
{
    buffer_append_char(json->out, '}');
    json->needs_comma = true;
}

void json_begin_array(json_writer *json, const char *key)
{
    json_write_raw(json, key, SPAN("["));
    json->needs_comma = false;
}

void json_end_array(json_writer *json)
{
    buffer_append_char(json->out, ']');
    json->needs_comma = true;
}

void json_write_span(json_writer *json, const char *key, span text)
{
    begin_value(json, key);
    append_quoted(json->out, text);
}

void json_write_text(json_writer *json, const char *key, const char *text)
{
    if (text == NULL) {
        json_write_raw(json, key, SPAN("null"));
    } else {
        json_write_span(json, key, span_of(text));
    }
}

void json_write_int(json_writer *json, const char *key, int64_t value)
{
    begin_value(json, key);
    buffer_printf(json->out, "%" PRId64, value);
}

void json_write_double(json_writer *json, const char *key, double value)
{
    if (!isfinite(value)) {
        json_write_raw(json, key, SPAN("null"));
        return;
    }
    begin_value(json, key);
    buffer_printf(json->out, "%.15g", value);
}

void json_write_bool(json_writer *json, const char *key, bool value)
{
    json_write_raw(json, key, value ? SPAN("true") : SPAN("false"));
}

void json_write_raw(json_writer *json, const char *key, span value)
{
    begin_value(json, key);
    buffer_append(json->out, value.data, value.size);
}
