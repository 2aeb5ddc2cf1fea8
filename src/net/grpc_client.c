#include "net/grpc_client.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "net/http2.h"
#include "net/query.h"

#include <netdb.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TICKS_PER_SECOND = 2,
    QUICK_PINGS = 4,
    WINDOW_BYTES = 4 << 20,
    MAX_BUFFERED_REPLY_BYTES = 16 << 20,
};

struct grpc_client {
    net_loop *loop;
    grpc_request request;
    buffer message;
    size_t message_sent;
    grpc_outcome outcome;
    bool has_outcome;
    bool is_over;

    net_work lookup;
    bool is_looking_up;
    int lookup_failure;
    struct addrinfo *places;
    struct addrinfo *next_place;
    http2_link link;
    bool is_connected;
    bool has_greeting;

    uint8_t prefix[GRPC_PREFIX_BYTES];
    size_t received;

    net_timer tick;
    int64_t started_ns;
    int64_t deadline_ns;
    int silent_ticks; /* Counted, not timed, so that a stall of ours blames no server. */
    int64_t ping_sent_ns;
    int64_t quickest_trip_ns;
    int ping_count;
};

static void free_call(grpc_client *call)
{
    if (call->places != NULL) {
        freeaddrinfo(call->places);
    }
    net_timer_release(&call->tick);
    buffer_release(&call->message);
    buffer_release(&call->outcome.reply);
    free(call);
}

/* The first cause is the one reported. */
static void PRINTF_LIKE(3) set_outcome(grpc_client *call, grpc_code code, const char *format, ...)
{
    if (call->has_outcome) {
        return;
    }
    call->has_outcome = true;
    call->outcome.code = code;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call->outcome.message, sizeof call->outcome.message, format, arguments);
    va_end(arguments);
}

static void finish(grpc_client *call)
{
    call->is_over = true;
    http2_release(&call->link);
    net_timer_release(&call->tick);
    call->request.done(&call->outcome, call->request.context);
    if (!call->is_looking_up) {
        free_call(call);
    }
}

static void send_ping(grpc_client *call)
{
    call->ping_sent_ns = clock_unix_ns();
    http2_check(&call->link, nghttp2_submit_ping(call->link.session, NGHTTP2_FLAG_NONE,
                                                 (const uint8_t *)CLOCK_PING));
    http2_wake(&call->link);
}

static void take_clock_reading(grpc_client *call, const uint8_t *payload)
{
    uint64_t server_ns = 0;
    memcpy(&server_ns, payload, sizeof server_ns);
    int64_t trip_ns = clock_unix_ns() - call->ping_sent_ns;
    if (call->ping_count == 0 || trip_ns < call->quickest_trip_ns) {
        call->quickest_trip_ns = trip_ns;
        int64_t offset_ns = (int64_t)(server_ns - (uint64_t)(call->ping_sent_ns + trip_ns / 2));
        /* An offset that the trip could explain is no evidence, and mending it would add error. */
        bool is_noise = offset_ns >= -trip_ns / 2 && offset_ns <= trip_ns / 2;
        call->outcome.clock_offset_ns = is_noise ? 0 : offset_ns;
    }
    call->ping_sent_ns = 0;
    if (++call->ping_count < QUICK_PINGS) {
        send_ping(call);
    }
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name_data,
                     size_t name_size, const uint8_t *value_data, size_t value_size, uint8_t flags,
                     void *context)
{
    (void)session;
    (void)frame;
    (void)flags;
    grpc_client *call = context;
    span name = {(const char *)name_data, name_size};
    span value = {(const char *)value_data, value_size};
    int64_t code = GRPC_UNKNOWN;
    if (call->has_outcome) {
        return 0;
    }
    if (span_is(name, "grpc-status") && text_to_int(value, &code)) {
        call->outcome.code = code >= 0 && code <= GRPC_UNAUTHENTICATED ? code : GRPC_UNKNOWN;
    } else if (span_is(name, "grpc-message")) {
        buffer decoded = {0};
        query_append_decoded(&decoded, value, false);
        text_copy(call->outcome.message, sizeof call->outcome.message, buffer_span(&decoded));
        buffer_release(&decoded);
    } else if (span_is(name, GRPC_AGENT_HEADER)) {
        call->outcome.is_stepscope = true;
        send_ping(call);
    }
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *data,
                   size_t size, void *context)
{
    (void)session;
    (void)flags;
    (void)stream;
    grpc_client *call = context;
    for (; size > 0 && call->received < GRPC_PREFIX_BYTES; size--) {
        call->prefix[call->received++] = *data++;
    }
    call->received += size;
    int64_t soonest_ns = clock_monotonic_ns() + GRPC_SILENCE_SECONDS * NS_PER_SECOND;
    call->deadline_ns = MAX_OF(call->deadline_ns, soonest_ns);
    size_t declared = grpc_read_prefix(call->prefix);
    stepscope_error error;
    if (call->prefix[0] != 0 || call->received > GRPC_PREFIX_BYTES + declared) {
        set_outcome(call, GRPC_INTERNAL, "its reply is not one plain gRPC message");
    } else if (call->request.reply_file > 0) {
        span bytes = {(const char *)data, size};
        if (file_write_all(call->request.reply_file, bytes, &error) != STEPSCOPE_OK) {
            set_outcome(call, GRPC_INTERNAL, "%s", error.message);
        }
    } else if (declared > MAX_BUFFERED_REPLY_BYTES) {
        set_outcome(call, GRPC_RESOURCE_EXHAUSTED, "its reply is over the limit of 16 MiB");
    } else {
        buffer_append(&call->outcome.reply, data, size);
    }
    return call->has_outcome ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    (void)session;
    grpc_client *call = context;
    call->has_greeting = true;
    if (frame->hd.type == NGHTTP2_PING && !(frame->hd.flags & NGHTTP2_FLAG_ACK) &&
        call->ping_sent_ns != 0 && !call->has_outcome) {
        take_clock_reading(call, frame->ping.opaque_data);
    }
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t stream, uint32_t code, void *context)
{
    (void)session;
    (void)stream;
    grpc_client *call = context;
    bool is_whole = call->received == GRPC_PREFIX_BYTES + grpc_read_prefix(call->prefix) &&
                    !call->outcome.reply.failed;
    if (call->outcome.code == GRPC_OK && !is_whole) {
        set_outcome(call, GRPC_INTERNAL, "its reply was cut short");
    } else if (call->outcome.code == GRPC_UNKNOWN && call->outcome.message[0] == '\0') {
        set_outcome(call, GRPC_UNKNOWN, "it gave no gRPC status (%s)",
                    nghttp2_http2_strerror(code));
    }
    call->has_outcome = true;
    return 0;
}

static ssize_t read_message(nghttp2_session *session, int32_t stream, uint8_t *out, size_t capacity,
                            uint32_t *flags, nghttp2_data_source *source, void *context)
{
    (void)session;
    (void)stream;
    (void)source;
    grpc_client *call = context;
    size_t size = grpc_copy_framed(buffer_span(&call->message), &call->message_sent, out, capacity);
    if (call->message_sent == GRPC_PREFIX_BYTES + call->message.size) {
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    }
    return (ssize_t)size;
}

static bool open_session(grpc_client *call)
{
    nghttp2_session_callbacks *callbacks = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) != 0) {
        return false;
    }
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    int failure = nghttp2_session_client_new(&call->link.session, callbacks, call);
    nghttp2_session_callbacks_del(callbacks);
    return failure == 0;
}

static bool submit_request(grpc_client *call)
{
    nghttp2_session *session = call->link.session;
    nghttp2_settings_entry window = {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_BYTES};
    http2_check(&call->link, nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, &window, 1));
    nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, WINDOW_BYTES);
    address_text authority = address_format(&call->request.address);
    buffer bearer = {0};
    buffer_printf(&bearer, "Bearer %s", call->request.token == NULL ? "" : call->request.token);
    nghttp2_nv headers[] = {http2_header(":method", "POST"),
                            http2_header(":scheme", "http"),
                            http2_header(":path", call->request.path),
                            http2_header(":authority", authority.text),
                            http2_header("content-type", "application/grpc"),
                            http2_header("te", "trailers"),
                            http2_header("authorization", buffer_text(&bearer))};
    size_t count = ARRAY_COUNT(headers) - (call->request.token == NULL);
    int32_t stream =
        nghttp2_submit_request(session, NULL, headers, count,
                               &(nghttp2_data_provider){.read_callback = read_message}, NULL);
    buffer_release(&bearer);
    return stream > 0;
}

static void report_broken(grpc_client *call)
{
    set_outcome(call, GRPC_UNAVAILABLE,
                call->has_greeting ? "the connection broke before it had answered"
                                   : "it is not a profiler service (is this the chief's HTTP "
                                     "port? then write http:// before it)");
}

static void on_writable(struct bufferevent *socket, void *context)
{
    (void)socket;
    grpc_client *call = context;
    if (call->is_connected && !http2_pump(&call->link)) {
        report_broken(call);
    }
    if (call->has_outcome) {
        finish(call);
    }
}

static void on_readable(struct bufferevent *socket, void *context)
{
    ((grpc_client *)context)->silent_ticks = 0;
    on_writable(socket, context);
}

static void connect_to_next_place(grpc_client *call, int last_failure);

static void on_event(struct bufferevent *socket, short what, void *context)
{
    grpc_client *call = context;
    if (what & BEV_EVENT_CONNECTED) {
        call->is_connected = true;
        http2_tune_socket(bufferevent_getfd(socket));
        if (!open_session(call) || !submit_request(call)) {
            set_outcome(call, GRPC_INTERNAL, "out of memory");
            finish(call);
            return;
        }
        on_readable(socket, call);
    } else if (call->is_connected) {
        report_broken(call);
        finish(call);
    } else {
        connect_to_next_place(call, errno);
    }
}

static void connect_to_next_place(grpc_client *call, int last_failure)
{
    while (call->next_place != NULL) {
        const struct addrinfo *place = call->next_place;
        call->next_place = place->ai_next;
        http2_release(&call->link);
        struct bufferevent *socket = bufferevent_socket_new(
            net_loop_base(call->loop), -1, BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS);
        call->link.socket = socket;
        if (socket != NULL &&
            bufferevent_socket_connect(socket, place->ai_addr, (int)place->ai_addrlen) == 0) {
            bufferevent_setcb(socket, on_readable, on_writable, on_event, call);
            bufferevent_enable(socket, EV_READ | EV_WRITE);
            return;
        }
        last_failure = errno;
    }
    set_outcome(call, GRPC_UNAVAILABLE, "cannot connect: %s", strerror(last_failure));
    finish(call);
}

static void look_up(void *context)
{
    grpc_client *call = context;
    char port[8];
    snprintf(port, sizeof port, "%u", call->request.address.port);
    call->lookup_failure =
        getaddrinfo(call->request.address.host, port,
                    &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &call->places);
}

static void on_looked_up(void *context)
{
    grpc_client *call = context;
    call->is_looking_up = false;
    if (call->is_over) {
        free_call(call);
    } else if (call->lookup_failure != 0) {
        set_outcome(call, GRPC_UNAVAILABLE, "cannot find the host: %s",
                    gai_strerror(call->lookup_failure));
        finish(call);
    } else {
        call->silent_ticks = 0;
        call->next_place = call->places;
        connect_to_next_place(call, EHOSTUNREACH);
    }
}

static void on_tick(void *context)
{
    grpc_client *call = context;
    if (++call->silent_ticks > GRPC_SILENCE_SECONDS * TICKS_PER_SECOND) {
        set_outcome(call, GRPC_DEADLINE_EXCEEDED, "%s for %d s (hung, stopped or cut off?)",
                    call->is_connected ? "no answer" : "no connection", GRPC_SILENCE_SECONDS);
    } else if (clock_monotonic_ns() > call->deadline_ns) {
        set_outcome(call, GRPC_DEADLINE_EXCEEDED, "it is alive, but had not finished after %.0f s",
                    (double)(clock_monotonic_ns() - call->started_ns) / NS_PER_SECOND);
    }
    if (call->has_outcome) {
        finish(call);
        return;
    }
    if (call->outcome.is_stepscope && call->ping_sent_ns == 0) {
        send_ping(call);
    } else if (!call->outcome.is_stepscope && call->has_greeting && call->silent_ticks == 2) {
        /* Google's servers hang up on a client that pings, but they acknowledge empty settings. */
        http2_check(&call->link,
                    nghttp2_submit_settings(call->link.session, NGHTTP2_FLAG_NONE, NULL, 0));
        http2_wake(&call->link);
    }
    net_timer_set(&call->tick, NS_PER_SECOND / TICKS_PER_SECOND);
}

stepscope_status grpc_client_call(net_loop *loop, const grpc_request *request,
                                  stepscope_error *error)
{
    grpc_client *call = calloc(1, sizeof *call);
    if (call == NULL) {
        return error_no_memory(error);
    }
    buffer_append(&call->message, request->message.data, request->message.size);
    if (call->message.failed || !net_timer_init(&call->tick, loop, on_tick, call)) {
        free_call(call);
        return error_no_memory(error);
    }
    call->loop = loop;
    call->request = *request;
    call->outcome.code = GRPC_UNKNOWN;
    call->started_ns = clock_monotonic_ns();
    call->deadline_ns = call->started_ns + request->timeout_ns;
    if (request->handle != NULL) {
        *request->handle = call;
    }
    call->lookup = (net_work){.run = look_up, .done = on_looked_up, .context = call};
    call->is_looking_up = true;
    net_timer_set(&call->tick, NS_PER_SECOND / TICKS_PER_SECOND);
    net_loop_submit(loop, &call->lookup);
    return STEPSCOPE_OK;
}

bool grpc_client_is_stepscope(const grpc_client *call)
{
    return call->outcome.is_stepscope;
}

void grpc_client_hurry(grpc_client *call, int64_t timeout_ns)
{
    int64_t wanted_ns = clock_monotonic_ns() + timeout_ns;
    call->deadline_ns = MIN_OF(call->deadline_ns, wanted_ns);
}
