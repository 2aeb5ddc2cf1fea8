#include "analysis/verdict/stuck_step.h"

enum { HANG_FACTOR = 10 };

stuck_step longest_cut_step(const tool_input *input)
{
    stuck_step longest = {0};
    FOR_EACH_HOST(view, input)
    {
        for (size_t i = 0; i < view->summary->steps.count; i++) {
            const step *one = &view->summary->steps.items[i];
            if (one->cut != 0 &&
                (longest.which == NULL || one->duration_ps > longest.which->duration_ps)) {
                longest = (stuck_step){view, one};
            }
        }
    }
    return longest;
}

void describe_stuck_step(finding *found, stuck_step stuck)
{

    bool is_unfinished = (stuck.which->cut & STEP_UNFINISHED) != 0;
    finding_write(
        found->summary, "%sStep %lld on %.100s %s %.4g ms.", found->summary[0] == '\0' ? "" : " ",
        (long long)stuck.which->number, stuck.view->name,
        is_unfinished ? "had not finished after" : "began before the capture and ended after",
        in_ms((double)stuck.which->duration_ps));
    if (is_unfinished) {
        describe_open_scopes(found, "Still open: ", stuck.view->summary);
    }
}

void describe_open_scopes(finding *found, const char *lead, const host_summary *summary)
{
    for (size_t i = 0; i < summary->open_scopes.count; i++) {
        const open_scope *scope = &summary->open_scopes.items[i];
        bool is_nested = i > 0 && scope->thread == summary->open_scopes.items[i - 1].thread;
        finding_write(found->evidence, "%s%.*s",
                      i == 0      ? lead
                      : is_nested ? " > "
                                  : "; ",
                      NAME_PRINT(summary_name(summary, scope->name)));
    }
}

bool suspect_hang(const verdict_search *all, finding *found)
{
    stuck_step stuck = longest_cut_step(all->input);
    double longest_ps = 0;
    for (size_t i = 0; i < all->hosts.count; i++) {
        for (size_t j = 0; j < all->hosts.items[i].periods.count; j++) {
            longest_ps = fmax(longest_ps, all->hosts.items[i].periods.items[j].length_ps);
        }
    }
    if (stuck.which == NULL || longest_ps == 0 || (stuck.which->cut & STEP_UNFINISHED) == 0 ||
        (double)stuck.which->duration_ps < fmax(HANG_FACTOR * longest_ps, PS_PER_SECOND)) {
        return false;
    }
    *found = (finding){.cause = "unknown",
                       .summary = "The job seems to hang.",
                       .remedy = "Look at what each host still has open. A host that is not in the "
                                 "collective is the one that the others wait for."};
    describe_stuck_step(found, stuck);
    return true;
}
