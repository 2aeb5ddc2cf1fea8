#include "analysis/summary/exchange_facts.h"

#include "model/op_name.h"

#include <ctype.h>
#include <math.h>

enum { LONGEST_NAME = 160, MOST_CALLERS = 4 };

static span plain_letters(span name, char room[LONGEST_NAME])
{
    size_t size = 0;
    for (size_t i = 0; i < name.size && size < LONGEST_NAME && name.data[i] != '<'; i++) {
        room[size] = (char)tolower((unsigned char)name.data[i]);
        size += isalnum((unsigned char)name.data[i]) != 0;
    }
    return (span){room, size};
}

collective_kind exchange_kind_in(span name)
{
    /* The first match wins. */
    static const struct {
        const char *letters;
        collective_kind kind;
    } SPELLINGS[] = {
        {"reducescatter", COLLECTIVE_REDUCE_SCATTER},
        {"allreduce", COLLECTIVE_ALL_REDUCE},
        {"collectivereduce", COLLECTIVE_ALL_REDUCE},
        {"crossdevicereduce", COLLECTIVE_ALL_REDUCE},
        {"psum", COLLECTIVE_ALL_REDUCE},
        {"allgather", COLLECTIVE_ALL_GATHER},
        {"collectivegather", COLLECTIVE_ALL_GATHER},
        {"alltoall", COLLECTIVE_ALL_TO_ALL},
        {"dispatch", COLLECTIVE_ALL_TO_ALL},
        {"combine", COLLECTIVE_ALL_TO_ALL},
        {"broadcast", COLLECTIVE_BROADCAST},
        {"bcast", COLLECTIVE_BROADCAST},
        {"barrier", COLLECTIVE_BARRIER},
        {"send", COLLECTIVE_SEND},
        {"recv", COLLECTIVE_RECV},
        {"gather", COLLECTIVE_GATHER},
        {"scatter", COLLECTIVE_SCATTER},
        {"reduce", COLLECTIVE_REDUCE},
    };
    char room[LONGEST_NAME];
    span letters = plain_letters(name, room);
    for (size_t i = 0; i < ARRAY_COUNT(SPELLINGS); i++) {
        if (span_contains(letters, SPELLINGS[i].letters)) {
            return SPELLINGS[i].kind;
        }
    }
    return COLLECTIVE_KIND_COUNT;
}

/* PyTorch's "BFloat16" and "long int", and XLA's "f32". NaN if unknown. */
static double element_bytes(span type)
{
    static const struct {
        const char *letters;
        double bytes;
    } TYPES[] = {{"complexdouble", 16},
                 {"complexfloat", 8},
                 {"float8", 1},
                 {"f8", 1},
                 {"64", 8},
                 {"32", 4},
                 {"16", 2},
                 {"8", 1},
                 {"double", 8},
                 {"long", 8},
                 {"half", 2},
                 {"short", 2},
                 {"float", 4},
                 {"int", 4},
                 {"char", 1},
                 {"byte", 1},
                 {"bool", 1},
                 {"pred", 1}};
    char room[LONGEST_NAME];
    span letters = plain_letters(span_take_until(&type, ','), room);
    for (size_t i = 0; i < ARRAY_COUNT(TYPES); i++) {
        if (span_contains(letters, TYPES[i].letters)) {
            return TYPES[i].bytes;
        }
    }
    return NAN;
}

/* The product of the numbers before the first "]". */
static double elements_in(span shape)
{
    double product = 1;
    for (span sizes = span_take_until(&shape, ']'); sizes.size > 0;) {
        span size = span_take_until(&sizes, ',');
        while (size.size > 0 && (size.data[0] == '[' || size.data[0] == ' ')) {
            size = (span){size.data + 1, size.size - 1};
        }
        double count = NAN;
        product *= text_to_double(size, &count) ? count : NAN;
    }
    return product;
}

static void set_bytes(exchange *found, double bytes)
{
    found->bytes = bytes >= 0 && bytes < 0x1p60 ? (int64_t)bytes : -1;
}

static void read_kineto(const arg_list *args, host_summary *out, exchange *found)
{
    collective_kind named = exchange_kind_in(args_text(args, "Collective name"));
    found->kind = named == COLLECTIVE_KIND_COUNT ? found->kind : named;
    int64_t size = args_int(args, "Group size", 0);
    bool has_all = size == found->group_size;
    found->group_size = size > 0 && size <= INT32_MAX ? (uint32_t)size : found->group_size;
    span name = args_text(args, "Process Group Name");
    span ranks = has_all ? SPAN("") : args_text(args, "Process Group Ranks");
    found->group = names_format(&out->names, "%.*s%s%.*s", (int)MIN_OF(name.size, 64),
                                name.size > 0 ? name.data : "", ranks.size > 0 ? " " : "",
                                (int)MIN_OF(ranks.size, 64), ranks.size > 0 ? ranks.data : "");
    bool by_output = found->kind == COLLECTIVE_ALL_GATHER || found->kind == COLLECTIVE_SCATTER ||
                     found->kind == COLLECTIVE_RECV;
    set_bytes(found, args_real(args, by_output ? "Out msg nelems" : "In msg nelems", NAN) *
                         element_bytes(args_text(args, "dtype")));
    if (!exchange_is_message(found)) {
        int64_t sequence = args_int(args, "Seq", 0);
        found->number = MAX_OF(sequence, 0);
        found->flags |= sequence > 0 ? EXCHANGE_IS_NUMBERED : 0;
    } else if (has_all) {
        int64_t peer = args_int(args, found->kind == COLLECTIVE_SEND ? "Dst Rank" : "Src Rank", -1);
        found->peer = peer >= 0 && peer <= INT32_MAX ? (int32_t)peer : -1;
    }
}

/* "gloo:all_reduce" and "nccl:all_reduce" have their input's shape, with record_shapes. */
static void read_shapes(const arg_list *args, exchange *found)
{
    span dims = args_text(args, "Input Dims");
    if (dims.size > 0 && !span_starts_with(dims, "[]") && !span_starts_with(dims, "[[]")) {
        double copies = found->kind != COLLECTIVE_ALL_GATHER ? 1
                        : found->group_size > 0              ? (double)found->group_size
                                                             : NAN;
        set_bytes(found, copies * elements_in(dims) * element_bytes(args_text(args, "Input type")));
    }
}

/* NCCL runs sends, receives and all-to-alls under one kernel's name, so the caller knows more. */
static void read_callers(const host_trace *trace, event_ref launch, arg_list *args, exchange *found)
{
    const track *line = &trace->tracks.items[launch.track];
    uint32_t caller = line->parent[launch.index];
    for (size_t i = 0; i < MOST_CALLERS && caller != NO_INDEX; i++, caller = line->parent[caller]) {
        span name = event_name(trace, line, caller);
        if ((span_starts_with(name, "nccl:") || span_starts_with(name, "c10d::")) &&
            exchange_kind_in(name) != COLLECTIVE_KIND_COUNT) {
            found->kind = exchange_kind_in(name);
            if (span_starts_with(name, "nccl:")) {
                args_read(args, trace, line, caller);
                read_shapes(args, found);
            }
            return;
        }
    }
}

/* "%all-reduce = f32[8,256]{1,0} all-reduce(...), replica_groups=[4,2]<=[8]", or "={{0,1},{2,3}}"
 */
static void read_hlo(span text, exchange *found)
{
    static const char KEY[] = "replica_groups=";
    const char *at = memmem(text.data, text.size, KEY, sizeof KEY - 1);
    if (at != NULL) {
        span groups = {at + sizeof KEY - 1,
                       (size_t)(text.data + text.size - at) - (sizeof KEY - 1)};
        int64_t size = 0;
        if (span_starts_with(groups, "[")) {
            (void)text_to_int(span_after_last(span_take_until(&groups, ']'), ','), &size);
        } else if (span_starts_with(groups, "{{")) {
            for (span first = span_take_until(&groups, '}'); first.size > 0; size++) {
                (void)span_take_until(&first, ',');
            }
        }
        found->group_size = size > 0 && size <= INT32_MAX ? (uint32_t)size : 0;
    }
    (void)span_take_until(&text, '=');
    /* The size of a tuple is not that of its first member. */
    if (text.size > 1 && text.data[1] != '(') {
        double bytes = element_bytes(span_take_until(&text, '['));
        double copies = found->kind != COLLECTIVE_REDUCE_SCATTER ? 1
                        : found->group_size > 0                  ? (double)found->group_size
                                                                 : NAN;
        set_bytes(found, bytes * copies * elements_in(text));
    }
}

void exchange_describe(const host_trace *trace, event_ref event, arg_list *args, host_summary *out,
                       exchange *found)
{
    const track *line = &trace->tracks.items[event.track];
    span name = event_name(trace, line, event.index);
    int64_t world_size = 0;
    (void)text_to_int(host_fact(trace, NO_INDEX, "world_size"), &world_size);
    found->group_size = world_size > 0 && world_size <= INT32_MAX ? (uint32_t)world_size : 0;
    op_name op;
    if (span_starts_with(name, "%")) {
        span instruction = op_name_instruction(name);
        found->kind = exchange_kind_in(instruction);
        found->group = names_add(&out->names, instruction);
        read_hlo(name, found);
    } else if (!track_is_stream(line) && !span_starts_with(name, "gloo:")) {
        /* A graph's ops run in any order, but each has a name of its own. */
        bool has_type = op_name_split(name, &op);
        found->kind = exchange_kind_in(has_type ? op.type : name);
        found->group = names_add(&out->names, has_type ? op.name : name);
    } else {
        found->kind = exchange_kind_in(name);
        args_read(args, trace, line, event.index);
        if (args_find(args, "Collective name") != NULL) {
            read_kineto(args, out, found);
        } else if (line->launch != NULL && line->launch[event.index].track != NO_INDEX) {
            read_callers(trace, line->launch[event.index], args, found);
        } else {
            read_shapes(args, found);
        }
    }
    /* XLA's sends are permutations and all-to-alls, and no pipeline's. */
    if (exchange_is_message(found) && trace->facts.framework == FRAMEWORK_JAX) {
        found->kind = COLLECTIVE_KIND_COUNT;
    }
}
