#include "net/loop.h"

#include "base/array.h"
#include "base/clock.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

/* Enough that slow name lookups leave room for the writing of files. */
enum { MAX_THREADS = 32 };

typedef struct work_queue {
    net_work *first;
    net_work *last;
} work_queue;

struct net_loop {
    struct event_base *base;
    struct event *wake_event;
    int wake_descriptor;
    size_t unfinished; /* Submitted and not yet done; touched only on the loop. */
    pthread_mutex_t lock;
    work_queue waiting;
    work_queue finished;
    int thread_count;
    /* Each thread joins the one that ended before it, and net_loop_free() the last. Otherwise the
     * process could exit while a thread still releases its libcurl handle. */
    pthread_t last_thread;
    bool has_last_thread;
};

static void queue_push(work_queue *queue, net_work *work)
{
    work->next = NULL;
    *(queue->first == NULL ? &queue->first : &queue->last->next) = work;
    queue->last = work;
}

static net_work *queue_pop(work_queue *queue)
{
    net_work *work = queue->first;
    if (work != NULL) {
        queue->first = work->next;
    }
    return work;
}

static void work_until_idle(net_loop *loop, bool is_own_thread)
{
    pthread_mutex_lock(&loop->lock);
    for (net_work *work = NULL; (work = queue_pop(&loop->waiting)) != NULL;) {
        pthread_mutex_unlock(&loop->lock);
        work->run(work->context);
        pthread_mutex_lock(&loop->lock);
        queue_push(&loop->finished, work);
        eventfd_write(loop->wake_descriptor, 1);
    }
    loop->thread_count--;
    pthread_t earlier = loop->last_thread;
    bool joins = is_own_thread && loop->has_last_thread;
    if (is_own_thread) {
        loop->last_thread = pthread_self();
        loop->has_last_thread = true;
    }
    pthread_mutex_unlock(&loop->lock);
    if (joins) {
        pthread_join(earlier, NULL);
    }
}

static void *run_thread(void *loop)
{
    work_until_idle(loop, true);
    return NULL;
}

static void finish_work(evutil_socket_t descriptor, short what, void *context)
{
    (void)what;
    net_loop *loop = context;
    eventfd_t ignored = 0;
    eventfd_read(descriptor, &ignored);
    pthread_mutex_lock(&loop->lock);
    work_queue finished = loop->finished;
    loop->finished = (work_queue){0};
    pthread_mutex_unlock(&loop->lock);
    for (net_work *work = NULL; (work = queue_pop(&finished)) != NULL;) {
        loop->unfinished--;
        work->done(work->context);
    }
}

void net_loop_submit(net_loop *loop, net_work *work)
{
    loop->unfinished++;
    pthread_mutex_lock(&loop->lock);
    queue_push(&loop->waiting, work);
    bool needs_thread = loop->thread_count < MAX_THREADS;
    loop->thread_count += needs_thread;
    pthread_mutex_unlock(&loop->lock);
    pthread_t thread;
    if (needs_thread && pthread_create(&thread, NULL, run_thread, loop) != 0) {
        work_until_idle(loop, false); /* A stalled loop is better than lost work. */
    }
}

static struct event_base *new_base(void)
{
    struct event_config *config = event_config_new();
    if (config == NULL) {
        return NULL;
    }
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

stepscope_status net_loop_new(net_loop **out, stepscope_error *error)
{
    signal(SIGPIPE, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    net_loop *loop = calloc(1, sizeof *loop);
    if (loop == NULL) {
        return error_no_memory(error);
    }
    pthread_mutex_init(&loop->lock, NULL);
    if ((loop->wake_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0 ||
        (loop->base = new_base()) == NULL ||
        (loop->wake_event = event_new(loop->base, loop->wake_descriptor, EV_READ | EV_PERSIST,
                                      finish_work, loop)) == NULL ||
        event_add(loop->wake_event, NULL) != 0) {
        stepscope_status status = error_from_errno(error, "cannot start an event loop");
        net_loop_free(loop);
        return status;
    }
    *out = loop;
    return STEPSCOPE_OK;
}

static bool has_threads(net_loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    bool any = loop->thread_count > 0;
    pthread_mutex_unlock(&loop->lock);
    return any;
}

void net_loop_free(net_loop *loop)
{
    if (loop == NULL) {
        return;
    }
    while (loop->unfinished > 0 || has_threads(loop)) {
        clock_sleep_ns(NS_PER_MS);
        finish_work(loop->wake_descriptor, 0, loop);
    }
    if (loop->has_last_thread) {
        pthread_join(loop->last_thread, NULL);
    }
    if (loop->wake_event != NULL) {
        event_free(loop->wake_event);
    }
    if (loop->base != NULL) {
        event_base_free(loop->base);
    }
    if (loop->wake_descriptor >= 0) {
        close(loop->wake_descriptor);
    }
    free(loop);
}

struct event_base *net_loop_base(net_loop *loop)
{
    return loop->base;
}

void net_loop_run(net_loop *loop)
{
    event_base_dispatch(loop->base);
}

void net_loop_stop(net_loop *loop)
{
    event_base_loopexit(loop->base, NULL);
}

static void fire_timer(evutil_socket_t descriptor, short what, void *context)
{
    (void)descriptor;
    (void)what;
    net_timer *timer = context;
    timer->fire(timer->context);
}

bool net_timer_init(net_timer *timer, net_loop *loop, net_callback *fire, void *context)
{
    *timer = (net_timer){evtimer_new(loop->base, fire_timer, timer), fire, context};
    return timer->event != NULL;
}

void net_timer_set(net_timer *timer, int64_t delay_ns)
{
    delay_ns = MAX_OF(delay_ns, 0);
    struct timeval delay = {delay_ns / NS_PER_SECOND, delay_ns % NS_PER_SECOND / NS_PER_US};
    evtimer_add(timer->event, &delay);
}

void net_timer_release(net_timer *timer)
{
    if (timer->event != NULL) {
        event_free(timer->event);
    }
    *timer = (net_timer){0};
}
