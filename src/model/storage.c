#include "model/storage.h"

#include "base/array.h"
#include "base/file.h"
#include "base/memory_room.h"
#include "base/setting.h"
#include "base/temporary.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define LEAST_MEMORY_LIMIT (512 * MIB)
enum { SMALLEST_MAPPING = MIB / 4, HUGE_PAGE = 2 * MIB, GRANULE = 1 << 16, MAX_SPARE_EXTENTS = 64 };

typedef enum storage_home { HOME_HEAP, HOME_MAPPING, HOME_FILE } storage_home;

/* Precedes the data. */
typedef struct storage_header {
    _Alignas(16) size_t size; /* With this header. */
    off_t file_offset;
    storage_home home;
} storage_header;

static atomic_size_t mapped_bytes;

typedef struct extent {
    off_t offset;
    size_t size;
} extent;

static struct {
    pthread_mutex_t lock;
    int descriptor;
    off_t size;
    size_t used_bytes;
    /* Giving a part back waits until the disk has written it, and stalls every thread that touches
     * the file meanwhile. So parts are kept for reuse while most of the file is in use. */
    extent spare[MAX_SPARE_EXTENTS];
    size_t spare_count;
    size_t spare_bytes;
} spill = {PTHREAD_MUTEX_INITIALIZER, -1, 0};

/* A training job may share the machine, so most of its free memory is left alone. */
static uint64_t default_memory_limit(void)
{
    static _Atomic uint64_t known;
    if (known == 0) {
        struct rlimit heap = {RLIM_INFINITY, RLIM_INFINITY};
        (void)getrlimit(RLIMIT_DATA, &heap);
        uint64_t share = memory_room("") / 4;
        known = MAX_OF(LEAST_MEMORY_LIMIT, MIN_OF(share, heap.rlim_cur / 3 * 2));
    }
    return known;
}

static int open_nameless_file(void)
{
    buffer path = {0};
    if (file_cache_folder("index", &path, NULL) != STEPSCOPE_OK) {
        buffer_release(&path);
        buffer_append_text(&path, temporary_root_on_disk());
    }
    buffer_append_text(&path, "/.spill-XXXXXX");
    (void)buffer_text(&path);
    int descriptor = path.failed ? -1 : mkostemp(path.data, O_CLOEXEC);
    if (descriptor >= 0) {
        unlink(path.data);
    }
    buffer_release(&path);
    return descriptor;
}

/* The start of the smallest spare part that is large enough, or -1. */
static off_t take_spare(size_t size)
{
    extent *best = NULL;
    for (extent *each = spill.spare; each < spill.spare + spill.spare_count; each++) {
        best = each->size >= size && (best == NULL || each->size < best->size) ? each : best;
    }
    if (best == NULL) {
        return -1;
    }
    off_t offset = best->offset;
    spill.spare_bytes -= size;
    *best = best->size > size ? (extent){offset + (off_t)size, best->size - size}
                              : spill.spare[--spill.spare_count];
    return offset;
}

static void release_extent(extent freed)
{
    extent given_back[MAX_SPARE_EXTENTS];
    size_t count = 0;
    pthread_mutex_lock(&spill.lock);
    spill.used_bytes -= freed.size;
    spill.spare_bytes += freed.size;
    spill.spare[spill.spare_count++] = freed;
    if (spill.spare_bytes > spill.used_bytes || spill.spare_count == MAX_SPARE_EXTENTS) {
        count = spill.spare_count;
        memcpy(given_back, spill.spare, count * sizeof *given_back);
        spill.spare_count = spill.spare_bytes = 0;
    }
    pthread_mutex_unlock(&spill.lock);
    for (size_t i = 0; i < count; i++) {
        fallocate(spill.descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  given_back[i].offset, (off_t)given_back[i].size);
    }
}

static storage_header *map_file(size_t size)
{
    pthread_mutex_lock(&spill.lock);
    if (spill.descriptor < 0) {
        spill.descriptor = open_nameless_file();
    }
    int descriptor = spill.descriptor;
    off_t offset = take_spare(size);
    bool is_new = offset < 0;
    if (is_new) {
        off_t alignment = size >= HUGE_PAGE ? HUGE_PAGE : GRANULE;
        offset = (spill.size + alignment - 1) / alignment * alignment;
        spill.size = offset + (off_t)size;
    }
    spill.used_bytes += size;
    pthread_mutex_unlock(&spill.lock);

    /* With the blocks claimed now, a full disk is an error here instead of a SIGBUS later. */
    bool has_blocks =
        descriptor >= 0 && (!is_new || posix_fallocate(descriptor, offset, (off_t)size) == 0);
    storage_header *header =
        has_blocks ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset)
                   : MAP_FAILED;
    if (header == MAP_FAILED) {
        pthread_mutex_lock(&spill.lock);
        spill.used_bytes -= size;
        pthread_mutex_unlock(&spill.lock);
        return NULL;
    }
    /* Where the file system has large pages, a fault then serves hundreds of small ones. */
    if (size >= HUGE_PAGE) {
        madvise(header, size, MADV_HUGEPAGE);
    }
    *header = (storage_header){size, offset, HOME_FILE};
    return header;
}

/* Grows a block without a copy, if it is the last in the file. */
static storage_header *extend_in_file(storage_header *old, size_t size)
{
    off_t offset = old->file_offset;
    pthread_mutex_lock(&spill.lock);
    bool is_last = offset + (off_t)old->size == spill.size;
    spill.size = is_last ? offset + (off_t)size : spill.size;
    pthread_mutex_unlock(&spill.lock);
    storage_header *header = is_last && posix_fallocate(spill.descriptor, offset, (off_t)size) == 0
                                 ? mremap(old, old->size, size, MREMAP_MAYMOVE)
                                 : MAP_FAILED;
    if (header == MAP_FAILED) {
        return NULL;
    }
    pthread_mutex_lock(&spill.lock);
    spill.used_bytes += size - header->size;
    pthread_mutex_unlock(&spill.lock);
    header->size = size;
    return header;
}

/* Grows `old` if there is one, which moves pages instead of copying them. */
static storage_header *map_memory(storage_header *old, size_t size)
{
    size_t old_size = old == NULL ? 0 : old->size;
    storage_header *header =
        old == NULL ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                    : mremap(old, old_size, size, MREMAP_MAYMOVE);
    if (header == MAP_FAILED) {
        return NULL;
    }
    if (size >= 2 * (size_t)HUGE_PAGE) {
        madvise(header, size, MADV_HUGEPAGE);
    }
    atomic_fetch_add(&mapped_bytes, size - old_size);
    *header = (storage_header){size, 0, HOME_MAPPING};
    return header;
}

static void *resize_on_heap(storage_header *old, size_t size)
{
    storage_header *header = realloc(old, size);
    if (header == NULL) {
        return NULL;
    }
    *header = (storage_header){size, 0, HOME_HEAP};
    return header + 1;
}

void *storage_resize(void *data, size_t used, size_t size)
{
    storage_header *old = data == NULL ? NULL : (storage_header *)data - 1;
    if (size > SIZE_MAX / 2) {
        return NULL;
    }
    size += sizeof *old;
    if (old != NULL && size <= old->size) {
        return data;
    }
    if (size < SMALLEST_MAPPING) {
        return resize_on_heap(old, size);
    }
    size = (size + GRANULE - 1) / GRANULE * GRANULE;
    storage_header *header =
        old != NULL && old->home == HOME_FILE ? extend_in_file(old, size) : NULL;
    if (header != NULL) {
        return header + 1;
    }
    bool was_mapped = old != NULL && old->home == HOME_MAPPING;
    bool fits = mapped_bytes + size - (was_mapped ? old->size : 0) <=
                setting_megabytes("STEPSCOPE_MEMORY_MB", default_memory_limit());
    header = fits ? NULL : map_file(size);
    if (header == NULL) {
        header = map_memory(was_mapped ? old : NULL, size);
        if (header != NULL && was_mapped) {
            return header + 1;
        }
    }
    if (header == NULL && fits) {
        header = map_file(size);
    }
    if (header == NULL) {
        return NULL;
    }
    if (data != NULL) {
        memcpy(header + 1, data, used);
        storage_free(data);
    }
    return header + 1;
}

void storage_free(void *data)
{
    if (data == NULL) {
        return;
    }
    storage_header *address = (storage_header *)data - 1;
    storage_header header = *address;
    if (header.home == HOME_HEAP) {
        free(address);
        return;
    }
    munmap(address, header.size);
    if (header.home == HOME_MAPPING) {
        atomic_fetch_sub(&mapped_bytes, header.size);
    } else {
        release_extent((extent){header.file_offset, header.size});
    }
}
