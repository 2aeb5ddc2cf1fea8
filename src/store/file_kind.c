#include "store/file_kind.h"

#include "base/array.h"
#include "wire/gzip.h"

#include <ctype.h>

static const struct known_suffix {
    const char *suffix;
    file_kind kind;
    const char *tool;
    bool needs_sniffing;
} SUFFIXES[] = {
    {"xplane.pb", KIND_XSPACE, ""},
    {".pt.trace.json", KIND_PYTORCH_TRACE, ""},
    {".pt.trace.json.gz", KIND_PYTORCH_TRACE, ""},
    {".trace.json", KIND_CHROME_TRACE, ""},
    {"trace.json.gz", KIND_CHROME_TRACE, ""},
    {".json", KIND_CHROME_TRACE, "", true},
    {".json.gz", KIND_CHROME_TRACE, "", true},
    {"trace", KIND_BINARY_TRACE, "", true},
    {"op_profile.json", KIND_TOOL_JSON, "op_profile"},
    {"memory_viewer.json", KIND_TOOL_JSON, "memory_viewer"},
    {"pod_viewer.json", KIND_TOOL_JSON, "pod_viewer"},
    {"google_chart_demo.json", KIND_TOOL_JSON, "google_chart_demo"},
    {"input_pipeline.json", KIND_TOOL_JSON, "input_pipeline"},
    {"overview_page.json", KIND_TOOL_JSON, "overview_page"},
    {"memory_profile.json.gz", KIND_TOOL_JSON, "memory_profile"},
    {"tf_data_bottleneck_analysis.json", KIND_TOOL_JSON, "tf_data_bottleneck_analysis"},
    {"input_pipeline.pb", KIND_TOOL_PROTO, "input_pipeline"},
    {"overview_page.pb", KIND_TOOL_PROTO, "overview_page"},
    {"tensorflow_stats.pb", KIND_TOOL_PROTO, "tensorflow_stats"},
    {"kernel_stats.pb", KIND_TOOL_PROTO, "kernel_stats"},
    {"hlo_proto.pb", KIND_HLO_MODULE, ""},
    {".stacks.txt", KIND_STACKS, ""},
};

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
    if (span_is(name, "capture.json")) {
        return (file_name_facts){KIND_MANIFEST, "", SPAN("")};
    }
    const struct known_suffix *best = NULL;
    for (size_t i = 0; i < ARRAY_COUNT(SUFFIXES); i++) {
        if (span_ends_with(name, SUFFIXES[i].suffix) &&
            (best == NULL || strlen(SUFFIXES[i].suffix) > strlen(best->suffix))) {
            best = &SUFFIXES[i];
        }
    }
    if (best == NULL) {
        const char *dot = memrchr(name.data, '.', name.size);
        span stem = {name.data, dot == NULL ? name.size : (size_t)(dot - name.data)};
        return (file_name_facts){KIND_UNKNOWN, "", stem};
    }
    span host = {name.data, name.size - strlen(best->suffix)};
    if (span_ends_with(host, ".")) {
        host.size--;
    }
    if (best->kind == KIND_PYTORCH_TRACE) {
        host = without_timestamp(host);
    }
    return (file_name_facts){best->kind, best->tool, host, best->needs_sniffing};
}

static bool json_holds_trace(span start)
{
    /* PyTorch's list of devices and ranks can push the events far back. */
    return span_contains(start, "\"traceEvents\"") ||
           (span_contains(start, "\"schemaVersion\"") &&
            (span_contains(start, "\"deviceProperties\"") ||
             span_contains(start, "\"distributedInfo\""))) ||
           (span_contains(start, "\"ph\"") &&
            (span_contains(start, "\"ts\"") || span_contains(start, "\"pid\"")));
}

static bool gzip_holds_trace(span start)
{
    char text[32768];
    size_t size = 0;
    gzip_reader *in = gzip_reader_new(start);
    if (in != NULL) {
        (void)gzip_read(in, text, sizeof text, &size, NULL);
    }
    gzip_reader_free(in);
    return json_holds_trace((span){text, size});
}

/* The Trace message starts with a device (field 1) or an event (field 4), and each of those with
 * a field of its own, which tells it from text that starts with a newline or a quote. */
static bool starts_binary_trace(span start)
{
    size_t at = 1;
    while (at < start.size && (start.data[at] & 0x80) != 0) {
        at++;
    }
    span first_tags = SPAN("\x08\x10\x12\x1a\x48\x50");
    return at + 1 < start.size && (start.data[0] == 0x0a || start.data[0] == 0x22) &&
           memchr(first_tags.data, start.data[at + 1], first_tags.size) != NULL;
}

bool file_kind_fits(file_kind kind, span start)
{
    if (kind == KIND_BINARY_TRACE) {
        return starts_binary_trace(start);
    }
    return gzip_has_magic(start) ? gzip_holds_trace(start) : json_holds_trace(start);
}
