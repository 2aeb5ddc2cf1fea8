/* One unary gRPC call, on a connection of its own.
 *
 * A capture's reply may rightly take minutes, so a timeout alone would find a hung server late.
 * While it waits, the client pings a server that is one of our agents, and silence means a hang.
 * The agent answers each ping with its time, which gives the offset between the two clocks. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"
#include "net/grpc_code.h"
#include "net/loop.h"

/* A server that sends nothing for this long, when it should, counts as hung. */
enum { GRPC_SILENCE_SECONDS = 5 };

typedef struct grpc_outcome {
    grpc_code code;
    char message[512];
    buffer reply;            /* Unless it went to a file. Released after `done`. */
    bool is_stepscope;       /* The server is one of our agents. */
    int64_t clock_offset_ns; /* Its clock minus ours, by the quickest of several round trips. */
} grpc_outcome;

typedef struct grpc_client grpc_client;

typedef struct grpc_request {
    net_address address;
    const char *path;   /* Must outlive the call, */
    const char *token;  /* like this, which may be NULL. */
    span message;       /* Copied. */
    int64_t timeout_ns; /* A reply that is arriving is let finish. */
    int reply_file;     /* If above 0, the reply is written here as it arrives. */
    void (*done)(grpc_outcome *outcome, void *context); /* Always called, and never at once. */
    void *context;
    grpc_client **handle; /* If not NULL, it gets the call, which is valid until `done`. */
} grpc_request;

stepscope_status grpc_client_call(net_loop *loop, const grpc_request *request,
                                  stepscope_error *error);

/* Whether the server has shown itself to be one of our agents. */
bool grpc_client_is_stepscope(const grpc_client *call);

/* Brings the timeout forward, to at most this long from now. */
void grpc_client_hurry(grpc_client *call, int64_t timeout_ns);
