#include "analysis/verdict/locate.h"

#include "analysis/common/stack_tally.h"
#include "analysis/verdict/blame.h"
#include "analysis/verdict/sampled_time.h"

enum { LEAST_SAMPLES = 3 };

/* A function must have this share of the time in question. */
#define LEAST_SHARE 0.4
#define COLLECTING_LINE_SHARE 0.8

static bool is_convincing(const blame *found)
{
    return found->frame != NO_INDEX && found->sample_count >= LEAST_SAMPLES &&
           found->time_ps >= LEAST_SHARE * found->all_ps;
}

static void name_function(finding *found, const host_summary *summary, const blame *suspect,
                          const char *whose_time)
{
    blame_place(found, summary, suspect->frame);
    finding_write(found->summary, " %.0f%% of %s is in %s.",
                  100 * suspect->time_ps / suspect->all_ps, whose_time,
                  blame_describe(summary, suspect->frame).text);
}

static double weigh_part(const host_summary *summary, const stack_total *samples, void *context)
{
    (void)summary;
    return samples->role == THREAD_TRAINING && samples->part == *(const step_part *)context
               ? samples->time_ps
               : 0;
}

static void locate(verdict_search *search, finding *found, sample_weight *weigh, step_part part)
{
    const host_summary *summary = found->subject->view->summary;
    blame suspect = blame_find(search, summary, weigh, &part);
    if (is_convincing(&suspect)) {
        name_function(found, summary, &suspect, "that");
    }
}

void locate_checkpoint(verdict_search *search, finding *found)
{
    locate(search, found, weigh_part, PART_CHECKPOINT);
}

void locate_compile(verdict_search *search, finding *found)
{
    locate(search, found, weigh_part, PART_COMPILE);
}

static double weigh_evaluation(const host_summary *summary, const stack_total *samples,
                               void *context)
{
    (void)context;
    /* The model's own functions are not what makes it run so often. */
    uint32_t own = stack_users_frame(summary->frames.items, samples->frame);
    if (stack_frame_with(summary->frames.items, own, FRAME_FORWARD) != NO_INDEX) {
        return 0;
    }
    return samples->role == THREAD_TRAINING && samples->is_evaluation ? samples->time_ps : 0;
}

void locate_evaluation(verdict_search *search, finding *found)
{
    const host_summary *summary = found->subject->view->summary;
    blame suspect = blame_find(search, summary, weigh_evaluation, NULL);
    if (is_convincing(&suspect)) {
        blame_place(found, summary, suspect.frame);
    }
}

static bool waits_for_others(const host_summary *summary, const stack_total *samples)
{
    uint32_t traits = summary->frames.items[samples->frame].traits;
    return !thread_state_runs(samples->state) &&
           ((traits & FRAME_WAIT) != 0 || samples->state != THREAD_ASLEEP);
}

static double weigh_own_loading(const host_summary *summary, const stack_total *samples,
                                void *context)
{
    return waits_for_others(summary, samples) ? 0 : weigh_part(summary, samples, context);
}

/* `context` says whether only a data loader's own workers count. */
static double weigh_workers(const host_summary *summary, const stack_total *samples, void *context)
{
    return samples->role != THREAD_TRAINING && samples->state != THREAD_ON_LOCK &&
                   (!*(const bool *)context ||
                    stack_frame_with(summary->frames.items, samples->frame, FRAME_LOADER) !=
                        NO_INDEX)
               ? samples->time_ps
               : 0;
}

void describe_awaited_function(verdict_search *search, finding *found, const blame *waiter)
{
    const host_summary *summary = found->subject->view->summary;
    blame workers = blame_find(search, summary, weigh_workers, &(bool){false});
    if (is_convincing(&workers) && workers.time_ps >= waiter->time_ps / 2) {
        finding_write(found->evidence,
                      " It may wait for %s, in which other threads or processes "
                      "spend %.0f%% of their time.",
                      blame_describe(summary, workers.frame).text,
                      100 * workers.time_ps / workers.all_ps);
    }
}

static double weigh_waits_in_a_loader(const host_summary *summary, const stack_total *samples,
                                      void *context)
{
    return stack_frame_with(summary->frames.items, samples->frame, FRAME_LOADER) != NO_INDEX
               ? weigh_part(summary, samples, context)
               : 0;
}

/* If the training thread only waits, the function is one that the loader's workers run. */
void locate_input(verdict_search *search, finding *found)
{
    const host_summary *summary = found->subject->view->summary;
    step_part input = PART_INPUT;
    blame all = blame_find(search, summary, weigh_part, &input);
    blame own = blame_find(search, summary, weigh_own_loading, &input);
    bool loads_itself = own.all_ps > all.all_ps / 2;
    /* Other frameworks wait for their loaders in native code, which samples do not show. */
    if (search->maker == FRAMEWORK_PYTORCH && all.sample_count >= LEAST_SAMPLES &&
        blame_find(search, summary, weigh_waits_in_a_loader, &input).all_ps == 0) {
        found->remedy = loads_itself
                            ? "Prepare the next batches in other processes while the step runs, as "
                              "a DataLoader with num_workers does, and cache decoded data."
                            : "Start more of the threads or processes that prepare the batches, or "
                              "make their work faster.";
    }
    if (loads_itself) {
        own.all_ps = all.all_ps;
        if (is_convincing(&own)) {
            name_function(found, summary, &own, "that");
        }
        return;
    }
    blame workers = blame_find(search, summary, weigh_workers, &(bool){true});
    workers =
        workers.all_ps > 0 ? workers : blame_find(search, summary, weigh_workers, &(bool){false});
    if (is_convincing(&workers) && workers.all_ps >= LEAST_SHARE * all.all_ps) {
        name_function(found, summary, &workers, "the loader's time");
    }
}

typedef struct rank_comparison {
    stack_tally own;
    stack_tally peers;
    double scale; /* From the peer's time to the straggler's. */
} rank_comparison;

static uint32_t own_work_at(const host_summary *summary, const stack_total *samples)
{
    return samples->role == THREAD_TRAINING && samples->part != PART_COMMUNICATION
               ? stack_users_frame(summary->frames.items, samples->frame)
               : NO_INDEX;
}

static void add_lines(stack_tally *lines, const host_summary *summary)
{
    for (size_t i = 0; i < summary->stacks.count; i++) {
        uint32_t frame = own_work_at(summary, &summary->stacks.items[i]);
        if (frame != NO_INDEX) {
            tally_add_own(tally_row_of(lines, tally_key_of_line(summary, frame, 0)),
                          &summary->stacks.items[i]);
        }
    }
}

static double weigh_excess(const host_summary *summary, const stack_total *samples, void *context)
{
    const rank_comparison *both = context;
    uint32_t frame = own_work_at(summary, samples);
    const tally_row *own =
        frame == NO_INDEX ? NULL : tally_find(&both->own, tally_key_of_line(summary, frame, 0));
    /* A model that runs slower on one host is no fault of the line that calls it. */
    if (own == NULL || (summary->frames.items[samples->frame].traits & FRAME_MODEL) != 0) {
        return 0;
    }
    const tally_row *peers = tally_find(&both->peers, own->key);
    double peers_ps = peers == NULL ? 0 : both->scale * peers->own_ps;
    return own->own_ps > 2 * peers_ps ? samples->time_ps * (1 - peers_ps / own->own_ps) : 0;
}

void locate_straggler(verdict_search *search, finding *found)
{
    const host_summary *summary = found->subject->view->summary;
    const host_summary *peer = found->peer == NULL ? NULL : found->peer->view->summary;
    if (found->remedy_of != NULL && strcmp(found->remedy_of, "input") == 0) {
        locate_input(search, found);
        return;
    }
    if (peer == NULL || !(peer->stack_span.time_ps > 0)) {
        return;
    }
    rank_comparison both = {.scale = summary->stack_span.time_ps / peer->stack_span.time_ps};
    add_lines(&both.own, summary);
    add_lines(&both.peers, peer);
    blame suspect = blame_find(search, summary, weigh_excess, &both);
    suspect.all_ps = fmax(suspect.time_ps, found->percent / 100 * summary->stack_span.time_ps);
    if (is_convincing(&suspect)) {
        name_function(found, summary, &suspect, "its delay");
        found->remedy_of = "host";
    }
    search->failed |= both.own.failed || both.peers.failed;
    tally_release(&both.own);
    tally_release(&both.peers);
}

static double weigh_owner(const host_summary *summary, const stack_total *samples, void *context)
{
    (void)summary;
    time_owner wanted = *(const time_owner *)context;
    return samples->owner == wanted ||
                   (wanted == OWNER_SCRIPT && samples->owner == OWNER_UNRECORDED)
               ? samples->time_ps
               : 0;
}

static double weigh_collections(const host_summary *summary, const stack_total *samples,
                                void *context)
{
    (void)context;
    return samples->role == THREAD_TRAINING && samples_are_of_a_collection(summary, samples)
               ? samples->time_ps
               : 0;
}

/* Any line that allocates may start a collection, so only one that starts most is named. */
void locate_collector(verdict_search *search, finding *found)
{
    const host_summary *summary = found->subject->view->summary;
    blame suspect = blame_find(search, summary, weigh_collections, NULL);
    suspect.time_ps = suspect.line_ps;
    if (is_convincing(&suspect) && suspect.time_ps >= COLLECTING_LINE_SHARE * suspect.all_ps) {
        name_function(found, summary, &suspect, "that");
        found->remedy = "If that line calls gc.collect(), call it less often. Otherwise call "
                        "gc.freeze() after setting up, or raise gc.set_threshold().";
    }
}

void locate_owner(verdict_search *search, finding *found)
{
    const host_summary *summary = found->subject->view->summary;
    blame suspect = blame_find(search, summary, weigh_owner, &found->owner);
    if (is_convincing(&suspect)) {
        name_function(found, summary, &suspect, "that");
    }
}
