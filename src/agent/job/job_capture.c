#include "agent/job/job_capture.h"

#include "base/text.h"
#include "capture/fanout.h"

#include <stdlib.h>

enum { MAX_CAPTURES_AT_ONCE = 8 };

typedef struct job_capture {
    job_captures *all;
    capture_fanout *fanout;
    char caller[CALLER_CAPACITY];
    bool is_of_the_past;
    bool is_held;
    char *logdir;
    save_plan saving;
    LIST_ENTRY(job_capture) siblings;
} job_capture;

static bool list_names_node(const char *list, const cluster_node *node)
{
    for (span rest = span_of(list); rest.size > 0;) {
        span entry = span_take_until(&rest, ',');
        net_address address;
        bool is_address = address_parse(entry, &address, NULL) == STEPSCOPE_OK;
        address.port = is_address && address.port != 0 ? address.port : node->address.port;
        if (span_is(entry, node->name) || (is_address && address_equal(&address, &node->address))) {
            return true;
        }
    }
    return false;
}

/* Keeps the nodes that the list names, if they are at least `least`. Returns whether it did. */
static bool narrow(node_list *nodes, const char *list, size_t least)
{
    size_t named = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        named += list_names_node(list, &nodes->items[i]);
    }
    if (named < least) {
        return false;
    }
    size_t kept = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        if (list_names_node(list, &nodes->items[i])) {
            nodes->items[kept++] = nodes->items[i];
        }
    }
    nodes->count = kept;
    return true;
}

static size_t count_entries(const char *list)
{
    size_t count = 1;
    for (; (list = strchr(list, ',')) != NULL; list++) {
        count++;
    }
    return count;
}

static void on_captured(capture_result *result, void *context)
{
    job_capture *self = context;
    LIST_REMOVE(self, siblings);
    if (self->is_held) {
        self->saving.done(result, UPLOAD_NONE, "", self->saving.context);
    } else {
        saver_follow_up(self->all->saver, result, &self->saving);
    }
    self->all->saver->core->holds--;
    free(self->logdir);
    free(self);
}

static stepscope_status check_room(const job_captures *all, const capture_request *request,
                                   stepscope_error *error)
{
    size_t count = 0;
    const job_capture *each = NULL;
    LIST_FOREACH (each, &all->items, siblings) {
        count++;
    }
    if ((request->last_ms == 0 && job_capture_is_recording(all)) ||
        (count >= MAX_CAPTURES_AT_ONCE && request->trigger != TRIGGER_DEATH)) {
        return error_set(error, STEPSCOPE_BUSY, CAPTURE_BUSY_MESSAGE);
    }
    return STEPSCOPE_OK;
}

stepscope_status job_capture_start(job_captures *all, const job_capture_plan *plan,
                                   stepscope_error *error)
{
    const capture_request *request = plan->request;
    agent_core *core = all->saver->core;
    TRY(check_room(all, request, error));
    node_list nodes = {0};
    job_capture *self = calloc(1, sizeof *self);
    if (self != NULL) {
        self->logdir = strdup(plan->logdir != NULL ? plan->logdir : core->place.logdir);
    }
    stepscope_status status = self == NULL || self->logdir == NULL
                                  ? error_no_memory(error)
                                  : membership_list(all->members, &nodes, error);
    if (status == STEPSCOPE_OK) {
        bool is_narrowed = narrow(&nodes, plan->addresses, 1);
        /* A name that is no node's may be a later rank on any of them. */
        narrow(&nodes, request->workers, count_entries(request->workers));
        fanout_plan fanout = {.request = request,
                              .nodes = nodes.items,
                              .node_count = nodes.count,
                              .world_size =
                                  is_narrowed ? 0 : trainer_list_world_size(all->members->trainers),
                              .logdir = self->logdir,
                              .token = core->place.token,
                              .done = on_captured,
                              .context = self};
        status = capture_fanout_start(core->loop, &fanout, &self->fanout, error);
    }
    free(nodes.items);
    if (status != STEPSCOPE_OK) {
        free(self == NULL ? NULL : self->logdir);
        free(self);
        return status;
    }
    self->all = all;
    self->is_of_the_past = request->last_ms > 0;
    self->is_held = plan->is_held;
    self->saving = (save_plan){self->logdir, plan->done, plan->context};
    text_copy(self->caller, sizeof self->caller, span_of(plan->caller));
    LIST_INSERT_HEAD(&all->items, self, siblings);
    core->holds++;
    return STEPSCOPE_OK;
}

bool job_capture_stop(job_captures *all, const char *caller)
{
    bool has_stopped = false;
    job_capture *each = NULL;
    LIST_FOREACH (each, &all->items, siblings) {
        if (!each->is_of_the_past && (caller[0] == '\0' || strcmp(caller, each->caller) == 0)) {
            capture_fanout_stop(each->fanout);
            has_stopped = true;
        }
    }
    return has_stopped;
}

bool job_capture_is_recording(const job_captures *all)
{
    const job_capture *each = LIST_FIRST(&all->items);
    while (each != NULL && each->is_of_the_past) {
        each = LIST_NEXT(each, siblings);
    }
    return each != NULL;
}
