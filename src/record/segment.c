#include "record/segment.h"

#include "base/array.h"
#include "base/log.h"
#include "record/names.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

_Thread_local thread_ring *segment_own_ring;
static _Thread_local stepscope_name own_name;

static struct {
    held_descriptor memory;
    segment_header *header;
    tick_source tick_source;
    uint32_t ring_bytes;
    uint32_t max_rings;
    uint32_t ring_count;
    thread_ring *free_rings;
    bool has_warned;
    thread_ring rings[LAYOUT_MAX_RINGS];
} segment;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t exit_key;
static bool has_exit_key;

/* Set while no ring is to be had, so that the threads without one do not queue for the lock. */
static atomic_bool is_exhausted;

static void detach_thread(void *unused)
{
    (void)unused;
    thread_ring *ring = segment_own_ring;
    if (ring == NULL) {
        return;
    }
    uint64_t now = ticks_read(ring->tick_source);
    ring_append(ring, (ring_record){now, now, 0, label_of(RECORD_THREAD, RING_NO_SLOT, own_name)});
    for (size_t slot = 0; slot < RING_OPEN_SLOTS; slot++) {
        SHARED_STORE(ring->shared->open[slot].start, 0);
    }
    segment_own_ring = NULL;
    segment_lock();
    ring->next_free = segment.free_rings;
    segment.free_rings = ring;
    is_exhausted = false;
    segment_unlock();
}

static void *map_part(uint64_t offset, size_t size)
{
    void *start =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, segment.memory.number, (off_t)offset);
    if (start == MAP_FAILED) {
        return NULL;
    }
    madvise(start, size, MADV_DONTDUMP);
    return start;
}

/* Growing a file past its limit raises SIGXFSZ, which would end the job. */
static uint32_t rings_within_file_limit(uint32_t ring_bytes)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    uint64_t room = limit.rlim_cur < LAYOUT_FIXED_BYTES ? 0 : limit.rlim_cur - LAYOUT_FIXED_BYTES;
    return (uint32_t)MIN_OF(room / layout_ring_span(ring_bytes), LAYOUT_MAX_RINGS);
}

/* A memfd is not bound by the size of /dev/shm, and is gone when both processes are. */
static stepscope_status create_locked(size_t wanted_bytes, int level, stepscope_error *error)
{
    uint32_t ring_bytes = LAYOUT_MIN_RING_BYTES;
    while (ring_bytes < MIN_OF(wanted_bytes, LAYOUT_MAX_RING_BYTES)) {
        ring_bytes *= 2;
    }
    uint32_t max_rings = rings_within_file_limit(ring_bytes);
    if (max_rings == 0) {
        return error_set(error, STEPSCOPE_NO_MEMORY,
                         "the file size limit (ulimit -f) leaves no room for shared memory");
    }
    has_exit_key = has_exit_key || pthread_key_create(&exit_key, detach_thread) == 0;
    if (!has_exit_key) {
        return error_set(error, STEPSCOPE_NO_MEMORY, "no thread-specific key is left");
    }
    segment_header *header = NULL;
    if (!descriptor_hold(&segment.memory,
                         memfd_create("stepscope", MFD_CLOEXEC | MFD_ALLOW_SEALING)) ||
        ftruncate(segment.memory.number, (off_t)layout_ring_offset(ring_bytes, max_rings)) != 0 ||
        fcntl(segment.memory.number, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0 ||
        (header = map_part(0, LAYOUT_FIXED_BYTES)) == NULL) {
        stepscope_status status = error_from_errno(error, "cannot get shared memory");
        descriptor_release(&segment.memory);
        return status;
    }
    segment.tick_source = ticks_best_source();
    segment.ring_bytes = ring_bytes;
    segment.max_rings = max_rings;
    segment.header = header;
    header->version = LAYOUT_VERSION;
    header->tick_source = segment.tick_source;
    header->ring_bytes = ring_bytes;
    header->idle_level = header->level = level;
    names_share((char *)header + LAYOUT_PAGE_BYTES);
    return STEPSCOPE_OK;
}

stepscope_status segment_create(size_t ring_bytes, int level, stepscope_error *error)
{
    segment_lock();
    stepscope_status status =
        segment.header == NULL ? create_locked(ring_bytes, level, error) : STEPSCOPE_OK;
    segment_unlock();
    return status;
}

segment_header *segment_get_header(void)
{
    return segment.header;
}

int segment_get_descriptor(void)
{
    return descriptor_is_ours(&segment.memory) ? segment.memory.number : -1;
}

static thread_ring *take_new_ring(void)
{
    uint32_t index = segment.ring_count;
    ring_header *shared = index < segment.max_rings && descriptor_is_ours(&segment.memory)
                              ? map_part(layout_ring_offset(segment.ring_bytes, index),
                                         layout_ring_span(segment.ring_bytes))
                              : NULL;
    if (shared == NULL) {
        is_exhausted = true;
        if (!segment.has_warned) {
            log_line("shared memory is short, so threads beyond the first %u are not recorded",
                     index);
        }
        segment.has_warned = true;
        return NULL;
    }
    segment.rings[index] = (thread_ring){.shared = shared,
                                         .mask = segment.ring_bytes / sizeof(ring_record) - 1,
                                         .index = index,
                                         .tick_source = segment.tick_source};
    atomic_store(&segment.header->ring_count, ++segment.ring_count);
    return &segment.rings[index];
}

static thread_ring *take_ring(void)
{
    thread_ring *ring = segment.free_rings;
    if (ring == NULL) {
        return take_new_ring();
    }
    segment.free_rings = ring->next_free;
    return ring;
}

thread_ring *segment_take_kernel_ring(void)
{
    segment_lock();
    thread_ring *ring = segment.header == NULL ? NULL : take_new_ring();
    if (ring != NULL) {
        atomic_store(&segment.header->kernel_ring, ring->index + 1);
    }
    segment_unlock();
    return ring;
}

static void publish_owner(thread_ring *ring)
{
    atomic_store(&ring->shared->owner, ring->tid_label | own_name);
}

static void adopt_ring(thread_ring *ring)
{
    if (own_name == 0) {
        char system_name[16] = "";
        prctl(PR_GET_NAME, system_name);
        own_name = stepscope_intern(system_name);
    }
    ring->busy_slots = 0;
    ring->tid_label = (uint64_t)syscall(SYS_gettid) << LABEL_TID_SHIFT;
    publish_owner(ring);
    segment_own_ring = ring;
    pthread_setspecific(exit_key, ring);
}

thread_ring *segment_attach_thread(void)
{
    int saved_errno = errno;
    thread_ring *ring = NULL;
    if (!is_exhausted) {
        segment_lock();
        ring = take_ring();
        segment_unlock();
    }
    if (ring != NULL) {
        adopt_ring(ring);
    } else {
        atomic_fetch_add_explicit(&segment.header->dropped, 1, memory_order_relaxed);
    }
    errno = saved_errno;
    return ring;
}

void stepscope_name_thread(const char *name)
{
    own_name = stepscope_intern(name);
    if (segment_own_ring != NULL) {
        publish_owner(segment_own_ring);
    }
}

void segment_free_slot(uint32_t ring, uint32_t slot, uint64_t start)
{
    segment_lock();
    if (ring < segment.ring_count && slot < RING_OPEN_SLOTS) {
        __atomic_compare_exchange_n(&segment.rings[ring].shared->open[slot].start, &start, 0, false,
                                    __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
    }
    segment_unlock();
}

void segment_lock(void)
{
    pthread_mutex_lock(&lock);
}

void segment_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void segment_forget_after_fork(void)
{
    if (segment.header == NULL) {
        return;
    }
    names_share(NULL);
    for (uint32_t i = 0; i < segment.ring_count; i++) {
        munmap(segment.rings[i].shared, layout_ring_span(segment.ring_bytes));
    }
    munmap(segment.header, LAYOUT_FIXED_BYTES);
    descriptor_release(&segment.memory);
    segment.header = NULL;
    segment.ring_count = 0;
    segment.free_rings = NULL;
    segment_own_ring = NULL;
    is_exhausted = false;
}
