#include "sampler/runtime.h"

#include "base/file.h"
#include "base/text.h"
#include "sampler/symbols.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static stepscope_status explain_refusal(stepscope_error *error)
{
    buffer text = {0};
    long scope = strtol(file_read_text(&text, "/proc/sys/kernel/yama/ptrace_scope"), NULL, 10);
    buffer_release(&text);
    if (scope == 0) {
        return error_set(error, STEPSCOPE_DENIED,
                         "reading its memory is refused: it belongs to another user or is not "
                         "dumpable, or a security policy forbids it");
    }
    return error_set(error, STEPSCOPE_DENIED,
                     "reading its memory is refused, and kernel.yama.ptrace_scope is %ld, which %s",
                     scope,
                     scope == 1   ? "admits only a reader that it has named, or CAP_SYS_PTRACE"
                     : scope == 2 ? "needs CAP_SYS_PTRACE"
                                  : "admits nobody");
}

stepscope_status python_runtime_find_in(python_runtime *out, remote_process *from, uint64_t base,
                                        stepscope_error *error)
{
    symbol_table table;
    if (!symbol_table_open(&table, from, base) ||
        (out->code_type = symbol_address(&table, from, "PyCode_Type")) == 0 ||
        symbol_address(&table, from, "Py_GetVersion") == 0) {
        return error_set(error, STEPSCOPE_NOT_FOUND, "it does not run CPython");
    }
    out->address = symbol_address(&table, from, "_PyRuntime");
    uint64_t version = remote_word(from, symbol_address(&table, from, "Py_Version"));
    /* Py_Version came with 3.11, and Py_NewRef with 3.10. */
    int minor = (int)(version >> 16 & 0xff);
    if (version == 0 && symbol_address(&table, from, "Py_NewRef") == 0) {
        return error_set(error, STEPSCOPE_BAD_DATA, "its Python is older than 3.10");
    }
    minor = version == 0 ? PYTHON_OLDEST_MINOR : minor;
    const char *kind = python_layout_find(&out->layout, minor, from, out->address);
    return kind == NULL
               ? STEPSCOPE_OK
               : error_set(error, STEPSCOPE_BAD_DATA, "its Python is 3.%d, %s", minor, kind);
}

/* The start of a file that may hold the interpreter, or 0. The first file is the program. */
static uint64_t candidate_in(const char *line, bool *is_first)
{
    char *rest = NULL;
    uint64_t start = strtoull(line, &rest, 16);
    const char *path = strchr(line, '/');
    const char *offset = strchr(rest, ' ');
    offset = offset == NULL ? NULL : strchr(offset + 1, ' ');
    if (path == NULL || offset == NULL || strtoull(offset, NULL, 16) != 0) {
        return 0;
    }
    span name = span_after_last(span_of(path), '/');
    bool may_hold =
        *is_first || span_starts_with(name, "python") || span_starts_with(name, "libpython");
    *is_first = false;
    return may_hold ? start : 0;
}

stepscope_status python_runtime_find(python_runtime *out, remote_process *from,
                                     stepscope_error *error)
{
    char line[4096];
    snprintf(line, sizeof line, "/proc/%d/maps", from->pid);
    FILE *maps = fopen(line, "re");
    if (maps == NULL) {
        return errno == EACCES || errno == EPERM
                   ? explain_refusal(error)
                   : error_from_errno(error, "its memory map cannot be read");
    }
    from->failure = 0;
    stepscope_status status = error_set(error, STEPSCOPE_NOT_FOUND, "it does not run CPython");
    for (bool is_first = true; status == STEPSCOPE_NOT_FOUND && fgets(line, sizeof line, maps);) {
        uint64_t base = candidate_in(line, &is_first);
        status = base == 0 ? status : python_runtime_find_in(out, from, base, error);
    }
    fclose(maps);
    bool is_refused = from->failure == EPERM || from->failure == EACCES || from->failure == ENOSYS;
    return status != STEPSCOPE_OK && is_refused ? explain_refusal(error) : status;
}
