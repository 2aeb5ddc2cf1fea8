#include "analysis/verdict/python_overhead.h"

#include "analysis/verdict/blame.h"
#include "analysis/verdict/sampled_time.h"

static bool is_of_the_gil(const host_summary *summary, const stack_total *samples)
{
    (void)summary;
    return samples->state == THREAD_ON_GIL && samples->part != PART_INPUT;
}

static bool is_of_anomaly_mode(const host_summary *summary, const stack_total *samples)
{
    return samples->state != THREAD_ON_GIL &&
           stack_frame_with(summary->frames.items, samples->frame, FRAME_ANOMALY_MODE) != NO_INDEX;
}

static double cost_of_samples(const host_periods *one,
                              bool is_wanted(const host_summary *, const stack_total *))
{
    const host_summary *summary = one->view->summary;
    double time_ps = 0;
    size_t count = 0;
    for (size_t i = 0; i < summary->stacks.count; i++) {
        const stack_total *samples = &summary->stacks.items[i];
        if (samples->role == THREAD_TRAINING && !samples_are_hidden(samples) &&
            is_wanted(summary, samples)) {
            time_ps += samples->time_ps;
            count += samples->count;
        }
    }
    return count >= SAMPLES_FOR_A_CAUSE ? sampled_exposed_ps(one, sampled_per_step_ps(one, time_ps))
                                        : 0;
}

static double cost_of_gil(verdict_search *search, const host_periods *one, const finding *found)
{
    (void)search;
    (void)found;
    return cost_of_samples(one, is_of_the_gil);
}

bool gil_test(verdict_search *search, finding *found)
{
    return finding_of_costliest_host(found, search, cost_of_gil);
}

static double weigh_gil_holders(const host_summary *summary, const stack_total *samples,
                                void *context)
{
    (void)summary;
    (void)context;
    return samples->role == THREAD_BESIDE && samples->state == THREAD_IN_PYTHON ? samples->time_ps
                                                                                : 0;
}

void gil_evidence(verdict_search *search, finding *found)
{
    const host_summary *summary = found->subject->view->summary;
    finding_write(found->summary,
                  "The training thread waits " MS " a step for the GIL (%.0f%% of the time).",
                  found->ms_per_step, found->percent);
    sampled_give_to_script(search, found);
    blame holder = blame_find(search, summary, weigh_gil_holders, NULL);
    if (holder.frame != NO_INDEX && holder.time_ps > holder.all_ps / 2) {
        blame_place(found, summary, holder.frame);
        finding_write(found->summary, " Another thread holds it in %s.",
                      blame_describe(summary, holder.frame).text);
    }
    finding_write(found->evidence, "The stacks tool shows what the other threads run.");
}

static double cost_of_anomaly_mode(verdict_search *search, const host_periods *one,
                                   const finding *found)
{
    (void)search;
    (void)found;
    return cost_of_samples(one, is_of_anomaly_mode);
}

bool anomaly_mode_test(verdict_search *search, finding *found)
{
    return finding_of_costliest_host(found, search, cost_of_anomaly_mode);
}

void anomaly_mode_evidence(verdict_search *search, finding *found)
{
    finding_write(found->summary, "PyTorch's anomaly detection is on, and costs at least " COST ".",
                  COST_OF(found));
    finding_write(found->evidence, "That is its record of where each op was called. Its checks "
                                   "in the backward pass come on top.");
    sampled_give_to_script(search, found);
}
