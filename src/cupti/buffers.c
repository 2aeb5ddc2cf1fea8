#include "cupti/buffers.h"

#include "base/array.h"
#include "base/clock.h"

#include <pthread.h>
#include <stdlib.h>

/* Behind a busy queue a buffer comes back only once it is full and all its work has run. So only as
 * much of one is lent as fills in about FILL_NS: from some 40 kernels to 600. */
enum { LEAST_LENT_BYTES = 8 << 10, BUFFER_BYTES = 128 << 10, MOST_BUFFERS = 512 };
#define FILL_NS (100 * NS_PER_MS)

typedef enum buffer_state { BUFFER_FREE, BUFFER_LENT, BUFFER_FILLED } buffer_state;

typedef struct pool_slot {
    filled_buffer buffer;
    buffer_state state;
} pool_slot;

static struct {
    pthread_mutex_t lock;
    pool_slot slots[MOST_BUFFERS];
    size_t count; /* Of the slots that have been used. */
    size_t lent_bytes;
    int64_t lent_ns;
    bool is_open;
    bool ran_out;
} pool = {PTHREAD_MUTEX_INITIALIZER};

/* A record begins with its kind, which is never 0. */
static uint32_t *first_word(const pool_slot *slot)
{
    return (uint32_t *)slot->buffer.bytes;
}

static pool_slot *find_free(void)
{
    for (size_t i = 0; i < MOST_BUFFERS; i++) {
        pool_slot *slot = &pool.slots[i];
        if (slot->state == BUFFER_FREE) {
            pool.count = MAX_OF(pool.count, i + 1);
            if (slot->buffer.bytes == NULL) {
                slot->buffer.bytes = malloc(BUFFER_BYTES);
            }
            return slot->buffer.bytes == NULL ? NULL : slot;
        }
    }
    return NULL;
}

static void adapt_size(int64_t now_ns)
{
    int64_t took_ns = now_ns - pool.lent_ns;
    size_t bytes = took_ns < FILL_NS / 2   ? pool.lent_bytes * 2
                   : took_ns > FILL_NS * 2 ? pool.lent_bytes / 2
                                           : pool.lent_bytes;
    pool.lent_bytes = MIN_OF(MAX_OF(bytes, LEAST_LENT_BYTES), BUFFER_BYTES);
    pool.lent_ns = now_ns;
}

void buffers_lend(uint8_t **bytes, size_t *size, size_t *most_records)
{
    pthread_mutex_lock(&pool.lock);
    pool_slot *slot = pool.is_open ? find_free() : NULL;
    if (slot != NULL) {
        slot->state = BUFFER_LENT;
        slot->buffer.empty_until_ns = clock_monotonic_ns();
        *first_word(slot) = 0;
        adapt_size(slot->buffer.empty_until_ns);
    }
    pool.ran_out |= slot == NULL;
    *bytes = slot == NULL ? NULL : slot->buffer.bytes;
    *size = slot == NULL ? 0 : pool.lent_bytes;
    *most_records = 0;
    pthread_mutex_unlock(&pool.lock);
}

/* One that another profiler lent is not ours to read or to free. */
void buffers_take_back(void *context, uint32_t stream, uint8_t *bytes, size_t size, size_t used)
{
    (void)context;
    (void)stream;
    (void)size;
    pthread_mutex_lock(&pool.lock);
    for (pool_slot *slot = pool.slots; slot < pool.slots + pool.count; slot++) {
        if (slot->state == BUFFER_LENT && slot->buffer.bytes == bytes) {
            slot->state = BUFFER_FILLED;
            slot->buffer.used = MIN_OF(used, BUFFER_BYTES);
        }
    }
    pthread_mutex_unlock(&pool.lock);
}

/* Frees the one that has been read, if any. */
static pool_slot *next_filled(pool_slot *finished)
{
    pool_slot *oldest = NULL;
    pthread_mutex_lock(&pool.lock);
    if (finished != NULL) {
        finished->state = BUFFER_FREE;
    }
    for (pool_slot *slot = pool.slots; slot < pool.slots + pool.count; slot++) {
        if (slot->state == BUFFER_FILLED &&
            (oldest == NULL || slot->buffer.empty_until_ns < oldest->buffer.empty_until_ns)) {
            oldest = slot;
        }
    }
    pthread_mutex_unlock(&pool.lock);
    return oldest;
}

void buffers_read(void (*read)(void *context, const filled_buffer *filled), void *context)
{
    for (pool_slot *slot = next_filled(NULL); slot != NULL; slot = next_filled(slot)) {
        read(context, &slot->buffer);
    }
}

int64_t buffers_read_until(int64_t now_ns)
{
    int64_t until_ns = now_ns;
    pthread_mutex_lock(&pool.lock);
    for (pool_slot *slot = pool.slots; slot < pool.slots + pool.count; slot++) {
        /* CUPTI may keep one in reserve for any time. */
        if (slot->state == BUFFER_LENT &&
            __atomic_load_n(first_word(slot), __ATOMIC_ACQUIRE) == 0) {
            slot->buffer.empty_until_ns = MAX_OF(slot->buffer.empty_until_ns, now_ns);
        }
        if (slot->state != BUFFER_FREE) {
            until_ns = MIN_OF(until_ns, slot->buffer.empty_until_ns);
        }
    }
    pthread_mutex_unlock(&pool.lock);
    return until_ns;
}

bool buffers_ran_out(void)
{
    pthread_mutex_lock(&pool.lock);
    bool ran_out = pool.ran_out;
    pool.ran_out = false;
    pthread_mutex_unlock(&pool.lock);
    return ran_out;
}

void buffers_set_open(bool is_open)
{
    pthread_mutex_lock(&pool.lock);
    pool.is_open = is_open;
    pool.ran_out = false;
    for (pool_slot *slot = pool.slots; slot < pool.slots + pool.count; slot++) {
        slot->buffer.bytes = slot->state == BUFFER_LENT ? NULL : slot->buffer.bytes;
        slot->state = BUFFER_FREE;
    }
    pthread_mutex_unlock(&pool.lock);
}
