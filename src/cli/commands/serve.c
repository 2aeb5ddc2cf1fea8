#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "net/listener.h"
#include "server/server.h"
#include "store/store.h"

#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

enum { DEFAULT_PORT = 8770, PORTS_TRIED = 100, TOKEN_BYTES = 24 };

/* What the options point into. */
typedef struct serve_texts {
    buffer prefix;
    buffer allowed_hosts;
    char token[2 * TOKEN_BYTES + 1];
} serve_texts;

static stepscope_status make_token(char *out, stepscope_error *error)
{
    unsigned char bytes[TOKEN_BYTES];
    if (getrandom(bytes, sizeof bytes, 0) != (ssize_t)sizeof bytes) {
        return error_from_errno(error, "making a token");
    }
    for (size_t i = 0; i < sizeof bytes; i++) {
        snprintf(out + 2 * i, 3, "%02x", bytes[i]);
    }
    return STEPSCOPE_OK;
}

static stepscope_status read_options(const cli_call *call, serve_texts *texts,
                                     dashboard_options *out, stepscope_error *error)
{
    for (span rest = span_of(cli_value(call, "path_prefix", "")); rest.size > 0;) {
        span part = span_take_until(&rest, '/');
        buffer_printf(&texts->prefix, "%s%.*s", part.size > 0 ? "/" : "", SPAN_PRINT(part));
    }
    buffer_append_text(&texts->allowed_hosts,
                       span_of(text_from_environment("STEPSCOPE_ALLOW_HOSTS")).data);
    for (int i = 0; i < call->given_count; i++) {
        if (strcmp(call->given[i].option->name, "allow-host") == 0) {
            buffer_printf(&texts->allowed_hosts, ",%s", call->given[i].value);
        }
    }
    out->path_prefix = buffer_text(&texts->prefix);
    out->allowed_hosts = buffer_text(&texts->allowed_hosts);
    out->token = text_from_environment("STEPSCOPE_TOKEN");
    if (out->requires_token && out->token == NULL) {
        TRY(make_token(texts->token, error));
        out->token = texts->token;
    }
    TRY(buffer_status(&texts->prefix, error));
    return buffer_status(&texts->allowed_hosts, error);
}

static stepscope_status listen_near(net_address *address, bool may_move, int *listener,
                                    stepscope_error *error)
{
    stepscope_status status = net_listen(address, listener, error);
    for (int i = 1; i < PORTS_TRIED && status == STEPSCOPE_BUSY && may_move; i++) {
        address->port++;
        status = net_listen(address, listener, error);
    }
    return status;
}

/* A token that we made goes in the fragment, which browsers send to nobody. */
static void announce(net_address address, const dashboard_options *options, const char *made_token)
{
    if (strcmp(address.host, "::") == 0 || strcmp(address.host, "0.0.0.0") == 0) {
        gethostname(address.host, sizeof address.host - 1);
    }
    store_facts facts;
    if (!store_is_remote(options->logdir) &&
        store_stat(options->logdir, &facts, NULL) == STEPSCOPE_NOT_FOUND) {
        log_line("%s does not exist yet; captures will appear when it does", options->logdir);
    }
    log_line("serving %s until Ctrl-C%s, at", options->logdir,
             options->requires_token && made_token[0] == '\0' ? " to those with STEPSCOPE_TOKEN"
                                                              : "");
    printf("http://%s%s/%s%s\n", address_format(&address).text, options->path_prefix,
           made_token[0] != '\0' ? "#token=" : "", made_token);
    fflush(stdout);
}

static int run(const cli_call *call)
{
    int64_t port = DEFAULT_PORT;
    if (!cli_int(call, "port", 0, UINT16_MAX, &port)) {
        return EXIT_USAGE;
    }
    if (call->operand_count + cli_has(call, "logdir") != 1) {
        return cli_usage_error(call, "give one LOGDIR");
    }
    stepscope_error error;
    net_address address;
    const char *given_host =
        cli_value(call, "host", cli_has(call, "bind_all") ? "::" : "127.0.0.1");
    if (address_parse(span_of(given_host), &address, &error) != STEPSCOPE_OK || address.port != 0) {
        return cli_usage_error(call, "--host takes a name or an address without a port");
    }
    address.port = (uint16_t)port;
    dashboard_options options = {.logdir = cli_value(call, "logdir", call->operands[0]),
                                 .requires_token = cli_has(call, "private") ||
                                                   !address_host_is_loopback(address.host)};
    serve_texts texts = {0};
    int listener = -1;
    stepscope_status status = store_check_path(options.logdir, &error);
    if (status == STEPSCOPE_OK) {
        status = read_options(call, &texts, &options, &error);
    }
    if (status == STEPSCOPE_OK) {
        status = listen_near(&address, !cli_has(call, "port"), &listener, &error);
    }
    if (status == STEPSCOPE_OK) {
        announce(address, &options, texts.token);
        status = dashboard_serve(&options, listener,
                                 cli_has(call, "end-with-input") ? STDIN_FILENO : -1, &error);
    }
    buffer_release(&texts.prefix);
    buffer_release(&texts.allowed_hosts);
    return status == STEPSCOPE_OK ? EXIT_DONE : cli_fail(&error);
}

const cli_command serve_command = {
    .name = "serve",
    .group = CLI_READ,
    .summary = "Open a log directory in the dashboard",
    .usage = "LOGDIR [--host HOST] [--port PORT] [--path_prefix PREFIX]",
    .description =
        "LOGDIR is a folder, local, gs:// or s3://, or one profile. The address goes to stdout. On "
        "any\n"
        "host but loopback callers need a token: STEPSCOPE_TOKEN, or else a new one, which is\n"
        "part of the address.",
    .example = "stepscope serve logs\n"
               "stepscope serve gs://bucket/logs --port 8080 --path_prefix /profiles",
    .options = {{"logdir", "DIR", "LOGDIR, as TensorBoard takes it"},
                {"host", "HOST", "Where to listen (default: 127.0.0.1)"},
                {"bind_all", NULL, "Listen on every interface"},
                {"port", "PORT", "0 takes any (default: 8770, or the next that is free)"},
                {"path_prefix", "PREFIX", "The path that a proxy puts the dashboard under"},
                {"allow-host", "NAME", "Accept this Host header too, as from a proxy; repeatable"},
                {"private", NULL, "Ask for the token on loopback too"},
                {"end-with-input", NULL, "Stop when the pipe on standard input closes"}},
    .max_operands = 1,
    .run = run,
};
