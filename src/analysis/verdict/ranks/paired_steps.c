#include "analysis/verdict/ranks/paired_steps.h"

#include "model/order.h"

#include <stdlib.h>

/* A step whose successor was lost lasts for two, so steps pair only if as long as each other. */
static bool have_one_length(const period *left, const period *right, const period *left_next,
                            const period *right_next)
{
    return left_next == NULL || right_next == NULL || left_next->number == right_next->number ||
           fmax(left->length_ps, right->length_ps) < 1.5 * fmin(left->length_ps, right->length_ps);
}

static const period *period_after(const host_periods *one, size_t index)
{
    return index + 1 < one->periods.count ? &one->periods.items[index + 1] : NULL;
}

/* Sets every `stride`-th of `out`, for each of the first host's steps. Numbers may start again with
 * an epoch, so the nearest is taken. Hosts that share no number are paired in order. */
static bool pair_with(const host_periods *first, const host_periods *other, uint32_t *out,
                      size_t stride)
{
    enum { NEARBY = 64 };
    id_map by_number = {0};
    bool done = true;
    for (size_t j = other->periods.count; j-- > 0 && done;) {
        done = id_map_put(&by_number, (uint64_t)other->periods.items[j].number, (uint32_t)j);
    }
    size_t next = 0;
    for (size_t i = 0; i < first->periods.count; i++) {
        const period *own = &first->periods.items[i];
        size_t end = MIN_OF(other->periods.count, next + NEARBY);
        size_t j = next;
        while (j < end && other->periods.items[j].number != own->number) {
            j++;
        }
        j = j < end ? j : id_map_get(&by_number, (uint64_t)own->number);
        /* One that lies past the next step's is of a later epoch. */
        for (size_t k = next; j != NO_INDEX && k < MIN_OF(j, end) && i + 1 < first->periods.count;
             k++) {
            j = other->periods.items[k].number == own[1].number ? NO_INDEX : j;
        }
        bool is_found = j != NO_INDEX && j >= next;
        next = is_found ? j + 1 : next;
        out[i * stride] =
            is_found && have_one_length(own, &other->periods.items[j], period_after(first, i),
                                        period_after(other, j))
                ? (uint32_t)j
                : NO_INDEX;
    }
    for (size_t i = 0; next == 0 && i < MIN_OF(first->periods.count, other->periods.count); i++) {
        out[i * stride] = (uint32_t)i;
    }
    id_map_release(&by_number);
    return done;
}

paired_steps paired_steps_find(verdict_search *search)
{
    paired_steps steps = {0};
    bool done = true;
    /* A host that records no collective, such as an evaluator, is not in the race. */
    for (size_t i = 0; i < search->hosts.count && done; i++) {
        const host_periods *one = &search->hosts.items[i];
        done = !(one->mean.collective_ps > 0) || column_push(&steps.hosts, one);
    }
    size_t width = steps.hosts.count;
    size_t count = width == 0 ? 0 : steps.hosts.items[0]->periods.count;
    done = done && column_reserve(&steps.periods, count * width);
    for (size_t host = 0; host < width && done; host++) {
        done = pair_with(steps.hosts.items[0], steps.hosts.items[host], steps.periods.items + host,
                         width);
    }
    for (size_t i = 0; i < count && done; i++) {
        const uint32_t *row = steps.periods.items + i * width;
        size_t host = 0;
        while (host < width && row[host] != NO_INDEX) {
            host++;
        }
        if (host == width) {
            memmove(steps.periods.items + steps.count++ * width, row, width * sizeof *row);
        }
    }
    search->failed |= !done;
    return steps;
}

void paired_steps_release(paired_steps *steps)
{
    column_release(&steps->hosts);
    column_release(&steps->periods);
}

static bool waits_less(const void *context, uint32_t left, uint32_t right)
{
    const double *slack = context;
    return slack[left] < slack[right];
}

static lag compare(const paired_steps *steps, size_t late, size_t peer, double mean_ps)
{
    lag found = {steps->hosts.items[late], steps->hosts.items[peer]};
    for (size_t i = 0; i < steps->count; i++) {
        const period *own = paired_period(steps, i, late);
        const period *other = paired_period(steps, i, peer);
        /* The peer's own checkpoint is no wait for this host. */
        double excess_ps =
            fmin(slack_ps(other) - slack_ps(own), other->part_ps[PART_COMMUNICATION]);
        moments_add(&found.excess, excess_ps);
        found.early_ps += fmax(-excess_ps, 0) / (double)steps->count;
        found.behind_count += excess_ps > mean_ps / 3;
        if (excess_ps > found.worst_ps) {
            found.worst_ps = excess_ps;
            found.worst_number = own->number;
        }
    }
    return found;
}

lag lag_find(verdict_search *search, const paired_steps *steps, size_t place)
{
    if (steps->hosts.count < 2 || steps->count < 2) {
        return (lag){0};
    }
    double *slack = calloc(steps->hosts.count, sizeof *slack);
    for (size_t host = 0; slack != NULL && host < steps->hosts.count; host++) {
        for (size_t i = 0; i < steps->count; i++) {
            slack[host] += slack_ps(paired_period(steps, i, host)) / (double)steps->count;
        }
    }
    uint32_t *order = slack == NULL ? NULL : order_by(steps->hosts.count, waits_less, slack);
    search->failed |= order == NULL;
    lag found = order == NULL
                    ? (lag){0}
                    : compare(steps, order[0], order[place], slack[order[place]] - slack[order[0]]);
    storage_free(order);
    free(slack);
    return found.excess.mean > 0 ? found : (lag){0};
}

/* Of the host's messages in a step, those in the busiest direction. 0 unless it is blocked in
 * messages for longer than in other collectives. */
static double microbatches_of(const host_summary *summary)
{
    double message_ps = 0;
    double other_ps = 0;
    const exchange *example = NULL;
    double count = 0;
    double steps = 0;
    int64_t latest_step = EXCHANGE_NO_STEP;
    for (size_t i = 0; i < summary->exchanges.count; i++) {
        const exchange *one = &summary->exchanges.items[i];
        *(exchange_is_message(one) ? &message_ps : &other_ps) +=
            (double)(one->end_ps - one->blocks_ps);
        if (exchange_is_message(one) && one->step_number != EXCHANGE_NO_STEP) {
            example = example == NULL ? one : example;
            count += one->kind == example->kind && one->peer == example->peer;
            steps += one->step_number != latest_step;
            latest_step = one->step_number;
        }
    }
    return message_ps > other_ps && steps > 0 ? fmax(round(count / steps), 1) : 0;
}

double pipeline_microbatches(const verdict_search *search)
{
    double fewest = INFINITY;
    size_t stage_count = 0;
    for (size_t i = 0; i < search->hosts.count; i++) {
        double own = microbatches_of(search->hosts.items[i].view->summary);
        fewest = own > 0 ? fmin(fewest, own) : fewest;
        stage_count += own > 0;
    }
    return stage_count > 0 && 2 * stage_count >= search->hosts.count ? fewest : 0;
}
