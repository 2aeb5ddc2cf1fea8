/* Network addresses as text. Nothing here touches the network. */
#pragma once

#include "base/error.h"
#include "base/span.h"

enum { ADDRESS_HOST_CAPACITY = 256, ADDRESS_TEXT_CAPACITY = ADDRESS_HOST_CAPACITY + 8 };

typedef struct net_address {
    char host[ADDRESS_HOST_CAPACITY]; /* A name or a literal, without brackets. */
    uint16_t port;                    /* 0 when none was given. */
} net_address;

typedef struct address_text {
    char text[ADDRESS_TEXT_CAPACITY];
} address_text;

/* Reads "host", "host:port", "[::1]:port" or "::1", after any "grpc://". */
stepscope_status address_parse(span text, net_address *out, stepscope_error *error);
address_text address_format(const net_address *address);

bool address_equal(const net_address *left, const net_address *right);
bool address_host_is_loopback(const char *host);
