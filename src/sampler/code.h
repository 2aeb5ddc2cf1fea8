/* Turns a frame's code object and instruction into a function, a file and a line.
 *
 * What is read of a code object is kept. Python may free it and put another at its address, so it
 * is read again from time to time: at once while it is new, and less often the longer it lasts. */
#pragma once

#include "model/stacks.h"
#include "sampler/walk.h"

typedef enum frame_use {
    FRAME_SHOWN,
    FRAME_HIDDEN,       /* One of our wrappers, or of the interpreter's own. */
    FRAME_OUR_WORK,     /* The whole stack is stepscope's. */
    FRAME_BEGINS_CHILD, /* The frames outside it are left over from before a fork. */
    FRAME_UNREADABLE,
} frame_use;

typedef struct named_frame {
    name_id name; /* In the cache's `names`, as frame_name_write() has it. */
    frame_use use;
    int64_t found_ns; /* When its code was first read. */
} named_frame;

/* For how long what is read now of code that was found then may be used without another look. */
int64_t code_trusted_until(int64_t found_ns, int64_t now_ns);

typedef struct code_entry code_entry;

/* A zeroed one is empty. */
typedef struct code_cache {
    name_table names;
    ARRAY_OF(code_entry) entries;
    id_map entry_by_address;
    id_map name_by_instruction;
} code_cache;

named_frame code_cache_name(code_cache *self, const python_runtime *runtime, remote_process *from,
                            const raw_frame *frame, int64_t now_ns);

/* Empties it if it has outgrown its room, which voids the names that it gave. */
void code_cache_trim(code_cache *self);
void code_cache_release(code_cache *self);
