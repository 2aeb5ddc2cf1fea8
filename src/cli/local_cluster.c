#include "cli/local_cluster.h"

#include "wire/json_writer.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { HOSTS_PER_BLOCK = 250, MAX_TRIES = 4096 };

static bool is_port_free(uint16_t port)
{
    /* Bound on every address, to see that it is free on all, but never listening. */
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool is_free = probe >= 0 && bind(probe, (struct sockaddr *)&address, sizeof address) == 0;
    if (probe >= 0) {
        close(probe);
    }
    return is_free;
}

/* From below the range that the system lends to outgoing connections, which could otherwise take
 * a port before its replica has started. */
static stepscope_status choose_port(uint16_t *port, unsigned *next, stepscope_error *error)
{
    enum { FIRST = 12000, COUNT = 20000 };
    for (int tries = 0; *port == 0; tries++) {
        uint16_t candidate = (uint16_t)(FIRST + (*next)++ % COUNT);
        if (tries == MAX_TRIES) {
            return error_from_errno(error, "cannot find a free port");
        }
        *port = is_port_free(candidate) ? candidate : 0;
    }
    return STEPSCOPE_OK;
}

stepscope_status local_cluster_choose_ports(local_cluster *self, stepscope_error *error)
{
    unsigned next = (unsigned)getpid() * 2654435761U >> 8;
    TRY(choose_port(&self->profiler_port, &next, error));
    TRY(choose_port(&self->http_port, &next, error));
    for (int i = 0; i < self->replica_count; i++) {
        TRY(choose_port(&self->training_ports[i], &next, error));
    }
    return STEPSCOPE_OK;
}

static void write_pool(json_writer *json, const local_cluster *self, const char *name, int first,
                       int end)
{
    if (first == end) {
        return;
    }
    json_begin_array(json, name);
    for (int i = first; i < end; i++) {
        char address[32];
        snprintf(address, sizeof address, "127.0.%d.%d:%u", i / HOSTS_PER_BLOCK,
                 i % HOSTS_PER_BLOCK + 1, self->training_ports[i]);
        json_write_text(json, NULL, address);
    }
    json_end_array(json);
}

static bool set_spec(const char *variable, const local_cluster *self, int replica,
                     const char *chief_pool, const char *worker_pool)
{
    buffer spec = {0};
    json_writer json = {&spec};
    json_begin_object(&json, NULL);
    json_begin_object(&json, "cluster");
    write_pool(&json, self, chief_pool, 0, 1);
    write_pool(&json, self, worker_pool, 1, self->replica_count);
    json_end_object(&json);
    json_write_text(&json, "environment", "cloud");
    json_begin_object(&json, "task");
    json_write_text(&json, "type", replica == 0 ? chief_pool : worker_pool);
    json_write_int(&json, "index", replica == 0 ? 0 : replica - 1);
    json_end_object(&json);
    json_end_object(&json);
    bool is_set = !spec.failed && setenv(variable, buffer_text(&spec), true) == 0;
    buffer_release(&spec);
    return is_set;
}

static bool set_number(const char *variable, int value)
{
    char digits[16];
    snprintf(digits, sizeof digits, "%d", value);
    return setenv(variable, digits, true) == 0;
}

stepscope_status local_cluster_enter(const local_cluster *self, int replica, stepscope_error *error)
{
    bool is_set = set_spec("CLUSTER_SPEC", self, replica, "workerpool0", "workerpool1") &&
                  set_spec("TF_CONFIG", self, replica, "chief", "worker") &&
                  set_number("AIP_TF_PROFILER_PORT", self->profiler_port) &&
                  set_number("AIP_HTTP_HANDLER_PORT", self->http_port) &&
                  set_number("RANK", replica) && set_number("WORLD_SIZE", self->replica_count) &&
                  set_number("MASTER_PORT", self->training_ports[0]) &&
                  setenv("MASTER_ADDR", "127.0.0.1", true) == 0;
    return is_set ? STEPSCOPE_OK : error_no_memory(error);
}
