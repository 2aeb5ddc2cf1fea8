#include "net/http_server.h"

#include "base/array.h"
#include "base/clock.h"
#include "net/listener.h"
#include "wire/json_writer.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/keyvalq_struct.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define SWEEP_NS (50 * NS_PER_MS)

struct http_server {
    struct evhttp_bound_socket *listener;
    struct evhttp *http;
    /* libevent 2.1 neither counts its connections nor tells of their end, so we hold a reference
     * to each socket, oldest first, and see which ones it has let go. Each closes with its last
     * reference: were its number reused sooner, the loop would not watch the newcomer. */
    ARRAY_OF(struct bufferevent *) sockets;
    net_timer sweep;
};

static const struct {
    enum evhttp_cmd_type type;
    const char *name;
} METHODS[] = {{EVHTTP_REQ_GET, "GET"},        {EVHTTP_REQ_POST, "POST"},
               {EVHTTP_REQ_HEAD, "HEAD"},      {EVHTTP_REQ_PUT, "PUT"},
               {EVHTTP_REQ_DELETE, "DELETE"},  {EVHTTP_REQ_PATCH, "PATCH"},
               {EVHTTP_REQ_OPTIONS, "OPTIONS"}};

static void forget_closed_sockets(http_server *server)
{
    size_t kept = 0;
    for (size_t i = 0; i < server->sockets.count; i++) {
        struct bufferevent *socket = server->sockets.items[i];
        bufferevent_event_cb on_event = NULL;
        bufferevent_getcb(socket, NULL, NULL, &on_event, NULL);
        if (on_event == NULL) {
            bufferevent_decref(socket);
        } else {
            server->sockets.items[kept++] = socket;
        }
    }
    server->sockets.count = kept;
}

static void sweep(void *context)
{
    http_server *server = context;
    forget_closed_sockets(server);
    if (server->sockets.count > 0) {
        net_timer_set(&server->sweep, SWEEP_NS);
    }
}

/* Past the limit, the oldest connections that have yet to send a whole request make room. */
static void shed_idle_sockets(http_server *server)
{
    size_t count = server->sockets.count;
    for (size_t i = 0; i < server->sockets.count && count >= NET_MAX_CONNECTIONS; i++) {
        struct bufferevent *socket = server->sockets.items[i];
        if (bufferevent_get_enabled(socket) & EV_READ) {
            shutdown(bufferevent_getfd(socket), SHUT_RDWR);
            count--;
        }
    }
}

static struct bufferevent *new_socket(struct event_base *base, void *context)
{
    http_server *server = context;
    forget_closed_sockets(server);
    shed_idle_sockets(server);
    struct bufferevent *socket = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    if (socket != NULL && array_push(&server->sockets, socket)) {
        bufferevent_incref(socket);
        net_timer_set(&server->sweep, SWEEP_NS);
    }
    return socket;
}

stepscope_status http_server_new(net_loop *loop, int listener, http_handler *handle, void *context,
                                 http_server **out, stepscope_error *error)
{
    http_server *server = calloc(1, sizeof *server);
    if (server == NULL || !net_timer_init(&server->sweep, loop, sweep, server) ||
        (server->http = evhttp_new(net_loop_base(loop))) == NULL ||
        (server->listener = evhttp_accept_socket_with_handle(server->http, listener)) == NULL) {
        close(listener);
        http_server_free(server);
        return error_no_memory(error);
    }
    ev_uint16_t methods = 0;
    for (size_t i = 0; i < ARRAY_COUNT(METHODS); i++) {
        methods |= METHODS[i].type;
    }
    evhttp_set_allowed_methods(server->http, methods);
    evhttp_set_max_headers_size(server->http, NET_MAX_HEADER_BYTES);
    evhttp_set_max_body_size(server->http, HTTP_MAX_BODY_BYTES);
    evhttp_set_timeout(server->http, NET_IDLE_SECONDS);
    evhttp_set_bevcb(server->http, new_socket, server);
    evhttp_set_gencb(server->http, handle, context);
    *out = server;
    return STEPSCOPE_OK;
}

stepscope_status http_server_listen_on(http_server *server, int listener, stepscope_error *error)
{
    if (server->listener != NULL) {
        evhttp_del_accept_socket(server->http, server->listener);
    }
    server->listener =
        listener < 0 ? NULL : evhttp_accept_socket_with_handle(server->http, listener);
    if (listener >= 0 && server->listener == NULL) {
        close(listener);
        return error_no_memory(error);
    }
    return STEPSCOPE_OK;
}

void http_server_free(http_server *server)
{
    if (server == NULL) {
        return;
    }
    if (server->http != NULL) {
        evhttp_free(server->http);
    }
    forget_closed_sockets(server);
    net_timer_release(&server->sweep);
    free(server->sockets.items);
    free(server);
}

bool http_server_is_sending(http_server *server)
{
    forget_closed_sockets(server);
    for (size_t i = 0; i < server->sockets.count; i++) {
        if (evbuffer_get_length(bufferevent_get_output(server->sockets.items[i])) > 0) {
            return true;
        }
    }
    return false;
}

const char *http_path(struct evhttp_request *request)
{
    return span_of(evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request))).data;
}

span http_query(struct evhttp_request *request)
{
    return span_of(evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request)));
}

const char *http_method(struct evhttp_request *request)
{
    for (size_t i = 0; i < ARRAY_COUNT(METHODS); i++) {
        if (METHODS[i].type == evhttp_request_get_command(request)) {
            return METHODS[i].name;
        }
    }
    return "";
}

const char *http_header(struct evhttp_request *request, const char *name)
{
    return span_of(evhttp_find_header(evhttp_request_get_input_headers(request), name)).data;
}

bool http_is_cross_site(struct evhttp_request *request)
{
    span site = span_of(http_header(request, "Sec-Fetch-Site"));
    if (site.size > 0) {
        return !span_is(site, "same-origin") && !span_is(site, "none");
    }
    const char *origin = http_header(request, "Origin");
    const char *scheme_end = strstr(origin, "://");
    return origin[0] != '\0' &&
           (scheme_end == NULL ||
            strcasecmp(scheme_end + strlen("://"), http_header(request, "Host")) != 0);
}

bool http_host_is_loopback(struct evhttp_request *request)
{
    span header = span_of(http_header(request, "Host"));
    net_address host;
    return header.size == 0 || (address_parse(header, &host, NULL) == STEPSCOPE_OK &&
                                address_host_is_loopback(host.host));
}

void http_reply(struct evhttp_request *request, int status, const char *content_type, span body)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", content_type);
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    if (body.size > 0 && evhttp_request_get_command(request) != EVHTTP_REQ_HEAD &&
        evbuffer_add(evhttp_request_get_output_buffer(request), body.data, body.size) != 0) {
        status = HTTP_INTERNAL;
    }
    evhttp_send_reply(request, status, NULL, NULL);
}

void http_reply_json(struct evhttp_request *request, int status, buffer *body)
{
    http_reply(request, body->failed ? HTTP_INTERNAL : status, "application/json",
               body->failed ? SPAN("{\"error\":\"out of memory\"}") : buffer_span(body));
    buffer_release(body);
}

void http_reply_error(struct evhttp_request *request, int status, const char *message)
{
    buffer body = {0};
    json_writer json = {&body};
    json_begin_object(&json, NULL);
    json_write_text(&json, "error", message);
    json_end_object(&json);
    http_reply_json(request, status, &body);
}
