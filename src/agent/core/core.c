#include "agent/core/core.h"

#include "base/temporary.h"

#include <stdarg.h>
#include <stdlib.h>

stepscope_status core_init(agent_core *self, const char *const *environment, stepscope_error *error)
{
    *self = (agent_core){0};
    TRY(cluster_read(environment, &self->place, error));
    if (self->place.problems.size > 0) {
        core_add_notice(self, "%s", buffer_text(&self->place.problems));
    }
    return net_loop_new(&self->loop, error);
}

void core_release(agent_core *self)
{
    net_loop_free(self->loop);
    temporary_folder_remove(self->folder);
    buffer_release(&self->notice);
    cluster_release(&self->place);
}

void core_add_notice(agent_core *self, const char *format, ...)
{
    buffer_list_add(&self->notice, "; ", SPAN(""));
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&self->notice, format, arguments);
    va_end(arguments);
}

char *core_make_folder(agent_core *self, stepscope_error *error)
{
    if (self->folder == NULL) {
        self->folder = temporary_folder_make(NULL, error);
    }
    return self->folder == NULL ? NULL : temporary_folder_make(self->folder, error);
}

typedef struct removal {
    agent_core *core;
    char *path;
    net_work work;
} removal;

static void remove_folder(void *context)
{
    temporary_folder_remove(((removal *)context)->path);
}

static void on_removed(void *context)
{
    removal *self = context;
    self->core->holds--;
    free(self);
}

void core_remove_folder(agent_core *self, char *path)
{
    removal *later = path == NULL ? NULL : malloc(sizeof *later);
    if (later == NULL) {
        temporary_folder_remove(path);
        return;
    }
    *later = (removal){self, path, {.run = remove_folder, .done = on_removed, .context = later}};
    self->holds++;
    net_loop_submit(self->loop, &later->work);
}
