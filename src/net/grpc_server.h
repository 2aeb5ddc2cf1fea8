/* Unary gRPC calls over cleartext HTTP/2.
 *
 * Such a call is one HTTP/2 stream: a POST to the method's path with one message, then a reply of
 * one message, then trailers with the status. Each message has a prefix of five bytes that holds
 * its size. nghttp2 does the rest, and messages are only bytes here. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"
#include "net/grpc_code.h"
#include "net/loop.h"

enum { GRPC_MAX_REQUEST_BYTES = 4 << 20 };

typedef struct grpc_server grpc_server;
typedef struct grpc_call grpc_call;

/* `handle` must answer the call, now or later, exactly once. The call stays valid until then, even
 * if its caller has gone. */
typedef struct grpc_method {
    const char *path;
    void (*handle)(grpc_call *call, void *context);
} grpc_method;

/* Owns `listener`, also on failure. `methods` ends with a NULL path. `token` may be NULL. */
stepscope_status grpc_server_new(net_loop *loop, int listener, const grpc_method *methods,
                                 const char *token, void *context, grpc_server **out,
                                 stepscope_error *error);
void grpc_server_free(grpc_server *server);

span grpc_call_request(const grpc_call *call);
const net_address *grpc_call_peer(const grpc_call *call);

/* Takes the message. */
void grpc_call_reply(grpc_call *call, buffer *message);
void grpc_call_fail(grpc_call *call, grpc_code code, const char *message);

/* Lends the message until `sent` says whether the caller got all of it. That may be at once. */
void grpc_call_lend_reply(grpc_call *call, span message, void (*sent)(void *context, bool whole),
                          void *context);

/* The same for a message that is the first `size` bytes of a file. */
void grpc_call_lend_file(grpc_call *call, int file, uint64_t size,
                         void (*sent)(void *context, bool whole), void *context);
