#include "analysis/verdict/absence.h"

#include "base/text.h"

#include <stdlib.h>

#define WORKER_PREFIX "worker"

typedef struct host_state {
    const host_view *view;
    int64_t rank;
    bool waits;       /* For another host. */
    host_call missed; /* A call of another's that it has not answered. */
    /* These three are of the group being compared. */
    bool is_member;
    const collective_call *latest;
    bool is_open;
} host_state;

typedef struct comparing {
    host_state *hosts;
    size_t count;
    holdup *out;
    host_call group;      /* Any call of the group being compared. */
    host_state *outvoted; /* The only absent member of a group whose majority waits. */
    host_call outvoted_in;
    bool has_other_outvoted;
} comparing;

#define FOR_EACH_MEMBER(host, work)                                                                \
    for (host_state * (host) = (work)->hosts; (host) < (work)->hosts + (work)->count; (host)++)    \
        if ((host)->is_member)

const collective_call *open_collective(const host_summary *summary)
{
    const collective_call *oldest = NULL;
    for (size_t i = 0; i < summary->collectives.count; i++) {
        const collective_call *call = &summary->collectives.items[i];
        oldest = call->open_ps > (oldest == NULL ? 0 : oldest->open_ps) ? call : oldest;
    }
    return oldest;
}

int64_t rank_of_host(const host_view *view)
{
    int64_t rank = -1;
    bool has_rank = span_starts_with(span_of(view->name), WORKER_PREFIX) &&
                    text_to_int(span_of(view->name + strlen(WORKER_PREFIX)), &rank);
    return has_rank && rank >= 0 ? rank : -1;
}

static bool in_same_group(host_call a, host_call b)
{
    return span_equal(summary_name(a.view->summary, a.call->group),
                      summary_name(b.view->summary, b.call->group)) &&
           span_equal(summary_name(a.view->summary, a.call->ranks),
                      summary_name(b.view->summary, b.call->ranks));
}

static bool is_groups(const comparing *work, const host_state *host, const collective_call *call)
{
    return !collective_is_message(call) &&
           in_same_group(work->group, (host_call){host->view, call});
}

static host_call call_numbered(const comparing *work, const host_state *host, int64_t number)
{
    const host_summary *summary = host->view->summary;
    for (size_t i = summary->collectives.count; i-- > 0;) {
        const collective_call *call = &summary->collectives.items[i];
        if (call->number == number && is_groups(work, host, call)) {
            return (host_call){host->view, call};
        }
    }
    return (host_call){host->view, NULL};
}

static void find_member(const comparing *work, host_state *host)
{
    const host_summary *summary = host->view->summary;
    span ranks = summary_name(work->group.view->summary, work->group.call->ranks);
    host->is_member = ranks.size == 0 || collective_ranks_have(ranks, host->rank);
    host->latest = NULL;
    host->is_open = false;
    bool may_be_member = host->is_member || host->rank < 0;
    for (size_t i = 0; may_be_member && i < summary->collectives.count; i++) {
        const collective_call *call = &summary->collectives.items[i];
        if (is_groups(work, host, call)) {
            host->is_member = true;
            host->is_open |= call->open_ps > 0;
            host->latest =
                host->latest == NULL || call->number > host->latest->number ? call : host->latest;
        }
    }
}

/* Each rank of an all-to-all may send what it likes. */
static bool agree(const collective_call *a, const collective_call *b)
{
    return a->kind == b->kind && (a->bytes == b->bytes || a->bytes < 0 || b->bytes < 0 ||
                                  a->kind == COLLECTIVE_ALL_TO_ALL);
}

/* Boyer and Moore's vote: if any call has a majority, it is this one. */
static host_call likeliest_call(const comparing *work, int64_t number)
{
    host_call likeliest = {0};
    size_t lead = 0;
    FOR_EACH_MEMBER(host, work)
    {
        host_call own = call_numbered(work, host, number);
        if (own.call != NULL) {
            likeliest = lead == 0 ? own : likeliest;
            lead = agree(likeliest.call, own.call) ? lead + 1 : lead - 1;
        }
    }
    return likeliest;
}

/* False if all that called it called the same. */
static bool vote_on(comparing *work, int64_t number)
{
    holdup *out = work->out;
    host_call likeliest = likeliest_call(work, number);
    if (likeliest.call == NULL) {
        return false;
    }
    size_t member_count = 0;
    size_t votes = 0;
    FOR_EACH_MEMBER(host, work)
    {
        host_call own = call_numbered(work, host, number);
        bool differs = own.call != NULL && !agree(likeliest.call, own.call);
        member_count++;
        votes += own.call != NULL && !differs;
        if (differs) {
            out->is_suspect[host - work->hosts] = true;
            out->actual = out->suspect_count++ == 0 ? own : out->actual;
        }
    }
    if (out->suspect_count > 0) {
        out->kind = 2 * votes > member_count ? HOLDUP_DIFFERENT : HOLDUP_DISPUTED;
        out->expected = likeliest;
    }
    return out->suspect_count > 0;
}

/* One wrong call shifts all that follow, so the first difference counts. The host that is furthest
 * behind has every number that is worth comparing. */
static bool find_difference(comparing *work)
{
    const host_state *last = NULL;
    FOR_EACH_MEMBER(host, work)
    {
        if (host->latest != NULL && (last == NULL || host->latest->number < last->latest->number)) {
            last = host;
        }
    }
    for (size_t i = 0; last != NULL && i < last->view->summary->collectives.count; i++) {
        const collective_call *call = &last->view->summary->collectives.items[i];
        if (is_groups(work, last, call) && vote_on(work, call->number)) {
            return true;
        }
    }
    return false;
}

/* Calls from before the capture are not in it, so having none counts only against an open wait. */
static bool is_behind(const host_state *host, const host_state *leader)
{
    if (host->latest == NULL) {
        return leader->is_open;
    }
    return host->latest->number < leader->latest->number && (leader->is_open || !host->is_open);
}

static const host_state *find_leader(const comparing *work)
{
    const host_state *leader = NULL;
    FOR_EACH_MEMBER(host, work)
    {
        if (host->latest != NULL &&
            (leader == NULL || host->latest->number > leader->latest->number ||
             (host->latest->number == leader->latest->number && host->is_open))) {
            leader = host;
        }
    }
    return leader;
}

static int64_t latest_number(const host_state *host)
{
    return host->latest == NULL ? 0 : host->latest->number;
}

static void find_absent(comparing *work)
{
    const host_state *leader = find_leader(work);
    host_state *last = NULL;
    FOR_EACH_MEMBER(host, work)
    {
        if (leader != NULL && is_behind(host, leader)) {
            host_call next = call_numbered(work, leader, latest_number(host) + 1);
            host->missed = next.call != NULL ? next : (host_call){leader->view, leader->latest};
            last = last == NULL || latest_number(host) < latest_number(last) ? host : last;
        }
    }
    size_t member_count = 0;
    size_t waiting_count = 0;
    FOR_EACH_MEMBER(host, work)
    {
        bool waits = last != NULL && latest_number(host) > latest_number(last);
        host->waits |= waits;
        waiting_count += waits;
        member_count++;
    }
    if (last != NULL && waiting_count >= 2 && waiting_count + 1 == member_count) {
        work->has_other_outvoted |= work->outvoted != NULL && work->outvoted != last;
        work->outvoted = last;
        work->outvoted_in = last->missed;
    }
}

static bool has_answered(const host_state *peer, const host_state *host,
                         const collective_call *call)
{
    const host_summary *summary = peer->view->summary;
    for (size_t i = 0; i < summary->collectives.count; i++) {
        const collective_call *own = &summary->collectives.items[i];
        if (collective_is_message(own) && own->kind != call->kind && own->peer == host->rank &&
            own->number >= call->number &&
            in_same_group((host_call){peer->view, own}, (host_call){host->view, call})) {
            return true;
        }
    }
    return false;
}

static void follow_message(comparing *work, host_state *host)
{
    const collective_call *call = open_collective(host->view->summary);
    if (call == NULL || !collective_is_message(call)) {
        return;
    }
    for (host_state *peer = work->hosts; peer < work->hosts + work->count; peer++) {
        if (call->peer >= 0 && peer->rank == call->peer) {
            if (has_answered(peer, host, call)) {
                return;
            }
            peer->missed = (host_call){host->view, call};
        }
    }
    host->waits = true;
}

/* Compares each group once, and stops at the first whose members disagree. */
static void compare_groups(comparing *work)
{
    id_map seen = {0};
    for (size_t i = 0; i < work->count && work->out->kind == HOLDUP_NONE; i++) {
        const host_view *view = work->hosts[i].view;
        for (size_t j = 0; j < view->summary->collectives.count; j++) {
            const collective_call *call = &view->summary->collectives.items[j];
            uint64_t key = text_hash(text_hash(0, summary_name(view->summary, call->group)),
                                     summary_name(view->summary, call->ranks));
            if (collective_is_message(call) || id_map_get(&seen, key) != NO_INDEX) {
                continue;
            }
            work->out->failed |= !id_map_put(&seen, key, 0);
            work->group = (host_call){view, call};
            for (size_t k = 0; k < work->count; k++) {
                find_member(work, &work->hosts[k]);
            }
            if (find_difference(work)) {
                break;
            }
            find_absent(work);
        }
    }
    id_map_release(&seen);
}

static host_call last_word_of(const host_state *host)
{
    const host_summary *summary = host->view->summary;
    const collective_call *open = open_collective(summary);
    return (host_call){host->view,
                       open != NULL || summary->collectives.count == 0
                           ? open
                           : &summary->collectives.items[summary->collectives.count - 1]};
}

static void blame_absent(comparing *work)
{
    holdup *out = work->out;
    const host_state *circled = NULL; /* It is waited for, and waits. */
    for (size_t i = 0; i < work->count; i++) {
        const host_state *host = &work->hosts[i];
        if (host->missed.call != NULL && !host->waits) {
            out->kind = HOLDUP_ABSENT;
            out->is_suspect[i] = true;
            out->expected = out->suspect_count++ == 0 ? host->missed : out->expected;
        } else if (host->missed.call != NULL) {
            circled = host;
        }
    }
    if (out->kind != HOLDUP_NONE || circled == NULL) {
        return;
    }
    bool has_majority = work->outvoted != NULL && !work->has_other_outvoted;
    const host_state *suspect = has_majority ? work->outvoted : circled;
    out->kind = has_majority ? HOLDUP_DIFFERENT : HOLDUP_DISPUTED;
    out->is_suspect[suspect - work->hosts] = true;
    out->suspect_count = 1;
    out->expected = has_majority ? work->outvoted_in : suspect->missed;
    out->actual = last_word_of(suspect);
}

holdup holdup_find(const tool_input *input)
{
    size_t count = input->hosts.count;
    holdup found = {.is_suspect = calloc(count + 1, sizeof(bool))};
    comparing work = {calloc(count + 1, sizeof(host_state)), count, &found};
    found.failed = found.is_suspect == NULL || work.hosts == NULL;
    if (!found.failed) {
        for (size_t i = 0; i < count; i++) {
            work.hosts[i].view = &input->hosts.items[i];
            work.hosts[i].rank = rank_of_host(&input->hosts.items[i]);
        }
        compare_groups(&work);
        for (size_t i = 0; i < count; i++) {
            follow_message(&work, &work.hosts[i]);
        }
        if (found.kind == HOLDUP_NONE) {
            blame_absent(&work);
        }
    }
    free(work.hosts);
    return found;
}

void holdup_release(holdup *found)
{
    free(found->is_suspect);
    *found = (holdup){0};
}
