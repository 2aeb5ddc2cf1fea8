#include "capture/target.h"

#include "base/file.h"
#include "base/text.h"
#include "capture/reply_store.h"
#include "ring/control.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ANSWER_MS = 2000, MAX_SOCKET_TABLE_BYTES = 64 << 20 };

static bool ask_agent(const char *socket_name, control_message *message)
{
    int link = control_connect(socket_name);
    if (link < 0) {
        return false;
    }
    control_begin(message, "where");
    bool has_answered = control_peer_pid(link) >= 0 &&
                        control_send(link, message, -1) == STEPSCOPE_OK &&
                        poll(&(struct pollfd){.fd = link, .events = POLLIN}, 1, ANSWER_MS) > 0 &&
                        control_receive(link, message, NULL) == STEPSCOPE_OK;
    close(link);
    return has_answered;
}

static bool add_if_chief(const char *socket_name, local_jobs *jobs)
{
    control_message answer;
    local_job job = {0};
    const char *wanted = text_from_environment("STEPSCOPE_JOB_ID");
    if (!ask_agent(socket_name, &answer) ||
        address_parse(span_of(control_get(&answer, "chief", "")), &job.chief, NULL) !=
            STEPSCOPE_OK ||
        (wanted != NULL && strcmp(wanted, control_get(&answer, "job", "")) != 0)) {
        return true;
    }
    /* An agent may listen under several names. */
    for (size_t i = 0; i < jobs->count; i++) {
        if (address_equal(&jobs->items[i].chief, &job.chief)) {
            return true;
        }
    }
    text_copy(job.id, sizeof job.id, span_of(control_get(&answer, "job", "")));
    text_copy(job.logdir, sizeof job.logdir, span_of(control_get(&answer, "logdir", "")));
    return array_push(jobs, job);
}

stepscope_status local_jobs_find(local_jobs *out, stepscope_error *error)
{
    *out = (local_jobs){0};
    char prefix[64];
    snprintf(prefix, sizeof prefix, " @" CONTROL_SOCKET_PREFIX "%u/", geteuid());
    buffer table = {0};
    stepscope_status status = file_read("/proc/net/unix", MAX_SOCKET_TABLE_BYTES, &table, error);
    for (span rest = buffer_span(&table); rest.size > 0 && status == STEPSCOPE_OK;) {
        char line[256];
        text_copy(line, sizeof line, span_take_until(&rest, '\n'));
        const char *name = strstr(line, prefix);
        bool is_listening = strstr(line, " 00010000 ") != NULL;
        if (name != NULL && is_listening && !add_if_chief(name + strlen(" @"), out)) {
            status = error_no_memory(error);
        }
    }
    buffer_release(&table);
    return status;
}

static stepscope_status find_the_job(net_address *chief, stepscope_error *error)
{
    local_jobs jobs;
    stepscope_status status = local_jobs_find(&jobs, error);
    if (status == STEPSCOPE_OK && jobs.count == 1) {
        *chief = jobs.items[0].chief;
    } else if (status == STEPSCOPE_OK && jobs.count == 0) {
        status = error_set(error, STEPSCOPE_NOT_FOUND,
                           "no job's chief is running on this machine (a Python job appears at its "
                           "first step). Start one with `stepscope "
                           "run -- COMMAND`, or name a chief, http://host:port");
    } else if (status == STEPSCOPE_OK) {
        status =
            error_set(error, STEPSCOPE_EXISTS, "%zu jobs are running here; name one:", jobs.count);
        for (size_t i = 0; i < jobs.count && error != NULL; i++) {
            error_write(error, status, "%s%s http://%s (%s)", error->message, i == 0 ? "" : ",",
                        address_format(&jobs.items[i].chief).text, jobs.items[i].logdir);
        }
    }
    free(jobs.items);
    return status;
}

static stepscope_status add_node(capture_target *target, span text, stepscope_error *error)
{
    cluster_node node = {0};
    TRY(address_parse(text, &node.address, error));
    if (node.address.port == 0) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "'%.*s' needs a port, as in host:6009",
                         SPAN_PRINT(text));
    }
    for (size_t i = 0; i < target->nodes.count; i++) {
        if (address_equal(&target->nodes.items[i].address, &node.address)) {
            return STEPSCOPE_OK;
        }
    }
    snprintf(node.name, sizeof node.name, "%.80s_%u", node.address.host, node.address.port);
    worker_name_clean(node.name);
    return array_push(&target->nodes, node) ? STEPSCOPE_OK : error_no_memory(error);
}

stepscope_status capture_target_resolve(const char *text, capture_target *out,
                                        stepscope_error *error)
{
    *out = (capture_target){.token = text_from_environment("STEPSCOPE_TOKEN")};
    span rest = span_of(text);
    if (rest.size == 0) {
        return find_the_job(&out->chief, error);
    }
    if (span_starts_with(rest, "https://")) {
        return error_set(
            error, STEPSCOPE_BAD_ARGUMENT,
            "a chief speaks http://; reach it through a tunnel if it needs encrypting");
    }
    if (span_starts_with(rest, "http://")) {
        rest = span_of(text + strlen("http://"));
        TRY(address_parse(span_take_until(&rest, '/'), &out->chief, error));
        out->chief.port = out->chief.port == 0 ? 80 : out->chief.port;
    }
    while (out->chief.port == 0 && rest.size > 0) {
        TRY(add_node(out, span_take_until(&rest, ','), error));
    }
    return STEPSCOPE_OK;
}

void capture_target_release(capture_target *target)
{
    free(target->nodes.items);
    *target = (capture_target){0};
}
