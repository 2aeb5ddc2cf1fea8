#include "net/grpc_server.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "net/http2.h"
#include "net/listener.h"

#include <event2/buffer.h>
#include <event2/listener.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

/* Our own client pings twice a second, so its silence soon means that it is gone. */
enum { MAX_STREAMS = 16, PINGING_CLIENT_IDLE_SECONDS = 8 };

/* Sent after a reply. Its acknowledgement shows that the caller has read all that went before. */
typedef struct receipt_ping {
    char mark[4];
    int32_t stream;
} receipt_ping;

#define RECEIPT_MARK "rcpt"

typedef struct connection {
    grpc_server *server;
    http2_link link;
    net_address peer;
    bool pings;
    LIST_HEAD(, grpc_call) calls;
    LIST_ENTRY(connection) siblings;
} connection;

typedef enum call_stage { CALL_ARRIVING, CALL_HANDLING, CALL_ANSWERED, CALL_SENT } call_stage;

struct grpc_call {
    connection *connection; /* NULL once the caller has gone. */
    net_address peer;
    int32_t stream;
    call_stage stage;
    const grpc_method *method;
    bool is_authorised;
    size_t header_bytes;
    buffer request;
    buffer owned_reply;
    span reply;     /* Only its size counts, */
    int reply_file; /* if this is above 0. */
    size_t reply_sent;
    uint64_t reply_end; /* Its place among the link's queued bytes. */
    void (*sent)(void *context, bool whole);
    void *sent_context;
    LIST_ENTRY(grpc_call) siblings;
};

struct grpc_server {
    struct evconnlistener *listener;
    nghttp2_session_callbacks *callbacks;
    const grpc_method *methods;
    const char *token;
    void *context;
    size_t connection_count;
    LIST_HEAD(, connection) connections;
};

static void free_call(grpc_call *call, bool was_sent)
{
    if (call->sent != NULL) {
        call->sent(call->sent_context, was_sent);
    }
    buffer_release(&call->request);
    buffer_release(&call->owned_reply);
    free(call);
}

static void detach_call(grpc_call *call, bool was_sent)
{
    LIST_REMOVE(call, siblings);
    call->connection = NULL;
    if (call->stage != CALL_HANDLING) {
        free_call(call, was_sent);
    }
}

/* A caller that hangs up once it has the reply need not acknowledge it. Answers to its last pings
 * may still be queued behind the reply. */
static void close_connection(connection *client, bool has_hung_up)
{
    uint64_t written_bytes = client->link.queued_bytes -
                             evbuffer_get_length(bufferevent_get_output(client->link.socket));
    http2_release(&client->link);
    for (grpc_call *call = LIST_FIRST(&client->calls), *next = NULL; call != NULL; call = next) {
        next = LIST_NEXT(call, siblings);
        detach_call(call,
                    has_hung_up && call->stage == CALL_SENT && written_bytes > call->reply_end);
    }
    LIST_REMOVE(client, siblings);
    client->server->connection_count--;
    free(client);
}

span grpc_call_request(const grpc_call *call)
{
    return (span){call->request.data + GRPC_PREFIX_BYTES, call->request.size - GRPC_PREFIX_BYTES};
}

const net_address *grpc_call_peer(const grpc_call *call)
{
    return &call->peer;
}

/* The trailers, or the only headers of a call that is refused. */
static void submit_status(grpc_call *call, grpc_code code, const char *message, bool is_refusal)
{
    char digits[8];
    snprintf(digits, sizeof digits, "%d", code);
    buffer encoded = {0};
    text_append_url_encoded(&encoded, span_of(message));
    nghttp2_nv headers[] = {
        http2_header(":status", "200"), http2_header("content-type", "application/grpc"),
        http2_header("grpc-accept-encoding", "identity"), http2_header("grpc-status", digits),
        http2_header("grpc-message", buffer_text(&encoded))};
    nghttp2_session *session = call->connection->link.session;
    if (is_refusal) {
        http2_check(&call->connection->link, nghttp2_submit_response(session, call->stream, headers,
                                                                     ARRAY_COUNT(headers), NULL));
    } else {
        http2_check(
            &call->connection->link,
            nghttp2_submit_trailer(session, call->stream, headers + 3, code == GRPC_OK ? 1 : 2));
    }
    buffer_release(&encoded);
}

void grpc_call_fail(grpc_call *call, grpc_code code, const char *message)
{
    if (call->connection == NULL) {
        free_call(call, false);
        return;
    }
    submit_status(call, code, message, call->stage == CALL_ARRIVING);
    call->stage = CALL_ANSWERED;
    http2_wake(&call->connection->link);
}

static ssize_t read_reply_file(grpc_call *call, uint8_t *out, size_t capacity)
{
    if (call->reply_sent < GRPC_PREFIX_BYTES) {
        return (ssize_t)grpc_copy_framed(call->reply, &call->reply_sent, out,
                                         MIN_OF(capacity, GRPC_PREFIX_BYTES - call->reply_sent));
    }
    size_t offset = call->reply_sent - GRPC_PREFIX_BYTES;
    ssize_t size =
        pread(call->reply_file, out, MIN_OF(capacity, call->reply.size - offset), (off_t)offset);
    call->reply_sent += size > 0 ? (size_t)size : 0;
    return size > 0 ? size : -1;
}

static ssize_t read_reply(nghttp2_session *session, int32_t stream, uint8_t *out, size_t capacity,
                          uint32_t *flags, nghttp2_data_source *source, void *context)
{
    (void)session;
    (void)stream;
    (void)context;
    grpc_call *call = source->ptr;
    ssize_t size = call->reply_file > 0
                       ? read_reply_file(call, out, capacity)
                       : (ssize_t)grpc_copy_framed(call->reply, &call->reply_sent, out, capacity);
    if (size < 0) {
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    if (call->reply_sent == GRPC_PREFIX_BYTES + call->reply.size) {
        *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
        submit_status(call, GRPC_OK, "", false);
    }
    return size;
}

void grpc_call_lend_reply(grpc_call *call, span message, void (*sent)(void *context, bool whole),
                          void *context)
{
    call->sent = sent;
    call->sent_context = context;
    if (call->connection == NULL || message.size > UINT32_MAX) {
        grpc_call_fail(call, GRPC_RESOURCE_EXHAUSTED, "the reply is over gRPC's limit of 4 GiB");
        return;
    }
    call->reply = message;
    call->stage = CALL_ANSWERED;
    http2_check(&call->connection->link,
                nghttp2_submit_data(
                    call->connection->link.session, NGHTTP2_FLAG_NONE, call->stream,
                    &(nghttp2_data_provider){.source.ptr = call, .read_callback = read_reply}));
    http2_wake(&call->connection->link);
}

void grpc_call_lend_file(grpc_call *call, int file, uint64_t size,
                         void (*sent)(void *context, bool whole), void *context)
{
    call->reply_file = file;
    grpc_call_lend_reply(call, (span){.size = size}, sent, context);
}

void grpc_call_reply(grpc_call *call, buffer *message)
{
    call->owned_reply = *message;
    *message = (buffer){0};
    if (call->owned_reply.failed) {
        grpc_call_fail(call, GRPC_RESOURCE_EXHAUSTED, "out of memory");
    } else {
        grpc_call_lend_reply(call, buffer_span(&call->owned_reply), NULL, NULL);
    }
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    connection *client = context;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) {
        return 0;
    }
    grpc_call *call = calloc(1, sizeof *call);
    if (call == NULL) {
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    call->connection = client;
    call->peer = client->peer;
    call->stream = frame->hd.stream_id;
    call->is_authorised = client->server->token == NULL;
    LIST_INSERT_HEAD(&client->calls, call, siblings);
    return nghttp2_session_set_stream_user_data(session, call->stream, call);
}

static grpc_call *arriving_call(nghttp2_session *session, int32_t stream)
{
    grpc_call *call = nghttp2_session_get_stream_user_data(session, stream);
    return call != NULL && call->stage == CALL_ARRIVING ? call : NULL;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name_data,
                     size_t name_size, const uint8_t *value_data, size_t value_size, uint8_t flags,
                     void *context)
{
    (void)flags;
    const grpc_server *server = ((connection *)context)->server;
    grpc_call *call = arriving_call(session, frame->hd.stream_id);
    span name = {(const char *)name_data, name_size};
    span value = {(const char *)value_data, value_size};
    if (call == NULL) {
        return 0;
    }
    call->header_bytes += name_size + value_size;
    if (span_is(name, "authorization")) {
        call->is_authorised = net_token_matches(server->token, value);
    }
    for (const grpc_method *method = server->methods; method->path != NULL; method++) {
        if (span_is(name, ":path") && span_is(value, method->path)) {
            call->method = method;
        }
    }
    return call->header_bytes > NET_MAX_HEADER_BYTES ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *data,
                   size_t size, void *context)
{
    (void)flags;
    (void)context;
    grpc_call *call = arriving_call(session, stream);
    if (call == NULL) {
        return 0;
    }
    buffer_append(&call->request, data, size);
    if (call->request.failed || call->request.size > GRPC_PREFIX_BYTES + GRPC_MAX_REQUEST_BYTES) {
        buffer_release(&call->request);
        grpc_call_fail(call, GRPC_RESOURCE_EXHAUSTED, "the request is over the limit of 4 MiB");
    }
    return 0;
}

static void dispatch(grpc_call *call)
{
    const uint8_t *prefix = (const uint8_t *)call->request.data;
    if (call->request.size < GRPC_PREFIX_BYTES ||
        grpc_read_prefix(prefix) != call->request.size - GRPC_PREFIX_BYTES) {
        grpc_call_fail(call, GRPC_INVALID_ARGUMENT, "the request is not one gRPC message");
        return;
    }
    if (prefix[0] != 0) {
        grpc_call_fail(call, GRPC_UNIMPLEMENTED, "compressed requests are not supported");
        return;
    }
    /* Sent at once, so that the caller can tell a long capture from a hung server. */
    nghttp2_nv headers[] = {http2_header(":status", "200"),
                            http2_header("content-type", "application/grpc"),
                            http2_header(GRPC_AGENT_HEADER, STEPSCOPE_VERSION)};
    http2_check(&call->connection->link,
                nghttp2_submit_headers(call->connection->link.session, NGHTTP2_FLAG_NONE,
                                       call->stream, NULL, headers, ARRAY_COUNT(headers), NULL));
    call->stage = CALL_HANDLING;
    call->method->handle(call, call->connection->server->context);
}

static void on_ping(connection *client, const nghttp2_ping *ping)
{
    if (!(ping->hd.flags & NGHTTP2_FLAG_ACK) &&
        memcmp(ping->opaque_data, CLOCK_PING, HTTP2_PING_BYTES) == 0) {
        int64_t now_ns = clock_unix_ns();
        http2_check(&client->link, nghttp2_submit_ping(client->link.session, NGHTTP2_FLAG_NONE,
                                                       (const uint8_t *)&now_ns));
        struct timeval idle = {.tv_sec = PINGING_CLIENT_IDLE_SECONDS};
        bufferevent_set_timeouts(client->link.socket, &idle, &idle);
        client->pings = true;
    }
    for (grpc_call *call = LIST_FIRST(&client->calls); call != NULL;
         call = LIST_NEXT(call, siblings)) {
        receipt_ping receipt = {RECEIPT_MARK, call->stream};
        if (call->stage == CALL_SENT && memcmp(ping->opaque_data, &receipt, sizeof receipt) == 0) {
            detach_call(call, true);
            return;
        }
    }
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    if (frame->hd.type == NGHTTP2_PING) {
        on_ping(context, &frame->ping);
    }
    bool is_content = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
    grpc_call *call = is_content ? arriving_call(session, frame->hd.stream_id) : NULL;
    if (call != NULL && !call->is_authorised) {
        grpc_call_fail(call, GRPC_UNAUTHENTICATED, "this job needs its STEPSCOPE_TOKEN");
    } else if (call != NULL && call->method == NULL) {
        grpc_call_fail(call, GRPC_UNIMPLEMENTED, "no such method");
    } else if (call != NULL && frame->hd.flags & NGHTTP2_FLAG_END_STREAM) {
        dispatch(call);
    }
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t stream, uint32_t code, void *context)
{
    (void)context;
    grpc_call *call = nghttp2_session_get_stream_user_data(session, stream);
    if (call != NULL && call->sent != NULL && code == NGHTTP2_NO_ERROR &&
        call->reply_sent == GRPC_PREFIX_BYTES + call->reply.size) {
        call->stage = CALL_SENT;
        call->reply_end = call->connection->link.queued_bytes;
        http2_check(&call->connection->link,
                    nghttp2_submit_ping(session, NGHTTP2_FLAG_NONE,
                                        (const uint8_t *)&(receipt_ping){RECEIPT_MARK, stream}));
    } else if (call != NULL) {
        detach_call(call, false);
    }
    return 0;
}

static void on_ready(struct bufferevent *socket, void *context)
{
    (void)socket;
    connection *client = context;
    if (!http2_pump(&client->link)) {
        close_connection(client, true);
    }
}

static bool has_call_in(const connection *client, call_stage stage)
{
    const grpc_call *call = LIST_FIRST(&client->calls);
    while (call != NULL && call->stage != stage) {
        call = LIST_NEXT(call, siblings);
    }
    return call != NULL;
}

static void on_event(struct bufferevent *socket, short what, void *context)
{
    connection *client = context;
    if (what == (BEV_EVENT_TIMEOUT | BEV_EVENT_READING) && !client->pings &&
        has_call_in(client, CALL_HANDLING)) {
        bufferevent_enable(socket, EV_READ); /* It is waiting for us, not idle. */
    } else {
        close_connection(client, !(what & BEV_EVENT_TIMEOUT));
    }
}

/* Past the limit, the oldest connection with no call in hand makes room. */
static bool has_room(grpc_server *server)
{
    connection *oldest_idle = NULL;
    connection *client =
        server->connection_count < NET_MAX_CONNECTIONS ? NULL : LIST_FIRST(&server->connections);
    for (; client != NULL; client = LIST_NEXT(client, siblings)) {
        oldest_idle = has_call_in(client, CALL_HANDLING) || has_call_in(client, CALL_ANSWERED)
                          ? oldest_idle
                          : client;
    }
    if (oldest_idle != NULL) {
        close_connection(oldest_idle, false);
    }
    return server->connection_count < NET_MAX_CONNECTIONS;
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t descriptor,
                      struct sockaddr *peer, int peer_size, void *context)
{
    grpc_server *server = context;
    connection *client = has_room(server) ? calloc(1, sizeof *client) : NULL;
    if (client == NULL ||
        (client->link.socket = bufferevent_socket_new(evconnlistener_get_base(listener), descriptor,
                                                      BEV_OPT_CLOSE_ON_FREE)) == NULL) {
        free(client);
        close(descriptor);
        return;
    }
    client->server = server;
    client->peer = net_address_of_socket(peer, (socklen_t)peer_size);
    LIST_INSERT_HEAD(&server->connections, client, siblings);
    server->connection_count++;
    if (nghttp2_session_server_new(&client->link.session, server->callbacks, client) != 0) {
        close_connection(client, false);
        return;
    }
    nghttp2_settings_entry settings[] = {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS}};
    http2_check(&client->link,
                nghttp2_submit_settings(client->link.session, NGHTTP2_FLAG_NONE, settings, 1));
    http2_tune_socket(descriptor);
    struct timeval idle = {.tv_sec = NET_IDLE_SECONDS};
    bufferevent_set_timeouts(client->link.socket, &idle, &idle);
    bufferevent_setcb(client->link.socket, on_ready, on_ready, on_event, client);
    bufferevent_enable(client->link.socket, EV_READ | EV_WRITE);
    http2_wake(&client->link);
}

stepscope_status grpc_server_new(net_loop *loop, int listener, const grpc_method *methods,
                                 const char *token, void *context, grpc_server **out,
                                 stepscope_error *error)
{
    grpc_server *server = calloc(1, sizeof *server);
    if (server == NULL || nghttp2_session_callbacks_new(&server->callbacks) != 0 ||
        (server->listener = evconnlistener_new(net_loop_base(loop), on_accept, server,
                                               LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0,
                                               listener)) == NULL) {
        close(listener);
        grpc_server_free(server);
        return error_no_memory(error);
    }
    server->methods = methods;
    server->token = token;
    server->context = context;
    nghttp2_session_callbacks_set_on_begin_headers_callback(server->callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(server->callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(server->callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(server->callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(server->callbacks, on_stream_close);
    *out = server;
    return STEPSCOPE_OK;
}

void grpc_server_free(grpc_server *server)
{
    if (server == NULL) {
        return;
    }
    connection *next = NULL;
    for (connection *client = LIST_FIRST(&server->connections); client != NULL; client = next) {
        next = LIST_NEXT(client, siblings);
        close_connection(client, false);
    }
    if (server->listener != NULL) {
        evconnlistener_free(server->listener);
    }
    nghttp2_session_callbacks_del(server->callbacks);
    free(server);
}
