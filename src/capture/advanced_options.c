#include "capture/advanced_options.h"

#include "base/text.h"
#include "wire/json_tree.h"
#include "wire/json_writer.h"
#include "wire/proto_fields.h"
#include "wire/proto_writer.h"

enum { OPTION_ADVANCED = 12, ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { VALUE_STRING = 1, VALUE_BOOL = 2, VALUE_INT = 3 };

stepscope_status advanced_options_set(advanced_options *out, span json, stepscope_error *error)
{
    if (json.size >= sizeof out->json) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "advanced_configuration is over %zu bytes",
                         sizeof out->json - 1);
    }
    json_t *parsed = json.size == 0 ? NULL : json_from_span(json);
    bool is_usable = json.size == 0 || json_is_object(parsed);
    for (void *at = json_object_iter(parsed); at != NULL; at = json_object_iter_next(parsed, at)) {
        const json_t *value = json_object_iter_value(at);
        is_usable &= json_is_string(value) || json_is_boolean(value) || json_is_integer(value);
    }
    text_copy(out->json, sizeof out->json,
              is_usable && json_object_size(parsed) > 0 ? json : SPAN(""));
    json_decref(parsed);
    return is_usable ? STEPSCOPE_OK
                     : error_set(error, STEPSCOPE_BAD_ARGUMENT,
                                 "advanced_configuration must be a JSON object of strings, "
                                 "booleans and whole numbers");
}

static void write_entry(json_writer *json, proto_reader entry)
{
    buffer key = {0};
    span name = proto_find(entry, ENTRY_KEY).bytes;
    buffer_append(&key, name.data, name.size);
    proto_reader in = proto_reader_of(proto_find(entry, ENTRY_VALUE).bytes);
    for (proto_field value; proto_next(&in, &value);) {
        if (value.number == VALUE_STRING) {
            json_write_span(json, buffer_text(&key), value.bytes);
        } else if (value.number == VALUE_BOOL) {
            json_write_bool(json, buffer_text(&key), value.value != 0);
        } else if (value.number == VALUE_INT) {
            json_write_int(json, buffer_text(&key), (int64_t)value.value);
        }
    }
    json->out->failed |= key.failed;
    buffer_release(&key);
}

stepscope_status advanced_options_decode(span options, advanced_options *out,
                                         stepscope_error *error)
{
    buffer text = {0};
    json_writer json = {&text};
    proto_reader in = proto_reader_of(options);
    for (proto_field field; text.size < sizeof out->json && proto_next(&in, &field);) {
        if (field.number == OPTION_ADVANCED && field.type == PROTO_BYTES) {
            if (text.size == 0) {
                json_begin_object(&json, NULL);
            }
            write_entry(&json, proto_enter(&in, &field));
        }
    }
    if (text.size > 0) {
        json_end_object(&json);
    }
    stepscope_status status =
        text.failed ? error_no_memory(error) : advanced_options_set(out, buffer_span(&text), error);
    buffer_release(&text);
    return status;
}

void advanced_options_encode(const advanced_options *given, buffer *options)
{
    json_t *parsed = given->json[0] == '\0' ? NULL : json_from_span(span_of(given->json));
    options->failed |= given->json[0] != '\0' && parsed == NULL;
    for (void *at = json_object_iter(parsed); at != NULL; at = json_object_iter_next(parsed, at)) {
        const json_t *value = json_object_iter_value(at);
        size_t entry = proto_begin(options, OPTION_ADVANCED);
        proto_write_string(options, ENTRY_KEY, span_of(json_object_iter_key(at)));
        size_t choice = proto_begin(options, ENTRY_VALUE);
        if (json_is_string(value)) {
            proto_write_string(options, VALUE_STRING, span_of(json_string_value(value)));
        } else if (json_is_boolean(value)) {
            proto_write_varint(options, VALUE_BOOL, json_is_true(value));
        } else {
            proto_write_varint(options, VALUE_INT, (uint64_t)json_integer_value(value));
        }
        proto_end(options, choice);
        proto_end(options, entry);
    }
    json_decref(parsed);
}
