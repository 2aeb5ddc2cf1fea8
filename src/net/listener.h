/* Opening a port, and the limits and the token check that all our ports share. */
#pragma once

#include "base/address.h"

#include <sys/socket.h>

/* The same on every port of ours. */
enum { NET_MAX_CONNECTIONS = 1024, NET_IDLE_SECONDS = 60, NET_MAX_HEADER_BYTES = 64 << 10 };

/* Listens on `address`, whose port 0 is replaced by the one taken. "::" is every interface, also
 * where there is no IPv6. A port that is taken gives BUSY. */
stepscope_status net_listen(net_address *address, int *descriptor, stepscope_error *error);

/* An IPv4 address that came through an IPv6 socket is given in its IPv4 form. */
net_address net_address_of_socket(const struct sockaddr *socket_address, socklen_t size);

/* True when `token` is NULL, or `authorization` is "Bearer <token>". Takes constant time. */
bool net_token_matches(const char *token, span authorization);
