/* What the gRPC server and client share: an nghttp2 session on a socket, and gRPC's framing. */
#pragma once

#include "base/span.h"

#include <event2/bufferevent.h>
#include <nghttp2/nghttp2.h>

enum { GRPC_PREFIX_BYTES = 5, HTTP2_PING_BYTES = 8 };

/* In a reply's headers, this says that the server is ours: it may be pinged freely, and answers
 * each CLOCK_PING with a ping of its own that holds its Unix time. */
#define GRPC_AGENT_HEADER "stepscope-version"
#define CLOCK_PING "steptime"

typedef struct http2_link {
    struct bufferevent *socket;
    nghttp2_session *session;
    uint64_t queued_bytes; /* All that was ever put in the socket's output. */
    bool has_failed;
} http2_link;

/* Takes the result of submitting a frame. One that is lost for want of memory ends the connection,
 * since the peer would wait for it. */
void http2_check(http2_link *link, int result);

/* Takes in what has arrived, and sends what is due. False when the connection is over. */
bool http2_pump(http2_link *link);

/* Has the socket's write callback run soon. For use where the session may be in mid-call. */
void http2_wake(http2_link *link);

void http2_release(http2_link *link);
void http2_tune_socket(int descriptor);

nghttp2_nv http2_header(const char *name, const char *value);

size_t grpc_read_prefix(const uint8_t prefix[GRPC_PREFIX_BYTES]);

/* Copies the next part of a framed message for a data callback, and advances `*sent`. */
size_t grpc_copy_framed(span message, size_t *sent, uint8_t *out, size_t capacity);
