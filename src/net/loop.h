/* One event loop for every protocol, and threads for the work that must stay off it.
 *
 * Every callback runs on the loop's one thread, so the state that callbacks share needs no lock.
 * In return none may block: while one does, no port answers, and peers take the node for hung.
 * What may block, such as a disk or a name lookup, is submitted as work. It runs on a thread that
 * lives only while there is work, and its result comes back to the loop. */
#pragma once

#include "base/error.h"

#include <event2/event.h>
#include <stdbool.h>

typedef struct net_loop net_loop;
typedef void net_callback(void *context);

/* Also ignores SIGPIPE, and raises the limit on descriptors as far as it goes. */
stepscope_status net_loop_new(net_loop **out, stepscope_error *error);

/* Waits for background work, and calls its `done`. */
void net_loop_free(net_loop *loop);

struct event_base *net_loop_base(net_loop *loop);
void net_loop_run(net_loop *loop);
void net_loop_stop(net_loop *loop);

/* A piece of background work, embedded in its owner so that submitting cannot fail. */
typedef struct net_work {
    net_callback *run;  /* On another thread. */
    net_callback *done; /* Then on the loop; may free the work. */
    void *context;
    struct net_work *next;
} net_work;

void net_loop_submit(net_loop *loop, net_work *work);

/* A timer, likewise embedded. A zeroed one may be stopped. */
typedef struct net_timer {
    struct event *event;
    net_callback *fire;
    void *context;
} net_timer;

bool net_timer_init(net_timer *timer, net_loop *loop, net_callback *fire, void *context);

/* Fires once, after the delay; an earlier setting is forgotten. */
void net_timer_set(net_timer *timer, int64_t delay_ns);
void net_timer_release(net_timer *timer);
