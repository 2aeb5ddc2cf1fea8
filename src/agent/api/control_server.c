#include "agent/api/control_server.h"

#include "base/text.h"
#include "sampler/sampler.h"

#include <event2/listener.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { GREETING_TIMEOUT_SECONDS = 10, MAX_EXTRA_LISTENERS = 4 };

/* A connection whose first message has yet to come. */
typedef struct visitor {
    control_server *server;
    int pid;
    struct event *event;
    LIST_ENTRY(visitor) siblings;
} visitor;

/* The sockets that one trainer has handed over, which are listened on while it runs. */
typedef struct extra_listeners {
    control_server *server;
    struct evconnlistener *items[MAX_EXTRA_LISTENERS];
    size_t count;
} extra_listeners;

struct control_server {
    trainer_list *trainers;
    control_admit *admit;
    void *context;
    struct evconnlistener *listener;
    LIST_HEAD(, visitor) visitors;
    bool has_been_greeted;
};

static struct evconnlistener *listen_on(control_server *server, int socket);

static void add_listener(void *context, int socket)
{
    extra_listeners *self = context;
    int copy = self->count < MAX_EXTRA_LISTENERS ? fcntl(socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy >= 0 && (self->items[self->count] = listen_on(self->server, copy)) != NULL) {
        self->count++;
    } else if (copy >= 0) {
        close(copy);
    }
}

static void close_listeners(void *context)
{
    extra_listeners *self = context;
    while (self->count > 0) {
        evconnlistener_free(self->items[--self->count]);
    }
}

static void release_listeners(void *context)
{
    close_listeners(context);
    free(context);
}

static stepscope_status take_listeners_of(control_server *server, trainer *arrival,
                                          stepscope_error *error)
{
    static const trainer_observer OBSERVER = {
        .on_listener = add_listener, .on_exit = close_listeners, .release = release_listeners};
    extra_listeners *self = calloc(1, sizeof *self);
    if (self == NULL || !trainer_observe(arrival, &OBSERVER, self)) {
        return error_no_memory(error);
    }
    self->server = server;
    return STEPSCOPE_OK;
}

/* The `plugin` of stepscope_init() only says which framework to expect. */
static stepscope_status check_hello(const control_message *hello, stepscope_error *error)
{
    static const char FRAMEWORKS[] = "tensorflow,jax,pytorch";
    if (control_get_int(hello, "layout", 0) != LAYOUT_VERSION) {
        return error_set(error, STEPSCOPE_BAD_DATA,
                         "the library is version %s and the agent " STEPSCOPE_VERSION
                         ", and their shared memory differs; install both from one release",
                         control_get(hello, "version", "unknown"));
    }
    const char *name = control_get(hello, "plugin", "native");
    if (strcmp(name, "native") == 0) {
        return STEPSCOPE_OK;
    }
    if (!span_list_has(span_of(FRAMEWORKS), ',', name)) {
        return error_set(error, STEPSCOPE_NOT_FOUND,
                         "unknown plugin '%.64s'; the plugins are native, tensorflow, jax, pytorch",
                         name);
    }
    if (control_get_int(hello, "is_python", 0) == 0) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "the plugin '%s' needs the Python package; from C, use 'native'", name);
    }
    return STEPSCOPE_OK;
}

static stepscope_status join(control_server *server, trainer *arrival, int link, int memory,
                             const control_message *hello, stepscope_error *error)
{
    TRY(check_hello(hello, error));
    TRY(trainer_link(arrival, link, memory, control_get_int(hello, "is_python", 0) != 0, error));
    TRY(take_listeners_of(server, arrival, error));
    TRY(server->admit(arrival, hello, server->context, error));
    return trainer_list_add(server->trainers, arrival, hello, error);
}

static void welcome(control_server *server, int pid, int link, int memory, control_message *message)
{
    agent_core *core = server->trainers->core;
    if (control_get_int(message, "moves", 0) != 0 &&
        trainer_list_find_running(server->trainers, pid) != NULL) {
        control_begin(message, "welcome");
        control_add_int(message, "known", 1);
        return;
    }
    stepscope_error error;
    trainer *arrival = trainer_watch(core, pid);
    stepscope_status status = arrival == NULL
                                  ? error_no_memory(&error)
                                  : join(server, arrival, link, memory, message, &error);
    control_begin(message, "welcome");
    if (status != STEPSCOPE_OK) {
        control_add(message, "error", error.message);
    } else {
        control_add(message, "worker", arrival->name);
        control_add(message, "notice", core->notice.size > 0 ? buffer_text(&core->notice) : NULL);
        buffer_release(&core->notice);
        if (arrival->is_python && sampler_rate(NULL) > 0) {
            control_add_int(message, "reader", getpid());
            control_add_int(message, "pid", pid);
        }
    }
    trainer_release(arrival);
}

static void tell_where(const control_server *server, control_message *message)
{
    const agent_core *core = server->trainers->core;
    bool is_serving =
        core->http_address.port != 0 && trainer_list_find_running(server->trainers, 0) != NULL;
    control_begin(message, "here");
    control_add(message, "job", getenv("STEPSCOPE_JOB_ID"));
    control_add(message, "chief", is_serving ? address_format(&core->http_address).text : NULL);
    control_add(message, "logdir", core->place.logdir);
    control_add_int(message, "pid", getpid());
}

/* Returns its link. */
static int dismiss(visitor *guest)
{
    int link = event_get_fd(guest->event);
    LIST_REMOVE(guest, siblings);
    event_free(guest->event);
    free(guest);
    return link;
}

static void on_first_message(evutil_socket_t link, short what, void *context)
{
    (void)what;
    visitor *guest = context;
    control_server *server = guest->server;
    int pid = guest->pid;
    dismiss(guest);
    control_message message;
    int memory = -1;
    bool has_message = control_receive(link, &message, &memory) == STEPSCOPE_OK;
    if (has_message && control_is(&message, "hello")) {
        server->has_been_greeted = true;
        welcome(server, pid, link, memory, &message);
        (void)control_send(link, &message, -1);
    } else if (has_message && control_is(&message, "where")) {
        tell_where(server, &message);
        (void)control_send(link, &message, -1);
    }
    if (memory >= 0) {
        close(memory);
    }
    close(link);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t link, struct sockaddr *peer,
                      int peer_size, void *context)
{
    (void)peer;
    (void)peer_size;
    control_server *server = context;
    int pid = control_peer_pid(link);
    visitor *guest = pid < 0 ? NULL : calloc(1, sizeof *guest);
    if (guest == NULL || (guest->event = event_new(evconnlistener_get_base(listener), link, EV_READ,
                                                   on_first_message, guest)) == NULL) {
        free(guest);
        close(link);
        return;
    }
    guest->server = server;
    guest->pid = pid;
    LIST_INSERT_HEAD(&server->visitors, guest, siblings);
    event_add(guest->event, &(struct timeval){.tv_sec = GREETING_TIMEOUT_SECONDS});
}

static struct evconnlistener *listen_on(control_server *server, int socket)
{
    return evconnlistener_new(net_loop_base(server->trainers->core->loop), on_accept, server,
                              LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, socket);
}

stepscope_status control_server_new(trainer_list *trainers, int listener, control_admit *admit,
                                    void *context, control_server **out, stepscope_error *error)
{
    control_server *server = malloc(sizeof *server);
    if (server == NULL) {
        return error_no_memory(error);
    }
    *server = (control_server){trainers, admit, context};
    if ((server->listener = listen_on(server, listener)) == NULL) {
        free(server);
        return error_no_memory(error);
    }
    *out = server;
    return STEPSCOPE_OK;
}

void control_server_free(control_server *server)
{
    if (server == NULL) {
        return;
    }
    evconnlistener_free(server->listener);
    for (visitor *guest = LIST_FIRST(&server->visitors), *next = NULL; guest != NULL;
         guest = next) {
        next = LIST_NEXT(guest, siblings);
        close(dismiss(guest));
    }
    free(server);
}

bool control_server_has_been_greeted(const control_server *server)
{
    return server->has_been_greeted;
}
