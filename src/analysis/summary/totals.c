#include "analysis/summary/totals.h"

#include "analysis/summary/recompiles.h"

#include <stdlib.h>

enum { MAX_OPEN_SCOPES = 200 };

typedef struct kind_total {
    time_total all;
    time_total as_op;
    uint32_t device_op; /* One more than its place in `ops`, if all its events have one op. */
    uint8_t role;
    uint8_t part;
    bool is_step;
} kind_total;

/* An event whose children are still coming. */
typedef struct open_total {
    uint32_t index;
    uint32_t op_depth; /* The depth of the nearest op at or above it, or NO_INDEX. */
    int64_t self_ps;
    int64_t op_self_ps;
    kind_total *total; /* NULL if it is outside the window. */
} open_total;

typedef struct adding {
    const host_trace *trace;
    time_window window;
    host_summary *out;
    kind_total *by_kind;
    ARRAY_OF(open_total) open; /* A column. */
    id_map op_places;
    arg_list args;
} adding;

int64_t *track_self_times(const track *line)
{
    int64_t *self_ps = storage_resize(NULL, 0, line->count * sizeof *self_ps);
    for (uint32_t i = 0; self_ps != NULL && i < line->count; i++) {
        uint32_t parent = line->parent[i];
        self_ps[i] = line->duration_ps[i];
        if (parent != NO_INDEX) {
            self_ps[parent] = MAX_OF(self_ps[parent] - line->duration_ps[i], 0);
        }
    }
    return self_ps;
}

static op_name host_op_name(span name, event_role role, span category)
{
    op_name op;
    if (role == ROLE_DATASET) {
        return (op_name){name, SPAN("Dataset")};
    }
    if (category.size == 0 && op_name_split(name, &op)) {
        return op;
    }
    span instruction = op_name_instruction(name);
    return (op_name){instruction, op_name_stem(instruction)};
}

op_name op_of_host_kind(const host_trace *trace, const event_kind *kind)
{
    return host_op_name(names_get(&trace->names, kind->name), kind->role,
                        names_get(&trace->names, kind->category));
}

event_ref launching_op(const host_trace *trace, const track *line, uint32_t index)
{
    event_ref at = line->launch == NULL ? (event_ref){NO_INDEX, 0} : line->launch[index];
    for (int up = 0; at.track != NO_INDEX && at.index != NO_INDEX && up < MAX_OP_SEARCH; up++) {
        const track *thread = &trace->tracks.items[at.track];
        if (event_kind_of(trace, thread, at.index)->role == ROLE_OP) {
            return at;
        }
        at.index = thread->parent[at.index];
    }
    return (event_ref){NO_INDEX, 0};
}

op_name op_of_device_work(const host_trace *trace, const track *line, uint32_t index,
                          arg_list *args)
{
    event_ref at = launching_op(trace, line, index);
    if (at.track != NO_INDEX) {
        return op_of_host_kind(trace,
                               event_kind_of(trace, &trace->tracks.items[at.track], at.index));
    }
    const span wanted[] = {SPAN("tf_op"), SPAN("hlo_op"), SPAN("hlo_category"), SPAN("name"), {0}};
    args_read_only(args, wanted, trace, line, index);
    span name = args_text(args, "tf_op");
    op_name op;
    if (op_name_split(name, &op)) {
        return op;
    }
    span instruction = args_text(args, "hlo_op");
    /* JAX's op, as "jit(f)/conv_general_dilated", or else only a parameter's name. */
    span path = args_text(args, "name");
    if (instruction.size > 0 && span_contains(path, "/")) {
        span without_options = span_take_until(&(span){path.data, path.size}, '[');
        return (op_name){path, span_after_last(without_options, '/')};
    }
    instruction = op_name_is_command_buffer(instruction) ? SPAN("") : instruction;
    op = host_op_name(instruction.size > 0 ? instruction : event_name(trace, line, index), ROLE_OP,
                      SPAN("xla"));
    op.name = name.size > 1 && !op_name_is_placeholder(name) ? name : op.name;
    return op;
}

/* NULL without memory. */
static op_total *op_total_of(adding *work, op_name op, bool on_device)
{
    host_summary *out = work->out;
    op_total wanted = {.name = names_add(&out->names, op.name), .on_device = on_device};
    wanted.type = names_add(&out->names, op.type);
    uint64_t key = id_pair(wanted.name, wanted.type) ^ (uint64_t)on_device << 63;
    uint32_t place = id_map_get(&work->op_places, key);
    if (place == NO_INDEX) {
        place = (uint32_t)out->ops.count;
        if (!column_push(&out->ops, wanted) || !id_map_put(&work->op_places, key, place)) {
            return NULL;
        }
    }
    return &out->ops.items[place];
}

static bool add_device_op(adding *work, const track *line, uint32_t index)
{
    kind_total *of_kind = &work->by_kind[line->kind[index]];
    op_total *total =
        of_kind->device_op != 0
            ? &work->out->ops.items[of_kind->device_op - 1]
            : op_total_of(work, op_of_device_work(work->trace, line, index, &work->args), true);
    if (total == NULL) {
        return false;
    }
    /* A TPU's ops are described by their kind. */
    if (line->launch == NULL && args_find(&work->args, "hlo_category") != NULL) {
        of_kind->device_op = (uint32_t)(total - work->out->ops.items) + 1;
        work->out->content |= HAS_OP_COSTS;
    }
    work->args.count = 0;
    double duration_ps = (double)line->duration_ps[index];
    time_total_add(&total->time, (time_total){1, duration_ps, duration_ps});
    return true;
}

static inline void add_self_time(const open_total *ended, bool is_op)
{
    if (ended->total != NULL) {
        ended->total->all.self_ps += (double)ended->self_ps;
        ended->total->as_op.self_ps += is_op ? (double)ended->op_self_ps : 0;
    }
}

static inline void close_top(adding *work)
{
    size_t depth = --work->open.count;
    const open_total *top = &work->open.items[depth];
    add_self_time(top, top->op_depth == depth);
}

static bool add_open_scope(adding *work, const track *line, uint32_t index)
{
    host_summary *out = work->out;
    if (out->open_scopes.count == MAX_OPEN_SCOPES) {
        return true;
    }
    args_read(&work->args, work->trace, line, index);
    if (args_find(&work->args, "began_earlier") != NULL &&
        args_find(&work->args, "unfinished") == NULL) {
        return true;
    }
    open_scope scope = {line->duration_ps[index], summary_adopt(out, work->trace, line->name), 0};
    scope.name = summary_adopt(out, work->trace, event_kind_of(work->trace, line, index)->name);
    return column_push(&out->open_scopes, scope);
}

/* What only a few events need. */
static bool note_event(adding *work, const track *line, uint32_t index, event_role role)
{
    kind_total *total = &work->by_kind[line->kind[index]];
    unsigned marks = line->marks[index];
    total->role = role;
    total->part = event_part_of(work->trace, line, index);
    total->is_step |= (marks & MARK_STEP) != 0 || event_kind_of(work->trace, line, index)->is_step;
    work->out->content |= (marks & MARK_XLA_OP) != 0 ? HAS_OP_COSTS : 0;
    if (total->all.count == 0 && role == ROLE_OP && line->args[index] != 0 &&
        work->trace->facts.framework == FRAMEWORK_PYTORCH &&
        (work->out->content & HAS_OP_COSTS) == 0) {
        args_read(&work->args, work->trace, line, index);
        work->out->content |= args_find(&work->args, "Input Dims") != NULL ? HAS_OP_COSTS : 0;
    }
    return ((marks & MARK_CUT) == 0 || !track_is_thread(line) ||
            add_open_scope(work, line, index)) &&
           ((role != ROLE_KERNEL && role != ROLE_COPY) || add_device_op(work, line, index));
}

static bool add_track(adding *work, const track *line)
{
    const host_trace *trace = work->trace;
    bool is_thread = track_is_thread(line);
    bool nests = track_is_counted(line);
    for (uint32_t i = 0; i < line->count; i++) {
        uint32_t parent = nests ? line->parent[i] : NO_INDEX;
        while (work->open.count > 0 && work->open.items[work->open.count - 1].index != parent) {
            close_top(work);
        }
        int64_t duration_ps = line->duration_ps[i];
        event_role role = event_role_of(trace, line, i);
        bool is_op = is_thread && (role == ROLE_OP || role == ROLE_DATASET);
        open_total opened = {i, NO_INDEX, duration_ps, duration_ps, NULL};
        if (work->open.count > 0) {
            open_total *above = &work->open.items[work->open.count - 1];
            above->self_ps = MAX_OF(above->self_ps - duration_ps, 0);
            opened.op_depth = above->op_depth;
        }
        if (is_op && opened.op_depth != NO_INDEX) {
            open_total *op = &work->open.items[opened.op_depth];
            op->op_self_ps = MAX_OF(op->op_self_ps - duration_ps, 0);
        }
        opened.op_depth = is_op ? (uint32_t)work->open.count : opened.op_depth;
        if (window_has(work->window, trace, line, i)) {
            kind_total *total = opened.total = &work->by_kind[line->kind[i]];
            bool is_notable = total->all.count == 0 || !is_thread ||
                              (line->marks[i] & (MARK_STEP | MARK_CUT)) != 0;
            if (is_notable && !note_event(work, line, i, role)) {
                return false;
            }
            total->all.count++;
            total->all.total_ps += (double)duration_ps;
            total->as_op.count += is_op;
            total->as_op.total_ps += is_op ? (double)duration_ps : 0;
        }
        /* Most events have no children, and need not be held open. */
        bool is_parent = nests && i + 1 < line->count && line->parent[i + 1] == i;
        if (!is_parent) {
            add_self_time(&opened, is_op);
        } else if (!column_push(&work->open, opened)) {
            return false;
        }
    }
    while (work->open.count > 0) {
        close_top(work);
    }
    return true;
}

/* Kinds in different planes or categories may share a name. */
static bool fold_kind(adding *work, id_map *places, uint32_t index, bool is_uncounted)
{
    const event_kind *kind = &work->trace->kinds.items[index];
    const kind_total *total = &work->by_kind[index];
    host_summary *out = work->out;
    uint64_t key = id_pair(is_uncounted, kind->name);
    uint32_t place = id_map_get(places, key);
    if (place == NO_INDEX) {
        place = (uint32_t)out->totals.count;
        name_total added = {.name = summary_adopt(out, work->trace, kind->name),
                            .role = ROLE_BOOKKEEPING,
                            .is_uncounted = is_uncounted};
        if (!column_push(&out->totals, added) || !id_map_put(places, key, place)) {
            return false;
        }
    }
    name_total *named = &out->totals.items[place];
    time_total_add(&named->time, total->all);
    if (named->role == ROLE_BOOKKEEPING) {
        named->role = total->role;
        named->part = total->part;
    }
    named->is_step |= total->is_step;
    if (total->as_op.count == 0) {
        return true;
    }
    op_total *op = op_total_of(work, op_of_host_kind(work->trace, kind), false);
    if (op != NULL) {
        time_total_add(&op->time, total->as_op);
    }
    return op != NULL;
}

/* These are added up apart, even where their events share a name. */
typedef enum track_group { GROUP_WORKING, GROUP_IDLE, GROUP_UNCOUNTED } track_group;

static track_group group_of(const track *line)
{
    return !track_is_counted(line)           ? GROUP_UNCOUNTED
           : line->role == TRACK_IDLE_THREAD ? GROUP_IDLE
                                             : GROUP_WORKING;
}

static bool add_tracks(adding *work, track_group group)
{
    const host_trace *trace = work->trace;
    id_map places = {0};
    bool done = true;
    bool any = false;
    for (size_t i = 0; i < trace->tracks.count && done; i++) {
        const track *line = &trace->tracks.items[i];
        if (group_of(line) == group) {
            if (!any) {
                memset(work->by_kind, 0, trace->kinds.count * sizeof *work->by_kind);
            }
            any = true;
            done = add_track(work, line);
        }
    }
    for (uint32_t i = 0; i < trace->kinds.count && done && any; i++) {
        done = work->by_kind[i].all.count == 0 ||
               fold_kind(work, &places, i, group == GROUP_UNCOUNTED);
    }
    id_map_release(&places);
    return done;
}

bool totals_add_up(const host_trace *trace, time_window window, host_summary *out)
{
    adding work = {trace, window, out,
                   storage_resize(NULL, 0, trace->kinds.count * sizeof(kind_total))};
    bool done = work.by_kind != NULL && add_tracks(&work, GROUP_WORKING) &&
                add_tracks(&work, GROUP_IDLE) && add_tracks(&work, GROUP_UNCOUNTED) &&
                !work.args.failed && recompiles_note(trace, window, out);
    storage_free(work.by_kind);
    column_release(&work.open);
    id_map_release(&work.op_places);
    args_release(&work.args);
    return done;
}
