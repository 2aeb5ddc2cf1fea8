#include "ring/control.h"

#include "base/array.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

typedef union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} descriptor_space;

void control_begin(control_message *message, const char *type)
{
    message->size = (size_t)snprintf(message->bytes, sizeof message->bytes, "%s", type) + 1;
}

void control_add(control_message *message, const char *key, const char *value)
{
    size_t room = sizeof message->bytes - message->size;
    if (value != NULL && room > strlen(key) + 2) {
        size_t size = (size_t)snprintf(message->bytes + message->size, room, "%s=%s", key, value);
        message->size += MIN_OF(size + 1, room);
    }
}

void control_add_int(control_message *message, const char *key, int64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    control_add(message, key, digits);
}

void control_seal(control_message *message, size_t size)
{
    if (size == 0 || message->bytes[size - 1] != '\0') {
        size = MIN_OF(size + 1, sizeof message->bytes);
        message->bytes[size - 1] = '\0';
    }
    message->size = size;
}

bool control_is(const control_message *message, const char *type)
{
    return strcmp(message->bytes, type) == 0;
}

const char *control_next(const control_message *message, const char *field)
{
    const char *current = field == NULL ? message->bytes : field;
    const char *next = current + strlen(current) + 1;
    return next < message->bytes + message->size ? next : NULL;
}

const char *control_get(const control_message *message, const char *key, const char *fallback)
{
    size_t size = strlen(key);
    for (const char *field = NULL; (field = control_next(message, field)) != NULL;) {
        if (strncmp(field, key, size) == 0 && field[size] == '=') {
            return field + size + 1;
        }
    }
    return fallback;
}

int64_t control_get_int(const control_message *message, const char *key, int64_t fallback)
{
    int64_t value = 0;
    return text_to_int(span_of(control_get(message, key, "")), &value) ? value : fallback;
}

static stepscope_status status_of_failure(void)
{
    return errno == EAGAIN || errno == EINTR ? STEPSCOPE_BUSY : STEPSCOPE_UNAVAILABLE;
}

stepscope_status control_send(int socket, const control_message *message, int descriptor)
{
    struct iovec part = {(void *)message->bytes, message->size};
    struct msghdr packet = {.msg_iov = &part, .msg_iovlen = 1};
    descriptor_space space = {.bytes = {0}};
    if (descriptor >= 0) {
        space.header.cmsg_len = CMSG_LEN(sizeof descriptor);
        space.header.cmsg_level = SOL_SOCKET;
        space.header.cmsg_type = SCM_RIGHTS;
        memcpy(space.bytes + CMSG_LEN(0), &descriptor, sizeof descriptor);
        packet.msg_control = &space;
        packet.msg_controllen = sizeof space;
    }
    return sendmsg(socket, &packet, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 ? status_of_failure()
                                                                     : STEPSCOPE_OK;
}

stepscope_status control_receive(int socket, control_message *message, int *descriptor)
{
    struct iovec part = {message->bytes, sizeof message->bytes};
    struct msghdr packet = {.msg_iov = &part, .msg_iovlen = 1};
    descriptor_space space = {.bytes = {0}};
    if (descriptor != NULL) {
        *descriptor = -1;
        packet.msg_control = &space;
        packet.msg_controllen = CMSG_LEN(sizeof *descriptor); /* The kernel drops any more. */
    }
    ssize_t size = recvmsg(socket, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size <= 0) {
        return size == 0 ? STEPSCOPE_UNAVAILABLE : status_of_failure();
    }
    if (descriptor != NULL && space.header.cmsg_type == SCM_RIGHTS &&
        space.header.cmsg_len == CMSG_LEN(sizeof *descriptor)) {
        memcpy(descriptor, space.bytes + CMSG_LEN(0), sizeof *descriptor);
    }
    control_seal(message, (size_t)size);
    return STEPSCOPE_OK;
}

static int open_socket(const char *name, bool listens)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    text_copy(address.sun_path + 1, sizeof address.sun_path - 1, span_of(name));
    socklen_t size =
        (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1));
    int descriptor = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0) {
        return -1;
    }
    const struct sockaddr *generic = (const struct sockaddr *)&address;
    if (listens ? bind(descriptor, generic, size) != 0 || listen(descriptor, SOMAXCONN) != 0
                : connect(descriptor, generic, size) != 0) {
        int cause = errno;
        close(descriptor);
        errno = cause;
        return -1;
    }
    return descriptor;
}

int control_listen(const char *name)
{
    return open_socket(name, true);
}

int control_connect(const char *name)
{
    return open_socket(name, false);
}

int control_peer_pid(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid()) {
        return -1;
    }
    return peer.pid;
}
