#include "analysis/verdict/owner_causes.h"

#include "analysis/verdict/balance.h"
#include "base/short_name.h"
#include "model/op_name.h"

/* On a CPU, time with nothing recorded may be a framework's own threads, but not this much. */
#define UNRECORDED_SHARE 0.5

const named_owner *largest_name_of(const host_summary *summary, time_owner which)
{
    for (size_t i = 0; i < summary->named_owners.count; i++) {
        if (summary->named_owners.items[i].owner == which) {
            return &summary->named_owners.items[i];
        }
    }
    return NULL;
}

static const ledger_totals *ledger_of(const host_periods *one)
{
    return &one->view->summary->ledger;
}

/* A slow kernel's replacement takes some time too, so its loss is only what that would gain. */
static double owner_cost(verdict_search *search, const host_periods *one, const finding *found)
{
    (void)search;
    if (owner_is_on_host(found->owner)) {
        return one->balance.owned_ps[found->owner];
    }
    return fmin(ledger_of(one)->gain_ps[found->owner], one->balance.owned_ps[found->owner]);
}

bool owner_test(verdict_search *search, finding *found)
{
    found->prediction = owner_is_on_host(found->owner) ? found->prediction : PREDICTION_ESTIMATE;
    return finding_of_costliest_host(found, search, owner_cost);
}

static void name_the_largest(finding *found, const char *what)
{
    const host_summary *summary = found->subject->view->summary;
    const named_owner *largest = largest_name_of(summary, found->owner);
    if (largest != NULL) {
        span name = summary_name(summary, largest->name);
        buffer shortened = {0};
        name = short_name_append(&shortened, name) ? buffer_span(&shortened)
                                                   : op_name_instruction(name);
        finding_write(found->evidence, "%sOn %.100s, the largest %s is \"%.*s\": " MS " a step.",
                      found->evidence[0] == '\0' ? "" : " ", found->subject->view->name, what,
                      NAME_PRINT(name), in_ms(largest->time_ps));
        buffer_release(&shortened);
    }
}

static double calls_of(const finding *found)
{
    return three_digits(ledger_of(found->subject)->calls[found->owner]);
}

void sync_evidence(verdict_search *search, finding *found)
{
    (void)search;
    finding_write(found->summary,
                  "The host stops to wait for the device, which then has nothing queued: " COST ".",
                  COST_OF(found));
    finding_write(found->evidence, "It waits " NUMBER " times a step.", calls_of(found));
    name_the_largest(found, "wait");
}

void transfer_evidence(verdict_search *search, finding *found)
{
    (void)search;
    finding_write(found->summary,
                  "Copies between the host and the device run with no kernel beside them: " COST
                  ".",
                  COST_OF(found));
    name_the_largest(found, "copy");
    const host_summary *summary = found->subject->view->summary;
    const named_owner *largest = largest_name_of(summary, OWNER_TRANSFER);
    span name = largest == NULL ? SPAN("") : summary_name(summary, largest->name);
    if (op_name_copies_host_memory(name)) {
        /* The replay cannot tell how the compiler would order a program without them. */
        found->prediction = PREDICTION_NONE;
        found->remedy = "The program keeps arrays in the host's memory. Offload fewer or smaller "
                        "ones, or give the device other work while they are copied.";
    } else if (span_contains(name, "DtoH") || span_contains(name, "D2H")) {
        found->remedy = "Copy less back to the host, or less often: reduce on the device first.";
    } else if (span_contains(name, "Pinned")) {
        found->remedy =
            "The memory is pinned already. Copy the next batch on a second stream while "
            "this step runs, and send smaller types, such as uint8.";
    }
}

void allocator_evidence(verdict_search *search, finding *found)
{
    (void)search;
    finding_write(found->summary,
                  "The device waits while memory is allocated and freed in the driver: " COST ".",
                  COST_OF(found));
    finding_write(found->evidence, "There are " NUMBER " such calls a step.", calls_of(found));
    name_the_largest(found, "call");
}

static void describe_kernels(finding *found, const char *what)
{
    finding_write(found->summary,
                  "The device is busy, but " MS
                  " a step go on %s. Mending that would save about " MS " (%.0f%% of the time).",
                  in_ms(found->subject->balance.owned_ps[found->owner]), what, found->ms_per_step,
                  found->percent);
    name_the_largest(found, "such kernel");
}

void precision_evidence(verdict_search *search, finding *found)
{
    (void)search;
    describe_kernels(found, "matrix products in full precision, which leave its matrix units idle");
}

void misaligned_evidence(verdict_search *search, finding *found)
{
    (void)search;
    describe_kernels(found, "slow matrix kernels for sizes that are no multiple of 8");
}

void layout_evidence(verdict_search *search, finding *found)
{
    (void)search;
    describe_kernels(found, "converting between NCHW and NHWC, and on batch norms in NCHW");
}

void attention_evidence(verdict_search *search, finding *found)
{
    (void)search;
    describe_kernels(found, "the whole attention matrix, between two batched products");
}

void collector_evidence(verdict_search *search, finding *found)
{
    (void)search;
    finding_write(found->summary, "Python's garbage collector pauses training for " COST ".",
                  COST_OF(found));
    finding_write(found->evidence, "See the \"python_gc\" events on %.100s.",
                  found->subject->view->name);
}

static double script_cost(verdict_search *search, const host_periods *one, const finding *found)
{
    (void)search;
    (void)found;
    const balance *sheet = &one->balance;
    bool has_stacks = one->view->summary->stacks.count > 0;
    double unrecorded_ps = sheet->owned_ps[OWNER_UNRECORDED];
    if (sheet->basis == LEDGER_OF_QUEUE || (sheet->basis == LEDGER_OF_OPS && has_stacks)) {
        return 0;
    }
    bool is_idle =
        sheet->basis == LEDGER_OF_KERNELS ||
        (sheet->basis == LEDGER_OF_OPS && unrecorded_ps > UNRECORDED_SHARE * sheet->pace_ps);
    double cost_ps = sheet->owned_ps[OWNER_SCRIPT] + (is_idle ? unrecorded_ps : 0);
    /* Samples are not exact, so a function that has most of it has it all. */
    return sheet->blamed_ps > cost_ps / 2 ? 0 : cost_ps - sheet->blamed_ps;
}

bool script_test(verdict_search *search, finding *found)
{
    return finding_of_costliest_host(found, search, script_cost);
}

void script_evidence(verdict_search *search, finding *found)
{
    (void)search;
    const host_periods *one = found->subject;
    const named_owner *largest = largest_name_of(one->view->summary, OWNER_SCRIPT);
    finding_write(found->summary, "%s the script's own code runs: " COST ".",
                  balance_has_device(&one->balance) ? "The device is idle while"
                                                    : "The model does no work while",
                  COST_OF(found));
    if (largest != NULL && largest->time_ps > found->cost_ps / 5) {
        finding_write(found->evidence, "On %.100s, " MS " a step are in \"%.*s\".", one->view->name,
                      in_ms(largest->time_ps),
                      NAME_PRINT(summary_name(one->view->summary, largest->name)));
    } else {
        finding_write(found->evidence, "On %.100s no op or scope is open then.%s", one->view->name,
                      one->view->summary->stacks.count > 0
                          ? ""
                          : " A capture under `stepscope run` has Python's stacks, which name the "
                            "line. If that code loads data, the cause is input.");
    }
}

static double dispatch_cost(verdict_search *search, const host_periods *one, const finding *found)
{
    (void)search;
    (void)found;
    return one->balance.basis == LEDGER_OF_KERNELS ? one->balance.owned_ps[OWNER_LAUNCH] : 0;
}

bool dispatch_test(verdict_search *search, finding *found)
{
    return finding_of_costliest_host(found, search, dispatch_cost);
}

void dispatch_evidence(verdict_search *search, finding *found)
{
    (void)search;
    const host_periods *one = found->subject;
    const ledger_totals *ledger = ledger_of(one);
    double busy_ps = 0;
    for (time_owner which = OWNER_KERNEL; which <= OWNER_ATTENTION; which++) {
        busy_ps += one->balance.owned_ps[which];
    }
    finding_write(found->summary, "The device waits for the host to launch its work: " COST ".",
                  COST_OF(found));
    finding_write(found->evidence,
                  "On %.100s it runs " NUMBER " kernels and copies a step, in " MS ".",
                  one->view->name, three_digits(ledger->calls[OWNER_LAUNCH]), in_ms(busy_ps));
    if (ledger->is_of_our_tracer) {
        found->prediction = PREDICTION_NONE;
        finding_write(found->evidence,
                      " Recording kernels slows launching by an eighth or more, so "
                      "no gain is promised.");
    } else if (ledger->earlier.count == 0) {
        found->prediction = PREDICTION_NONE;
        finding_write(found->evidence,
                      " A tracer slows launching, and this file has no steps without one. It may "
                      "cost a further " MS " a step here, or more, so no gain is promised.",
                      in_ms(one->balance.owned_ps[OWNER_TRACER]));
    }
}
