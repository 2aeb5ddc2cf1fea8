#include "server/server.h"

#include "base/text.h"
#include "net/http_server.h"
#include "net/listener.h"
#include "server/call.h"
#include "server/page.h"

#include <signal.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define TENSORBOARD "/data/plugin/profile/"

/* Notebooks on this machine may frame the page; other sites may not. */
#define FRAME_POLICY "frame-ancestors 'self' localhost:* 127.0.0.1:*"

typedef struct route {
    const char *path;
    api_handler *handle;
    const char *method; /* NULL for GET and HEAD. */
    bool fails_in_text;
    bool is_answered_at_once; /* Before its handler runs, which a proxy might not wait for. */
} route;

static const route ROUTES[] = {
    {"/api/runs", api_runs},
    {"/api/run", api_run},
    {"/api/progress", api_progress},
    {"/api/tool", api_tool},
    {"/api/diff", api_diff},
    {"/api/query", api_query},
    {"/api/tracks", api_tracks},
    {"/api/view", api_view},
    {"/api/event", api_event},
    {"/api/neighbour", api_neighbour},
    {"/api/search", api_search},
    {"/api/matches", api_matches},
    {"/api/range", api_range},
    {"/api/live", api_live},
    {"/api/capture", api_capture, "POST"},
    {"/api/start_capture", api_capture, "POST", .is_answered_at_once = true},
    {"/api/captures", api_captures},
    {"/api/histories", api_histories},
    {"/api/history", api_history},
    {"/api/stop_capture", api_stop_capture, "POST"},
    {TENSORBOARD "runs", tensorboard_runs, .fails_in_text = true},
    {TENSORBOARD "run_tools", tensorboard_run_tools, .fails_in_text = true},
    {TENSORBOARD "tools", tensorboard_tools, .fails_in_text = true},
    {TENSORBOARD "hosts", tensorboard_hosts, .fails_in_text = true},
    {TENSORBOARD "module_list", tensorboard_module_list, .fails_in_text = true},
    {TENSORBOARD "data", tensorboard_data, .fails_in_text = true},
    {TENSORBOARD "data_csv", tensorboard_data_csv, .fails_in_text = true},
    {TENSORBOARD "version", tensorboard_version, .fails_in_text = true},
    {TENSORBOARD "capture_profile", tensorboard_capture, "GET"},
};

typedef struct pending_call {
    api_call call;
    const route *target;
    struct evhttp_request *request;
    buffer query;
    stepscope_status status;
    stepscope_error error;
    net_work work;
} pending_call;

static void add_header(struct evhttp_request *request, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), name, value);
}

static int http_status_of(stepscope_status status)
{
    switch (status) {
    case STEPSCOPE_BAD_ARGUMENT:
        return 400;
    case STEPSCOPE_DENIED:
        return 403;
    case STEPSCOPE_NOT_FOUND:
        return 404;
    default:
        return 500;
    }
}

static void run_call(void *context)
{
    pending_call *pending = context;
    pending->status = pending->target->handle(&pending->call, &pending->error);
    if (call_check_runs(&pending->call, &pending->error) != STEPSCOPE_OK) {
        pending->status = pending->error.status;
    } else if (pending->status == STEPSCOPE_OK) {
        pending->status = buffer_status(&pending->call.body, &pending->error);
    }
}

static void send_reply(pending_call *pending)
{
    api_call *call = &pending->call;
    int failure = http_status_of(pending->status);
    if (pending->status == STEPSCOPE_OK) {
        if (call->disposition != NULL) {
            add_header(pending->request, "Content-Disposition", call->disposition);
        }
        http_reply(pending->request, 200, call->content_type, buffer_span(&call->body));
    } else if (pending->target->fails_in_text) {
        http_reply(pending->request, failure, "text/plain; charset=utf-8",
                   span_of(pending->error.message));
    } else {
        http_reply_error(pending->request, failure, pending->error.message);
    }
}

static void finish_call(void *context)
{
    pending_call *pending = context;
    api_call *call = &pending->call;
    if (!pending->target->is_answered_at_once) {
        send_reply(pending);
    }
    call->owner->call_count--;
    call_release(call);
    buffer_release(&pending->query);
    free(pending);
}

static void start_call(dashboard *owner, const route *target, struct evhttp_request *request,
                       bool has_token)
{
    pending_call *pending = owner->is_ending ? NULL : calloc(1, sizeof *pending);
    if (pending == NULL) {
        http_reply_error(request, 503, owner->is_ending ? "the server is ending" : "out of memory");
        return;
    }
    span query = http_query(request);
    buffer_append(&pending->query, query.data, query.size);
    pending->call = (api_call){.owner = owner,
                               .query = buffer_span(&pending->query),
                               .has_token = has_token,
                               .body = {.failed = pending->query.failed},
                               .json = {&pending->call.body},
                               .content_type = "application/json"};
    pending->target = target;
    pending->request = request;
    pending->work = (net_work){.run = run_call, .done = finish_call, .context = pending};
    owner->call_count++;
    net_loop_submit(owner->loop, &pending->work);
    if (target->is_answered_at_once) {
        http_reply(request, 202, "application/json", SPAN("{}"));
    }
}

static bool host_is_allowed(const dashboard *owner, struct evhttp_request *request)
{
    net_address named = {0};
    (void)address_parse(span_of(http_header(request, "Host")), &named, NULL);
    for (span rest = span_of(owner->options.allowed_hosts); rest.size > 0;) {
        span allowed = span_take_until(&rest, ',');
        if (span_is(allowed, "*") || (allowed.size > 0 && allowed.size == strlen(named.host) &&
                                      strncasecmp(allowed.data, named.host, allowed.size) == 0)) {
            return true;
        }
    }
    return http_host_is_loopback(request);
}

/* Over plain HTTP a browser tells only the page's Origin, and a proxy may have changed the Host to
 * which that is compared. But another site cannot add a header without leave, which we never give.
 */
static bool is_cross_site(struct evhttp_request *request)
{
    bool is_from_page = http_header(request, "Sec-Fetch-Site")[0] == '\0' &&
                        http_header(request, "X-Stepscope-Page")[0] != '\0';
    return !is_from_page && http_is_cross_site(request);
}

static void admit(dashboard *owner, const route *target, struct evhttp_request *request)
{
    const dashboard_options *options = &owner->options;
    bool has_token =
        options->token != NULL &&
        net_token_matches(options->token, span_of(http_header(request, "Authorization")));
    span method = span_of(http_method(request));
    if (is_cross_site(request)) {
        http_reply_error(request, 403, "requests from other sites are refused");
    } else if (options->requires_token && !has_token) {
        add_header(request, "WWW-Authenticate", "Bearer");
        http_reply_error(request, 401, "this dashboard needs its token");
    } else if (target->method != NULL ? !span_is(method, target->method)
                                      : !span_is(method, "GET") && !span_is(method, "HEAD")) {
        add_header(request, "Allow", target->method != NULL ? target->method : "GET, HEAD");
        http_reply_error(request, 405, "that method is not allowed here");
    } else {
        start_call(owner, target, request, has_token);
    }
}

/* The page holds no data, so it needs no token and may be reached by a link. */
static void send_page(struct evhttp_request *request)
{
    char *policy = text_format("%s; " FRAME_POLICY, page_policy().data);
    if (policy == NULL) {
        http_reply_error(request, 503, "out of memory");
        return;
    }
    add_header(request, "Content-Security-Policy", policy);
    http_reply(request, 200, "text/html; charset=utf-8", page_html());
    free(policy);
}

static const route *route_at(const char *path)
{
    static const route PAGE = {0};
    for (size_t i = 0; i < ARRAY_COUNT(ROUTES); i++) {
        if (strcmp(ROUTES[i].path, path) == 0) {
            return &ROUTES[i];
        }
    }
    bool is_page = path[0] == '\0' || strcmp(path, "/") == 0 || strcmp(path, "/index.html") == 0;
    return is_page ? &PAGE : NULL;
}

/* A proxy may or may not have taken the prefix off. */
static const route *find_route(const char *path, const char *prefix)
{
    const route *found =
        span_starts_with(span_of(path), prefix) ? route_at(path + strlen(prefix)) : NULL;
    return found != NULL ? found : route_at(path);
}

static void on_request(struct evhttp_request *request, void *context)
{
    dashboard *owner = context;
    const route *target = find_route(http_path(request), owner->options.path_prefix);
    add_header(request, "Cache-Control", "no-store");
    add_header(request, "Referrer-Policy", "no-referrer");
    if (!owner->options.requires_token && !host_is_allowed(owner, request)) {
        http_reply_error(request, 403,
                         "the Host header does not name this machine; behind a proxy, give its "
                         "name in --allow-host or STEPSCOPE_ALLOW_HOSTS");
    } else if (target == NULL) {
        http_reply_error(request, 404, "nothing is served at that path");
    } else if (target->handle == NULL) {
        send_page(request);
    } else {
        add_header(request, "Content-Security-Policy",
                   "default-src 'none'; frame-ancestors 'none'");
        add_header(request, "Cross-Origin-Resource-Policy", "same-origin");
        admit(owner, target, request);
    }
}

static void on_ending(evutil_socket_t descriptor, short what, void *context)
{
    char ignored[256];
    if ((what & EV_READ) == 0 || read(descriptor, ignored, sizeof ignored) <= 0) {
        net_loop_stop(context);
    }
}

/* Afterwards the signals act as before, so that a second one ends a slow shutdown. */
static stepscope_status run_until_ended(net_loop *loop, int lifeline, stepscope_error *error)
{
    struct event_base *base = net_loop_base(loop);
    struct event *endings[] = {evsignal_new(base, SIGINT, on_ending, loop),
                               evsignal_new(base, SIGTERM, on_ending, loop),
                               event_new(base, lifeline, EV_READ | EV_PERSIST, on_ending, loop)};
    bool is_ready = true;
    for (size_t i = 0; i < ARRAY_COUNT(endings) - (lifeline < 0); i++) {
        is_ready = is_ready && endings[i] != NULL && event_add(endings[i], NULL) == 0;
    }
    if (is_ready) {
        net_loop_run(loop);
    }
    for (size_t i = 0; i < ARRAY_COUNT(endings); i++) {
        if (endings[i] != NULL) {
            event_free(endings[i]);
        }
    }
    return is_ready ? STEPSCOPE_OK
                    : error_set(error, STEPSCOPE_IO_ERROR, "cannot watch for the signal to stop");
}

static void wait_for_calls(dashboard *owner)
{
    owner->is_ending = true;
    while (owner->call_count > 0) {
        owner->stops_capture = true;
        event_base_loop(net_loop_base(owner->loop), EVLOOP_ONCE);
    }
}

stepscope_status dashboard_serve(const dashboard_options *options, int listener, int lifeline,
                                 stepscope_error *error)
{
    dashboard owner = {.options = *options, .captures = CAPTURE_LOG_INIT};
    stepscope_status status = net_loop_new(&owner.loop, error);
    if (status != STEPSCOPE_OK) {
        close(listener);
        return status;
    }
    run_cache_init(&owner.runs, options->logdir);
    http_server *http = NULL;
    status = http_server_new(owner.loop, listener, on_request, &owner, &http, error);
    if (status == STEPSCOPE_OK) {
        status = run_until_ended(owner.loop, lifeline, error);
    }
    wait_for_calls(&owner);
    http_server_free(http);
    net_loop_free(owner.loop);
    run_cache_release(&owner.runs);
    capture_log_release(&owner.captures);
    return status;
}
