#include "wire/json_reader.h"

#include "base/array.h"
#include "base/text.h"

#include <ctype.h>

/* How far a lenient read looks for the end of a string, and for the key after it. */
enum { MAX_LENIENT_STRING = 1 << 16, MAX_LENIENT_KEY = 64 };

static bool looks_like_end_of_value(json_reader rest, char closer)
{
    if (json_take(&rest, closer)) {
        char next = json_peek(&rest);
        return next == ',' || next == '}' || next == ']' || next == '\0';
    }
    if (!json_take(&rest, ',')) {
        return false;
    }
    json_value key;
    rest.end = rest.at + MIN_OF(rest.end - rest.at, 2 * MAX_LENIENT_KEY);
    return closer == ']' || json_read_key(&rest, &key);
}

static bool read_string_leniently(json_reader *in, char closer, json_value *value)
{
    const char *start = in->at + 1;
    const char *limit = start + MIN_OF(in->end - start, MAX_LENIENT_STRING);
    for (const char *at = start; (at = memchr(at, '"', (size_t)(limit - at))) != NULL; at++) {
        span rest = {at, (size_t)(in->end - at)};
        if (looks_like_end_of_value((json_reader){at + 1, in->end, false}, closer)) {
            span raw = {start, (size_t)(at - start)};
            *value = (json_value){raw, true, memchr(raw.data, '\\', raw.size) != NULL};
            in->at = at + 1;
            return true;
        }
        /* The closing quote is missing, and this would swallow the rest of the event. */
        if (span_starts_with(rest, "\"ph\"") || span_starts_with(rest, "\"ts\"") ||
            span_starts_with(rest, "\"pid\"")) {
            break;
        }
    }
    return false;
}

static bool read_leniently(json_reader *in, char outer_closer, int depth, json_value *value)
{
    char first = json_peek(in);
    if (first == '"') {
        return read_string_leniently(in, outer_closer, value);
    }
    if (first != '{' && first != '[') {
        return json_read_word(in, value);
    }
    const char *start = in->at++;
    char closer = first == '{' ? '}' : ']';
    while (!json_take(in, closer)) {
        if (depth == JSON_MAX_DEPTH || (first == '{' && !json_read_key(in, value)) ||
            !read_leniently(in, closer, depth + 1, value) ||
            (!json_take(in, ',') && json_peek(in) != closer)) {
            return false;
        }
    }
    *value = (json_value){{start, (size_t)(in->at - start)}, false, false};
    return true;
}

bool json_read_unusual_value(json_reader *in, json_value *value)
{
    if (in->lenient) {
        return read_leniently(in, '}', 0, value);
    }
    const char *after = json_skip_nested(in->at, in->end);
    if (after == NULL) {
        return false;
    }
    *value = (json_value){{in->at, (size_t)(after - in->at)}, false, false};
    in->at = after;
    return true;
}

/* The number in "\uXXXX" at `at`, or -1. */
static long code_unit_at(span text, size_t at)
{
    if (text.size - at < 6 || text.data[at] != '\\' || text.data[at + 1] != 'u') {
        return -1;
    }
    long code = 0;
    for (size_t i = at + 2; i < at + 6; i++) {
        int digit = tolower((unsigned char)text.data[i]);
        if (!isxdigit(digit)) {
            return -1;
        }
        code = code * 16 + (isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return code;
}

void json_append_code_point(buffer *out, uint32_t code)
{
    code = code >= 0xd800 && code < 0xe000 ? 0xfffd : code;
    int extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    buffer_append_char(out, (char)("\x00\xc0\xe0\xf0"[extra] | code >> (6 * extra)));
    while (extra-- > 0) {
        buffer_append_char(out, (char)(0x80 | (code >> (6 * extra) & 0x3f)));
    }
}

/* Returns how many bytes the escape at `at` takes, or 0 if it is none. `out` may be NULL. */
static size_t read_escape(span text, size_t at, buffer *out)
{
    static const char LETTERS[] = "\"\\/bfnrt";
    long code = code_unit_at(text, at);
    size_t size = 6;
    if (code < 0) {
        const char *letter = at + 1 < text.size && text.data[at + 1] != '\0'
                                 ? strchr(LETTERS, text.data[at + 1])
                                 : NULL;
        if (letter == NULL) {
            return 0;
        }
        code = (unsigned char)"\"\\/\b\f\n\r\t"[letter - LETTERS];
        size = 2;
    }
    long low = code >= 0xd800 && code < 0xdc00 ? code_unit_at(text, at + 6) : -1;
    if (low >= 0xdc00 && low < 0xe000) {
        code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
        size = 12;
    }
    if (out != NULL) {
        json_append_code_point(out, (uint32_t)code);
    }
    return size;
}

/* "C:\new\train.py" and "torch\nn\functional.py(9): relu" happen to hold only valid escapes. */
static bool is_typed_path(span raw)
{
    bool has_drive = raw.size > 3 && isalpha((unsigned char)raw.data[0]) && raw.data[1] == ':' &&
                     raw.data[2] == '\\';
    const char *file_end = memmem(raw.data, raw.size, ".py(", 4);
    span path = {raw.data, has_drive          ? raw.size
                           : file_end == NULL ? 0
                                              : (size_t)(file_end - raw.data)};
    return !span_contains(raw, "\\\\") &&
           (span_contains(path, "\\b") || span_contains(path, "\\f") ||
            span_contains(path, "\\n") || span_contains(path, "\\r") || span_contains(path, "\\t"));
}

bool json_unescape(buffer *out, json_value value)
{
    span raw = value.raw;
    size_t mark = out->size;
    bool escaped = value.has_backslash && !is_typed_path(raw);
    for (size_t at = 0; escaped && at < raw.size;) {
        size_t size = 1;
        if (raw.data[at] == '\\') {
            size = read_escape(raw, at, out);
        } else {
            buffer_append_char(out, raw.data[at]);
        }
        escaped = size > 0;
        at += size;
    }
    if (!escaped) {
        out->size = mark;
        buffer_append(out, raw.data, raw.size);
    }
    return escaped || !value.has_backslash;
}

static inline bool is_digit(char byte)
{
    return (unsigned)(byte - '0') < 10;
}

/* The slow way, for exponents and long numbers: move the point, then read the digits. */
static bool scale_digits(span text, __int128 *out)
{
    span rest = text;
    span digits = span_take_until(&rest, span_contains(text, "E") ? 'E' : 'e');
    int64_t exponent = 0;
    if (digits.size < text.size) {
        size_t plus = span_starts_with(rest, "+");
        if (!text_to_int((span){rest.data + plus, rest.size - plus}, &exponent) ||
            exponent < -1000 || exponent > 1000) {
            return false;
        }
    }
    span fraction = digits;
    span whole = span_take_until(&fraction, '.');
    int64_t count = (int64_t)(whole.size + fraction.size);
    int64_t kept = (int64_t)whole.size + exponent + 6;
    *out = 0;
    for (int64_t i = 0; i < MAX_OF(count, kept); i++) {
        char digit = i >= count                ? '0'
                     : i < (int64_t)whole.size ? whole.data[i]
                                               : fraction.data[i - (int64_t)whole.size];
        if (!is_digit(digit) || *out > (__int128)1 << 100) {
            return false;
        }
        *out = i < kept ? *out * 10 + (digit - '0') : *out + (i == kept && digit >= '5');
    }
    return count > 0;
}

/* Adds up neighbouring digits, then pairs, then fours. */
static inline bool read_eight_digits(const char *at, uint64_t *out)
{
    uint64_t digits = json_load_word(at) ^ JSON_EACH_BYTE('0');
    uint64_t pairs = (digits * 10 + (digits >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    uint64_t fours = (pairs * 100 + (pairs >> 16)) & UINT64_C(0x0000ffff0000ffff);
    *out = (fours * 10000 + (fours >> 32)) & UINT32_MAX;
    return ((digits | (digits + JSON_EACH_BYTE(6))) & JSON_EACH_BYTE(0xf0)) == 0;
}

bool json_to_millionths(span text, __int128 *out)
{
    static const uint32_t SCALES[] = {1000000, 100000, 10000, 1000, 100, 10, 1};
    bool negative = text.size > 0 && text.data[0] == '-';
    const char *start = text.data + negative;
    const char *end = text.data + text.size;
    const char *at = start;
    uint64_t whole = 0;
    for (uint64_t eight = 0; end - at >= 8 && read_eight_digits(at, &eight); at += 8) {
        whole = whole * 100000000 + eight;
    }
    for (; at < end && is_digit(*at); at++) {
        whole = whole * 10 + (uint64_t)(*at - '0');
    }
    bool plain = at > start && at - start <= 18;
    uint32_t fraction = 0;
    size_t places = 0;
    if (at < end && *at == '.') {
        for (at++; at < end && places < 6 && is_digit(*at); at++, places++) {
            fraction = fraction * 10 + (uint32_t)(*at - '0');
        }
    }
    *out = (__int128)whole * SCALES[0] + fraction * SCALES[places];
    if ((!plain || at < end) && !scale_digits((span){start, (size_t)(end - start)}, out)) {
        return false;
    }
    *out = negative ? -*out : *out;
    return true;
}

static bool is_valid_string(span raw)
{
    for (size_t at = 0, size; at < raw.size; at += size) {
        size = raw.data[at] == '\\' ? read_escape(raw, at, NULL)
                                    : text_utf8_length((span){raw.data + at, raw.size - at});
        if (size == 0 || (unsigned char)raw.data[at] < ' ') {
            return false;
        }
    }
    return true;
}

static size_t count_digits(span text, size_t at)
{
    size_t end = at;
    while (end < text.size && is_digit(text.data[end])) {
        end++;
    }
    return end - at;
}

static bool is_valid_word(span word)
{
    size_t at = word.data[0] == '-';
    size_t digits = count_digits(word, at);
    if (digits == 0 || (digits > 1 && word.data[at] == '0')) {
        return span_is(word, "true") || span_is(word, "false") || span_is(word, "null");
    }
    at += digits;
    if (at < word.size && word.data[at] == '.') {
        digits = count_digits(word, ++at);
        at += digits;
    }
    if (digits > 0 && at + 1 < word.size && tolower((unsigned char)word.data[at]) == 'e') {
        at += word.data[at + 1] == '+' || word.data[at + 1] == '-' ? 2 : 1;
        digits = count_digits(word, at);
        at += digits;
    }
    return digits > 0 && at == word.size;
}

static bool read_strictly(json_reader *in, int depth)
{
    char first = json_peek(in);
    json_value value;
    if (first != '{' && first != '[') {
        return json_read_value(in, &value) &&
               (value.is_string ? is_valid_string(value.raw) : is_valid_word(value.raw));
    }
    in->at++;
    char closer = first == '{' ? '}' : ']';
    if (json_take(in, closer)) {
        return true;
    }
    do {
        if (depth == JSON_MAX_DEPTH ||
            (first == '{' && !(json_read_key(in, &value) && is_valid_string(value.raw))) ||
            !read_strictly(in, depth + 1)) {
            return false;
        }
    } while (json_take(in, ','));
    return json_take(in, closer);
}

bool json_is_valid(span text)
{
    /* The cursor takes any control byte for white space. */
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        if ((unsigned char)byte < ' ' && byte != '\n' && byte != '\r' && byte != '\t') {
            return false;
        }
    }
    json_reader in = json_reader_of(text);
    return read_strictly(&in, 0) && json_peek(&in) == '\0' && in.at == in.end;
}
