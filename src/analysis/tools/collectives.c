/* Each collective's size and bandwidth, its waiting and transfer, and who came last. */
#include "analysis/common/matching.h"
#include "analysis/tools/tools.h"

#include <stdlib.h>

/* The collectives of one kind, group and size. */
typedef struct collective_total {
    const match *example;
    uint64_t count;
    uint64_t matched_count;
    uint32_t most_members;
    double bytes;
    double wait_ps;
    double transfer_ps; /* Of the matched ones. */
    double lone_ps;     /* Of the others. */
    double timed_bytes; /* These two are of those whose transfer is seen whole. */
    double timed_ps;
    uint32_t late_host;
    uint32_t late_count;
} collective_total;

typedef ARRAY_OF(collective_total) collective_totals;

static span group_of(const matching *all, const match *found)
{
    return summary_name(all->views[found->first.host].summary, found->first.part->group);
}

static cell_value kind_of(const match *found)
{
    const exchange *one = found->first.part;
    return CELL_TEXT(one->kind == COLLECTIVE_KIND_COUNT ? "other"
                     : exchange_is_message(one) && found->member_count > 1
                         ? "send"
                         : collective_kind_name(one->kind));
}

/* Each rank of an all-to-all may send what it likes, so those are not told apart by size. */
static uint64_t key_of(const matching *all, const match *found)
{
    const exchange *one = found->first.part;
    uint64_t key = id_mix(name_hash(group_of(all, found)), name_hash(kind_of(found).text));
    return id_mix(key, one->kind == COLLECTIVE_ALL_TO_ALL ? one->bytes < 0 : (uint64_t)one->bytes);
}

static void add_match(collective_total *total, const match *found, size_t host_count)
{
    double bytes = found->first.part->bytes < 0 ? NAN : (double)found->first.part->bytes;
    bool is_matched = found->member_count > 1;
    total->count++;
    total->matched_count += is_matched;
    total->most_members = MAX_OF(total->most_members, found->member_count);
    total->bytes += bytes;
    total->wait_ps += (double)found->longest_wait_ps;
    *(is_matched ? &total->transfer_ps : &total->lone_ps) += (double)found->transfer_ps;
    if (!found->is_partly_seen && (is_matched || host_count == 1)) {
        total->timed_bytes += bytes;
        total->timed_ps += (double)found->transfer_ps;
    }
}

static bool add_up(const matching *all, collective_totals *totals)
{
    id_map by_key = {0};
    id_map late_counts = {0};
    bool done = true;
    for (size_t i = 0; i < all->matches.count && done; i++) {
        const match *found = &all->matches.items[i];
        uint64_t key = key_of(all, found);
        uint32_t index = id_map_get(&by_key, key);
        if (index == NO_INDEX) {
            index = (uint32_t)totals->count;
            if (!id_map_put(&by_key, key, index) ||
                !column_push(totals, (collective_total){found})) {
                done = false;
                break;
            }
        }
        collective_total *total = &totals->items[index];
        add_match(total, found, all->view_count);
        if (found->longest_wait_ps > 0) {
            uint32_t before = id_map_get(&late_counts, id_pair(index, found->late.host));
            uint32_t count = before == NO_INDEX ? 1 : before + 1;
            done = id_map_put(&late_counts, id_pair(index, found->late.host), count);
            total->late_host = count > total->late_count ? found->late.host : total->late_host;
            total->late_count = MAX_OF(total->late_count, count);
        }
    }
    id_map_release(&by_key);
    id_map_release(&late_counts);
    return done;
}

/* How much of the buffer crosses the busiest link, as nccl-tests has it. */
static double bus_factor(collective_kind kind, double ranks)
{
    switch (kind) {
    case COLLECTIVE_ALL_REDUCE:
        return 2 * (ranks - 1) / ranks;
    case COLLECTIVE_ALL_GATHER:
    case COLLECTIVE_REDUCE_SCATTER:
    case COLLECTIVE_ALL_TO_ALL:
    case COLLECTIVE_GATHER:
    case COLLECTIVE_SCATTER:
        return (ranks - 1) / ranks;
    default:
        return 1;
    }
}

static void add_total(table *rows, const matching *all, const collective_total *total,
                      size_t worker_count)
{
    const exchange *one = total->example->first.part;
    double ranks = exchange_is_message(one)                ? 2
                   : one->group_size > 0                   ? one->group_size
                   : (one->flags & EXCHANGE_BY_HOOKS) != 0 ? (double)worker_count
                                                           : total->most_members;
    ranks = ranks > 1 || one->group_size == 1 ? ranks : NAN;
    double pieces = one->kind == COLLECTIVE_GATHER || one->kind == COLLECTIVE_SCATTER ? ranks : 1;
    double gb_per_s = 1000 * ratio_of(pieces * total->timed_bytes, total->timed_ps);
    double matched = (double)total->matched_count;
    double all_ps = total->wait_ps + total->transfer_ps + total->lone_ps;
    table_add(rows, kind_of(total->example), CELL_SPAN(group_of(all, total->example)), CELL(ranks),
              CELL(round(total->bytes / (double)total->count)), CELL(total->count), CELL_US(all_ps),
              CELL_US(ratio_of(total->wait_ps, matched)),
              CELL_US(ratio_of(total->transfer_ps, matched)), CELL(gb_per_s),
              CELL(gb_per_s * bus_factor(one->kind, ranks)),
              CELL_TEXT(total->late_count > 0 ? all->views[total->late_host].name : NULL),
              CELL_PERCENT(total->late_count, matched));
}

static void add_hosts(table *rows, const matching *all)
{
    for (size_t host = 0; host < all->view_count; host++) {
        const host_summary *summary = all->views[host].summary;
        size_t matched = 0;
        size_t last = 0;
        double wait_ps = 0;
        double transfer_ps = 0;
        double caused_ps = 0;
        for (size_t i = 0; i < summary->exchanges.count; i++) {
            const match *found = matching_of(all, host, i);
            bool is_last = found->late.host == host && found->longest_wait_ps > 0;
            matched += found->member_count > 1;
            last += is_last;
            wait_ps += (double)matching_wait_ps(all, host, i);
            transfer_ps += found->member_count > 1 ? (double)found->transfer_ps : 0;
            caused_ps += is_last ? (double)found->longest_wait_ps : 0;
        }
        if (matched > 0) {
            table_add(rows, CELL_TEXT(all->views[host].name), CELL(matched), CELL_US(wait_ps),
                      CELL_US(transfer_ps), CELL(last), CELL_US(caused_ps));
        }
    }
}

static void add_calls(table *rows, const matching *all)
{
    for (size_t i = 0; i < all->matches.count; i++) {
        const match *found = &all->matches.items[i];
        const exchange *one = found->first.part;
        if (found->member_count > 1) {
            table_add(
                rows, one->step_number == EXCHANGE_NO_STEP ? CELL_NONE : CELL(one->step_number),
                kind_of(found), CELL_SPAN(group_of(all, found)), CELL(one->number),
                one->bytes < 0 ? CELL_NONE : CELL(one->bytes), CELL(found->member_count),
                CELL_US(found->longest_wait_ps), CELL_US(found->transfer_ps),
                CELL_TEXT(found->longest_wait_ps > 0 ? all->views[found->late.host].name : NULL));
        }
    }
}

static void add_notes(const matching *all, table_set *out)
{
    bool is_partly_seen = false;
    bool is_full = false;
    for (size_t i = 0; i < all->matches.count; i++) {
        is_partly_seen |= all->matches.items[i].is_partly_seen;
    }
    for (size_t host = 0; host < all->view_count; host++) {
        is_full |= all->views[host].summary->exchanges.count == MOST_EXCHANGES;
    }
    if (all->view_count == 1) {
        table_set_note(out, "With one host, waiting cannot be told from transfer, so the "
                            "bandwidths are lower bounds.");
    }
    if (is_partly_seen) {
        table_set_note(out, "Of collectives that run beside other work only the wait was recorded, "
                            "so they have no bandwidth.");
    }
    if (is_full) {
        table_set_note(out, "Only %d collectives of each host are kept; --steps chooses others.",
                       MOST_EXCHANGES);
    }
}

stepscope_status collectives_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    static const table_column COLUMNS[] = {{"kind", UNIT_TEXT},
                                           {"group", UNIT_TEXT},
                                           {"ranks", UNIT_COUNT},
                                           {"bytes", UNIT_BYTES},
                                           {"count", UNIT_COUNT},
                                           {"total_us", UNIT_US},
                                           {"wait_us", UNIT_US},
                                           {"transfer_us", UNIT_US},
                                           {"algbw_gb_per_s", UNIT_NUMBER},
                                           {"busbw_gb_per_s", UNIT_NUMBER},
                                           {"late_host", UNIT_TEXT},
                                           {"late_percent", UNIT_PERCENT},
                                           {NULL}};
    static const table_column HOST_COLUMNS[] = {{"host", UNIT_TEXT},
                                                {"count", UNIT_COUNT},
                                                {"wait_us", UNIT_US},
                                                {"transfer_us", UNIT_US},
                                                {"times_last", UNIT_COUNT},
                                                {"caused_wait_us", UNIT_US},
                                                {NULL}};
    static const table_column CALL_COLUMNS[] = {{"step", UNIT_ID},        {"kind", UNIT_TEXT},
                                                {"group", UNIT_TEXT},     {"number", UNIT_ID},
                                                {"bytes", UNIT_BYTES},    {"hosts", UNIT_COUNT},
                                                {"wait_us", UNIT_US},     {"transfer_us", UNIT_US},
                                                {"late_host", UNIT_TEXT}, {NULL}};
    table *rows = table_set_add(out, "collectives",
                                "Collectives, with a mean call's wait and transfer", COLUMNS);
    table *hosts = table_set_add(out, "hosts", "Who waits, and who comes last", HOST_COLUMNS);
    table *calls = table_set_add(out, "calls", "Each collective, longest wait first", CALL_COLUMNS);
    matching all;
    collective_totals totals = {0};
    out->failed |=
        !matching_make(input->hosts.items, input->hosts.count, &all) || !add_up(&all, &totals);
    if (!out->failed) {
        for (size_t i = 0; i < totals.count; i++) {
            add_total(rows, &all, &totals.items[i], input->capture->worker_count);
        }
        add_hosts(hosts, &all);
        add_calls(calls, &all);
        add_notes(&all, out);
    }
    table_sort(rows, "total_us", true);
    table_sort(calls, "wait_us", true);
    column_release(&totals);
    matching_release(&all);
    return table_set_status(out, error);
}
