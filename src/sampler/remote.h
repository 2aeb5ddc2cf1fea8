/* Another process's memory, read while it runs. Nothing that is read is trusted.
 *
 * A system call costs more than the bytes do, and a stack is scattered. So a view remembers which
 * blocks one walk used, and fetches them all in one call before the next. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/uio.h>

typedef struct remote_process remote_process;

/* Fills `out` from the `pieces` in order. Returns the bytes read, up to the first that failed. */
typedef size_t remote_reader(remote_process *from, char *out, const struct iovec *pieces,
                             size_t count);

struct remote_process {
    remote_reader *read;
    int pid;
    int memory_file; /* Above 0 where process_vm_readv() is absent or banned. */
    int failure;     /* The errno of the last read that failed. */
};

remote_process remote_process_of(int pid);
void remote_process_release(remote_process *self);

bool remote_read(remote_process *from, uint64_t address, void *out, size_t size);

/* 0 if it cannot be read. */
uint64_t remote_word(remote_process *from, uint64_t address);

enum { VIEW_MAX_BLOCKS = 96, VIEW_MAX_BLOCK_BYTES = 2048 };

typedef struct view_plan {
    uint32_t count;
    uint64_t blocks[VIEW_MAX_BLOCKS]; /* Their addresses, rising. */
} view_plan;

typedef struct remote_view {
    remote_process *from;
    uint32_t block_bytes;
    uint32_t latest;
    bool has_failed;
    view_plan held;
    bool is_used[VIEW_MAX_BLOCKS];
    char bytes[VIEW_MAX_BLOCKS * VIEW_MAX_BLOCK_BYTES];
} remote_view;

/* `block_bytes` is a power of two. */
void view_open(remote_view *self, remote_process *from, uint32_t block_bytes,
               const view_plan *plan);

/* `size` is a power of two, up to 8, and `address` a multiple of it. On failure it gives NULL, and
 * sets `has_failed`. */
const char *view_bytes(remote_view *self, uint64_t address, uint32_t size);

/* 0 on failure. */
static inline uint64_t view_number(remote_view *self, uint64_t address, uint32_t size)
{
    const char *bytes = view_bytes(self, address, size);
    uint64_t number = 0;
    if (bytes != NULL) {
        memcpy(&number, bytes, size);
    }
    return number;
}

static inline uint64_t view_word(remote_view *self, uint64_t address)
{
    return view_number(self, address, sizeof(uint64_t));
}

/* Gives the blocks that were used. */
void view_close(const remote_view *self, view_plan *next);
