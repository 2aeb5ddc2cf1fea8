/* Borrowed bytes, not terminated. Print with "%.*s" and SPAN_PRINT(). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef struct span {
    const char *data;
    size_t size;
} span;

#define SPAN(literal) ((span){"" literal, sizeof(literal) - 1})
#define SPAN_PRINT(text) (int)(text).size, (text).size > 0 ? (text).data : ""

/* NULL gives the empty span. */
static inline span span_of(const char *text)
{
    return (span){text == NULL ? "" : text, text == NULL ? 0 : strlen(text)};
}

static inline bool span_equal(span left, span right)
{
    return left.size == right.size &&
           (left.size == 0 || memcmp(left.data, right.data, left.size) == 0);
}

static inline bool span_is(span text, const char *other)
{
    return span_equal(text, span_of(other));
}

static inline bool span_starts_with(span text, const char *prefix)
{
    size_t size = strlen(prefix);
    return text.size >= size && span_is((span){text.data, size}, prefix);
}

static inline bool span_ends_with(span text, const char *suffix)
{
    size_t size = strlen(suffix);
    return text.size >= size && span_is((span){text.data + text.size - size, size}, suffix);
}

static inline bool span_contains(span text, const char *part)
{
    return text.size > 0 && memmem(text.data, text.size, part, strlen(part)) != NULL;
}

/* `parts` ends with NULL. */
static inline bool span_contains_any(span text, const char *const *parts)
{
    while (*parts != NULL && !span_contains(text, *parts)) {
        parts++;
    }
    return *parts != NULL;
}

/* What follows the last `separator`, or everything. */
static inline span span_after_last(span text, char separator)
{
    const char *found = text.size == 0 ? NULL : memrchr(text.data, separator, text.size);
    return found == NULL ? text : (span){found + 1, (size_t)(text.data + text.size - found - 1)};
}

static inline span span_without_end_slashes(span path)
{
    while (span_ends_with(path, "/")) {
        path.size--;
    }
    return path;
}

/* Returns what precedes the first `separator`, or everything, and leaves the rest in `*text`. */
static inline span span_take_until(span *text, char separator)
{
    const char *found = text->size == 0 ? NULL : memchr(text->data, separator, text->size);
    span head = {text->data, found == NULL ? text->size : (size_t)(found - text->data)};
    *text = found == NULL ? (span){"", 0} : (span){found + 1, text->size - head.size - 1};
    return head;
}

static inline bool span_list_has(span list, char separator, const char *item)
{
    while (list.size > 0) {
        if (span_is(span_take_until(&list, separator), item)) {
            return true;
        }
    }
    return false;
}
