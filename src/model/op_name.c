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
