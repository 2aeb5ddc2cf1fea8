#include "agent/control_server.h"

#include "agent/plugins.h"
#include "agent/trainer.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#include <event2/listener.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { GREETING_PATIENCE_SECONDS = 10 };

/* A connection whose first message has yet to come. */
typedef struct visitor {
    control_server *server;
    int pid;
    struct event *event;
    LIST_ENTRY(visitor) siblings;
} visitor;

struct control_server {
    agent *agent;
    struct evconnlistener *listener;
    LIST_HEAD(, visitor) visitors;
    bool has_been_greeted;
};

static bool is_name_taken(const agent *owner, const char *name)
{
    const trainer *each = NULL;
    TAILQ_FOREACH (each, &owner->trainers, siblings) {
        if (each->state == TRAINER_RUNNING && strcmp(each->name, name) == 0) {
            return true;
        }
    }
    return false;
}

/* The hello's rank variables are laid over our own environment, which was the first trainer's. */
static stepscope_status name_worker(const agent *owner, const control_message *hello,
                                    char name[CLUSTER_NAME_CAPACITY], stepscope_error *error)
{
    ARRAY_OF(const char *) variables = {0};
    bool has_room = true;
    for (const char *field = NULL; (field = control_next(hello, field)) != NULL;) {
        has_room &= array_push(&variables, field);
    }
    for (char **variable = environ; *variable != NULL; variable++) {
        has_room &= array_push(&variables, *variable);
    }
    cluster place = {0};
    stepscope_status status = has_room && array_push(&variables, NULL)
                                  ? cluster_read(variables.items, &place, error)
                                  : error_no_memory(error);
    text_copy(name, CLUSTER_NAME_CAPACITY, span_of(place.worker));
    for (int twin = 2; is_name_taken(owner, name); twin++) {
        snprintf(name, CLUSTER_NAME_CAPACITY, "%.80s-%d", place.worker, twin);
    }
    cluster_release(&place);
    free(variables.items);
    return status;
}

/* The first trainer's choice stands. It shares our working folder, since it started us. */
static stepscope_status take_logdir(agent *owner, const char *logdir, stepscope_error *error)
{
    if (owner->plugin != NULL || logdir[0] == '\0') {
        return STEPSCOPE_OK;
    }
    stepscope_error refusal;
    if (file_check_scheme(logdir, &refusal) != STEPSCOPE_OK) {
        log_line("%s, so captures go to %s", refusal.message, owner->place.logdir);
        return STEPSCOPE_OK;
    }
    char *whole = cluster_whole_logdir(logdir);
    if (whole == NULL) {
        return error_no_memory(error);
    }
    free(owner->place.logdir);
    owner->place.logdir = whole;
    return STEPSCOPE_OK;
}

static stepscope_status prepare_for(agent *owner, const control_message *hello, bool hosts_plugins,
                                    char name[CLUSTER_NAME_CAPACITY], stepscope_error *error)
{
    if (control_get_int(hello, "layout", 0) != LAYOUT_VERSION) {
        return error_set(error, STEPSCOPE_BAD_DATA,
                         "the library is version %s and the agent " STEPSCOPE_VERSION
                         ", and their shared memory differs; install both from one release",
                         control_get(hello, "version", "unknown"));
    }
    TRY(name_worker(owner, hello, name, error));
    TRY(take_logdir(owner, control_get(hello, "logdir", ""), error));
    return plugin_initialize(owner, control_get(hello, "plugin", "native"), hosts_plugins, error);
}

/* Returns whether a trainer now owns the link. */
static bool welcome(agent *owner, trainer_arrival arrival, control_message *message)
{
    char name[CLUSTER_NAME_CAPACITY];
    arrival.name = name;
    arrival.hosts_plugins = control_get_int(message, "hosts_plugins", 0) != 0;
    stepscope_error error;
    trainer *joined = NULL;
    if (prepare_for(owner, message, arrival.hosts_plugins, name, &error) == STEPSCOPE_OK) {
        (void)trainer_join(owner, &arrival, &joined, &error);
    } else if (arrival.memory >= 0) {
        close(arrival.memory);
    }
    control_begin(message, "welcome");
    if (joined == NULL) {
        control_add(message, "error", error.message);
    } else {
        control_add(message, "worker", name);
        control_add(message, "notice", owner->notice.size > 0 ? buffer_text(&owner->notice) : NULL);
        buffer_release(&owner->notice);
        owner->next_registration_ns = 0;
    }
    (void)control_send(arrival.link, message, -1);
    return joined != NULL;
}

static void tell_where(const agent *owner, int link, control_message *message)
{
    const trainer *each = TAILQ_FIRST(&owner->trainers);
    while (each != NULL && each->state != TRAINER_RUNNING) {
        each = TAILQ_NEXT(each, siblings);
    }
    bool is_serving = owner->http != NULL && each != NULL;
    control_begin(message, "here");
    control_add(message, "job", getenv("STEPSCOPE_JOB_ID"));
    control_add(message, "chief", is_serving ? address_format(&owner->http_address).text : NULL);
    control_add(message, "logdir", owner->place.logdir);
    control_add_int(message, "pid", getpid());
    (void)control_send(link, message, -1);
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
    trainer_arrival arrival = {.pid = guest->pid, .link = dismiss(guest)};
    control_message message;
    bool has_message = control_receive(link, &message, &arrival.memory) == STEPSCOPE_OK;
    if (has_message && control_is(&message, "hello")) {
        server->has_been_greeted = true;
        if (welcome(server->agent, arrival, &message)) {
            return;
        }
    } else if (arrival.memory >= 0) {
        close(arrival.memory);
    } else if (has_message && control_is(&message, "where")) {
        tell_where(server->agent, link, &message);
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
    event_add(guest->event, &(struct timeval){.tv_sec = GREETING_PATIENCE_SECONDS});
}

stepscope_status control_server_new(agent *owner, int listener, control_server **out,
                                    stepscope_error *error)
{
    control_server *server = calloc(1, sizeof *server);
    if (server == NULL ||
        (server->listener = evconnlistener_new(net_loop_base(owner->loop), on_accept, server,
                                               LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0,
                                               listener)) == NULL) {
        free(server);
        return error_no_memory(error);
    }
    server->agent = owner;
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
