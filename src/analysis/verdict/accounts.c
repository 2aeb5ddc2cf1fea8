#include "analysis/verdict/accounts.h"

#include "analysis/verdict/balance.h"
#include "analysis/verdict/gpu_causes.h"
#include "analysis/verdict/owner_causes.h"
#include "analysis/verdict/slow_function.h"

#define HINT_SHARE 0.25
#define NOTED_TRACER_SHARE 0.03

static void set_evaluation_apart(double *owned_ps, const host_periods *one)
{
    double work_ps = owned_ps[OWNER_KERNEL] + owned_ps[OWNER_LAUNCH];
    double share = work_ps > 0 ? fmin(one->mean.evaluation_work_ps / work_ps, 1) : 0;
    owned_ps[OWNER_EVALUATION] = share * work_ps;
    owned_ps[OWNER_KERNEL] *= 1 - share;
    owned_ps[OWNER_LAUNCH] *= 1 - share;
}

/* Leaves OWNER_UNKNOWN with all that is unexplained, and OWNER_UNRECORDED with nothing. */
static balance settle(verdict_search *search, const host_periods *one)
{
    balance sheet = one->balance;
    double *owned_ps = sheet.owned_ps;
    bool has_stacks = one->view->summary->stacks.count > 0;
    /* Markers in a GPU's queue do not show whether it works while the host launches. */
    bool is_blind =
        ledger_may_hide_waits(sheet.basis) ||
        (sheet.basis == LEDGER_OF_QUEUE && summary_has_accelerator(one->view->summary) &&
         summary_framework(one->view->summary) != FRAMEWORK_JAX);
    double doubtful_ps = owned_ps[OWNER_UNRECORDED];
    owned_ps[OWNER_UNRECORDED] = 0;
    if (is_blind) {
        doubtful_ps += owned_ps[OWNER_LAUNCH];
        owned_ps[OWNER_LAUNCH] = 0;
        doubtful_ps += balance_has_device(&sheet) ? 0 : owned_ps[OWNER_KERNEL];
        owned_ps[OWNER_KERNEL] *= balance_has_device(&sheet);
        double seen_ps =
            fmin(fmax(gpu_busy_ps(search, one) - owned_ps[OWNER_KERNEL], 0), doubtful_ps);
        owned_ps[OWNER_KERNEL] += seen_ps;
        doubtful_ps -= seen_ps;
    } else if (has_stacks) {
        time_owner sampled = sheet.basis == LEDGER_OF_KERNELS ? OWNER_SCRIPT
                             : sheet.basis == LEDGER_OF_OPS   ? OWNER_LAUNCH
                                                              : OWNER_KERNEL;
        /* On a CPU, what samples do not give to a function of the user's is the framework's. */
        if (sheet.basis == LEDGER_OF_OPS) {
            doubtful_ps += fmax(owned_ps[OWNER_SCRIPT] - sheet.blamed_ps, 0);
            owned_ps[OWNER_SCRIPT] = fmin(owned_ps[OWNER_SCRIPT], sheet.blamed_ps);
        }
        owned_ps[sampled] += doubtful_ps;
        doubtful_ps = fmin(doubtful_functions_ps(search, one), owned_ps[sampled]);
        owned_ps[sampled] -= doubtful_ps;
    }
    owned_ps[OWNER_UNKNOWN] += doubtful_ps;
    set_evaluation_apart(owned_ps, one);
    return sheet;
}

static balance mean_balance(verdict_search *search)
{
    balance mean = {0};
    for (size_t i = 0; i < search->hosts.count; i++) {
        balance sheet = settle(search, &search->hosts.items[i]);
        mean.pace_ps += sheet.pace_ps / (double)search->hosts.count;
        for (time_owner which = 0; which < OWNER_COUNT; which++) {
            mean.owned_ps[which] += sheet.owned_ps[which] / (double)search->hosts.count;
        }
    }
    return mean;
}

double accounts_unexplained(verdict_search *search)
{
    balance mean = mean_balance(search);
    return ratio_of(mean.owned_ps[OWNER_UNKNOWN] + mean.owned_ps[OWNER_TRACER], mean.pace_ps);
}

static void add_ledger(verdict_search *search, time_owner blamed, table_set *out)
{
    static const table_column COLUMNS[] = {{"owner", UNIT_TEXT},
                                           {"part", UNIT_TEXT},
                                           {"ms_per_step", UNIT_MS},
                                           {"percent", UNIT_PERCENT},
                                           {"largest", UNIT_TEXT},
                                           {"blamed", UNIT_TEXT},
                                           {NULL}};
    table *rows = table_set_add(out, "ledger", "Who owns a step's time", COLUMNS);
    const host_periods *first = &search->hosts.items[0];
    balance mean = mean_balance(search);
    for (time_owner which = 0; which < OWNER_COUNT; which++) {
        const named_owner *largest = largest_name_of(first->view->summary, which);
        if (mean.owned_ps[which] > mean.pace_ps / 10000) {
            table_add(
                rows, CELL_TEXT(owner_name(which)), CELL_TEXT(step_part_name(owner_part(which))),
                CELL(mean.owned_ps[which] / (double)PS_PER_MS),
                CELL_PERCENT(mean.owned_ps[which], mean.pace_ps),
                CELL_SPAN(summary_name(first->view->summary, largest == NULL ? 0 : largest->name)),
                CELL_TEXT(which == blamed ? "yes" : ""));
        }
    }
    table_sort(rows, "ms_per_step", true);
}

static void add_hint(table *rows, const host_periods *one, double time_ps, const char *hint)
{
    if (time_ps >= HINT_SHARE * one->balance.pace_ps) {
        table_add(rows, CELL_TEXT(hint), CELL(time_ps / (double)PS_PER_MS),
                  CELL_PERCENT(time_ps, one->balance.pace_ps));
    }
}

/* Gains that nearly every such job has, and so no verdict. */
static void add_hints(const verdict_search *search, table_set *out)
{
    static const table_column COLUMNS[] = {
        {"hint", UNIT_TEXT}, {"ms_per_step", UNIT_MS}, {"percent", UNIT_PERCENT}, {NULL}};
    table *rows = table_set_add(out, "hints", "Hints", COLUMNS);
    const host_periods *one = &search->hosts.items[0];
    const ledger_totals *ledger = &one->view->summary->ledger;
    add_hint(rows, one, ledger->elementwise_ps,
             "Elementwise kernels, which a compiler such as torch.compile would fuse.");
    add_hint(rows, one, ledger->tf32_ps,
             "Matrix products in TF32, which are about twice as fast in bfloat16.");
    add_hint(rows, one,
             one->balance.basis == LEDGER_OF_OPS ? one->balance.owned_ps[OWNER_LAUNCH] : 0,
             "The framework's own time between ops, which larger batches would outweigh.");
}

static void note_the_tracer(const verdict_search *search, table_set *out)
{
    const host_periods *one = &search->hosts.items[0];
    const earlier_steps *earlier = &one->view->summary->ledger.earlier;
    double slowdown = search->period_ps / search->pace_ps - 1;
    if (earlier->count == 0 && one->balance.owned_ps[OWNER_TRACER] > LOSS_SHARE * search->pace_ps) {
        table_set_note(out, "The tracer may be the bottleneck: the device waits while the host "
                            "dispatches, and the file has no steps without the tracer.");
    } else if (earlier->count == 0 && slowdown > NOTED_TRACER_SHARE) {
        table_set_note(out,
                       "A step took " MS " under the tracer, which probably is why the device was "
                       "idle. The file has no steps without it, so the pace is an estimate.",
                       in_ms(search->period_ps));
    } else if (earlier->count > 0 && slowdown > NOTED_TRACER_SHARE) {
        table_set_note(
            out,
            "The tracer slowed a step by %.0f%%, to " MS ". The verdict is scaled to the "
            "%llu steps before it.",
            100 * slowdown, in_ms(search->period_ps), (unsigned long long)earlier->count);
    } else if (earlier->count > 0) {
        table_set_note(out,
                       "The tracer did not slow the steps: they took " MS ", and the %llu before "
                       "it " MS ".",
                       in_ms(search->period_ps), (unsigned long long)earlier->count,
                       in_ms(earlier->step_ps));
    }
}

static void note_warm_up(const verdict_search *search, table_set *out)
{
    for (size_t host = 0; host < search->hosts.count; host++) {
        const host_view *view = search->hosts.items[host].view;
        const step *steps = summary_paced_steps(view->summary);
        bool is_noted = false;
        for (size_t i = 0; i < view->summary->steps.count; i++) {
            if ((steps[i].doubt & STEP_WARMS_UP) != 0) {
                table_set_note(
                    out, "Step %lld on %s took " MS ", and is left out as a warm-up.",
                    (long long)steps[i].number, view->name,
                    in_ms((double)(steps[i].duration_ps + step_after_total_ps(&steps[i]))));
                is_noted = true;
            }
        }
        if (is_noted) {
            return;
        }
    }
}

void accounts_add(verdict_search *search, time_owner blamed, table_set *out)
{
    if (search->hosts.count > 0 && search->pace_ps > 0) {
        add_ledger(search, blamed, out);
        add_hints(search, out);
        note_the_tracer(search, out);
        note_warm_up(search, out);
    }
}
