#include "loader/section_file.h"

#include "base/file.h"
#include "loader/section_checksum.h"

#include <stdlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "records are stored as they are in memory");

enum { ALIGNMENT = 16, LABEL_SIZE = 8, PENDING_LIMIT = 1 << 18 };

static const char MAGIC[] = "STEPSCOP";

static void write_out(section_file *file, span bytes)
{
    if (section_file_is_sound(file)) {
        (void)file_write_all(file->descriptor, bytes, &file->fault);
    }
}

static void flush(section_file *file)
{
    section_require_memory(file, !file->pending.failed);
    write_out(file, buffer_span(&file->pending));
    file->pending.size = 0;
}

static void put(section_file *file, span bytes)
{
    if (file->pending.size + bytes.size > PENDING_LIMIT) {
        flush(file);
    }
    if (bytes.size > PENDING_LIMIT) {
        write_out(file, bytes);
    } else if (bytes.size > 0) {
        buffer_append(&file->pending, bytes.data, bytes.size);
    }
}

static span next_bytes(section_file *file, uint64_t size)
{
    section_require(file, size <= file->rest.size);
    if (!section_file_is_sound(file)) {
        return SPAN("");
    }
    span taken = {file->rest.data, size};
    file->rest = (span){file->rest.data + size, file->rest.size - size};
    return taken;
}

static uint64_t next_number(section_file *file, size_t size)
{
    uint64_t number = 0;
    span bytes = next_bytes(file, size);
    memcpy(&number, bytes.data, MIN_OF(bytes.size, sizeof number));
    return number;
}

section_file section_file_write_to(int descriptor, const char *label)
{
    section_file file = {
        .is_writing = true, .version = label[LABEL_SIZE - 1] - '0', .descriptor = descriptor};
    put(&file, span_of(MAGIC));
    put(&file, (span){label, LABEL_SIZE});
    return file;
}

section_file section_file_read_from(span bytes, const char *label)
{
    section_file file = {.rest = bytes};
    bool is_ours = span_is(next_bytes(&file, LABEL_SIZE), MAGIC);
    char found[LABEL_SIZE] = {0};
    span stored = next_bytes(&file, LABEL_SIZE);
    memcpy(found, stored.data, stored.size);
    file.version = found[LABEL_SIZE - 1] - '0';
    if (!is_ours) {
        error_write(&file.fault, STEPSCOPE_BAD_DATA, "byte 0: not a file that stepscope wrote");
    } else if (memcmp(found, label, LABEL_SIZE - 1) != 0 || file.version < 1 ||
               file.version > label[LABEL_SIZE - 1] - '0') {
        error_write(&file.fault, STEPSCOPE_BAD_DATA,
                    "byte 8: written for another purpose, or by another version of stepscope");
    }
    return file;
}

stepscope_status section_file_close(section_file *file, stepscope_error *error)
{
    if (file->is_writing) {
        put(file, (span){(const char *)&file->checksum, sizeof file->checksum});
        flush(file);
        buffer_release(&file->pending);
    } else {
        bool matches = next_number(file, sizeof file->checksum) == file->checksum;
        section_require(file, matches && file->rest.size == 0);
    }
    if (error != NULL && !section_file_is_sound(file)) {
        *error = file->fault;
    }
    return file->fault.status;
}

void section_require(section_file *file, bool condition)
{
    if (!condition && section_file_is_sound(file)) {
        error_write(&file->fault, STEPSCOPE_BAD_DATA, "the file is damaged or cut short");
    }
}

void section_require_memory(section_file *file, bool condition)
{
    if (!condition && section_file_is_sound(file)) {
        (void)error_no_memory(&file->fault);
    }
}

span section_span(section_file *file, span bytes)
{
    static const char ZEROS[ALIGNMENT] = {0};
    if (file->is_writing) {
        bytes = bytes.size == 0 ? SPAN("") : bytes;
        uint64_t header[] = {bytes.size, 0};
        put(file, (span){(const char *)header, sizeof header});
        put(file, bytes);
        put(file, (span){ZEROS, (0 - bytes.size) % ALIGNMENT});
    } else {
        bytes = next_bytes(file, next_number(file, ALIGNMENT));
        (void)next_bytes(file, (0 - bytes.size) % ALIGNMENT);
    }
    file->checksum = section_checksum(file->checksum, bytes);
    return bytes;
}

void section_fixed(section_file *file, void *data, size_t size)
{
    span bytes = section_span(file, (span){data, size});
    section_require(file, bytes.size == size);
    if (!file->is_writing && section_file_is_sound(file)) {
        memcpy(data, bytes.data, size);
    }
}

void section_items(section_file *file, void *items_address, size_t *count, size_t *capacity,
                   size_t item_size)
{
    const char *items = NULL;
    memcpy(&items, items_address, sizeof items);
    span bytes = section_span(file, (span){items, *count * item_size});
    section_require(file, bytes.size % item_size == 0 && bytes.size / item_size < NO_INDEX);
    if (file->is_writing || !section_file_is_sound(file) || bytes.size == 0) {
        return;
    }
    char *copy = storage_resize(NULL, 0, bytes.size);
    section_require_memory(file, copy != NULL);
    if (copy != NULL) {
        memcpy(copy, bytes.data, bytes.size);
        memcpy(items_address, &copy, sizeof copy);
        *count = *capacity = bytes.size / item_size;
    }
}

void section_names(section_file *file, name_table *names)
{
    section_column(file, &names->bytes);
    section_column(file, &names->ends);
    uint64_t start = 0;
    for (size_t i = 0; i < names->ends.count && !file->is_writing && section_file_is_sound(file);
         i++) {
        uint64_t end = names->ends.items[i];
        section_require(file, end > start && end <= names->bytes.count &&
                                  names->bytes.items[end - 1] == '\0');
        start = end;
    }
}

void section_text(section_file *file, char **text)
{
    span bytes = section_span(file, span_of(*text));
    if (!file->is_writing && bytes.size > 0) {
        *text = strndup(bytes.data, bytes.size);
        section_require_memory(file, *text != NULL);
    }
}
