/* A Python process's memory. The input's first byte chooses the version, and the rest lies at BASE.
 * It is read as a loaded program, and as a runtime with its threads, frames and code objects. Every
 * name that comes of it must parse, and be valid UTF-8. */
#include "sampler/code.h"

#include <stdlib.h>

enum { BASE = 0x10000, MEMORY_BYTES = 1 << 14, CODE_TYPE = 0xc0de };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char memory[MEMORY_BYTES];

static size_t read_memory(remote_process *from, char *out, const struct iovec *pieces, size_t count)
{
    (void)from;
    size_t done = 0;
    for (const struct iovec *piece = pieces; piece < pieces + count; piece++) {
        uint64_t offset = (uintptr_t)piece->iov_base - BASE;
        if (offset > MEMORY_BYTES || piece->iov_len > MEMORY_BYTES - offset) {
            break;
        }
        memcpy(out + done, memory + offset, piece->iov_len);
        done += piece->iov_len;
    }
    return done;
}

static void check_name(span name)
{
    for (size_t at = 0, size = 0; at < name.size; at += size) {
        if ((size = text_utf8_length((span){name.data + at, name.size - at})) == 0) {
            abort();
        }
    }
    if (!frame_name_parse(name, &(frame_name){0})) {
        abort();
    }
}

static void walk_threads(const python_runtime *runtime, remote_process *from)
{
    static python_thread threads[WALK_MAX_THREADS];
    static walker seen;
    code_cache code = {0};
    size_t count = python_list_threads(runtime, from, threads);
    view_plan plan = {0};
    for (size_t i = 0; i < MIN_OF(count, 4); i++) {
        (void)walker_read_stack(&seen, runtime, from, &threads[i], &plan);
        bool is_read =
            walker_confirm_stack(&seen, runtime, from, &threads[i], &plan, &(raw_stack){0});
        for (size_t depth = 0; is_read && depth < seen.stack.count; depth++) {
            named_frame frame =
                code_cache_name(&code, runtime, from, &seen.stack.items[depth], (int64_t)i);
            if (frame.use != FRAME_UNREADABLE) {
                check_name(names_get(&code.names, frame.name));
            }
        }
    }
    code_cache_release(&code);
    walker_release(&seen);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0) {
        return 0;
    }
    memset(memory, 0, sizeof memory);
    memcpy(memory, data + 1, MIN_OF(size - 1, sizeof memory));
    remote_process from = {.read = read_memory};
    python_runtime runtime = {0};
    (void)python_runtime_find_in(&runtime, &from, BASE, NULL);
    runtime = (python_runtime){.address = BASE, .code_type = CODE_TYPE};
    int minor = PYTHON_OLDEST_MINOR + data[0] % (PYTHON_NEWEST_MINOR - PYTHON_OLDEST_MINOR + 1);
    if (python_layout_find(&runtime.layout, minor, &from, BASE) == NULL) {
        walk_threads(&runtime, &from);
    }
    return 0;
}
