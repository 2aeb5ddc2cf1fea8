#include "agent/api/ports.h"

#include "base/text.h"
#include "net/listener.h"

static stepscope_status open_port(agent_core *core, uint16_t port, const char *purpose,
                                  net_address *dialled, int *listener, stepscope_error *error)
{
    *dialled = (net_address){.port = port};
    text_copy(dialled->host, sizeof dialled->host, span_of(core->place.bind_host));
    stepscope_error fault;
    stepscope_status status = net_listen(dialled, listener, &fault);
    if (status != STEPSCOPE_OK) {
        *dialled = (net_address){.host = "127.0.0.1"};
        TRY(net_listen(dialled, listener, error));
        core_add_notice(core, "%s, so the %s is at %s instead", fault.message, purpose,
                        address_format(dialled).text);
    }
    if (strcmp(dialled->host, "::") == 0 || strcmp(dialled->host, "0.0.0.0") == 0) {
        text_copy(dialled->host, sizeof dialled->host, SPAN("127.0.0.1"));
    }
    return STEPSCOPE_OK;
}

stepscope_status ports_open_profiler(agent_api *api, const grpc_method *methods,
                                     stepscope_error *error)
{
    agent_core *core = api->core;
    int listener = -1;
    grpc_server_free(api->grpc);
    api->grpc = NULL;
    TRY(open_port(core, core->place.profiler_port, "profiler service", &core->profiler_address,
                  &listener, error));
    return grpc_server_new(core->loop, listener, methods, core->place.token, api, &api->grpc,
                           error);
}

/* A GET starts a capture, so with no token to stop it a web page must not be able to send one. */
static bool refuses(const agent_core *core, struct evhttp_request *request)
{
    const char *token = core->place.token;
    if (!net_token_matches(token, span_of(http_header(request, "Authorization")))) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "WWW-Authenticate", "Bearer");
        http_reply_error(request, 401, "this job needs its STEPSCOPE_TOKEN, as a bearer token");
        return true;
    }
    if (token == NULL &&
        (http_is_cross_site(request) ||
         (address_host_is_loopback(core->place.bind_host) && !http_host_is_loopback(request)))) {
        http_reply_error(request, 403, "requests on behalf of another site are refused");
        return true;
    }
    return false;
}

static void on_request(struct evhttp_request *request, void *context)
{
    agent_api *api = context;
    const http_route *route = api->routes;
    while (route->path != NULL && strcmp(route->path, http_path(request)) != 0) {
        route++;
    }
    if (!refuses(api->core, request)) {
        route->serve(api, request);
    }
}

void ports_stop_http(agent_api *api)
{
    if (api->http != NULL) {
        (void)http_server_listen_on(api->http, -1, NULL);
    }
    api->core->http_address.port = 0;
}

void ports_open_http(agent_api *api, const http_route *routes)
{
    agent_core *core = api->core;
    api->routes = routes;
    int listener = -1;
    stepscope_error error;
    /* A port that was any free one may be known to a user by now. */
    uint16_t port = core->http_address.port != 0 ? core->http_address.port : core->place.http_port;
    ports_stop_http(api);
    if (open_port(core, port, "chief's HTTP server", &core->http_address, &listener, &error) !=
            STEPSCOPE_OK ||
        (api->http != NULL ? http_server_listen_on(api->http, listener, &error)
                           : http_server_new(core->loop, listener, on_request, api, &api->http,
                                             &error)) != STEPSCOPE_OK) {
        core->http_address.port = 0;
        core_add_notice(core, "%s", error.message);
    }
}

void ports_close(agent_api *api)
{
    grpc_server_free(api->grpc);
    http_server_free(api->http);
}
