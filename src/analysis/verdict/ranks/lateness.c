#include "analysis/verdict/ranks/lateness.h"

#include "analysis/common/combined.h"

/* Two cores of one machine can differ by nearly this share of a step, for seconds on end. */
#define CORE_SPEED_SHARE 0.2

/* A lag below this share of a step has so few samples that one line may have most by chance. */
#define CHANCE_REASON_SHARE 0.06

/* Something explains a delay if it has this share of it. */
#define EXPLAINING_SHARE 0.4

static double steps_seen(const host_periods *one)
{
    const host_summary *summary = one->view->summary;
    uint32_t series = host_summary_main_series(summary);
    double seen_ps = 0;
    for (size_t i = 0; i < summary->steps.count; i++) {
        const step *each = &summary->steps.items[i];
        seen_ps +=
            each->series == series ? (double)(each->duration_ps + step_after_total_ps(each)) : 0;
    }
    return fmax(seen_ps / one->mean.length_ps, 1);
}

static bool is_framework_work(const name_total *total)
{
    return total->role == ROLE_KERNEL || total->role == ROLE_OP;
}

/* Self time in each step by name. Gives how many ops and kernels a step has. */
static double add_own_times(combined_totals *all, const host_periods *one)
{
    const host_summary *summary = one->view->summary;
    double steps = steps_seen(one);
    double work_count = 0;
    for (size_t i = 0; i < summary->totals.count; i++) {
        const name_total *total = &summary->totals.items[i];
        /* A call into the driver that lasts is waiting for the device. */
        if (total->role != ROLE_BOOKKEEPING && total->role != ROLE_LAUNCH &&
            total->part != PART_COMMUNICATION && !total->is_uncounted && !total->is_step) {
            time_total share = {0, 0, total->time.self_ps / steps};
            combined_add(all, (combined_total){summary_name(summary, total->name), SPAN(""), false,
                                               share, total});
            work_count += is_framework_work(total) ? (double)total->time.count / steps : 0;
        }
    }
    return work_count;
}

/* The script's own lines outside the model and the collectives, as shares of the time. */
static void add_samples(stack_tally *lines, const host_summary *summary)
{
    for (size_t i = 0; i < summary->stacks.count; i++) {
        const stack_total *samples = &summary->stacks.items[i];
        uint32_t frame = stack_users_frame(summary->frames.items, samples->frame);
        if (frame != NO_INDEX && samples->role == THREAD_TRAINING &&
            samples->part != PART_COMMUNICATION &&
            (summary->frames.items[samples->frame].traits & FRAME_MODEL) == 0) {
            tally_add_own(tally_row_of(lines, tally_key_of_line(summary, frame, 0)), samples);
            tally_add_own(tally_row_of(lines, tally_key_of_function(summary, frame, 1)), samples);
        }
    }
}

static double share_in(const stack_tally *lines, tally_key key, const host_summary *summary)
{
    const tally_row *row = tally_find(lines, key);
    return row == NULL ? 0 : row->own_ps / summary->stack_span.time_ps;
}

/* The time in lines that take over twice as long as on the peer. Ranks may reach the same work by
 * different lines, so a line counts for no more than its function has grown. */
static double own_code_ps(verdict_search *search, const lag *behind)
{
    const host_summary *late = behind->late->view->summary;
    const host_summary *peer = behind->peer->view->summary;
    if (!(late->stack_span.time_ps > 0 && peer->stack_span.time_ps > 0)) {
        return 0;
    }
    stack_tally own = {0};
    stack_tally peers = {0};
    add_samples(&own, late);
    add_samples(&peers, peer);
    double share = 0;
    for (size_t i = 0; i < own.rows.count; i++) {
        tally_key key = own.rows.items[i].key;
        double own_share = share_in(&own, key, late);
        double more = own_share - share_in(&peers, key, peer);
        double samples = (double)own.rows.items[i].count;
        /* Counts of samples scatter by their square root. */
        bool is_sure = more / own_share * samples > 2.5 * sqrt(samples * (2 - more / own_share));
        if (key.group == 0 && 2 * more > own_share && is_sure) {
            key.line = 0;
            key.group = 1;
            share += fmax(fmin(more, share_in(&own, key, late) - share_in(&peers, key, peer)), 0);
        }
    }
    search->failed |= own.failed || peers.failed;
    tally_release(&own);
    tally_release(&peers);
    return share * search->period_ps;
}

/* Beside ops, what a scope called "forward" has for itself is not the model's work. */
static bool is_scripts_own(const combined_total *row, bool has_ops)
{
    return span_is(row->name, PYTHON_GC_SCOPE) ||
           ((row->first->role == ROLE_SCOPE || row->first->role == ROLE_PYTHON) &&
            (has_ops || row->first->part != PART_COMPUTE));
}

/* Sets the name that grew most. True if it is the script's own, and at least twice the peer's. */
static bool compare_names(verdict_search *search, const lag *behind, delay *found, bool *has_ops)
{
    combined_totals own = {0};
    combined_totals peers = {0};
    double own_count = add_own_times(&own, behind->late);
    double peer_count = add_own_times(&peers, behind->peer);
    *has_ops = own_count > 0;
    found->more_percent = 100 * (ratio_of(own_count, peer_count) - 1);
    bool is_scripts = false;
    for (size_t i = 0; i < own.rows.count; i++) {
        const combined_total *row = &own.rows.items[i];
        const combined_total *same = combined_find(&peers, row);
        double more_ps = row->time.self_ps - (same == NULL ? 0 : same->time.self_ps);
        if (more_ps > found->name_ps && more_ps > behind->excess.mean / 4) {
            found->name = row->name;
            found->name_ps = more_ps;
            is_scripts = is_scripts_own(row, *has_ops) && 2 * more_ps > row->time.self_ps &&
                         more_ps > EXPLAINING_SHARE * behind->excess.mean;
        }
    }
    search->failed |= own.failed || peers.failed;
    combined_release(&own);
    combined_release(&peers);
    return is_scripts;
}

delay delay_find(verdict_search *search, const lag *behind)
{
    delay found = {DELAY_UNKNOWN, SPAN("")};
    found.code_ps = own_code_ps(search, behind);
    bool has_ops = false;
    bool is_scripts = compare_names(search, behind, &found, &has_ops);
    const double *own_ps = behind->late->mean.part_ps;
    const double *peer_ps = behind->peer->mean.part_ps;
    double half_ps = behind->excess.mean / 2;
    bool computes_longer = own_ps[PART_COMPUTE] - peer_ps[PART_COMPUTE] > half_ps;
    /* On a crowded machine, whoever has more to do waits for a core more. */
    double busier = fmax(ratio_of(counter_mean(behind->late, "host.process_cpu_percent"),
                                  counter_mean(behind->peer, "host.process_cpu_percent")),
                         1);
    double crowded_ps =
        (crowding_of(behind->late) - busier * crowding_of(behind->peer)) * search->period_ps;
    /* The script's code may then only be waiting for the device. */
    bool is_devices = search->has_device && computes_longer;
    if (own_ps[PART_INPUT] - peer_ps[PART_INPUT] > half_ps) {
        found.kind = DELAY_INPUT;
    } else if (!is_devices &&
               (is_scripts || found.code_ps > EXPLAINING_SHARE * behind->excess.mean)) {
        found.kind = DELAY_CODE;
    } else if (computes_longer && found.more_percent > 10) {
        found.kind = DELAY_MORE_WORK;
    } else if (!is_devices && crowded_ps > half_ps) {
        found.kind = DELAY_CROWDED;
    } else {
        found.kind = computes_longer ? DELAY_COMPUTE : has_ops ? DELAY_CODE : DELAY_UNKNOWN;
    }
    return found;
}

double lag_cost_ps(const lag *behind, delay reason)
{
    double error_ps = moments_standard_error(&behind->excess);
    bool samples_know_better = reason.kind == DELAY_CODE && error_ps > behind->excess.mean / 8 &&
                               fabs(reason.code_ps - behind->excess.mean) < 3 * error_ps &&
                               reason.code_ps > behind->excess.mean;
    return samples_know_better ? reason.code_ps : behind->excess.mean;
}

bool lag_is_a_fault(const verdict_search *search, const lag *behind, delay reason)
{
    /* Then the lag needs no proof of its own, as long as it does not contradict the samples. */
    if (reason.kind == DELAY_CODE && reason.code_ps > CHANCE_REASON_SHARE * search->period_ps &&
        behind->excess.mean > reason.code_ps / 3) {
        return true;
    }
    delay_kind kind = reason.kind;
    double share = behind->excess.mean / search->period_ps;
    bool is_steady = moments_deviation(&behind->excess) <= behind->excess.mean / 4;
    bool has_a_reason = kind <= DELAY_MORE_WORK || (search->has_device && kind == DELAY_COMPUTE);
    /* A large lag needs less proof, and so does one that is hardly ever the other way round. */
    bool is_one_sided = behind->early_ps < behind->excess.mean / 4 && behind->behind_count >= 2;
    double needed_errors = has_a_reason && is_one_sided && share > LOSS_SHARE ? 1.4
                           : share >= 2 * CORE_SPEED_SHARE                    ? 2
                                                                              : 4;
    if (!(behind->excess.mean >= needed_errors * moments_standard_error(&behind->excess))) {
        return false;
    }
    /* Ranks that all wait for cores lose their turns in runs. */
    double crowding = fmax(fmin(crowding_of(behind->late), crowding_of(behind->peer)), 0);
    if (has_a_reason) {
        return is_steady || search->has_device || share >= CHANCE_REASON_SHARE + crowding / 4;
    }
    return share >= (is_steady ? CHANCE_REASON_SHARE : CORE_SPEED_SHARE) + crowding;
}

void delay_describe(finding *found, const lag *behind, delay reason)
{
    if (reason.kind == DELAY_INPUT) {
        finding_write(
            found->summary, " It waits " MS " a step longer for input.",
            in_ms(behind->late->mean.part_ps[PART_INPUT] - behind->peer->mean.part_ps[PART_INPUT]));
        found->remedy_of = "input";
        return;
    }
    if (reason.kind == DELAY_CROWDED) {
        finding_write(found->summary, " It waits for a core %.0f%% of the time.",
                      100 * crowding_of(behind->late));
        found->remedy =
            "Give that rank cores of its own: stop or move what else runs there, or pin "
            "the ranks and their loaders apart.";
        return;
    }
    if (reason.kind == DELAY_MORE_WORK) {
        finding_write(found->summary, " It runs %.0f%% more ops.", reason.more_percent);
    }
    if (reason.name.size > 0) {
        finding_write(found->summary, " It spends " MS " a step longer in \"%.*s\".",
                      in_ms(reason.name_ps), NAME_PRINT(reason.name));
    } else if (reason.kind == DELAY_COMPUTE) {
        finding_write(found->summary, " Its compute is slower throughout.");
    } else if (reason.kind != DELAY_MORE_WORK && reason.code_ps == 0) {
        finding_write(found->summary, " It spends that time outside any recorded scope or op.");
    }
    if (reason.kind == DELAY_CODE) {
        found->remedy = "Only that rank runs this code, or runs it this long. Run it less often, "
                        "make it faster, or move it to another thread or process.";
    }
}

double work_scale(const verdict_search *search)
{
    return search->has_device ? 1 : fmin(search->pace_ps / search->period_ps, 1);
}

double counter_mean(const host_periods *one, const char *name)
{
    const host_summary *summary = one->view->summary;
    for (size_t i = 0; i < summary->counters.count; i++) {
        const counter_total *total = &summary->counters.items[i];
        if (span_is(summary_name(summary, (name_id)total->name), name)) {
            return total->mean;
        }
    }
    return NAN;
}
