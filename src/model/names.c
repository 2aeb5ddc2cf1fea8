#include "model/names.h"

#include <stdio.h>

name_id names_add(name_table *names, span text)
{
    if (text.size == 0 || names->failed) {
        return 0;
    }
    text.size = MIN_OF(text.size, NAME_MAX_BYTES);
    uint64_t key = name_hash(text);
    /* Texts with one hash take the keys that follow it. */
    for (name_id id; (id = id_map_get(&names->by_hash, key)) != NO_INDEX; key++) {
        if (span_equal(names_get(names, id), text)) {
            return id;
        }
    }
    size_t end = names->bytes.count + text.size + 1;
    name_id id = (name_id)names_count(names);
    if (id == NO_INDEX || !column_reserve(&names->bytes, end) || !column_push(&names->ends, end)) {
        names->failed = true;
        return 0;
    }
    memcpy(names->bytes.items + names->bytes.count, text.data, text.size);
    names->bytes.items[end - 1] = '\0';
    names->bytes.count = end;
    names->failed = !id_map_put(&names->by_hash, key, id);
    return id;
}

name_id names_vformat(name_table *names, const char *format, va_list arguments)
{
    char text[2048];
    vsnprintf(text, sizeof text, format, arguments);
    return names_add(names, span_of(text));
}

name_id names_format(name_table *names, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    name_id id = names_vformat(names, format, arguments);
    va_end(arguments);
    return id;
}

void names_release(name_table *names)
{
    column_release(&names->bytes);
    column_release(&names->ends);
    id_map_release(&names->by_hash);
}
