#include "sampler/remote.h"

#include "base/array.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static struct iovec piece_at(uint64_t address, size_t size)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process.
    return (struct iovec){(void *)(uintptr_t)address, size};
}

static size_t read_by_file(remote_process *from, char *out, const struct iovec *pieces,
                           size_t count)
{
    size_t done = 0;
    for (const struct iovec *piece = pieces; piece < pieces + count; piece++) {
        ssize_t size = pread(from->memory_file, out + done, piece->iov_len, (off_t)piece->iov_base);
        if (size != (ssize_t)piece->iov_len) {
            from->failure = size == 0 ? ESRCH : EFAULT;
            break;
        }
        done += piece->iov_len;
    }
    return done;
}

static size_t read_by_call(remote_process *from, char *out, const struct iovec *pieces,
                           size_t count)
{
    struct iovec local = {out, 0};
    for (size_t i = 0; i < count; i++) {
        local.iov_len += pieces[i].iov_len;
    }
    ssize_t size = process_vm_readv(from->pid, &local, 1, pieces, count, 0);
    if (size >= 0) {
        return (size_t)size;
    }
    from->failure = errno;
    /* Some kernels lack the call, and some containers ban it. The file needs the same rights. */
    if (from->failure == ENOSYS || from->failure == EPERM) {
        char path[32];
        snprintf(path, sizeof path, "/proc/%d/mem", from->pid);
        from->memory_file = open(path, O_RDONLY | O_CLOEXEC);
    }
    if (from->memory_file <= 0) {
        return 0;
    }
    from->read = read_by_file;
    from->failure = 0;
    return read_by_file(from, out, pieces, count);
}

remote_process remote_process_of(int pid)
{
    return (remote_process){.read = read_by_call, .pid = pid};
}

void remote_process_release(remote_process *self)
{
    if (self->memory_file > 0) {
        close(self->memory_file);
    }
    *self = remote_process_of(self->pid);
}

bool remote_read(remote_process *from, uint64_t address, void *out, size_t size)
{
    struct iovec piece = piece_at(address, size);
    return size == 0 || from->read(from, out, &piece, 1) == size;
}

uint64_t remote_word(remote_process *from, uint64_t address)
{
    uint64_t word = 0;
    return remote_read(from, address, &word, sizeof word) ? word : 0;
}

void view_open(remote_view *self, remote_process *from, uint32_t block_bytes, const view_plan *plan)
{
    struct iovec pieces[VIEW_MAX_BLOCKS];
    size_t count = 0;
    for (uint32_t i = 0; i < plan->count; i++) {
        if (i > 0 && plan->blocks[i] == plan->blocks[i - 1] + block_bytes) {
            pieces[count - 1].iov_len += block_bytes;
        } else {
            pieces[count++] = piece_at(plan->blocks[i], block_bytes);
        }
        self->held.blocks[i] = plan->blocks[i];
        self->is_used[i] = false;
    }
    self->from = from;
    self->block_bytes = block_bytes;
    self->latest = 0;
    self->has_failed = false;
    self->held.count =
        count == 0 ? 0 : (uint32_t)(from->read(from, self->bytes, pieces, count) / block_bytes);
}

/* NULL if it cannot be read. When the view is full, the last place is used again. */
static const char *block_at(remote_view *self, uint64_t address)
{
    view_plan *held = &self->held;
    uint32_t index = self->latest;
    if (index >= held->count || held->blocks[index] != address) {
        for (index = 0; index < held->count && held->blocks[index] != address;) {
            index++;
        }
    }
    bool is_held = index < held->count;
    index = MIN_OF(index, VIEW_MAX_BLOCKS - 1);
    char *bytes = self->bytes + (size_t)index * self->block_bytes;
    if (!is_held) {
        held->count = index;
        if (!remote_read(self->from, address, bytes, self->block_bytes)) {
            return NULL;
        }
        held->blocks[held->count++] = address;
    }
    self->latest = index;
    self->is_used[index] = true;
    return bytes;
}

const char *view_bytes(remote_view *self, uint64_t address, uint32_t size)
{
    uint64_t offset = address & (self->block_bytes - 1);
    const char *block =
        self->has_failed || (address & (size - 1)) != 0 ? NULL : block_at(self, address - offset);
    self->has_failed = block == NULL;
    return block == NULL ? NULL : block + offset;
}

void view_close(const remote_view *self, view_plan *next)
{
    next->count = 0;
    for (uint32_t i = 0; i < self->held.count; i++) {
        if (!self->is_used[i]) {
            continue;
        }
        /* Nearly all are in order already. */
        uint32_t at = next->count++;
        for (; at > 0 && next->blocks[at - 1] > self->held.blocks[i]; at--) {
            next->blocks[at] = next->blocks[at - 1];
        }
        next->blocks[at] = self->held.blocks[i];
    }
}
