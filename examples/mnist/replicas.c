#include "replicas.h"

#include <jansson.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { JOIN_SECONDS = 120, RETRY_MICROSECONDS = 20000, CHUNK_FLOATS = 16384 };

/* `text` is host:port or [host]:port. */
static struct addrinfo *resolve(const char *text)
{
    const char *colon = text == NULL ? NULL : strrchr(text, ':');
    if (colon == NULL) {
        return NULL;
    }
    char host[NI_MAXHOST];
    int brackets = text[0] == '[';
    snprintf(host, sizeof host, "%.*s", (int)(colon - text) - 2 * brackets, text + brackets);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *address = NULL;
    return getaddrinfo(host, colon + 1, &hints, &address) == 0 ? address : NULL;
}

/* Fills in the rank and the count, and returns rank 0's address. */
static struct addrinfo *read_cluster_spec(const char *text, replicas *group)
{
    json_t *spec = json_loads(text, 0, NULL);
    const json_t *pools = json_object_get(spec, "cluster");
    const json_t *task = json_object_get(spec, "task");
    const json_t *first = json_array_get(json_object_get(pools, "workerpool0"), 0);
    const char *pool = json_string_value(json_object_get(task, "type"));
    size_t others = json_array_size(json_object_get(pools, "workerpool1"));

    struct addrinfo *address = NULL;
    if (pool != NULL && others > 0 && others < MAX_REPLICAS) {
        int index = (int)json_integer_value(json_object_get(task, "index"));
        group->count = 1 + (int)others;
        group->rank = strcmp(pool, "workerpool0") == 0 ? 0 : 1 + index;
        address = resolve(json_string_value(first));
    } else if (others > 0) {
        group->count = 0;
    }
    json_decref(spec);
    return address;
}

static void add_socket(replicas *group, int connection)
{
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0}, sizeof(struct timeval));
    group->sockets[group->socket_count++] = connection;
}

static bool accept_others(replicas *group, const struct addrinfo *address)
{
    int listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0) {
        return false;
    }
    struct timeval patience = {.tv_sec = JOIN_SECONDS};
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    bool accepting = bind(listener, address->ai_addr, address->ai_addrlen) == 0 &&
                     listen(listener, MAX_REPLICAS) == 0;
    while (accepting && group->socket_count < group->count - 1) {
        int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        accepting = connection >= 0;
        if (accepting) {
            add_socket(group, connection);
        }
    }
    close(listener);
    return accepting;
}

static bool dial_first(replicas *group, const struct addrinfo *address)
{
    for (int attempt = 0; attempt < JOIN_SECONDS * (1000000 / RETRY_MICROSECONDS); attempt++) {
        int connection = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (connection < 0) {
            return false;
        }
        if (connect(connection, address->ai_addr, address->ai_addrlen) == 0) {
            add_socket(group, connection);
            return true;
        }
        close(connection);
        usleep(RETRY_MICROSECONDS);
    }
    return false;
}

bool replicas_join(replicas *group)
{
    *group = (replicas){.count = 1};
    const char *spec = getenv("CLUSTER_SPEC");
    struct addrinfo *first = spec == NULL ? NULL : read_cluster_spec(spec, group);
    if (first == NULL) {
        if (group->count != 1) {
            fprintf(stderr, "mnist: CLUSTER_SPEC needs a task, a host:port in workerpool0 that "
                            "resolves, and at most 255 replicas in workerpool1\n");
        }
        return group->count == 1;
    }
    bool joined = group->rank == 0 ? accept_others(group, first) : dial_first(group, first);
    if (!joined) {
        perror("mnist: cannot join the other replicas");
    }
    freeaddrinfo(first);
    return joined;
}

static bool send_all(int connection, const float *values, size_t count)
{
    const char *bytes = (const char *)values;
    for (size_t left = count * sizeof *values; left > 0;) {
        ssize_t sent = send(connection, bytes, left, MSG_NOSIGNAL);
        if (sent < 0) {
            return false;
        }
        bytes += sent;
        left -= (size_t)sent;
    }
    return true;
}

static bool receive_all(int connection, float *values, size_t count)
{
    char *bytes = (char *)values;
    for (size_t left = count * sizeof *values; left > 0;) {
        ssize_t received = recv(connection, bytes, left, 0);
        if (received <= 0) {
            return false;
        }
        bytes += received;
        left -= (size_t)received;
    }
    return true;
}

static bool receive_and_add(int connection, float *sums, size_t count)
{
    float chunk[CHUNK_FLOATS] = {0};
    for (size_t start = 0; start < count; start += CHUNK_FLOATS) {
        size_t size = count - start < CHUNK_FLOATS ? count - start : CHUNK_FLOATS;
        if (!receive_all(connection, chunk, size)) {
            return false;
        }
        for (size_t i = 0; i < size; i++) {
            sums[start + i] += chunk[i];
        }
    }
    return true;
}

bool replicas_average(const replicas *group, float *values, size_t count)
{
    if (group->rank != 0) {
        return send_all(group->sockets[0], values, count) &&
               receive_all(group->sockets[0], values, count);
    }
    bool connected = true;
    for (int i = 0; connected && i < group->socket_count; i++) {
        connected = receive_and_add(group->sockets[i], values, count);
    }
    for (size_t i = 0; i < count; i++) {
        values[i] /= (float)group->count;
    }
    for (int i = 0; connected && i < group->socket_count; i++) {
        connected = send_all(group->sockets[i], values, count);
    }
    return connected;
}

void replicas_leave(replicas *group)
{
    while (group->socket_count > 0) {
        close(group->sockets[--group->socket_count]);
    }
}
