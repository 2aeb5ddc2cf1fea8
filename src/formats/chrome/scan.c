#include "formats/chrome/scan.h"

#include "formats/chrome/args.h"

enum { RECENT_NAMES = 1024 };

static inline bool key_is(span key, const char *name, size_t size)
{
    return key.size == size && memcmp(key.data, name, size) == 0;
}

#define KEY_IS(key, literal) key_is(key, literal, sizeof(literal) - 1)

/* The id in {"local": "0x1"} or {"global": "0x1"}. */
static span inner_id(span object)
{
    json_reader in = json_reader_of(object);
    json_value value;
    bool found = json_take(&in, '{') && json_read_key(&in, &value) && json_read_value(&in, &value);
    return found ? value.raw : object;
}

static inline void set_member(chrome_event *event, span key, const json_value *value)
{
    __int128 duration_ps = 0;
    if (KEY_IS(key, "ph")) {
        event->phase =
            value->raw.size == 1 && value->raw.data[0] > CHROME_BROKEN ? value->raw.data[0] : '?';
    } else if (KEY_IS(key, "cat")) {
        event->category = *value;
    } else if (KEY_IS(key, "name")) {
        event->name = *value;
    } else if (KEY_IS(key, "pid")) {
        event->pid = value->raw;
    } else if (KEY_IS(key, "tid")) {
        event->tid = value->raw;
    } else if (KEY_IS(key, "ts")) {
        event->has_time = json_to_millionths(value->raw, &event->time_ps);
    } else if (KEY_IS(key, "dur")) {
        bool usable = json_to_millionths(value->raw, &duration_ps) && duration_ps >= 0 &&
                      duration_ps < TIME_LIMIT_PS;
        event->duration_ps = usable ? (int64_t)duration_ps : -1;
    } else if (KEY_IS(key, "args")) {
        event->args = !value->is_string && value->raw.data[0] == '{' ? value->raw : SPAN("");
    } else if (KEY_IS(key, "id")) {
        event->id = value->raw;
    } else if (KEY_IS(key, "id2")) {
        event->id = inner_id(value->raw);
    }
}

__attribute__((flatten)) static inline bool read_members(json_reader *in, chrome_event *event)
{
    *event = (chrome_event){.at = in->at, .duration_ps = -1, .was_repaired = in->lenient};
    if (!json_take(in, '{')) {
        return false;
    }
    for (json_value key, value; !json_take(in, '}');) {
        if (!json_read_key(in, &key) || !json_read_value(in, &value) ||
            (!json_take(in, ',') && json_peek(in) != '}')) {
            return false;
        }
        set_member(event, key.raw, &value);
    }
    /* A name that ends in an unescaped quote and a brace looks like the end of the event. */
    char next = json_peek(in);
    return next == ',' || next == ']' || next == '{' || next == '\0';
}

static bool read_event(json_reader *in, chrome_event *event)
{
    json_reader own = *in;
    bool read = read_members(&own, event);
    in->at = own.at;
    return read;
}

static uint64_t packed(span id)
{
    uint64_t word = id.size < sizeof word ? id.size + 1 : 0;
    for (size_t i = 0; i < id.size && word != 0; i++) {
        word = word << 8 | (unsigned char)id.data[i];
    }
    return word;
}

/* Compares while the text is still in this processor's cache, which spares whoever adds the
 * events from reading it again. `recent` holds one more than an event's index, by hash. */
static void find_likeness(chrome_piece *piece, uint32_t *recent)
{
    chrome_event *event = &piece->events.items[piece->events.count];
    uint32_t *slot =
        &recent[(name_hash(event->name.raw) + event->category.raw.size) % RECENT_NAMES];
    const chrome_event *other = *slot == 0 ? NULL : &piece->events.items[*slot - 1];
    if (other != NULL && span_equal(other->name.raw, event->name.raw) &&
        span_equal(other->category.raw, event->category.raw)) {
        event->twin_distance = (uint32_t)(event - other);
    } else {
        *slot = (uint32_t)piece->events.count + 1;
    }
    event->packed_pid = packed(event->pid);
    event->packed_tid = packed(event->tid);
}

static bool is_event_key(span key)
{
    return KEY_IS(key, "ph") || KEY_IS(key, "name") || KEY_IS(key, "cat") || KEY_IS(key, "pid") ||
           KEY_IS(key, "tid") || KEY_IS(key, "ts") || KEY_IS(key, "dur") || KEY_IS(key, "args") ||
           KEY_IS(key, "id") || KEY_IS(key, "bp");
}

const char *chrome_find_event(const char *origin, const char *at, const char *limit,
                              const char *end)
{
    for (; at < limit && (at = memchr(at, '{', (size_t)(limit - at))) != NULL; at++) {
        const char *before = at - 1;
        while (before > origin && (unsigned char)*before <= ' ') {
            before--;
        }
        json_reader in = {at + 1, at + MIN_OF(end - at, 256), false};
        json_value key;
        if ((*before == ',' || *before == '}') && json_read_key(&in, &key) &&
            is_event_key(key.raw)) {
            return at;
        }
    }
    return NULL;
}

/* Apart from read_members(), which every event goes through. */
static bool read_with_decimal_commas(json_reader *in, chrome_event *event)
{
    *event = (chrome_event){.at = in->at, .duration_ps = -1};
    if (!json_take(in, '{')) {
        return false;
    }
    for (json_value key, value; !json_take(in, '}');) {
        char number[CHROME_NUMBER_BYTES];
        if (!json_read_key(in, &key) || !json_read_value(in, &value)) {
            return false;
        }
        if (KEY_IS(key.raw, "ts") || KEY_IS(key.raw, "dur")) {
            event->had_decimal_comma |= chrome_take_decimal_comma(in, &value, number);
        }
        if (!json_take(in, ',') && json_peek(in) != '}') {
            return false;
        }
        set_member(event, key.raw, &value);
    }
    return event->had_decimal_comma;
}

/* Reads the event again, leniently, or else passes over it. False if no event follows. */
static bool recover(json_reader *in, chrome_event *event)
{
    const char *start = event->at;
    *in = (json_reader){start, in->end, false};
    if (read_with_decimal_commas(in, event)) {
        return true;
    }
    *in = (json_reader){start, in->end, true};
    bool repaired = read_event(in, event);
    in->lenient = false;
    if (repaired) {
        return true;
    }
    *event = (chrome_event){.at = start, .phase = CHROME_BROKEN};
    in->at = chrome_find_event(start, start + 1, in->end, in->end);
    return in->at != NULL;
}

/* Where the event array closes, if the text goes on to do that after a broken last event. */
static const char *find_last_bracket(const char *at, const char *end)
{
    const char *bracket = memrchr(at, ']', (size_t)(end - at));
    const char *before = bracket;
    while (before != NULL && before > at && (unsigned char)before[-1] <= ' ') {
        before--;
    }
    return before != NULL && before > at && before[-1] == '}' ? bracket : NULL;
}

static chrome_stop scan_events(chrome_piece *piece, json_reader *in)
{
    uint32_t recent[RECENT_NAMES] = {0};
    for (;;) {
        while (json_take(in, ',')) {
        }
        if (in->at == in->end) {
            return STOP_AT_END;
        }
        if (*in->at == ']') {
            in->at++;
            return STOP_AT_BRACKET;
        }
        if (in->at >= piece->limit) {
            return STOP_AT_LIMIT;
        }
        if (!column_reserve(&piece->events, piece->events.count + 1)) {
            return STOP_NO_MEMORY;
        }
        chrome_event *event = &piece->events.items[piece->events.count];
        bool is_valid = read_event(in, event);
        piece->met_fault |= !is_valid;
        if (!is_valid && !recover(in, event)) {
            in->at = find_last_bracket(event->at, in->end);
            if (in->at == NULL) {
                in->at = event->at;
                return STOP_IN_EVENT;
            }
        }
        find_likeness(piece, recent);
        piece->events.count++;
    }
}

void chrome_scan(chrome_piece *piece)
{
    /* A copy, because neighbouring pieces share a cache line. */
    chrome_piece own = *piece;
    json_reader in = {own.start, own.end, false};
    own.events.count = 0;
    own.met_fault = false;
    own.stop = scan_events(&own, &in);
    own.reached = in.at;
    *piece = own;
}
