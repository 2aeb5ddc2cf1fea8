#include "record/names.h"

#include "base/text.h"

#include <pthread.h>

/* More slots than the smallest entries could fill, so a search always ends. */
enum { SLOT_COUNT = 1 << 20, FIRST_OFFSET = NAME_ALIGNMENT, OVERFLOW_RESERVE = 64 };

/* Untouched pages cost nothing. Entries never move, so a search takes no lock. */
static _Alignas(NAME_ALIGNMENT) char entries[LAYOUT_NAMES_BYTES];
static _Atomic stepscope_name slots[SLOT_COUNT];
static size_t used = FIRST_OFFSET;
static char *shared_copy;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static name_entry *entry_of(stepscope_name name)
{
    return (name_entry *)(entries + (size_t)name * NAME_ALIGNMENT);
}

/* The name of `text`, or 0 and the slot where it belongs. */
static stepscope_name find(span text, size_t *slot)
{
    for (*slot = text_hash(TEXT_HASH_SEED, text) % SLOT_COUNT;; *slot = (*slot + 1) % SLOT_COUNT) {
        stepscope_name name = atomic_load_explicit(&slots[*slot], memory_order_acquire);
        if (name == 0 || span_equal(text, (span){entry_of(name)->text, entry_of(name)->size})) {
            return name;
        }
    }
}

static stepscope_name find_or_add(span text, size_t limit)
{
    size_t slot = 0;
    stepscope_name name = find(text, &slot);
    size_t size = offsetof(name_entry, text) + text.size;
    if (name != 0 || used + size > limit) {
        return name;
    }
    name = (stepscope_name)(used / NAME_ALIGNMENT);
    entry_of(name)->size = (uint32_t)text.size;
    memcpy(entry_of(name)->text, text.data, text.size);
    if (shared_copy != NULL) {
        memcpy(shared_copy + used, entries + used, size);
    }
    used += (size + NAME_ALIGNMENT - 1) / NAME_ALIGNMENT * NAME_ALIGNMENT;
    atomic_store_explicit(&slots[slot], name, memory_order_release);
    return name;
}

stepscope_name stepscope_intern(const char *text)
{
    span wanted =
        text == NULL ? SPAN("(null)") : (span){text, strnlen(text, LAYOUT_MAX_TEXT_BYTES)};
    size_t slot = 0;
    stepscope_name name = find(wanted, &slot);
    if (name == 0) {
        names_lock();
        name = find_or_add(wanted, LAYOUT_NAMES_BYTES - OVERFLOW_RESERVE);
        name = name != 0 ? name : find_or_add(SPAN("(too many names)"), LAYOUT_NAMES_BYTES);
        names_unlock();
    }
    return name;
}

void names_share(char *shared)
{
    names_lock();
    shared_copy = shared;
    if (shared != NULL) {
        memcpy(shared, entries, used);
    }
    names_unlock();
}

int64_t names_add_allocated(stepscope_name allocator, int64_t bytes)
{
    if (allocator == 0 || allocator >= (LAYOUT_NAMES_BYTES - sizeof(name_entry)) / NAME_ALIGNMENT) {
        return 0;
    }
    _Atomic int64_t *total = &entry_of(allocator)->allocated_bytes;
    return (int64_t)((uint64_t)atomic_fetch_add_explicit(total, bytes, memory_order_relaxed) +
                     (uint64_t)bytes);
}

void names_lock(void)
{
    pthread_mutex_lock(&lock);
}

void names_unlock(void)
{
    pthread_mutex_unlock(&lock);
}
