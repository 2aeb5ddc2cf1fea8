#include "base/parallel.h"

#include "base/array.h"
#include "base/text.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { MAX_THREADS = 32 };

typedef struct job {
    void (*task)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next;
} job;

static atomic_size_t helper_count;

/* How many tasks can run at once. */
static size_t parallel_width(void)
{
    int64_t width = 0;
    if (!text_to_int(span_of(text_from_environment("STEPSCOPE_THREADS")), &width) || width < 1) {
        cpu_set_t allowed;
        width = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    }
    return (size_t)MIN_OF(width, MAX_THREADS);
}

static void take_tasks(job *work)
{
    for (size_t index; (index = atomic_fetch_add(&work->next, 1)) < work->count;) {
        work->task(work->context, index);
    }
}

static void *help(void *work)
{
    take_tasks(work);
    atomic_fetch_sub(&helper_count, 1);
    return NULL;
}

void parallel_for(size_t count, void (*task)(void *context, size_t index), void *context)
{
    job work = {.task = task, .context = context, .count = count};
    pthread_t helpers[MAX_THREADS];
    size_t started = 0;
    size_t width = count > 1 ? parallel_width() : 1;
    while (started + 1 < MIN_OF(width, count)) {
        if (atomic_fetch_add(&helper_count, 1) + 1 >= width ||
            pthread_create(&helpers[started], NULL, help, &work) != 0) {
            atomic_fetch_sub(&helper_count, 1);
            break;
        }
        started++;
    }
    take_tasks(&work);
    while (started > 0) {
        pthread_join(helpers[--started], NULL);
    }
}
