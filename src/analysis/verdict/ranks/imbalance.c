#include "analysis/verdict/ranks/imbalance.h"

#include "analysis/verdict/locate.h"
#include "analysis/verdict/ranks/lateness.h"

#include <stdlib.h>

/* Shares of a step. On CPUs even equal work ends unevenly: by the first on a quiet machine, and at
 * worst by the second. Part of the time that ranks wait for a core comes on top. */
#define USUAL_JITTER_SHARE 0.02
#define WORST_JITTER_SHARE 0.07
#define USUAL_PART_OF_CROWDING 0.1
#define WORST_PART_OF_CROWDING 0.35
/* For a profile without the host's counters. */
#define ASSUMED_CROWDING 0.1

enum { STEPS_FOR_TURNS = 4 };

typedef struct stage_excess {
    lag behind; /* The busiest stage, against the one in the middle. */
    delay reason;
    double over_mean_ps;
    double microbatches;
} stage_excess;

static stage_excess find_stage(verdict_search *search)
{
    stage_excess found = {.microbatches = pipeline_microbatches(search)};
    if (found.microbatches == 0) {
        return found;
    }
    paired_steps steps = paired_steps_find(search);
    found.behind = lag_find(search, &steps, (steps.hosts.count + 1) / 2);
    for (size_t host = 0; found.behind.late != NULL && host < steps.hosts.count; host++) {
        double weight =
            1 / (double)steps.hosts.count - (steps.hosts.items[host] == found.behind.late);
        for (size_t i = 0; i < steps.count; i++) {
            found.over_mean_ps +=
                weight * slack_ps(paired_period(&steps, i, host)) / (double)steps.count;
        }
    }
    paired_steps_release(&steps);
    found.reason = found.behind.late == NULL ? found.reason : delay_find(search, &found.behind);
    return found;
}

/* With m microbatches, a step takes one's time in every stage, and m - 1 more in the slowest.
 * Moving layers changes only the latter. What is not the model's work can be taken away altogether.
 */
bool stages_test(verdict_search *search, finding *found)
{
    stage_excess stage = find_stage(search);
    if (stage.behind.late == NULL || !lag_is_a_fault(search, &stage.behind, stage.reason)) {
        return false;
    }
    double cost_ps = stage.reason.kind <= DELAY_CODE
                         ? lag_cost_ps(&stage.behind, stage.reason)
                         : work_scale(search) * stage.over_mean_ps * (1 - 1 / stage.microbatches);
    if (!(cost_ps > LISTED_SHARE * search->pace_ps)) {
        return false;
    }
    search->straggler = stage.behind.late;
    found->peer = stage.behind.peer;
    return finding_set(found, search, stage.behind.late, stage.behind.late, cost_ps);
}

void stages_evidence(verdict_search *search, finding *found)
{
    stage_excess stage = find_stage(search);
    if (stage.behind.late == NULL) {
        return;
    }
    const period *own = &stage.behind.late->mean;
    const period *peer = &stage.behind.peer->mean;
    finding_write(found->summary,
                  "The pipeline's stage on %.100s takes longer than the others, which costs " COST
                  ".",
                  found->host_name, COST_OF(found));
    if (stage.reason.kind < DELAY_COMPUTE) {
        delay_describe(found, &stage.behind, stage.reason);
    }
    if (stage.reason.kind <= DELAY_CODE) {
        locate_straggler(search, found);
    }
    finding_write(found->evidence,
                  "It works for " MS " a step, and %.100s for " MS
                  ". A step has %.0f microbatches.",
                  in_ms(own->length_ps - slack_ps(own)), stage.behind.peer->view->name,
                  in_ms(peer->length_ps - slack_ps(peer)), stage.microbatches);
}

typedef struct turns {
    double mean_ps; /* From the average host's arrival to the last one's. */
    double median_ps;
    double steady_ps; /* By which the latest host lags on average. */
    size_t step_count;
    size_t late_host_count;
    const host_periods *most_often;
    size_t most_count;
    const host_periods *other;
    double crowding;
} turns;

/* A wait for input makes a host late as well, but is a cause of its own. */
static double idle_ps(const period *one)
{
    return slack_ps(one) + one->part_ps[PART_INPUT];
}

/* `usual` has each host's lead, since what it always lags by is no matter of turns. */
static void count_turns(const paired_steps *steps, const double *usual, double *losses,
                        size_t *times_last, turns *found)
{
    double width = (double)steps->hosts.count;
    for (size_t i = 0; i < steps->count; i++) {
        double mean_ps = 0;
        double waited_ps = 0;
        double least_ps = INFINITY;
        size_t last = 0;
        for (size_t host = 0; host < steps->hosts.count; host++) {
            const period *own = paired_period(steps, i, host);
            double own_ps = idle_ps(own) - usual[host];
            mean_ps += own_ps / width;
            waited_ps += own->part_ps[PART_COMMUNICATION] / width;
            last = own_ps < least_ps ? host : last;
            least_ps = fmin(least_ps, own_ps);
        }
        losses[i] = fmin(mean_ps - least_ps, waited_ps);
        found->mean_ps += losses[i] / (double)steps->count;
        found->late_host_count += times_last[last]++ == 0;
        if (times_last[last] > found->most_count) {
            found->most_count = times_last[last];
            found->most_often = steps->hosts.items[last];
        }
    }
    found->median_ps = percentile_of(losses, steps->count, 50);
    found->other = steps->hosts.items[steps->hosts.items[0] == found->most_often];
}

/* Each host's lead over the average, where that is more than chance. */
static bool find_usual(const paired_steps *steps, double *usual)
{
    double width = (double)steps->hosts.count;
    double *means = storage_resize(NULL, 0, steps->count * sizeof *means);
    for (size_t i = 0; means != NULL && i < steps->count; i++) {
        means[i] = 0;
        for (size_t host = 0; host < steps->hosts.count; host++) {
            means[i] += idle_ps(paired_period(steps, i, host)) / width;
        }
    }
    for (size_t host = 0; means != NULL && host < steps->hosts.count; host++) {
        moments lead = {0};
        for (size_t i = 0; i < steps->count; i++) {
            moments_add(&lead, idle_ps(paired_period(steps, i, host)) - means[i]);
        }
        usual[host] = fabs(lead.mean) > 2 * moments_standard_error(&lead) ? lead.mean : 0;
    }
    bool done = means != NULL;
    storage_free(means);
    return done;
}

static turns find_turns(verdict_search *search)
{
    paired_steps steps = paired_steps_find(search);
    turns found = {.step_count = steps.count};
    if (steps.hosts.count >= 2 && steps.count >= STEPS_FOR_TURNS) {
        double *usual = calloc(steps.hosts.count + steps.count, sizeof *usual);
        size_t *times_last = calloc(steps.hosts.count, sizeof *times_last);
        if (usual != NULL && times_last != NULL && find_usual(&steps, usual)) {
            count_turns(&steps, usual, usual + steps.hosts.count, times_last, &found);
        } else {
            search->failed = true;
        }
        free(usual);
        free(times_last);
    }
    found.steady_ps = lag_find(search, &steps, (steps.hosts.count + 1) / 2).excess.mean;
    for (size_t host = 0; host < steps.hosts.count; host++) {
        double own = crowding_of(steps.hosts.items[host]);
        found.crowding += (isnan(own) ? ASSUMED_CROWDING : own) / (double)steps.hosts.count;
    }
    paired_steps_release(&steps);
    return found;
}

bool uneven_test(verdict_search *search, finding *found)
{
    if (pipeline_microbatches(search) > 0) {
        return false;
    }
    turns late = find_turns(search);
    /* It must show in the typical step, so that a few stalls are not taken for it. */
    double least_ps = late.mean_ps / 3;
    double cost_ps = late.mean_ps;
    if (!search->has_device || search->straggler != NULL) {
        least_ps = fmax(least_ps, search->period_ps * (WORST_JITTER_SHARE +
                                                       WORST_PART_OF_CROWDING * late.crowding));
    }
    if (!search->has_device) {
        cost_ps -=
            search->period_ps * (USUAL_JITTER_SHARE + USUAL_PART_OF_CROWDING * late.crowding);
    }
    /* A straggler that is late in only some steps looks like turns. */
    bool is_stragglers = search->straggler != NULL && late.steady_ps > late.mean_ps;
    if (late.late_host_count < 2 || late.median_ps < least_ps || is_stragglers) {
        return false;
    }
    found->peer = late.other;
    return finding_set(found, search, late.most_often, NULL, cost_ps * work_scale(search));
}

void uneven_evidence(verdict_search *search, finding *found)
{
    turns late = find_turns(search);
    finding_write(found->summary,
                  "The hosts take turns at being late, and waiting for the last costs " COST ".",
                  COST_OF(found));
    finding_write(found->evidence,
                  "In a typical step the last comes " MS
                  " after the average. %zu hosts were last in "
                  "%zu steps, most often %.100s (%zu times).",
                  in_ms(late.median_ps), late.late_host_count, late.step_count,
                  found->subject->view->name, late.most_count);
}
