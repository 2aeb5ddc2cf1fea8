#include "formats/chrome/args.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>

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

bool chrome_take_decimal_comma(json_reader *in, json_value *value, char room[CHROME_NUMBER_BYTES])
{
    int64_t whole = 0;
    if (in->end - in->at < 2 || in->at[0] != ',' || !isdigit((unsigned char)in->at[1]) ||
        value->is_string || !text_to_int(value->raw, &whole)) {
        return false;
    }
    json_value fraction;
    in->at++;
    (void)json_read_word(in, &fraction);
    snprintf(room, CHROME_NUMBER_BYTES, "%.*s.%.*s", SPAN_PRINT(value->raw),
             SPAN_PRINT(fraction.raw));
    value->raw = span_of(room);
    return true;
}

static bool decode_members(json_reader in, arg_list *out, bool *had_comma)
{
    json_value object;
    if (json_peek(&in) != '{' || !json_read_value(&in, &object) ||
        buffer_room(&out->scratch, object.raw.size) == NULL) {
        return false;
    }
    in.at = object.raw.data + 1;
    for (json_value key, value; !json_take(&in, '}');) {
        if (!json_read_key(&in, &key) || !json_read_value(&in, &value)) {
            return false;
        }
        char number[CHROME_NUMBER_BYTES];
        const char *start = value.raw.data;
        bool has_comma = chrome_take_decimal_comma(&in, &value, number);
        arg member = decode_member(key, value, &out->scratch);
        if (has_comma && member.type == ARG_JSON) {
            member.text = (span){start, (size_t)(in.at - start)};
        }
        *had_comma |= has_comma;
        if (in.at > object.raw.data + object.raw.size ||
            (!json_take(&in, ',') && json_peek(&in) != '}')) {
            return false;
        }
        out->failed |= !array_push(out, member);
    }
    return true;
}

bool chrome_decode_args(span text, arg_list *out)
{
    json_reader in = json_reader_of(text);
    bool had_comma = false;
    if (!decode_members(in, out, &had_comma)) {
        out->count = out->scratch.size = 0;
        in.lenient = true;
        (void)decode_members(in, out, &had_comma);
    }
    return had_comma;
}

void chrome_read_args(const host_trace *trace, const process *owner, uint64_t offset, bool of_kind,
                      arg_list *out)
{
    span file = trace->sources.items[owner->source].bytes;
    if (!of_kind) {
        (void)chrome_decode_args((span){file.data + offset, file.size - offset}, out);
    }
}
