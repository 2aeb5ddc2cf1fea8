#include "analysis/verdict/slow_function.h"

#include "analysis/common/stack_tally.h"
#include "analysis/verdict/blame.h"
#include "analysis/verdict/locate.h"
#include "analysis/verdict/sampled_time.h"

/* Ops in a function of any name may still be a loss function's, which is seldom this large. */
#define LIKELY_FUNCTION_SHARE 0.25

/* Shares of one line's samples. */
#define MODEL_LINE_SHARE 0.05
#define PYTHON_LINE_SHARE 0.85

typedef enum suspicion { OF_THE_MODEL, IN_DOUBT, LIKELY_OF_THE_SCRIPT, OF_THE_SCRIPT } suspicion;

/* What is known of one host's training thread. */
typedef struct host_judge {
    stack_tally lines; /* `total_ps` is a line's time in the model. */
    bool has_framework;
    bool is_jax;
    bool has_accelerator;
    bool shows_forward;
    bool shows_update;
    bool shows_model;
    suspicion wanted;
    const verdict_search *search;
} host_judge;

/* The traits of the frames inside the user's innermost, and of those outside it. */
typedef struct stack_traits {
    uint32_t users;
    uint32_t first_inside;
    uint32_t inside;
    uint32_t outside;
    bool is_bare; /* No library's frame is inside. */
} stack_traits;

static stack_traits traits_around(const host_summary *summary, const stack_total *samples)
{
    const stack_frame *frames = summary->frames.items;
    stack_traits found = {.users = samples->frame, .is_bare = true};
    for (; found.users != NO_INDEX && (frames[found.users].traits & FRAME_USERS) == 0;
         found.users = frames[found.users].parent) {
        if ((frames[found.users].traits & FRAME_COMPREHENSION) == 0) {
            found.inside |= found.first_inside = frames[found.users].traits;
            found.is_bare = false;
        }
    }
    for (uint32_t at = found.users; at != NO_INDEX; at = frames[at].parent) {
        found.outside |= frames[at].traits;
    }
    return found;
}

static span function_at(const host_summary *summary, uint32_t frame)
{
    return function_plain_name(summary_name(summary, summary->frames.items[frame].function));
}

static bool is_named_as_the_model(span function)
{
    char name[32];
    text_copy(name, sizeof name, function);
    return span_list_has(SPAN("forward backward fwd bwd compute step train_step training_step "
                              "optimizer_step update model"),
                         ' ', name);
}

static bool is_named_as_an_aside(span function)
{
    static const char *const ASIDES[] = {"log_", "_log",   "metric", "stats",
                                         "plot", "report", "hook",   NULL};
    return span_starts_with(function, "on_") ||
           (span_contains_any(function, ASIDES) && !span_contains(function, "logit"));
}

/* "contrastive_loss" may be the model's, but not "log_loss" or "on_after_backward". An update is
 * the model's only where no optimizer is seen. */
static bool may_be_named_as_the_model(const host_judge *judge, span function)
{
    static const char *const PARTS[] = {"loss",    "criterion", "objective", "penalty",
                                        "forward", "backward",  NULL};
    static const char *const UPDATES[] = {"update", "optim", "sgd", "adam", "grad", NULL};
    if (is_named_as_an_aside(function)) {
        return false;
    }
    return is_named_as_the_model(function) || span_contains_any(function, PARTS) ||
           (!judge->shows_update && span_contains_any(function, UPDATES));
}

/* A module calls nothing but its `forward` and its hooks. */
static bool is_called_by_a_module(const host_summary *summary, uint32_t frame)
{
    uint32_t caller = summary->frames.items[frame].parent;
    return caller != NO_INDEX &&
           span_ends_with(summary_name(summary, summary->frames.items[caller].file),
                          "/torch/nn/modules/module.py");
}

/* Whether the function is neither the loop nor a part of the model. */
static bool stands_aside(const host_judge *judge, const host_summary *summary,
                         const stack_traits *around)
{
    const stack_frame *frames = summary->frames.items;
    uint32_t at = around->users;
    for (; at != NO_INDEX && (frames[at].traits & FRAME_LOOP) == 0;
         at = stack_users_frame(frames, frames[at].parent)) {
        if (may_be_named_as_the_model(judge, function_at(summary, at))) {
            return false;
        }
        if (is_called_by_a_module(summary, at)) {
            return true;
        }
    }
    return at != around->users && (around->outside & FRAME_FORWARD) == 0;
}

static bool is_in_question(const host_summary *summary, const stack_total *samples)
{
    return samples->role == THREAD_TRAINING && samples->part == PART_OTHER &&
           !samples->is_evaluation && !samples_are_of_a_collection(summary, samples);
}

static host_judge judge_begin(const host_summary *summary)
{
    host_judge judge = {.has_framework = summary_framework(summary) != FRAMEWORK_UNKNOWN,
                        .is_jax = summary_framework(summary) == FRAMEWORK_JAX,
                        .has_accelerator = summary_has_accelerator(summary)};
    for (size_t i = 0; i < summary->stacks.count; i++) {
        const stack_total *samples = &summary->stacks.items[i];
        stack_traits around = traits_around(summary, samples);
        if (samples->role != THREAD_TRAINING || around.users == NO_INDEX) {
            continue;
        }
        judge.has_framework |= (around.inside & FRAME_MODEL) != 0;
        judge.shows_forward |= ((around.inside | around.outside) & FRAME_FORWARD) != 0;
        judge.shows_update |= (around.inside & FRAME_UPDATE) != 0;
        judge.shows_model |= samples->part == PART_COMPUTE ||
                             is_named_as_the_model(function_at(summary, around.users));
        if (is_in_question(summary, samples)) {
            tally_row *line =
                tally_row_of(&judge.lines, tally_key_of_line(summary, around.users, 0));
            tally_add_own(line, samples);
            line->total_ps += (around.inside & FRAME_MODEL) != 0 ? samples->time_ps : 0;
        }
    }
    return judge;
}

/* A device is waited for by spinning. */
static bool may_wait_for_device(const host_judge *judge, const stack_total *samples)
{
    return judge->has_accelerator && samples->state == THREAD_IN_NATIVE;
}

/* Such as generating samples, which trains nothing. */
static bool is_a_callbacks_forward_pass(const host_summary *summary, const stack_total *samples)
{
    const stack_frame *frames = summary->frames.items;
    uint32_t callback = stack_frame_with(frames, samples->frame, FRAME_CALLBACK);
    uint32_t forward = stack_frame_with(frames, samples->frame, FRAME_FORWARD);
    /* Callers come earlier. */
    return callback != NO_INDEX && forward != NO_INDEX && callback < forward &&
           (frames[callback].traits & FRAME_LOOP) == 0;
}

/* For a line that runs ops or native code. XLA runs JAX's programs on threads of its own, and the
 * forward pass of other frameworks has frames. */
static suspicion judge_ops(const host_judge *judge, const stack_total *samples, bool is_aside)
{
    if (!thread_state_runs(samples->state) || !is_aside) {
        return OF_THE_MODEL;
    }
    bool shows_model = judge->shows_forward || judge->is_jax;
    return shows_model && !may_wait_for_device(judge, samples) ? LIKELY_OF_THE_SCRIPT : IN_DOUBT;
}

static suspicion judge_samples(const host_judge *judge, const host_summary *summary,
                               const stack_total *samples)
{
    stack_traits around = traits_around(summary, samples);
    if (!is_in_question(summary, samples) || around.users == NO_INDEX ||
        samples->state == THREAD_ON_GIL) {
        return OF_THE_MODEL;
    }
    if ((around.inside & FRAME_PRINTS_TENSOR) != 0) {
        return may_wait_for_device(judge, samples) ? IN_DOUBT : OF_THE_SCRIPT;
    }
    if (is_a_callbacks_forward_pass(summary, samples)) {
        return !thread_state_runs(samples->state) || may_wait_for_device(judge, samples)
                   ? IN_DOUBT
                   : OF_THE_SCRIPT;
    }
    if ((around.inside & FRAME_TRAINS) != 0) {
        return OF_THE_MODEL;
    }
    if (!judge->has_framework) {
        return is_named_as_the_model(function_at(summary, around.users)) ? OF_THE_MODEL
               : judge->shows_model                                      ? OF_THE_SCRIPT
                                                                         : IN_DOUBT;
    }
    bool is_aside = stands_aside(judge, summary, &around);
    if ((around.inside & FRAME_MODEL) != 0) {
        /* Under jax.grad or the like, it is the model, whatever its name. */
        return judge_ops(judge, samples,
                         is_aside && !(judge->is_jax && (around.outside & FRAME_MODEL) != 0));
    }
    bool is_in_host_library = (around.first_inside & FRAME_HOST_LIBRARY) != 0;
    const tally_row *line = tally_find(&judge->lines, tally_key_of_line(summary, around.users, 0));
    /* A line that calls the model, or a trainer that does, has overhead that is not the user's. */
    if (line == NULL ||
        (line->total_ps >= MODEL_LINE_SHARE * line->own_ps && !is_in_host_library && !is_aside)) {
        return OF_THE_MODEL;
    }
    if (samples->state == THREAD_ON_LOCK) {
        return is_in_host_library && (around.inside & FRAME_WAIT) != 0 ? OF_THE_SCRIPT
                                                                       : OF_THE_MODEL;
    }
    /* A library that wraps a jitted step has overhead, and no frame of the model. */
    bool is_plain = around.is_bare || (judge->shows_forward && !judge->is_jax);
    bool is_all_python =
        is_plain && line->state_ps[THREAD_IN_PYTHON] >= PYTHON_LINE_SHARE * line->own_ps;
    if (is_in_host_library || samples->state == THREAD_ASLEEP ||
        (samples->state == THREAD_IN_PYTHON && (is_aside || is_all_python))) {
        return OF_THE_SCRIPT;
    }
    bool is_in_the_loop = !is_aside && is_plain && (around.outside & FRAME_FORWARD) == 0 &&
                          (summary->frames.items[around.users].traits & FRAME_LOOP) != 0;
    return is_in_the_loop && judge->shows_forward && !judge->has_accelerator
               ? IN_DOUBT
               : judge_ops(judge, samples, is_aside);
}

static bool is_blamed_already(const verdict_search *search, const host_summary *summary,
                              const stack_total *samples)
{
    for (size_t i = 0; i < search->blamed_count; i++) {
        for (uint32_t at = samples->frame; at != NO_INDEX; at = summary->frames.items[at].parent) {
            tally_key key = tally_key_of_function(summary, at, 0);
            /* What the loop calls is not the loop's own time. */
            bool is_own = (summary->frames.items[at].traits & FRAME_LOOP) == 0 ||
                          at == stack_users_frame(summary->frames.items, samples->frame);
            if (is_own && span_equal(key.function, search->blamed[i].function) &&
                span_equal(key.file, search->blamed[i].file)) {
                return true;
            }
        }
    }
    return false;
}

static double weigh_suspects(const host_summary *summary, const stack_total *samples, void *context)
{
    const host_judge *judge = context;
    suspicion found =
        samples_are_hidden(samples) ? OF_THE_MODEL : judge_samples(judge, summary, samples);
    /* Where ops are recorded, a long time without one is not the model's. */
    bool runs_no_op =
        (summary->ledger.basis == LEDGER_OF_OPS || summary->ledger.basis == LEDGER_OF_KERNELS) &&
        (samples->owner == OWNER_SCRIPT || samples->owner == OWNER_UNRECORDED);
    if (found != OF_THE_MODEL &&
        (runs_no_op || (found == LIKELY_OF_THE_SCRIPT &&
                        is_named_as_an_aside(function_at(
                            summary, stack_users_frame(summary->frames.items, samples->frame)))))) {
        found = OF_THE_SCRIPT;
    }
    bool is_wanted = judge->wanted == IN_DOUBT ? found == IN_DOUBT || found == LIKELY_OF_THE_SCRIPT
                                               : found >= judge->wanted;
    return is_wanted && !is_blamed_already(judge->search, summary, samples) ? samples->time_ps : 0;
}

static blame find_suspect(verdict_search *search, const host_summary *summary, suspicion wanted)
{
    host_judge judge = judge_begin(summary);
    judge.wanted = wanted;
    judge.search = search;
    blame found = blame_find(search, summary, weigh_suspects, &judge);
    search->failed |= judge.lines.failed;
    tally_release(&judge.lines);
    return found.sample_count >= SAMPLES_FOR_A_CAUSE ? found : (blame){.frame = NO_INDEX};
}

static blame find_slow_function(verdict_search *search, const host_summary *summary)
{
    blame likely = find_suspect(search, summary, LIKELY_OF_THE_SCRIPT);
    return likely.time_ps >= LIKELY_FUNCTION_SHARE * summary->stack_span.time_ps
               ? likely
               : find_suspect(search, summary, OF_THE_SCRIPT);
}

static double cost_of_function(verdict_search *search, const host_periods *one,
                               const finding *found)
{
    (void)found;
    return sampled_exposed_ps(
        one, sampled_per_step_ps(one, find_slow_function(search, one->view->summary).time_ps));
}

bool slow_function_test(verdict_search *search, finding *found)
{
    return search->blamed_count < ARRAY_COUNT(search->blamed) &&
           finding_of_costliest_host(found, search, cost_of_function);
}

static void describe_states(finding *found, const blame *suspect)
{
    const char *lead = "Of its samples: ";
    for (thread_state state = 0; state < THREAD_STATE_COUNT; state++) {
        span name = span_of(thread_state_name(state));
        if (suspect->state_ps[state] >= 0.05 * suspect->time_ps) {
            finding_write(found->evidence, "%s%.*s %.0f%%", lead, (int)name.size - 2, name.data + 1,
                          100 * suspect->state_ps[state] / suspect->time_ps);
            lead = ", ";
        }
    }
    finding_write(found->evidence, ".");
}

void slow_function_evidence(verdict_search *search, finding *found)
{
    const host_summary *summary = found->subject->view->summary;
    blame suspect = find_slow_function(search, summary);
    if (suspect.frame == NO_INDEX) {
        return;
    }
    search->blamed[search->blamed_count++] = tally_key_of_function(summary, suspect.frame, 0);
    sampled_give_to_script(search, found);
    blame_place(found, summary, suspect.frame);
    finding_write(found->summary, MS " a step in %s (%.0f%% of the time).", found->ms_per_step,
                  blame_describe(summary, suspect.frame).text, found->percent);
    describe_states(found, &suspect);
    if (suspect.state_ps[THREAD_ON_LOCK] > suspect.time_ps / 2) {
        describe_awaited_function(search, found, &suspect);
    }
    uint32_t caller =
        stack_users_frame(summary->frames.items, summary->frames.items[suspect.frame].parent);
    if (caller != NO_INDEX) {
        finding_write(found->evidence, " It is called from %s.",
                      blame_describe(summary, caller).text);
    }
    if (summary->ledger.basis == LEDGER_OF_SCOPES && summary_framework(summary) == FRAMEWORK_JAX) {
        finding_write(found->evidence,
                      " Queued work may hide some of it; a capture with ops shows how much.");
    }
}

static blame find_doubtful(verdict_search *search, const host_summary *summary)
{
    return (summary->content & HAS_OPS) != 0 ? (blame){NO_INDEX}
                                             : find_suspect(search, summary, IN_DOUBT);
}

double doubtful_functions_ps(verdict_search *search, const host_periods *one)
{
    return sampled_per_step_ps(one, find_doubtful(search, one->view->summary).all_ps);
}

bool describe_doubtful_function(verdict_search *search, finding *found)
{
    for (size_t i = 0; i < search->hosts.count; i++) {
        const host_periods *one = &search->hosts.items[i];
        const host_summary *summary = one->view->summary;
        blame suspect = find_doubtful(search, summary);
        double cost_ps = sampled_per_step_ps(one, suspect.time_ps);
        if (suspect.frame != NO_INDEX && cost_ps >= LOSS_SHARE * one->mean.length_ps) {
            finding_write(found->evidence, "On %.100s, " MS " a step (%.0f%%) are in %s.",
                          one->view->name, in_ms(cost_ps), 100 * cost_ps / one->mean.length_ps,
                          blame_describe(summary, suspect.frame).text);
            return true;
        }
    }
    return false;
}
