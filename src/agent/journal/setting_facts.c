#include "agent/journal/setting_facts.h"

#include "base/file.h"

#include <ctype.h>
#include <glob.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#define HIDDEN "***"

/* "--hf-token" and "WANDB_API_KEY" do, and "--max-tokens" and "--tokenizer" do not. */
static bool names_a_secret(span name)
{
    static const char *const ENDINGS[] = {"token", "secret", "password",   "passwd",
                                          "key",   "auth",   "credential", "credentials"};
    bool is_found = false;
    for (size_t i = 0; i < ARRAY_COUNT(ENDINGS); i++) {
        size_t size = strlen(ENDINGS[i]);
        is_found |=
            name.size >= size && strncasecmp(name.data + name.size - size, ENDINGS[i], size) == 0;
    }
    return is_found;
}

/* A URL may have a password before its host, and a signature in its query. */
static void append_without_login(buffer *out, span word)
{
    const char *scheme = word.size == 0 ? NULL : memmem(word.data, word.size, "://", 3);
    if (scheme == NULL) {
        buffer_append(out, word.data, word.size);
        return;
    }
    size_t head = (size_t)(scheme - word.data) + 3;
    span query = {word.data + head, word.size - head};
    span place = span_take_until(&query, '?');
    span rest = span_after_last(place, '@');
    buffer_printf(out, "%.*s%s%.*s%s", (int)head, word.data,
                  rest.size < place.size ? HIDDEN "@" : "", SPAN_PRINT(rest),
                  query.size > 0 ? "?" HIDDEN : "");
}

static void write_command(span arguments, buffer *out, span *script)
{
    for (bool is_secret = false, is_code = false; arguments.size > 0;) {
        span word = span_take_until(&arguments, '\0');
        span value = word;
        span name = span_take_until(&value, '=');
        bool has_value = name.size < word.size;
        buffer_list_add(out, " ", SPAN(""));
        if (is_secret || is_code) {
            buffer_append_text(out, is_code ? "..." : HIDDEN);
        } else if (has_value && names_a_secret(name)) {
            buffer_printf(out, "%.*s=" HIDDEN, SPAN_PRINT(name));
        } else {
            append_without_login(out, word);
            *script = script->size == 0 && span_ends_with(word, ".py") ? word : *script;
        }
        is_code = span_is(word, "-c") && script->size == 0 && strstr(buffer_text(out), "python");
        is_secret = !has_value && span_starts_with(word, "-") && names_a_secret(word);
    }
}

static void add_command(run_history *run, const char *host, int pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    buffer arguments = {0};
    buffer command = {0};
    span script = SPAN("");
    if (file_read(path, 1 << 22, &arguments, NULL) == STEPSCOPE_OK && arguments.size > 0) {
        write_command(buffer_span(&arguments), &command, &script);
        run_set_fact(run, host, "command", buffer_span(&command));
        const char *name = text_from_environment("SLURM_JOB_NAME");
        script = script.size > 0 ? script : span_of(buffer_text(&arguments));
        run_set_fact(run, host, "name",
                     name != NULL ? span_of(name) : span_after_last(script, '/'));
    }
    buffer_release(&arguments);
    buffer_release(&command);
}

/* The value on the line that begins with `label`, after its colon. */
static span value_after(const char *text, const char *label)
{
    span rest = span_of(strstr(text, label));
    span line = span_take_until(&rest, '\n');
    span_take_until(&line, ':');
    while (line.size > 0 && isspace((unsigned char)line.data[0])) {
        line = (span){line.data + 1, line.size - 1};
    }
    return line;
}

/* From the name of its metadata's folder, which lies beside a library that the process has mapped.
 */
static void add_package(run_history *run, const char *host, const char *maps, const char *package)
{
    char text[1024];
    snprintf(text, sizeof text, "-packages/%s/", package);
    const char *found = strstr(maps, text);
    const char *start = found;
    while (start != NULL && start > maps && start[-1] != ' ') {
        start--;
    }
    glob_t matches = {0};
    snprintf(text, sizeof text, "%.*s-packages/%s*-[0-9]*.dist-info", (int)(found - start),
             found == NULL ? "" : start, package);
    if (found != NULL && glob(text, 0, NULL, &matches) == 0) {
        const char *shortest = matches.gl_pathv[0];
        for (size_t i = 1; i < matches.gl_pathc; i++) {
            const char *name = span_after_last(span_of(matches.gl_pathv[i]), '/').data;
            shortest = name[strlen(package)] == '-' ? matches.gl_pathv[i] : shortest;
        }
        span name = span_after_last(span_of(shortest), '/');
        name.size -= strlen(".dist-info");
        run_set_fact(run, host, package, span_after_last(name, '-'));
    }
    globfree(&matches);
}

static void add_versions(run_history *run, const char *host, int pid)
{
    static const char *const PACKAGES[] = {"torch", "jaxlib", "tensorflow", "numpy"};
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    buffer maps = {0};
    (void)file_read(path, 64 << 20, &maps, NULL);
    for (size_t i = 0; i < ARRAY_COUNT(PACKAGES); i++) {
        add_package(run, host, buffer_text(&maps), PACKAGES[i]);
    }
    const char *python = strstr(buffer_text(&maps), "python3.");
    if (python != NULL) {
        python += strlen("python");
        run_set_fact(run, host, "python", (span){python, 2 + strspn(python + 2, "0123456789")});
    }
    buffer_release(&maps);
    run_set_fact(run, host, "stepscope", SPAN(STEPSCOPE_VERSION));
}

static void add_hardware(run_history *run, const char *host, const struct utsname *system)
{
    buffer text = {0};
    buffer value = {0};
    buffer_printf(&value, "%s %s %s", system->sysname, system->release, system->machine);
    run_set_fact(run, host, "system", buffer_span(&value));
    (void)file_read("/proc/cpuinfo", 16 << 20, &text, NULL);
    span model = value_after(buffer_text(&text), "model name");
    value.size = 0;
    buffer_printf(&value, "%ld x %.*s", sysconf(_SC_NPROCESSORS_ONLN),
                  SPAN_PRINT(model.size > 0 ? model : span_of(system->machine)));
    run_set_fact(run, host, "cpu", buffer_span(&value));
    run_set_fact(run, host, "memory",
                 value_after(file_read_text(&text, "/proc/meminfo"), "MemTotal"));
    glob_t gpus = {0};
    if (glob("/proc/driver/nvidia/gpus/*/information", 0, NULL, &gpus) == 0) {
        model = value_after(file_read_text(&text, "%s", gpus.gl_pathv[0]), "Model");
        value.size = 0;
        buffer_printf(&value, "%zu x %.*s", gpus.gl_pathc, SPAN_PRINT(model));
        run_set_fact(run, host, "gpu", buffer_span(&value));
    }
    globfree(&gpus);
    buffer_release(&value);
    buffer_release(&text);
}

void setting_facts_add(run_history *run, int pid)
{
    struct utsname system = {0};
    uname(&system);
    add_command(run, system.nodename, pid);
    add_versions(run, system.nodename, pid);
    add_hardware(run, system.nodename, &system);
}
