#include "cluster/variables.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

const char *variables_text(const variables *from, const char *name)
{
    size_t size = strlen(name);
    for (const char *const *entry = from->entries; entry != NULL && *entry != NULL; entry++) {
        if (strncmp(*entry, name, size) == 0 && (*entry)[size] == '=') {
            const char *value = *entry + size + 1;
            return value[0] == '\0' ? NULL : value;
        }
    }
    return NULL;
}

int variables_int(variables *from, const char *name, int min, int max, int fallback)
{
    const char *text = variables_text(from, name);
    int64_t value = 0;
    if (text == NULL) {
        return fallback;
    }
    if (!text_to_int(span_of(text), &value) || value < min || value > max) {
        variables_problem(from, "%s is '%.40s', not a number from %d to %d", name, text, min, max);
        return fallback;
    }
    return (int)value;
}

bool variables_address(variables *from, const char *name, net_address *out)
{
    const char *text = variables_text(from, name);
    net_address address;
    stepscope_error error;
    if (text == NULL) {
        return false;
    }
    if (address_parse(span_of(text), &address, &error) != STEPSCOPE_OK) {
        variables_problem(from, "%s: %s", name, error.message);
        return false;
    }
    *out = address;
    return true;
}

void variables_problem(variables *from, const char *format, ...)
{
    char text[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    buffer_list_add(from->problems, "; ", SPAN(""));
    text_append_printable(from->problems, span_of(text));
}

uint64_t variables_hash(const variables *from, const char *name, uint64_t seed)
{
    return text_stable_hash(text_stable_hash(seed, span_of(variables_text(from, name))),
                            SPAN("\n"));
}
