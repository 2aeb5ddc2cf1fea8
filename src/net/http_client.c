#include "net/http_client.h"

#include "base/file.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>

enum { MAX_BUFFERED_BYTES = 256 << 20, PROBE_EVERY_SECONDS = 2, PROBE_TIMEOUT_SECONDS = 5 };

typedef struct exchange {
    const http_get *get;
    struct event_base *base;
    buffer *body;
    int http_status;
    int silent_seconds; /* If the server has timed out. */
    struct evhttp_connection *probe;
    bool is_probing;
    stepscope_status status;
    stepscope_error *error;
} exchange;

static void on_chunk(struct evhttp_request *request, void *context)
{
    exchange *state = context;
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    span bytes = {(const char *)evbuffer_pullup(input, -1), evbuffer_get_length(input)};
    if (state->status != STEPSCOPE_OK) {
        return;
    }
    if (state->get->file > 0 && evhttp_request_get_response_code(request) == HTTP_OK) {
        state->status = file_write_all(state->get->file, bytes, state->error);
    } else if (state->body->size > MAX_BUFFERED_BYTES) {
        state->status = error_set(state->error, STEPSCOPE_TOO_LARGE, "the reply is too large");
    } else {
        buffer_append(state->body, bytes.data, bytes.size);
        state->status = buffer_status(state->body, state->error);
    }
    if (state->status != STEPSCOPE_OK) {
        event_base_loopbreak(state->base);
    }
}

static void on_error(enum evhttp_request_error cause, void *context)
{
    exchange *state = context;
    if (cause == EVREQ_HTTP_TIMEOUT) {
        state->silent_seconds =
            state->is_probing ? PROBE_TIMEOUT_SECONDS : state->get->timeout_seconds;
        event_base_loopbreak(state->base);
    }
}

static void on_probed(struct evhttp_request *request, void *context)
{
    (void)request;
    ((exchange *)context)->is_probing = false;
}

/* A reply may rightly take minutes, but a server that is alive answers something else at once. */
static void probe(evutil_socket_t unused, short what, void *context)
{
    (void)unused;
    (void)what;
    exchange *state = context;
    struct evhttp_request *request =
        state->is_probing ? NULL : evhttp_request_new(on_probed, state);
    if (request != NULL) {
        evhttp_request_set_error_cb(request, on_error);
        state->is_probing = evhttp_make_request(state->probe, request, EVHTTP_REQ_HEAD, "/") == 0;
    }
}

static void on_done(struct evhttp_request *request, void *context)
{
    exchange *state = context;
    state->http_status = request == NULL ? 0 : evhttp_request_get_response_code(request);
    event_base_loopexit(state->base, NULL);
}

static bool send_request(exchange *state, struct evhttp_connection *connection)
{
    struct evhttp_request *request = evhttp_request_new(on_done, state);
    if (request == NULL) {
        return false;
    }
    evhttp_request_set_chunked_cb(request, on_chunk);
    evhttp_request_set_error_cb(request, on_error);
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Host", address_format(&state->get->address).text);
    if (state->get->token != NULL) {
        buffer bearer = {0};
        buffer_printf(&bearer, "Bearer %s", state->get->token);
        evhttp_add_header(headers, "Authorization", buffer_text(&bearer));
        buffer_release(&bearer);
    }
    evhttp_connection_set_timeout(connection, state->get->timeout_seconds);
    return evhttp_make_request(connection, request, EVHTTP_REQ_GET, state->get->target) == 0;
}

stepscope_status http_client_get(const http_get *get, int *status, buffer *body,
                                 stepscope_error *error)
{
    exchange state = {.get = get, .base = event_base_new(), .body = body, .error = error};
    if (state.base == NULL) {
        return error_no_memory(error);
    }
    /* Our servers take "localhost" to be this, and libevent tries only a name's first address. */
    const char *host =
        strcmp(get->address.host, "localhost") == 0 ? "127.0.0.1" : get->address.host;
    struct evhttp_connection *connection =
        evhttp_connection_base_new(state.base, NULL, host, get->address.port);
    state.probe = evhttp_connection_base_new(state.base, NULL, host, get->address.port);
    struct event *timer = event_new(state.base, -1, EV_PERSIST, probe, &state);
    if (connection != NULL && state.probe != NULL && timer != NULL &&
        send_request(&state, connection)) {
        evhttp_connection_set_timeout(state.probe, PROBE_TIMEOUT_SECONDS);
        event_add(timer, &(struct timeval){.tv_sec = PROBE_EVERY_SECONDS});
        event_base_dispatch(state.base);
    }
    if (timer != NULL) {
        event_free(timer);
    }
    if (state.probe != NULL) {
        evhttp_connection_free(state.probe);
    }
    if (connection != NULL) {
        evhttp_connection_free(connection);
    }
    event_base_free(state.base);
    *status = state.http_status;
    if (state.status == STEPSCOPE_OK && state.silent_seconds > 0) {
        return error_set(error, STEPSCOPE_TIMED_OUT, "http://%s did not answer in %d s",
                         address_format(&get->address).text, state.silent_seconds);
    }
    if (state.status == STEPSCOPE_OK && state.http_status == 0) {
        return error_set(error, STEPSCOPE_UNAVAILABLE,
                         "no answer from http://%s (is the job running, and is this its chief's "
                         "HTTP port?)",
                         address_format(&get->address).text);
    }
    return state.status;
}
