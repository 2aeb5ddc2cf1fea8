#include "net/listener.h"

#include "base/text.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

net_address net_address_of_socket(const struct sockaddr *socket_address, socklen_t size)
{
    net_address address = {0};
    char port_text[8] = "";
    int64_t port = 0;
    getnameinfo(socket_address, size, address.host, sizeof address.host, port_text,
                sizeof port_text, NI_NUMERICHOST | NI_NUMERICSERV);
    if (span_starts_with(span_of(address.host), "::ffff:") && strchr(address.host, '.') != NULL) {
        text_copy(address.host, sizeof address.host, span_of(address.host + strlen("::ffff:")));
    }
    address.port = text_to_int(span_of(port_text), &port) ? (uint16_t)port : 0;
    return address;
}

static int listen_on(const struct addrinfo *place)
{
    int descriptor = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0) {
        return -1;
    }
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (place->ai_family == AF_INET6) {
        setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    }
    if (bind(descriptor, place->ai_addr, place->ai_addrlen) != 0 ||
        listen(descriptor, SOMAXCONN) != 0) {
        int cause = errno;
        close(descriptor);
        errno = cause;
        return -1;
    }
    return descriptor;
}

stepscope_status net_listen(net_address *address, int *descriptor, stepscope_error *error)
{
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    const char *host = address->host;
    if (strcasecmp(host, "localhost") == 0) {
        host = "127.0.0.1";
    } else if (strcmp(host, "::") == 0 && access("/proc/net/if_inet6", F_OK) != 0) {
        host = "0.0.0.0";
    }
    struct addrinfo *places = NULL;
    int failure = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &places);
    if (failure != 0) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "cannot listen on %s: %s", address->host,
                         gai_strerror(failure));
    }
    *descriptor = listen_on(places);
    int cause = errno;
    freeaddrinfo(places);
    if (*descriptor < 0) {
        return error_set(error, cause == EADDRINUSE ? STEPSCOPE_BUSY : STEPSCOPE_IO_ERROR,
                         "cannot listen on %s: %s", address_format(address).text, strerror(cause));
    }
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    if (getsockname(*descriptor, (struct sockaddr *)&bound, &size) == 0) {
        address->port = net_address_of_socket((struct sockaddr *)&bound, size).port;
    }
    return STEPSCOPE_OK;
}

bool net_token_matches(const char *token, span authorization)
{
    if (token == NULL) {
        return true;
    }
    span scheme = span_take_until(&authorization, ' ');
    size_t size = strlen(token);
    unsigned difference = scheme.size != strlen("Bearer") ||
                          strncasecmp(scheme.data, "Bearer", scheme.size) != 0 ||
                          authorization.size != size;
    for (size_t i = 0; i < authorization.size && size > 0; i++) {
        difference |= (unsigned char)(authorization.data[i] ^ token[i % size]);
    }
    return difference == 0;
}
