#include "capture/json_access.h"

const char *json_text_at(const json_t *object, const char *key)
{
    return span_of(json_string_value(json_object_get(object, key))).data;
}

double json_number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static int append_dumped(const char *bytes, size_t size, void *out)
{
    buffer_append(out, bytes, size);
    return 0;
}

void json_append_to(buffer *out, const json_t *value)
{
    size_t flags = JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12);
    out->failed |= json_dump_callback(value, append_dumped, out, flags) != 0;
}
