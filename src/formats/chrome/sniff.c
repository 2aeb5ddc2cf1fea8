#include "formats/chrome/sniff.h"

#include "formats/source_decode.h"
#include "wire/json_reader.h"

/* An XSpace starts with a newline byte and a length, which may be that of "{". */
bool chrome_is_json(span bytes)
{
    json_reader in = json_reader_of(text_without_mark(bytes));
    const char *start = in.at;
    if (!json_take(&in, '{') && !json_take(&in, '[')) {
        return false;
    }
    if (in.at != start + 2 || *start != '\n' || in.at == in.end) {
        return *start == '{' || *start == '[' || strchr(" \t\r\n", *start) != NULL;
    }
    return *in.at != 0x08 && *in.at != 0x12 && *in.at != 0x1a;
}

static bool test_inflated(span start, bool (*test)(span text))
{
    if (!gzip_has_magic(start)) {
        return test(start);
    }
    char text[32768];
    size_t size = 0;
    gzip_reader *in = gzip_reader_new(start);
    if (in != NULL) {
        (void)gzip_read(in, text, sizeof text, &size, NULL);
    }
    gzip_reader_free(in);
    return test((span){text, size});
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

bool chrome_starts_trace(span start)
{
    return test_inflated(start, json_holds_trace);
}

static bool has_converters_mark(span start)
{
    return span_contains((span){start.data, MIN_OF(start.size, 128)}, "\"highres-ticks\"");
}

/* TensorFlow and JAX always compress theirs. */
bool chrome_starts_conversion(span start)
{
    return gzip_has_magic(start) && test_inflated(start, has_converters_mark);
}
