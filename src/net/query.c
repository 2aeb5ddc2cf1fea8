#include "net/query.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

void query_append_decoded(buffer *out, span text, bool plus_is_space)
{
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        if (byte == '%' && i + 2 < text.size && isxdigit((unsigned char)text.data[i + 1]) &&
            isxdigit((unsigned char)text.data[i + 2])) {
            byte = (char)strtol((char[]){text.data[i + 1], text.data[i + 2], '\0'}, NULL, 16);
            i += 2;
        } else if (byte == '+' && plus_is_space) {
            byte = ' ';
        }
        if (byte == '\0') {
            buffer_append_text(out, "\uFFFD");
        } else {
            buffer_append_char(out, byte);
        }
    }
}

bool query_get(span query, const char *name, buffer *out)
{
    out->size = 0;
    while (query.size > 0) {
        span value = span_take_until(&query, '&');
        if (span_is(span_take_until(&value, '='), name)) {
            query_append_decoded(out, value, true);
            return true;
        }
    }
    return false;
}

void query_add(buffer *query, const char *name, const char *value)
{
    buffer_printf(query, "%s%s=", query->size > 0 ? "&" : "", name);
    text_append_url_encoded(query, span_of(value));
}

void query_add_int(buffer *query, const char *name, int64_t value)
{
    query_add(query, name, "");
    buffer_printf(query, "%" PRId64, value);
}

int64_t query_get_int(span query, const char *name)
{
    buffer text = {0};
    int64_t value = 0;
    bool is_number = query_get(query, name, &text) && text_to_int(buffer_span(&text), &value);
    buffer_release(&text);
    return is_number ? value : 0;
}

void query_get_text(span query, const char *name, char *out, size_t capacity)
{
    buffer text = {0};
    query_get(query, name, &text);
    text_copy(out, capacity, buffer_span(&text));
    buffer_release(&text);
}
