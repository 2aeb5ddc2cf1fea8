#include "base/buffer.h"

#include "base/array.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

char *buffer_room(buffer *out, size_t extra)
{
    size_t wanted = out->size + extra + 1;
    if (out->failed || wanted <= extra ||
        (wanted > out->capacity && !array_grow(&out->data, &out->capacity, wanted, 1))) {
        out->failed = true;
        return NULL;
    }
    return out->data + out->size;
}

void buffer_expect(buffer *out, size_t extra)
{
    const uintptr_t huge_page = 2 << 20;
    char *room = buffer_room(out, extra);
    if (room != NULL && extra > 2 * huge_page) {
        size_t skipped = -(uintptr_t)room % huge_page;
        madvise(room + skipped, (extra - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
    }
}

void buffer_append(buffer *out, const void *data, size_t size)
{
    char *room = buffer_room(out, size);
    if (room != NULL && size > 0) {
        memcpy(room, data, size);
        out->size += size;
    }
}

void buffer_append_text(buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text));
}

void buffer_append_char(buffer *out, char byte)
{
    buffer_append(out, &byte, 1);
}

void buffer_list_add(buffer *out, const char *separator, span item)
{
    buffer_append_text(out, out->size > 0 ? separator : "");
    buffer_append(out, item.data, item.size);
}

void buffer_printf(buffer *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(out, format, arguments);
    va_end(arguments);
}

void buffer_vprintf(buffer *out, const char *format, va_list arguments)
{
    size_t guess = 64;
    for (char *room = buffer_room(out, guess); room != NULL; room = buffer_room(out, guess)) {
        size_t available = out->capacity - out->size;
        va_list copy;
        va_copy(copy, arguments);
        int size = vsnprintf(room, available, format, copy);
        va_end(copy);
        if (size < 0) {
            out->failed = true;
        } else if ((size_t)size < available) {
            out->size += (size_t)size;
            return;
        }
        guess = (size_t)size;
    }
}

const char *buffer_text(buffer *out)
{
    if (out->data == NULL) {
        return "";
    }
    out->data[out->size] = '\0';
    return out->data;
}

stepscope_status buffer_status(const buffer *out, stepscope_error *error)
{
    return out->failed ? error_no_memory(error) : STEPSCOPE_OK;
}

void buffer_release(buffer *out)
{
    free(out->data);
    *out = (buffer){0};
}
