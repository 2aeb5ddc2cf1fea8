#include "formats/chrome/reader.h"

#include "base/parallel.h"
#include "base/text.h"
#include "formats/chrome/args.h"
#include "formats/chrome/events.h"
#include "formats/chrome/sniff.h"
#include "formats/hlo/reader.h"
#include "formats/source_decode.h"

#include <inttypes.h>
#include <stdio.h>

enum { PIECE_BYTES = 1 << 19, PIECES_PER_ROUND = 16 };

typedef struct piece_round {
    chrome_piece pieces[PIECES_PER_ROUND];
    size_t count;
} piece_round;

typedef struct chrome_reader {
    chrome_events events;
    inflation *rest;
    bool text_is_whole;
    piece_round rounds[2];
    piece_round *scanning;
    piece_round *adding;
    int64_t base_unix_ns;
    size_t devices_offset; /* Of PyTorch's "deviceProperties". */
    size_t devices_size;
    bool has_event_array;
} chrome_reader;

/* Lets `change` lengthen the text, which may move it. */
static void extend_text(chrome_reader *reader, json_reader *in, void (*change)(inflation *))
{
    size_t offset = (size_t)(in->at - reader->events.text.data);
    change(reader->rest);
    span text = reader->events.text = builder_source(reader->events.builder)->bytes;
    *in = (json_reader){text.data + offset, text.data + text.size, false};
    reader->text_is_whole = inflation_has_ended(reader->rest);
}

static void plan_round(piece_round *round, const char *start, const char *end)
{
    for (round->count = 0; start != NULL && round->count < PIECES_PER_ROUND;) {
        chrome_piece *piece = &round->pieces[round->count++];
        const char *middle = start + MIN_OF(end - start, PIECE_BYTES);
        const char *next =
            chrome_find_event(start, middle, middle + MIN_OF(end - middle, PIECE_BYTES), end);
        piece->start = start;
        piece->limit = next == NULL ? middle : next;
        piece->end = end;
        start = next;
    }
}

static void add_round(chrome_reader *reader, piece_round *round)
{
    host_builder *builder = reader->events.builder;
    for (size_t i = 0; i < round->count; i++) {
        const chrome_piece *piece = &round->pieces[i];
        chrome_events_choose_origin(&reader->events, piece->events.items, piece->events.count);
        for (size_t j = 0; j < piece->events.count && !builder->failed; j++) {
            chrome_events_add(&reader->events, &piece->events.items[j]);
        }
        load_progress_add(builder->progress, (uint64_t)(piece->reached - piece->start));
    }
    if (round->count > 0) {
        const char *start = round->pieces[0].start;
        span done = {start, (size_t)(round->pieces[round->count - 1].reached - start)};
        source_rest(builder_source(builder), done);
    }
    round->count = 0;
}

enum { TASK_INFLATE, TASK_ADD, TASK_FIRST_SCAN };

static void run_task(void *context, size_t index)
{
    chrome_reader *reader = context;
    if (index == TASK_INFLATE) {
        inflation_advance(reader->rest);
    } else if (index == TASK_ADD) {
        add_round(reader, reader->adding);
    } else {
        chrome_scan(&reader->scanning->pieces[index - TASK_FIRST_SCAN]);
    }
}

/* Drops the pieces from the first wrong guess on, and those that more text might change. */
static void confirm_round(piece_round *round, bool text_is_whole)
{
    size_t good = 0;
    for (const chrome_piece *piece = round->pieces; good < round->count; good++, piece++) {
        bool follows =
            good == 0 || (piece[-1].stop == STOP_AT_LIMIT && piece[-1].reached == piece->start);
        if (!follows || !(text_is_whole || (piece->stop == STOP_AT_LIMIT && !piece->met_fault))) {
            break;
        }
    }
    round->count = good;
}

/* From just after the "[". */
static chrome_stop read_event_array(chrome_reader *reader, json_reader *in)
{
    chrome_stop stop = STOP_AT_LIMIT;
    reader->has_event_array = true;
    for (size_t i = 0; stop == STOP_AT_LIMIT && !reader->events.builder->failed; i++) {
        piece_round *round = reader->scanning = &reader->rounds[i % 2];
        reader->adding = &reader->rounds[1 - i % 2];
        plan_round(round, in->at, in->end);
        parallel_for(TASK_FIRST_SCAN + round->count, run_task, reader);
        confirm_round(round, reader->text_is_whole);
        if (round->count == 0) {
            extend_text(reader, in, inflation_complete);
            continue;
        }
        in->at = round->pieces[round->count - 1].reached;
        stop = round->pieces[round->count - 1].stop;
        /* Its events point into the text. */
        if (stop != STOP_AT_LIMIT || !inflation_has_room(reader->rest)) {
            add_round(reader, round);
        }
        extend_text(reader, in, inflation_prepare);
    }
    reader->events.builder->failed |= stop == STOP_NO_MEMORY;
    return stop;
}

static void add_facts(chrome_reader *reader, uint32_t owner, const arg_list *members)
{
    for (size_t i = 0; i < members->count; i++) {
        const arg *member = &members->items[i];
        char number[32];
        snprintf(number, sizeof number, "%.17g", member->real);
        if (member->type != ARG_JSON) {
            host_add_fact(reader->events.builder, owner, member->name,
                          member->type == ARG_TEXT ? member->text : span_of(number));
        }
    }
}

static const arg_list *members_of(chrome_reader *reader, span object)
{
    arg_list *members = &reader->events.args;
    members->count = members->scratch.size = 0;
    (void)chrome_decode_args(object, members);
    reader->events.builder->failed |= members->failed || members->scratch.failed;
    return members;
}

static void add_device_facts(chrome_reader *reader, size_t first_process)
{
    const host_trace *trace = reader->events.builder->trace;
    json_reader in = json_reader_of(
        (span){reader->events.text.data + reader->devices_offset, reader->devices_size});
    for (json_value device;
         (json_take(&in, '[') || json_take(&in, ',')) && json_read_value(&in, &device);) {
        const arg_list *members = members_of(reader, device.raw);
        for (size_t i = first_process; i < trace->processes.count; i++) {
            const process *owner = &trace->processes.items[i];
            if (owner->device != 0 && owner->id == args_int(members, "id", -1)) {
                add_facts(reader, (uint32_t)i, members);
            }
        }
    }
}

static void read_member(chrome_reader *reader, span key, json_value value)
{
    if (span_is(key, "baseTimeNanoseconds")) {
        (void)text_to_int(value.raw, &reader->base_unix_ns);
    } else if (span_is(key, "distributedInfo")) {
        add_facts(reader, NO_INDEX, members_of(reader, value.raw));
    } else if (span_is(key, "deviceProperties")) {
        reader->devices_offset = (size_t)(value.raw.data - reader->events.text.data);
        reader->devices_size = value.raw.size;
    } else if (span_is(key, "host_name")) {
        host_add_fact(reader->events.builder, NO_INDEX, SPAN("hostname"), value.raw);
    } else if ((span_ends_with(key, "_version") || span_is(key, FACT_OPS_END)) &&
               value.raw.size < 64) {
        host_add_fact(reader->events.builder, NO_INDEX, key, value.raw);
    }
}

static bool read_value_somehow(json_reader *in, json_value *value)
{
    json_reader again = {in->at, in->end, true};
    bool read = json_read_value(in, value) && (json_peek(in) == ',' || json_peek(in) == '}');
    if (!read) {
        read = json_read_value(&again, value);
        in->at = again.at;
    }
    return read;
}

/* A fault before the events must not hide them. */
static bool seek_event_array(chrome_reader *reader, json_reader *in, const char *from)
{
    static const char KEY[] = "\"traceEvents\"";
    const char *found = reader->has_event_array || from == in->end
                            ? NULL
                            : memmem(from + 1, (size_t)(in->end - from - 1), KEY, sizeof KEY - 1);
    if (found != NULL) {
        host_warn(reader->events.builder, "byte %zu: the text before the events is not valid JSON",
                  (size_t)(from - reader->events.text.data));
    }
    in->at = found == NULL ? from : found;
    return found != NULL;
}

/* Whether the next member reads the same, whatever text is yet to come. */
static bool sound_member_follows(json_reader in)
{
    json_value key;
    json_value value;
    return json_read_key(&in, &key) &&
           ((span_is(key.raw, "traceEvents") && json_peek(&in) == '[') ||
            (json_read_value(&in, &value) && json_peek(&in) == ','));
}

static bool object_ends(chrome_reader *reader, json_reader *in)
{
    if (!reader->text_is_whole && !sound_member_follows(*in)) {
        extend_text(reader, in, inflation_complete);
    }
    return json_take(in, '}');
}

/* From just after the "{". */
static chrome_stop read_object(chrome_reader *reader, json_reader *in)
{
    while (!object_ends(reader, in)) {
        const char *start = in->at;
        json_value key;
        json_value value;
        bool has_key = json_read_key(in, &key);
        if (has_key && span_is(key.raw, "traceEvents") && json_take(in, '[')) {
            chrome_stop stop = read_event_array(reader, in);
            if (stop != STOP_AT_BRACKET) {
                return STOP_IN_EVENT;
            }
        } else if (has_key && read_value_somehow(in, &value)) {
            read_member(reader, key.raw, value);
        } else if (!seek_event_array(reader, in, start)) {
            return STOP_AT_END;
        }
        (void)json_take(in, ',');
    }
    return STOP_AT_BRACKET;
}

static stepscope_status read_text(chrome_reader *reader, stepscope_error *error)
{
    host_builder *builder = reader->events.builder;
    json_reader in = json_reader_of(text_without_mark(reader->events.text));
    bool is_bare = json_take(&in, '[');
    in.at += !is_bare;
    chrome_stop stop = is_bare ? read_event_array(reader, &in) : read_object(reader, &in);
    size_t offset = (size_t)(in.at - reader->events.text.data);
    uint64_t count = reader->events.read_count;
    if (!reader->has_event_array) {
        return error_set(error, STEPSCOPE_BAD_DATA, "byte %zu: %s", offset,
                         stop == STOP_AT_BRACKET
                             ? "this JSON has no \"traceEvents\" array, so it is not a trace"
                             : "the file is cut short or damaged before its first event");
    }
    if (count == 0 && stop == STOP_IN_EVENT) {
        return error_set(error, STEPSCOPE_BAD_DATA, "byte %zu: %s", offset,
                         json_peek(&in) == '{' || in.at == in.end
                             ? "the file is cut short before its first event"
                             : "this is not a trace event");
    }
    if (count == 0 && reader->events.broken.count + reader->events.unsupported.count > 0) {
        return error_set(
            error, STEPSCOPE_BAD_DATA, "byte %zu: this is not a trace event",
            MAX_OF(reader->events.broken.first_byte, reader->events.unsupported.first_byte));
    }
    if (stop == STOP_IN_EVENT) {
        host_warn_of_loss(builder,
                          "byte %zu: the file is cut short; the %" PRIu64
                          " entries before that were kept",
                          offset, count);
    } else if (stop == STOP_AT_END && !is_bare) {
        host_warn(builder, "byte %zu: the file is cut short or damaged after its last event",
                  offset);
    } else if (json_peek(&in) != '\0') {
        host_warn_of_loss(builder, "byte %zu: more text follows the trace, and was left out",
                          offset);
    }
    return STEPSCOPE_OK;
}

static stepscope_status chrome_read(host_builder *builder, inflation *rest, stepscope_error *error)
{
    host_trace *trace = builder->trace;
    size_t first_process = trace->processes.count;
    chrome_reader reader = {.events = {.builder = builder,
                                       .text = builder_source(builder)->bytes,
                                       .first_track = trace->tracks.count,
                                       .first_counter = trace->counters.count,
                                       .first_launch = builder->launches.count,
                                       .first_flow_point = trace->flow_points.count},
                            .rest = rest,
                            .text_is_whole = inflation_has_ended(rest)};
    stepscope_status status = read_text(&reader, error);
    if (!builder->failed) {
        chrome_events_finish(&reader.events, reader.base_unix_ns);
        add_device_facts(&reader, first_process);
    }
    for (size_t i = 0; i < PIECES_PER_ROUND; i++) {
        column_release(&reader.rounds[0].pieces[i].events);
        column_release(&reader.rounds[1].pieces[i].events);
    }
    chrome_events_release(&reader.events);
    return status;
}

const format_reader CHROME_READER = {
    .source = {"chrome", chrome_read_args, hlo_proto_read},
    .recognizes = chrome_is_json,
    .sniffs = chrome_starts_trace,
    .is_conversion = chrome_starts_conversion,
    .read = chrome_read,
    .reads_while_inflating = true,
};
