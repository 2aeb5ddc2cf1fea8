#include "wire/json_tree.h"

#include "base/text.h"

#include <stdlib.h>

json_t *json_from_span(span text)
{
    return json_loadb(text.data, text.size, 0, NULL);
}

const char *json_member_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text == NULL ? "" : text;
}

int64_t json_member_int(const json_t *object, const char *key)
{
    int64_t value = 0;
    return text_to_int(span_of(json_member_text(object, key)), &value)
               ? value
               : json_integer_value(json_object_get(object, key));
}

double json_member_number(const json_t *object, const char *key)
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

static _Thread_local bool allocation_failed;

static void *allocate(size_t size)
{
    void *memory = malloc(size);
    allocation_failed |= memory == NULL;
    return memory;
}

/* Before there are threads, since Jansson keeps the functions without a lock. */
__attribute__((constructor)) static void watch_allocations(void)
{
    json_set_alloc_funcs(allocate, free);
}

bool json_tree_parse(span text, size_t flags, json_t **out, json_error_t *fault)
{
    allocation_failed = false;
    *out = json_loadb(text.data, text.size, flags, fault);
    if (allocation_failed) {
        json_decref(*out);
        *out = NULL;
    }
    return !allocation_failed;
}
