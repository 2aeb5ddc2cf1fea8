#include "sampler/layout.h"

#include "base/array.h"

#include <stddef.h>
#include <string.h>

enum { FIRST_MINOR_WITH_TABLE = 13, TABLE_FREE_THREADED = 16, TABLE_BYTES = 512 };

static const python_layout LAYOUTS[] = {
    {.minor = 10,
     .runtime_interpreters = 32,
     .runtime_gil = 352,
     .interpreter_threads = 8,
     .thread_next = 8,
     .thread_frame = 24,
     .thread_pthread = 176,
     .frame_caller = 24,
     .frame_code = 32,
     .frame_instruction = 96,
     .code_flags = 36,
     .code_first_line = 40,
     .code_file = 104,
     .code_name = 112,
     .code_lines = 120,
     .string_ascii = 48,
     .string_other = 72},
    {.minor = 11,
     .runtime_interpreters = 40,
     .runtime_gil = 360,
     .interpreter_threads = 16,
     .thread_next = 8,
     .thread_frame = 56,
     .thread_pthread = 152,
     .thread_id = 160,
     .cframe_top = 8,
     .frame_caller = 48,
     .frame_code = 32,
     .frame_instruction = 56,
     .code_flags = 48,
     .code_first_line = 72,
     .code_file = 112,
     .code_name = 128,
     .code_lines = 136,
     .code_bytecode = 184,
     .string_ascii = 48,
     .string_other = 72},
    {.minor = 12,
     .runtime_interpreters = 40,
     .interpreter_gil = 384,
     .interpreter_threads = 72,
     .thread_next = 8,
     .thread_frame = 56,
     .thread_pthread = 136,
     .thread_id = 144,
     .cframe_top = 0,
     .frame_caller = 8,
     .frame_code = 0,
     .frame_instruction = 56,
     .frame_owner = 70,
     .code_flags = 48,
     .code_first_line = 68,
     .code_file = 112,
     .code_name = 128,
     .code_lines = 136,
     .code_bytecode = 192,
     .string_ascii = 40,
     .string_other = 56},
    {.minor = 13, .code_flags = 48, .string_ascii = 40, .string_other = 56},
    {.minor = 14, .code_flags = 48, .string_ascii = 40, .string_other = 56},
};

/* Where _Py_DebugOffsets has each offset, in 3.13 and in 3.14. */
static const struct {
    size_t field;
    uint16_t places[PYTHON_NEWEST_MINOR - FIRST_MINOR_WITH_TABLE + 1];
} TABLE_ENTRIES[] = {
    {offsetof(python_layout, runtime_interpreters), {40, 40}},
    {offsetof(python_layout, interpreter_next), {64, 64}},
    {offsetof(python_layout, interpreter_threads), {72, 72}},
    {offsetof(python_layout, interpreter_gil), {112, 120}},
    {offsetof(python_layout, thread_next), {168, 192}},
    {offsetof(python_layout, thread_frame), {184, 208}},
    {offsetof(python_layout, thread_pthread), {192, 216}},
    {offsetof(python_layout, thread_id), {200, 224}},
    {offsetof(python_layout, frame_caller), {232, 256}},
    {offsetof(python_layout, frame_code), {240, 264}},
    {offsetof(python_layout, frame_instruction), {248, 272}},
    {offsetof(python_layout, frame_owner), {264, 288}},
    {offsetof(python_layout, code_file), {280, 320}},
    {offsetof(python_layout, code_name), {296, 336}},
    {offsetof(python_layout, code_lines), {304, 344}},
    {offsetof(python_layout, code_first_line), {312, 352}},
    {offsetof(python_layout, code_bytecode), {344, 384}},
};

const char *python_layout_find(python_layout *out, int minor, remote_process *from,
                               uint64_t runtime)
{
    if (minor < PYTHON_OLDEST_MINOR || minor > PYTHON_NEWEST_MINOR) {
        return "not one of 3.10 to 3.14";
    }
    *out = LAYOUTS[minor - PYTHON_OLDEST_MINOR];
    if (minor < FIRST_MINOR_WITH_TABLE) {
        return NULL;
    }
    uint64_t table[TABLE_BYTES / sizeof(uint64_t)];
    if (!remote_read(from, runtime, table, sizeof table) || memcmp(table, "xdebugpy", 8) != 0) {
        return "without a table of its offsets";
    }
    if (table[TABLE_FREE_THREADED / sizeof *table] != 0) {
        return "a free-threaded build";
    }
    bool is_sound = true;
    for (size_t i = 0; i < ARRAY_COUNT(TABLE_ENTRIES); i++) {
        uint64_t offset =
            table[TABLE_ENTRIES[i].places[minor - FIRST_MINOR_WITH_TABLE] / sizeof *table];
        is_sound &= offset <= UINT16_MAX;
        memcpy((char *)out + TABLE_ENTRIES[i].field, &(uint16_t){(uint16_t)offset},
               sizeof(uint16_t));
    }
    size_t furthest = MAX_OF(MAX_OF(out->code_file, out->code_name),
                             MAX_OF(out->code_lines, out->code_first_line));
    return is_sound && furthest + sizeof(uint64_t) <= out->code_bytecode &&
                   out->code_bytecode <= CODE_MAX_HEADER_BYTES
               ? NULL
               : "a build with an unknown layout";
}
