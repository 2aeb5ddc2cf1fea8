#include "formats/chrome/sniff.h"

#include "base/text.h"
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

enum { INFLATED_BYTES = 32768 };

/* `text` has room for INFLATED_BYTES. */
static span inflated(span start, char *text)
{
    if (!gzip_has_magic(start)) {
        return start;
    }
    size_t size = 0;
    gzip_reader *in = gzip_reader_new(start);
    if (in != NULL) {
        (void)gzip_read(in, text, INFLATED_BYTES, &size, NULL);
    }
    gzip_reader_free(in);
    return (span){text, size};
}

static bool test_inflated(span start, bool (*test)(span text))
{
    char text[INFLATED_BYTES];
    return test(inflated(start, text));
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

/* What follows the first `key`, or the empty span. */
static span text_after(span text, const char *key)
{
    const char *found = text.size == 0 ? NULL : memmem(text.data, text.size, key, strlen(key));
    return found == NULL
               ? SPAN("")
               : (span){found + strlen(key), (size_t)(text.data + text.size - found) - strlen(key)};
}

static double number_after(span text, const char *key, double fallback)
{
    json_reader in = json_reader_of(text_after(text, key));
    json_value value;
    double number = 0;
    return json_take(&in, ':') && json_read_value(&in, &value) && in.at < in.end &&
                   text_to_double(value.raw, &number) && number >= 0 && number < 0x1p62
               ? number
               : fallback;
}

chrome_origin chrome_sniff_origin(span start)
{
    char room[INFLATED_BYTES];
    span text = inflated(start, room);
    span rest = text_after(text, "\"distributedInfo\"");
    span info = span_take_until(&rest, '}');
    info.size += rest.size > 0;
    double first_us = number_after(text, "\"ts\"", 0);
    double base_us = number_after(text, "\"baseTimeNanoseconds\"", 0) / 1000;
    return (chrome_origin){(int64_t)number_after(info, "\"rank\"", -1),
                           (int64_t)number_after(info, "\"world_size\"", 0),
                           first_us == 0 ? 0 : base_us + first_us};
}
