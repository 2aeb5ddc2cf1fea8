#include "base/address.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:%"

stepscope_status address_parse(span text, net_address *out, stepscope_error *error)
{
    span rest = text;
    if (span_starts_with(rest, "grpc://")) {
        rest = (span){rest.data + strlen("grpc://"), rest.size - strlen("grpc://")};
    }
    span host = rest;
    bool has_port = false;
    bool well_formed = true;
    if (span_starts_with(rest, "[")) {
        well_formed = span_contains(rest, "]");
        rest = (span){rest.data + 1, rest.size - 1};
        host = span_take_until(&rest, ']');
        has_port = rest.size > 0;
        well_formed = well_formed && span_take_until(&rest, ':').size == 0;
    } else if (span_contains(rest, ":") &&
               memchr(rest.data, ':', rest.size) == memrchr(rest.data, ':', rest.size)) {
        host = span_take_until(&rest, ':');
        has_port = true;
    }
    *out = (net_address){0};
    text_copy(out->host, sizeof out->host, host);
    if (!well_formed || host.size == 0 || strspn(out->host, HOST_CHARACTERS) != host.size) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "'%.*s' is not host or host:port",
                         SPAN_PRINT(text));
    }
    int64_t port = 0;
    if (has_port && (!text_to_int(rest, &port) || port < 1 || port > UINT16_MAX)) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "'%.*s' has no port from 1 to 65535",
                         SPAN_PRINT(text));
    }
    out->port = (uint16_t)port;
    return STEPSCOPE_OK;
}

address_text address_format(const net_address *address)
{
    address_text out;
    bool brackets = strchr(address->host, ':') != NULL;
    snprintf(out.text, sizeof out.text, brackets ? "[%s]:%u" : "%s:%u", address->host,
             address->port);
    return out;
}

bool address_equal(const net_address *left, const net_address *right)
{
    return left->port == right->port && strcasecmp(left->host, right->host) == 0;
}

bool address_host_is_loopback(const char *host)
{
    struct in_addr version4;
    struct in6_addr version6;
    if (inet_pton(AF_INET, host, &version4) == 1) {
        return ntohl(version4.s_addr) >> 24 == 127;
    }
    if (inet_pton(AF_INET6, host, &version6) == 1) {
        return IN6_IS_ADDR_LOOPBACK(&version6) ||
               (IN6_IS_ADDR_V4MAPPED(&version6) && version6.s6_addr[12] == 127);
    }
    return strcasecmp(host, "localhost") == 0;
}
