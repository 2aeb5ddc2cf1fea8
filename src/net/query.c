#include "net/query.h"

#include "base/text.h"

#include <event2/http.h>
#include <inttypes.h>
#include <stdlib.h>

static void append_without_nul(buffer *out, span text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\0') {
            buffer_append_text(out, "\uFFFD");
        } else {
            buffer_append_char(out, text.data[i]);
        }
    }
}

void query_append_decoded(buffer *out, span text, bool plus_is_space)
{
    buffer encoded = {0};
    append_without_nul(&encoded, text);
    size_t size = 0;
    char *decoded = evhttp_uridecode(buffer_text(&encoded), plus_is_space, &size);
    if (decoded == NULL || encoded.failed) {
        out->failed = true;
    } else {
        append_without_nul(out, (span){decoded, size});
    }
    free(decoded);
    buffer_release(&encoded);
}

/* Split here, because evhttp_parse_query_str() gives up on all pairs when one lacks its "=". */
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
