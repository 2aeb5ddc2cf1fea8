#include "agent/ports.h"

#include "agent/hosted_routes.h"
#include "agent/plugins.h"
#include "agent/profiler_service.h"
#include "agent/status_routes.h"
#include "base/text.h"
#include "net/listener.h"

static stepscope_status open_port(agent *owner, uint16_t port, const char *purpose,
                                  net_address *dialled, int *listener, stepscope_error *error)
{
    *dialled = (net_address){.port = port};
    text_copy(dialled->host, sizeof dialled->host, span_of(owner->place.bind_host));
    stepscope_error fault;
    stepscope_status status = net_listen(dialled, listener, &fault);
    if (status != STEPSCOPE_OK) {
        *dialled = (net_address){.host = "127.0.0.1"};
        TRY(net_listen(dialled, listener, error));
        agent_add_notice(owner, "%s, so the %s is at %s instead", fault.message, purpose,
                         address_format(dialled).text);
    }
    if (strcmp(dialled->host, "::") == 0 || strcmp(dialled->host, "0.0.0.0") == 0) {
        text_copy(dialled->host, sizeof dialled->host, SPAN("127.0.0.1"));
    }
    return STEPSCOPE_OK;
}

stepscope_status ports_open_profiler(agent *owner, stepscope_error *error)
{
    int listener = -1;
    TRY(open_port(owner, owner->place.profiler_port, "profiler service", &owner->profiler_address,
                  &listener, error));
    return grpc_server_new(owner->loop, listener, PROFILER_METHODS, owner->place.token, owner,
                           &owner->grpc, error);
}

/* A GET starts a capture, so with no token to stop it a web page must not be able to send one. */
static bool refuses(const agent *owner, struct evhttp_request *request)
{
    const char *token = owner->place.token;
    if (!net_token_matches(token, span_of(http_header(request, "Authorization")))) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "WWW-Authenticate", "Bearer");
        http_reply_error(request, 401, "this job needs its STEPSCOPE_TOKEN, as a bearer token");
        return true;
    }
    if (token == NULL &&
        (http_is_cross_site(request) ||
         (address_host_is_loopback(owner->place.bind_host) && !http_host_is_loopback(request)))) {
        http_reply_error(request, 403, "requests on behalf of another site are refused");
        return true;
    }
    return false;
}

static const plugin_route *find_route(const plugin *mounted, const char *path)
{
    size_t size = strlen(mounted->route_prefix);
    if (path[0] != '/' || strncmp(path + 1, mounted->route_prefix, size) != 0) {
        return NULL;
    }
    const plugin_route *route = mounted->routes;
    while (route->path != NULL && strcmp(route->path, path + 1 + size) != 0) {
        route++;
    }
    return route->path != NULL ? route : NULL;
}

static void on_request(struct evhttp_request *request, void *context)
{
    agent *owner = context;
    if (refuses(owner, request)) {
        return;
    }
    const plugin_route *route = find_route(owner->plugin, http_path(request));
    if (route != NULL) {
        route->serve(owner, request);
    } else if (strcmp(http_path(request), "/metrics") == 0) {
        route_metrics(owner, request);
    } else if (!hosted_route_serve(owner, request)) {
        http_reply(request, 404, "text/plain", SPAN("Not Found"));
    }
}

void ports_open_http(agent *owner)
{
    int listener = -1;
    stepscope_error error;
    if (open_port(owner, owner->place.http_port, "chief's HTTP server", &owner->http_address,
                  &listener, &error) != STEPSCOPE_OK ||
        http_server_new(owner->loop, listener, on_request, owner, &owner->http, &error) !=
            STEPSCOPE_OK) {
        agent_add_notice(owner, "%s", error.message);
    }
}
