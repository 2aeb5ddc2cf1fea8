#include "analysis/verdict/no_cause.h"

#include "analysis/verdict/balance.h"
#include "analysis/verdict/gpu_causes.h"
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
    finding_write(found->summary,
                  "Healthy: a step comes every " MS ", and no loss is over a tenth.",
                  in_ms(search->pace_ps));
    const host_periods *first = &search->hosts.items[0];
    if (first->balance.basis == LEDGER_OF_QUEUE || gpu_is_kept_busy(search, first)) {
        finding_write(found->evidence, "The device's kernels are not recorded; a capture with ops "
                                       "shows whether they are slow. ");
    }
    if ((search->measured_parts & 1U << PART_INPUT) == 0 && !search->has_device) {
        finding_write(found->evidence, "Input is not measured. ");
    }
    found->evidence[MAX_OF(strlen(found->evidence), 1) - 1] = '\0';
}

/* One that its cause's test has passed over, because it showed no pattern. */
static bool describe_unclaimed_wait(const verdict_search *search, finding *found)
{
    static const time_owner WAITS[] = {OWNER_INPUT, OWNER_COMPILE, OWNER_CHECKPOINT};
    for (size_t i = 0; i < search->hosts.count; i++) {
        const host_periods *one = &search->hosts.items[i];
        for (size_t wait = 0; wait < ARRAY_COUNT(WAITS); wait++) {
            double time_ps = one->balance.owned_ps[WAITS[wait]];
            if (time_ps > 1.001 * LOSS_SHARE * one->balance.pace_ps) {
                finding_write(found->evidence, "On %.100s, %s takes " MS " a step in the mean.",
                              one->view->name, owner_name(WAITS[wait]), in_ms(time_ps));
                return true;
            }
        }
    }
    return false;
}

/* A short capture may fall between two checkpoints. */
static bool describe_missed_pauses(const verdict_search *search, finding *found)
{
    for (size_t i = 0; i < search->hosts.count; i++) {
        const host_periods *one = &search->hosts.items[i];
        const earlier_steps *earlier = &one->view->summary->ledger.earlier;
        if (earlier->pauses_ps > LOSS_SHARE * earlier->step_ps) {
            finding_write(found->evidence,
                          "On %.100s they took " MS " a step (%.0f%% of the time).",
                          one->view->name, in_ms(earlier->pauses_ps),
                          100 * earlier->pauses_ps / earlier->step_ps);
            return true;
        }
    }
    return false;
}

static finding explain_unseen_device(const verdict_search *search)
{
    finding found = unknown("A GPU or TPU may be in use, and is not recorded.",
                            "Capture with ops (--steps or --duration).");
    const finding *wait = &search->maybe_hidden;
    if (wait->cause != NULL) {
        finding_write(found.evidence,
                      "%.800s That costs nothing if the device has work queued meanwhile.",
                      wait->summary);
        found.where = wait->where;
    }
    return found;
}

static finding explain_the_unexplained(verdict_search *search, double unexplained)
{
    const host_periods *one = &search->hosts.items[0];
    finding doubt = unknown("Much of the time is in one function, and samples cannot tell whether "
                            "it is the model's work.",
                            "If it is not, that is the place to mend. A capture with ops tells.");
    if (describe_doubtful_function(search, &doubt)) {
        return doubt;
    }
    if (one->balance.owned_ps[OWNER_TRACER] > unexplained / 2 * search->pace_ps) {
        return unknown("The device waits for the host, but the tracer may be what slows the host.",
                       "Capture under `stepscope run`, which knows the pace without the tracer.");
    }
    bool has_stacks = (one->view->summary->content & HAS_STACKS) != 0;
    finding found = unknown(
        "",
        one->balance.basis == LEDGER_OF_KERNELS ||
                (has_stacks && one->balance.basis == LEDGER_OF_OPS)
            ? "Capture for longer, and see whether another process uses the device or the cores."
        : has_stacks ? "Capture with ops (--steps or --duration), or look at the stacks tool."
                     : "Add scopes such as \"input\", \"forward\" and \"all_reduce\", or capture "
                       "a Python job under `stepscope run`.");
    finding_write(found.summary,
                  "No loss stands out, but nothing says what %.0f%% of the time goes on.",
                  100 * unexplained);
    return found;
}

static bool has_lost_work(const verdict_search *search)
{
    for (size_t host = 0; host < search->views.count; host++) {
        const host_summary *summary = search->views.items[host].summary;
        for (size_t i = 0; i < summary->steps.count; i++) {
            if ((summary->steps.items[i].doubt & STEP_LOST_WORK) != 0) {
                return true;
            }
        }
    }
    return false;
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
    finding_write(found.evidence, "Step %lld was seen for " MS "", (long long)outlier->number,
                  in_ms(outlier->length_ps));
    if (is_split) {
        finding_write(found.evidence, ", of which " MS " was %s", in_ms(outlier->part_ps[most]),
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
    finding_write(found.evidence, "A step came every " MS " with ops, and every " MS " after that.",
                  in_ms(search->period_ps), in_ms(later->period_ps));
    return found;
}

finding explain_no_cause(verdict_search *search, const verdict_search *later, double unexplained)
{
    stuck_step stuck = longest_cut_step(search->input);
    double whole_steps_ps = search->period_ps * (double)search->step_count +
                            later->period_ps * (double)later->step_count;
    if (search->step_count < STEPS_FOR_HEALTH && has_lost_work(search)) {
        return unknown(
            search->has_device
                ? "The tracer lost kernels, and too few steps have all of theirs."
                : "The GPU was not recorded: kernels were launched, and none is in the profile.",
            "Capture fewer steps, see that CUPTI loads and that no other profiler "
            "runs, and turn CUDA graphs off for one capture.");
    }
    if (search->step_count == 0 || !(search->pace_ps > 0)) {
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
    finding starved = unknown("", "Capture with ops (--steps or --duration).");
    if (describe_idle_gpu(search, &starved)) {
        return starved;
    }
    bool is_busy = true;
    for (size_t i = 0; i < search->hosts.count; i++) {
        is_busy &= gpu_is_kept_busy(search, &search->hosts.items[i]);
    }
    if (!is_busy && ledger_may_hide_waits(search->hosts.items[0].balance.basis)) {
        return explain_unseen_device(search);
    }
    if (!is_busy && unexplained > 1.001 * LOSS_SHARE) {
        return explain_the_unexplained(search, unexplained);
    }
    finding stall =
        unknown("One step waited for long, which shows no pattern.", "Capture for longer.");
    if (!is_busy && describe_unclaimed_wait(search, &stall)) {
        return stall;
    }
    finding missed = unknown("The steps before the capture paused for checkpoints, compiles or "
                             "evaluation, and the capture has too little of that.",
                             "Capture for longer, or the past with --last.");
    if (describe_missed_pauses(search, &missed)) {
        return missed;
    }
    const capture_trigger *trigger = &search->input->capture->trigger;
    if (span_is(span_of(trigger->kind), "slowdown")) {
        finding slower = unknown("No single loss stands out, but the job has become slower.",
                                 "`stepscope history` names the part or function that grew.");
        finding_write(slower.evidence, "The capture was taken because %.800s.", trigger->reason);
        return slower;
    }
    finding found = {.cause = "none"};
    say_healthy(search, &found);
    return found;
}
