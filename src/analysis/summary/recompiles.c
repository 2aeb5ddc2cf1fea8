#include "analysis/summary/recompiles.h"

#include "model/args.h"

#include <ctype.h>
#include <inttypes.h>

enum { MAX_REASONS = 256 };

typedef struct reason_total {
    uint64_t hash;
    size_t count;
    const track *line; /* Of its latest event. */
    uint32_t index;
} reason_total;

typedef struct reasons {
    reason_total items[MAX_REASONS];
    size_t count;
    size_t event_count;
    arg_list args;
} reasons;

static uint64_t hash_without_numbers(uint64_t hash, span text)
{
    bool in_number = false;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char letter = (unsigned char)text.data[i];
        in_number = isdigit(letter) || (in_number && (isxdigit(letter) || strchr("x.-", letter)));
        hash = in_number ? hash : text_hash(hash, (span){text.data + i, 1});
    }
    return hash;
}

static void add_event(reasons *all, const host_trace *trace, const track *line, uint32_t index)
{
    args_read(&all->args, trace, line, index);
    span reason = args_text(&all->args, "reason");
    if (reason.size == 0) {
        return;
    }
    uint64_t hash = TEXT_HASH_SEED + (uint64_t)args_int(&all->args, "line", 0);
    span file = args_text(&all->args, "file");
    hash = hash_without_numbers(file.size > 0 ? text_hash(hash, file) : hash, reason);
    size_t place = 0;
    while (place < all->count && all->items[place].hash != hash) {
        place++;
    }
    all->event_count++;
    if (place < MAX_REASONS) {
        all->count = MAX_OF(all->count, place + 1);
        all->items[place] = (reason_total){hash, all->items[place].count + 1, line, index};
    }
}

static bool has_compiles(const host_summary *summary)
{
    for (size_t i = 0; i < summary->totals.count; i++) {
        if (span_is(summary_name(summary, summary->totals.items[i].name), "compile")) {
            return true;
        }
    }
    return false;
}

static bool add_fact(host_summary *out, const char *key, name_id value)
{
    summary_fact added = {names_format(&out->names, "%s", key), value};
    return value == 0 || column_push(&out->environment, added);
}

static bool add_text(host_summary *out, const char *key, span text)
{
    return text.size == 0 || add_fact(out, key, names_add(&out->names, text));
}

static bool note_commonest(reasons *all, const host_trace *trace, host_summary *out)
{
    const reason_total *most = &all->items[0];
    for (size_t i = 1; i < all->count; i++) {
        most = all->items[i].count >= most->count ? &all->items[i] : most;
    }
    const arg_list *args = &all->args;
    args_read(&all->args, trace, most->line, most->index);
    int64_t line = args_int(args, "line", 0);
    return add_text(out, FACT_RECOMPILE_REASON, args_text(args, "reason")) &&
           add_text(out, FACT_RECOMPILE_FUNCTION, args_text(args, "function")) &&
           add_text(out, FACT_RECOMPILE_FILE, args_text(args, "file")) &&
           add_fact(out, FACT_RECOMPILE_LINE,
                    line > 0 ? names_format(&out->names, "%" PRId64, line) : 0) &&
           add_text(out, FACT_RECOMPILE_CALLED_AT, args_text(args, "called_at")) &&
           add_fact(out, FACT_RECOMPILE_COUNT,
                    names_format(&out->names, "%zu of %zu", most->count, all->event_count));
}

bool recompiles_note(const host_trace *trace, time_window window, host_summary *out)
{
    if (!has_compiles(out)) {
        return true;
    }
    reasons all = {0};
    for (size_t index = 0; index < trace->tracks.count; index++) {
        const track *line = &trace->tracks.items[index];
        for (uint32_t i = 0; track_is_thread(line) && i < line->count; i++) {
            if (event_part_of(trace, line, i) == PART_COMPILE &&
                span_is(event_name(trace, line, i), "compile") &&
                window_has(window, trace, line, i)) {
                add_event(&all, trace, line, i);
            }
        }
    }
    bool done = (all.count == 0 || note_commonest(&all, trace, out)) && !all.args.failed;
    args_release(&all.args);
    return done;
}
