#include "store/file_kind.h"
#include "formats/reader.h"

#include <ctype.h>

/* PyTorch puts the time after the worker's name. An IP address ends in fewer digits. */
static span without_timestamp(span host)
{
    enum { MIN_DIGITS = 10 };
    size_t end = host.size;
    while (end > 0 && isdigit((unsigned char)host.data[end - 1])) {
        end--;
    }
    bool has_time = host.size - end >= MIN_DIGITS && end > 0 && host.data[end - 1] == '.';
    return has_time ? (span){host.data, end - 1} : host;
}

file_name_facts file_kind_of_name(span name)
{
    const format_suffix *best = NULL;
    file_kind kind = KIND_UNKNOWN;
    for (size_t row = 0; row < FORMAT_COUNT; row++) {
        if (FORMATS[row].whole_name != NULL && span_is(name, FORMATS[row].whole_name)) {
            return (file_name_facts){(file_kind)row, "", SPAN("")};
        }
        for (size_t i = 0; i < FORMAT_MAX_SUFFIXES && FORMATS[row].suffixes[i].text != NULL; i++) {
            const format_suffix *suffix = &FORMATS[row].suffixes[i];
            if (span_ends_with(name, suffix->text) &&
                (best == NULL || strlen(suffix->text) > strlen(best->text))) {
                best = suffix;
                kind = (file_kind)row;
            }
        }
    }
    if (best == NULL) {
        const char *dot = memrchr(name.data, '.', name.size);
        span stem = {name.data, dot == NULL ? name.size : (size_t)(dot - name.data)};
        return (file_name_facts){KIND_UNKNOWN, "", stem};
    }
    span host = {name.data, name.size - strlen(best->text)};
    if (span_ends_with(host, ".")) {
        host.size--;
    }
    if (FORMATS[kind].has_time_in_name) {
        host = without_timestamp(host);
    }
    return (file_name_facts){kind, span_of(best->tool).data, host, best->needs_sniffing};
}

bool file_kind_fits(file_kind kind, span start)
{
    const format_reader *reader = FORMATS[kind].reader;
    return reader != NULL && reader->sniffs != NULL && reader->sniffs(start);
}
