#include "sampler/code.h"

#include "base/clock.h"
#include "sampler/line_table.h"

#include <stdlib.h>

enum {
    MAX_STRING_CHARACTERS = 1024,
    MAX_CACHED_BYTES = 2 << 20,
    MAX_CACHED_INSTRUCTIONS = 1 << 15,
    FLAG_GENERATOR = 0x20,
};

#define LONGEST_TRUST_NS (8 * NS_PER_SECOND)

/* What tells one code object from another that took its place. */
typedef struct code_header {
    uint64_t file;
    uint64_t name;
    uint64_t lines;
    uint64_t bytecode_bytes;
    int32_t first_line;
    uint32_t flags;
} code_header;

struct code_entry {
    code_header header;
    int64_t found_ns;
    int64_t trusted_until_ns;
    name_id file;
    name_id function;
    name_id lines;
    frame_use use;
};

#define FIELD(bytes, offset, out) memcpy(out, (bytes) + (offset), sizeof *(out))

static bool read_header(const python_runtime *runtime, remote_process *from, uint64_t address,
                        code_header *out)
{
    const python_layout *layout = &runtime->layout;
    char bytes[CODE_MAX_HEADER_BYTES];
    size_t size = MAX_OF(layout->code_bytecode, layout->code_lines + sizeof(uint64_t));
    uint64_t type = 0;
    if (!remote_read(from, address, bytes, size)) {
        return false;
    }
    FIELD(bytes, OBJECT_TYPE, &type);
    FIELD(bytes, OBJECT_LENGTH, &out->bytecode_bytes);
    FIELD(bytes, layout->code_file, &out->file);
    FIELD(bytes, layout->code_name, &out->name);
    FIELD(bytes, layout->code_lines, &out->lines);
    FIELD(bytes, layout->code_first_line, &out->first_line);
    FIELD(bytes, layout->code_flags, &out->flags);
    out->bytecode_bytes = layout->code_bytecode == 0 ? INT32_MAX : 2 * out->bytecode_bytes;
    return type == runtime->code_type;
}

static void append_character(buffer *out, uint32_t point)
{
    bool is_valid = point >= ' ' && point <= 0x10ffff && (point < 0xd800 || point > 0xdfff);
    point = is_valid ? point : 0xfffd;
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    buffer_append_char(out, (char)((more == 0 ? 0 : 0xff80 >> more) | point >> 6 * more));
    while (more-- > 0) {
        buffer_append_char(out, (char)(0x80 | (point >> 6 * more & 0x3f)));
    }
}

/* 0 if it is no compact string, which every name is. */
static name_id read_string(name_table *names, const python_layout *layout, remote_process *from,
                           uint64_t address)
{
    enum { WIDTH_SHIFT = 2, IS_COMPACT = 32, IS_ASCII = 64 };
    uint64_t head[STRING_STATE / sizeof(uint64_t) + 1];
    if (!remote_read(from, address, head, sizeof head)) {
        return 0;
    }
    uint64_t state = head[STRING_STATE / sizeof *head];
    size_t length = MIN_OF(head[OBJECT_LENGTH / sizeof *head], MAX_STRING_CHARACTERS);
    size_t width = state >> WIDTH_SHIFT & 7;
    char bytes[MAX_STRING_CHARACTERS * sizeof(uint32_t)];
    address += (state & IS_ASCII) != 0 ? layout->string_ascii : layout->string_other;
    if ((state & IS_COMPACT) == 0 || (width != 1 && width != 2 && width != 4) ||
        !remote_read(from, address, bytes, length * width)) {
        return 0;
    }
    buffer text = {0};
    for (size_t i = 0; i < length; i++) {
        uint32_t point = 0;
        memcpy(&point, bytes + i * width, width);
        append_character(&text, point);
    }
    name_id id = text.failed ? 0 : names_add(names, length == 0 ? SPAN("?") : buffer_span(&text));
    buffer_release(&text);
    return id;
}

static name_id read_bytes(name_table *names, remote_process *from, uint64_t address)
{
    uint64_t length = remote_word(from, address + OBJECT_LENGTH);
    size_t size = MIN_OF(length, NAME_MAX_BYTES);
    char *bytes = malloc(size + 1);
    name_id id = bytes != NULL && remote_read(from, address + BYTES_DATA, bytes, size)
                     ? names_add(names, (span){bytes, size})
                     : 0;
    free(bytes);
    return id;
}

static frame_use use_of(span file, span function)
{
    /* These take captures or wait for them, which is no time of the line that is at hand. */
    static const char *const OUR_WORK[] = {"/stepscope/_host.py", "/stepscope/_recording.py",
                                           "/stepscope/_planned_capture.py",
                                           "/stepscope/_profile.py"};
    for (size_t i = 0; i < ARRAY_COUNT(OUR_WORK); i++) {
        if (span_ends_with(file, OUR_WORK[i])) {
            return FRAME_OUR_WORK;
        }
    }
    if (span_contains(file, "/stepscope/_") || span_is(file, "__init__") ||
        span_is(file, "<shim>")) {
        return FRAME_HIDDEN;
    }
    return span_ends_with(file, "/multiprocessing/process.py") &&
                   span_is(function_plain_name(function), "_bootstrap")
               ? FRAME_BEGINS_CHILD
               : FRAME_SHOWN;
}

static uint32_t add_entry(code_cache *self, const python_layout *layout, remote_process *from,
                          code_entry entry)
{
    entry.file = read_string(&self->names, layout, from, entry.header.file);
    entry.function = read_string(&self->names, layout, from, entry.header.name);
    entry.lines = read_bytes(&self->names, from, entry.header.lines);
    entry.use =
        use_of(names_get(&self->names, entry.file), names_get(&self->names, entry.function));
    return entry.file != 0 && entry.function != 0 && array_push(&self->entries, entry)
               ? (uint32_t)self->entries.count - 1
               : NO_INDEX;
}

int64_t code_trusted_until(int64_t found_ns, int64_t now_ns)
{
    return now_ns + MIN_OF(now_ns - found_ns, LONGEST_TRUST_NS);
}

static uint32_t entry_for(code_cache *self, const python_runtime *runtime, remote_process *from,
                          const raw_frame *frame, int64_t now_ns)
{
    uint32_t index = id_map_get(&self->entry_by_address, frame->code);
    code_entry *known = index == NO_INDEX ? NULL : &self->entries.items[index];
    if (known != NULL && now_ns < known->trusted_until_ns &&
        frame->offset <= known->header.bytecode_bytes) {
        return index;
    }
    code_header header;
    if (!read_header(runtime, from, frame->code, &header) ||
        frame->offset > header.bytecode_bytes) {
        return NO_INDEX;
    }
    if (known != NULL && memcmp(&header, &known->header, sizeof header) == 0) {
        known->trusted_until_ns = code_trusted_until(known->found_ns, now_ns);
        return index;
    }
    index = add_entry(self, &runtime->layout, from, (code_entry){header, now_ns, now_ns});
    return index != NO_INDEX && id_map_put(&self->entry_by_address, frame->code, index) ? index
                                                                                        : NO_INDEX;
}

named_frame code_cache_name(code_cache *self, const python_runtime *runtime, remote_process *from,
                            const raw_frame *frame, int64_t now_ns)
{
    uint32_t index = entry_for(self, runtime, from, frame, now_ns);
    if (index == NO_INDEX) {
        return (named_frame){0, FRAME_UNREADABLE};
    }
    const code_entry *entry = &self->entries.items[index];
    uint64_t key = id_pair(index, (uint32_t)frame->offset);
    name_id name = id_map_get(&self->name_by_instruction, key);
    if (name == NO_INDEX) {
        frame_name parts = {
            names_get(&self->names, entry->function), names_get(&self->names, entry->file),
            line_table_find(names_get(&self->names, entry->lines), runtime->layout.minor,
                            entry->header.first_line, frame->offset),
            (entry->header.flags & FLAG_GENERATOR) != 0};
        buffer text = {0};
        frame_name_write(&text, &parts);
        name = text.failed ? 0 : names_add(&self->names, buffer_span(&text));
        buffer_release(&text);
        name = name != 0 && id_map_put(&self->name_by_instruction, key, name) ? name : 0;
    }
    return (named_frame){name, name == 0 ? FRAME_UNREADABLE : entry->use, entry->found_ns};
}

void code_cache_trim(code_cache *self)
{
    if (self->names.failed || self->names.bytes.count > MAX_CACHED_BYTES ||
        self->entries.count + self->name_by_instruction.count > MAX_CACHED_INSTRUCTIONS) {
        code_cache_release(self);
    }
}

void code_cache_release(code_cache *self)
{
    names_release(&self->names);
    free(self->entries.items);
    id_map_release(&self->entry_by_address);
    id_map_release(&self->name_by_instruction);
    *self = (code_cache){0};
}
