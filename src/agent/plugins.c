#include "agent/plugins.h"

#include "agent/capture_routes.h"
#include "agent/delivery.h"
#include "agent/ports.h"
#include "agent/status_routes.h"

static stepscope_status always(const char *name, bool hosts_plugins, stepscope_error *error)
{
    (void)name;
    (void)hosts_plugins;
    (void)error;
    return STEPSCOPE_OK;
}

static stepscope_status only_in_python(const char *name, bool hosts_plugins, stepscope_error *error)
{
    if (!hosts_plugins) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "the plugin '%s' needs the Python package; from C, use 'native'", name);
    }
    return STEPSCOPE_OK;
}

static bool is_chief(const agent *owner)
{
    return owner->place.is_chief;
}

static const plugin_route PROFILE_ROUTES[] = {
    {"/capture_profile", route_capture},
    {"/stop_capture", route_stop_capture},
    {"/download", route_download},
    {"/status", route_status},
    {NULL, NULL},
};

static const plugin PLUGINS[] = {
    {"native", always, ports_open_profiler, is_chief, "profile", PROFILE_ROUTES},
    {"tensorflow", only_in_python, ports_open_profiler, is_chief, "profile", PROFILE_ROUTES},
    {"jax", only_in_python, ports_open_profiler, is_chief, "profile", PROFILE_ROUTES},
    {"pytorch", only_in_python, ports_open_profiler, is_chief, "profile", PROFILE_ROUTES},
};

static stepscope_status find_plugin(const char *name, const plugin **out, stepscope_error *error)
{
    for (*out = PLUGINS; *out < PLUGINS + ARRAY_COUNT(PLUGINS); ++*out) {
        if (strcmp((*out)->name, name) == 0) {
            return STEPSCOPE_OK;
        }
    }
    error_write(error, STEPSCOPE_NOT_FOUND, "unknown plugin '%.64s'; the plugins are", name);
    for (size_t i = 0; i < ARRAY_COUNT(PLUGINS); i++) {
        error_write(error, STEPSCOPE_NOT_FOUND, "%s%s %s", error->message, i == 0 ? "" : ",",
                    PLUGINS[i].name);
    }
    return STEPSCOPE_NOT_FOUND;
}

stepscope_status plugin_initialize(agent *owner, const char *name, bool hosts_plugins,
                                   stepscope_error *error)
{
    const plugin *chosen = NULL;
    TRY(find_plugin(name, &chosen, error));
    TRY(chosen->can_initialize(name, hosts_plugins, error));
    if (owner->plugin != NULL) {
        return STEPSCOPE_OK;
    }
    TRY(chosen->setup(owner, error));
    owner->plugin = chosen;
    if (chosen->post_setup_check(owner)) {
        ports_open_http(owner);
        delivery_resume_uploads(owner);
    }
    return STEPSCOPE_OK;
}
