#include "formats/chrome/args.h"

#include "base/text.h"
#include "wire/json_reader.h"

/* The scratch has room for the whole object, so what points into it stays put. */
static span plain_text(json_value value, buffer *scratch)
{
    if (!value.has_backslash || scratch->failed) {
        return value.raw;
    }
    size_t start = scratch->size;
    (void)json_unescape(scratch, value);
    return (span){scratch->data + start, scratch->size - start};
}

static arg decode_member(json_value key, json_value value, buffer *scratch)
{
    arg member = {.name = plain_text(key, scratch), .type = ARG_JSON, .text = value.raw};
    char first = value.raw.size == 0 ? '"' : value.raw.data[0];
    if (value.is_string) {
        member.type = ARG_TEXT;
        member.text = plain_text(value, scratch);
    } else if (first == '-' || (first >= '0' && first <= '9')) {
        __int128 millionths = 0;
        bool whole = json_to_millionths(value.raw, &millionths) && !span_contains(value.raw, ".") &&
                     millionths % 1000000 == 0;
        __int128 integer = millionths / 1000000;
        if (whole && integer >= INT64_MIN && integer <= UINT64_MAX) {
            member = (arg){member.name, integer > INT64_MAX ? ARG_UINT : ARG_INT,
                           (int64_t)(uint64_t)integer, (double)integer};
        } else if (text_to_double(value.raw, &member.real)) {
            member = (arg){.name = member.name, .type = ARG_REAL, .real = member.real};
        }
    }
    return member;
}

static bool decode_members(json_reader in, arg_list *out)
{
    json_value object;
    if (json_peek(&in) != '{' || !json_read_value(&in, &object) ||
        buffer_room(&out->scratch, object.raw.size) == NULL) {
        return false;
    }
    in.at = object.raw.data + 1;
    for (json_value key, value; !json_take(&in, '}');) {
        if (!json_read_key(&in, &key) || !json_read_value(&in, &value) ||
            in.at > object.raw.data + object.raw.size ||
            (!json_take(&in, ',') && json_peek(&in) != '}')) {
            return false;
        }
        out->failed |= !array_push(out, decode_member(key, value, &out->scratch));
    }
    return true;
}

void chrome_decode_args(span text, arg_list *out)
{
    json_reader in = json_reader_of(text);
    if (!decode_members(in, out)) {
        out->count = out->scratch.size = 0;
        in.lenient = true;
        (void)decode_members(in, out);
    }
}

void chrome_read_args(const host_trace *trace, const process *owner, uint64_t offset, bool of_kind,
                      arg_list *out)
{
    span file = trace->sources.items[owner->source].bytes;
    if (!of_kind) {
        chrome_decode_args((span){file.data + offset, file.size - offset}, out);
    }
}
