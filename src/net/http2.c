#include "net/http2.h"

#include "base/array.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

/* No more than this is queued for a peer, however slowly it reads. */
enum { MAX_QUEUED_BYTES = 256 << 10 };

static bool receive(http2_link *link)
{
    struct evbuffer *input = bufferevent_get_input(link->socket);
    for (size_t size = 0; (size = evbuffer_get_contiguous_space(input)) > 0;) {
        const uint8_t *bytes = evbuffer_pullup(input, (ev_ssize_t)size);
        if (nghttp2_session_mem_recv(link->session, bytes, size) < 0) {
            return false;
        }
        evbuffer_drain(input, size);
    }
    return true;
}

void http2_check(http2_link *link, int result)
{
    link->has_failed |= result == NGHTTP2_ERR_NOMEM;
}

bool http2_pump(http2_link *link)
{
    if (!receive(link)) {
        return false;
    }
    struct evbuffer *output = bufferevent_get_output(link->socket);
    while (evbuffer_get_length(output) < MAX_QUEUED_BYTES) {
        const uint8_t *bytes = NULL;
        ssize_t size = nghttp2_session_mem_send(link->session, &bytes);
        if (size == 0) {
            break;
        }
        if (size < 0 || evbuffer_add(output, bytes, (size_t)size) != 0) {
            return false;
        }
        link->queued_bytes += (uint64_t)size;
    }
    return !link->has_failed &&
           (nghttp2_session_want_read(link->session) || nghttp2_session_want_write(link->session) ||
            evbuffer_get_length(output) > 0);
}

void http2_wake(http2_link *link)
{
    bufferevent_trigger(link->socket, EV_WRITE,
                        BEV_TRIG_IGNORE_WATERMARKS | BEV_TRIG_DEFER_CALLBACKS);
}

void http2_release(http2_link *link)
{
    nghttp2_session_del(link->session);
    if (link->socket != NULL) {
        bufferevent_free(link->socket);
    }
    *link = (http2_link){0};
}

void http2_tune_socket(int descriptor)
{
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

nghttp2_nv http2_header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value),
                        NGHTTP2_NV_FLAG_NONE};
}

static void grpc_write_prefix(uint8_t prefix[GRPC_PREFIX_BYTES], size_t size)
{
    uint32_t big_endian = htonl((uint32_t)size);
    prefix[0] = 0; /* Not compressed. */
    memcpy(prefix + 1, &big_endian, sizeof big_endian);
}

size_t grpc_read_prefix(const uint8_t prefix[GRPC_PREFIX_BYTES])
{
    uint32_t big_endian = 0;
    memcpy(&big_endian, prefix + 1, sizeof big_endian);
    return ntohl(big_endian);
}

size_t grpc_copy_framed(span message, size_t *sent, uint8_t *out, size_t capacity)
{
    uint8_t prefix[GRPC_PREFIX_BYTES];
    grpc_write_prefix(prefix, message.size);
    size_t copied = 0;
    while (*sent < GRPC_PREFIX_BYTES && copied < capacity) {
        out[copied++] = prefix[(*sent)++];
    }
    size_t size = MIN_OF(GRPC_PREFIX_BYTES + message.size - *sent, capacity - copied);
    if (size > 0) {
        memcpy(out + copied, message.data + (*sent - GRPC_PREFIX_BYTES), size);
    }
    *sent += size;
    return copied + size;
}
