#include "model/op_name.h"

#include <ctype.h>

static bool is_made_of(span text, const char *punctuation)
{
    for (size_t i = 0; i < text.size; i++) {
        if (!isalnum((unsigned char)text.data[i]) &&
            (text.data[i] == '\0' || strchr(punctuation, text.data[i]) == NULL)) {
            return false;
        }
    }
    return text.size > 0;
}

static span without_number(span text, char separator)
{
    size_t size = text.size;
    while (size > 0 && isdigit((unsigned char)text.data[size - 1])) {
        size--;
    }
    bool numbered = size > 1 && size < text.size && text.data[size - 1] == separator;
    return numbered ? (span){text.data, size - 1} : text;
}

bool op_name_split(span text, op_name *out)
{
    out->type = text;
    out->name = span_take_until(&out->type, ':');
    if (out->name.size == text.size || out->name.size == 0) {
        return false;
    }
    bool has_path = span_contains(out->name, "/");
    if (out->type.size == 0) {
        out->type = has_path ? without_number(span_after_last(out->name, '/'), '_') : out->type;
        return has_path;
    }
    if (isupper((unsigned char)out->type.data[0]) || out->type.data[0] == '_') {
        return is_made_of(out->type, "_") && is_made_of(out->name, "_./>-");
    }
    /* People name scopes "phase:forward" too, so a JAX op must also have a path. */
    span rest = out->type;
    out->type = span_take_until(&rest, '[');
    return has_path && is_made_of(out->type, "_");
}

span op_name_instruction(span text)
{
    if (!span_starts_with(text, "%")) {
        return text;
    }
    span rest = {text.data + 1, text.size - 1};
    return span_take_until(&rest, ' ');
}

span op_name_stem(span instruction)
{
    return without_number(instruction, '.');
}

bool op_name_copies_host_memory(span text)
{
    return span_contains(text, "S(5)}") &&
           (span_contains(text, " copy-start(") || span_contains(text, " copy-done("));
}

void stage_append_path(buffer *out, span name)
{
    while (name.size > 0) {
        span kept = span_take_until(&name, '[');
        buffer_append(out, kept.data, kept.size);
        (void)span_take_until(&name, ']');
    }
}

span stage_own_name(span path)
{
    return span_after_last(path, ':');
}

span stage_consumer(span path)
{
    size_t dropped = stage_own_name(path).size + 2;
    return (span){path.data, path.size > dropped ? path.size - dropped : 0};
}

size_t stage_depth(span path)
{
    size_t colons = 0;
    for (size_t at = 0; at < path.size; at++) {
        colons += path.data[at] == ':';
    }
    return colons < 2 ? 0 : colons / 2 - 1;
}
