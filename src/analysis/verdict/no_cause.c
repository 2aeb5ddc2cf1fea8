#include "analysis/verdict/no_cause.h"

#include "analysis/verdict/slow_function.h"
#include "analysis/verdict/stuck_step.h"

/* It takes a few steps to rule a fault out. */
enum { STEPS_FOR_HEALTH = 3 };

/* Steps without a tracer should be the quicker ones. */
#define LATER_SLOWDOWN 1.25

static finding unknown(const char *why, const char *remedy)
{
    finding found = {.cause = "unknown", .remedy = remedy};
    finding_write(found.summary, "%s", why);
    return found;
}

static void say_healthy(const verdict_search *search, finding *found)
{
    finding_write(found->summary, "Healthy: a step comes every %.3g ms, and no wait stands out.",
                  in_ms(search->period_ps));
    for (step_part part = 0; part < PART_OTHER; part++) {
        double share = 0;
        for (size_t i = 0; i < search->hosts.count; i++) {
            const period *mean = &search->hosts.items[i].mean;
            share += mean->part_ps[part] / fmax(mean->length_ps, 1) / (double)search->hosts.count;
        }
        if ((search->measured_parts & 1U << part) != 0) {
            finding_write(found->evidence, "%s%s %.0f%%",
                          found->evidence[0] == '\0' ? "Of the time: " : ", ", step_part_name(part),
                          100 * share);
        }
    }
    finding_write(found->evidence, ".%s",
                  (search->measured_parts & 1U << PART_INPUT) == 0 ? " Input is not measured."
                                                                   : "");
}

/* A step after the first that is as long as all the others together, or NULL. */
static const period *find_outlier(const verdict_search *search)
{
    for (size_t i = 0; i < search->hosts.count; i++) {
        const host_periods *one = &search->hosts.items[i];
        for (size_t j = 1; j < one->periods.count; j++) {
            if (2 * one->periods.items[j].length_ps >
                one->mean.length_ps * (double)one->periods.count) {
                return &one->periods.items[j];
            }
        }
    }
    return NULL;
}

static finding explain_outlier(const period *outlier, bool is_split)
{
    step_part most = 0;
    for (step_part part = 0; part < PART_COUNT; part++) {
        most = outlier->part_ps[part] > outlier->part_ps[most] ? part : most;
    }
    finding found =
        unknown("One step took longer than all the others together, which shows no pattern.",
                "Look at that step, or capture for longer.");
    finding_write(found.evidence, "Step %lld was seen for %.4g ms", (long long)outlier->number,
                  in_ms(outlier->length_ps));
    if (is_split) {
        finding_write(found.evidence, ", of which %.4g ms was %s", in_ms(outlier->part_ps[most]),
                      step_part_name(most));
    }
    finding_write(found.evidence, ".");
    return found;
}

static period period_of_cut_step(const step *cut)
{
    period seen = {cut->number, (double)cut->duration_ps};
    for (size_t part = 0; part < PART_COUNT; part++) {
        seen.part_ps[part] = (double)cut->part_ps[part];
    }
    return seen;
}

static finding explain_no_steps(stuck_step stuck)
{
    if (stuck.which == NULL) {
        return unknown(
            "No steps were found.",
            "Mark steps with STEPSCOPE_STEP() or stepscope.step(), and capture several.");
    }
    finding found =
        unknown("No step lies wholly inside the capture.",
                "Capture for longer, or by --steps. If steps are usually short, the job hangs "
                "in the scopes that are still open.");
    describe_stuck_step(&found, stuck);
    return found;
}

static finding explain_later_slowdown(const verdict_search *search, const verdict_search *later)
{
    finding found = unknown(
        "Steps became slower after the framework's tracer ended, and have no ops to say why.",
        "Capture again while the steps are slow.");
    finding_write(found.evidence,
                  "A step came every %.4g ms with ops, and every %.4g ms after that.",
                  in_ms(search->period_ps), in_ms(later->period_ps));
    return found;
}

finding explain_no_cause(verdict_search *search, const verdict_search *later)
{
    stuck_step stuck = longest_cut_step(search->input);
    double whole_steps_ps = search->period_ps * (double)search->step_count +
                            later->period_ps * (double)later->step_count;
    if (search->step_count == 0) {
        return explain_no_steps(stuck);
    }
    if (search->step_count < STEPS_FOR_HEALTH) {
        return later->step_count == 0 ? unknown("Too few steps were captured to judge.",
                                                "Capture at least three whole steps.")
                                      : unknown("Too few steps have ops to judge, since the "
                                                "framework's tracer ended early.",
                                                "Let the tracer run for at least three whole "
                                                "steps; the capture's warning says how.");
    }
    if (find_outlier(search) != NULL) {
        return explain_outlier(find_outlier(search), true);
    }
    if (stuck.which != NULL && (double)stuck.which->duration_ps > whole_steps_ps) {
        period seen = period_of_cut_step(stuck.which);
        return explain_outlier(&seen, summary_step_has_ops(stuck.view->summary, stuck.which));
    }
    if (later->period_ps > LATER_SLOWDOWN * search->period_ps) {
        return explain_later_slowdown(search, later);
    }
    finding doubt = unknown("Much of the time is in one function, and samples cannot tell whether "
                            "it is the model's work.",
                            "If it is not, that is the place to mend. A capture with ops tells.");
    if (describe_doubtful_function(search, &doubt)) {
        return doubt;
    }
    if (search->measured_parts == 0 &&
        (search->hosts.items[0].view->summary->content & HAS_STACKS) != 0) {
        return unknown(
            "No function of your own stands out, and the steps have no ops or scopes to say more.",
            "Capture with ops (--steps or --duration), or look at the stacks tool.");
    }
    if (search->measured_parts == 0) {
        return unknown(
            "The steps have nothing in them that says what the time goes on.",
            "Add scopes such as \"input\", \"forward\" and \"all_reduce\", or capture with "
            "a framework's plugin.");
    }
    finding found = {.cause = "none"};
    say_healthy(search, &found);
    return found;
}
