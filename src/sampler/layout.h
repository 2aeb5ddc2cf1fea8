/* Where CPython keeps what a walk needs, as byte offsets in its structures. Up to 3.12 they are
 * from its headers. From 3.13 the runtime begins with a table of them. */
#pragma once

#include "sampler/remote.h"

enum { PYTHON_OLDEST_MINOR = 10, PYTHON_NEWEST_MINOR = 14 };

typedef struct python_layout {
    int minor;
    uint16_t runtime_interpreters;
    uint16_t runtime_gil; /* Up to 3.11; later the interpreter points to it. */
    uint16_t interpreter_next;
    uint16_t interpreter_threads;
    uint16_t interpreter_gil;
    uint16_t thread_next;
    uint16_t thread_frame;
    uint16_t thread_pthread;
    uint16_t thread_id;  /* The kernel's. 3.10 has none. */
    uint16_t cframe_top; /* In 3.11 and 3.12 `thread_frame` leads to a _PyCFrame. */
    uint16_t frame_caller;
    uint16_t frame_code;
    uint16_t frame_instruction;
    uint16_t frame_owner; /* 0 before 3.12, which brought frames that stand for C calls. */
    uint16_t code_flags;
    uint16_t code_first_line;
    uint16_t code_file;
    uint16_t code_name;
    uint16_t code_lines;
    uint16_t code_bytecode; /* 0 in 3.10, whose frames count instructions. */
    uint16_t string_ascii;  /* Where the text starts in an ASCII string, and in any other. */
    uint16_t string_other;
} python_layout;

/* The same in every version. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16,
    STRING_STATE = 32,
    BYTES_DATA = 32,
    GIL_HOLDER = 8,
    GIL_LOCKED = 16,
    GIL_BYTES = 224,
    FIRST_C_FRAME_OWNER = 3,
    CODE_MAX_HEADER_BYTES = 256,
};

/* Returns NULL, or what kind of Python it is that cannot be read. */
const char *python_layout_find(python_layout *out, int minor, remote_process *from,
                               uint64_t runtime);
