#include "analysis/common/event_identity.h"

#include "analysis/common/launch_details.h"
#include "analysis/common/op_costs.h"
#include "analysis/summary/totals.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

static bool is_or_any(span wanted, span found)
{
    return wanted.size == 0 || span_equal(wanted, found);
}

static bool has_name(const event_identity *wanted, span name)
{
    return wanted->name_hash != 0 ? text_stable_hash(TEXT_HASH_SEED, name) == wanted->name_hash
                                  : is_or_any(wanted->name, name);
}

/* The call tree takes all steps for one. */
static span call_name(const host_trace *trace, const event_kind *kind)
{
    span name = names_get(&trace->names, kind->name);
    return kind->is_step ? span_take_until(&name, '#') : name;
}

static bool has_stage(const event_identity *wanted, span name)
{
    buffer path = {0};
    stage_append_path(&path, name);
    bool has = !path.failed && has_name(wanted, buffer_span(&path));
    buffer_release(&path);
    return has;
}

bool identity_may_have_kind(const event_identity *wanted, const host_trace *trace,
                            const event_kind *kind)
{
    span name = names_get(&trace->names, kind->name);
    switch (wanted->table) {
    case IDENTITY_EVENT:
        return has_name(wanted, name);
    case IDENTITY_KERNEL:
    case IDENTITY_COLLECTIVE:
        return has_name(wanted, op_name_instruction(name));
    case IDENTITY_CALL:
        return has_name(wanted, call_name(trace, kind));
    case IDENTITY_STAGE:
        return kind->role == ROLE_DATASET && has_stage(wanted, name);
    default:
        return true;
    }
}

static bool is_device_work(const host_trace *trace, const track *line, uint32_t index)
{
    event_role role = event_role_of(trace, line, index);
    return role == ROLE_KERNEL || role == ROLE_COPY;
}

static bool has_op(const event_identity *wanted, const host_trace *trace, const track *line,
                   uint32_t index, arg_list *args)
{
    event_role role = event_role_of(trace, line, index);
    bool on_device = is_device_work(trace, line, index);
    bool on_host = track_is_thread(line) && (role == ROLE_OP || role == ROLE_DATASET);
    if (!(on_device || on_host) ||
        !is_or_any(wanted->where, span_of(on_device ? "Device" : "Host"))) {
        return false;
    }
    op_name op = on_device ? op_of_device_work(trace, line, index, args)
                           : op_of_host_kind(trace, event_kind_of(trace, line, index));
    return has_name(wanted, op.name) && is_or_any(wanted->type, op.type);
}

static bool has_launch(const event_identity *wanted, const host_trace *trace, const track *line,
                       uint32_t index, arg_list *args)
{
    buffer text = {0};
    span op = op_of_device_work(trace, line, index, args).name;
    buffer_append(&text, op.data, op.size);
    args_read(args, trace, line, index);
    buffer_append_char(&text, '\n');
    launch_append_size(&text, args, "grid");
    buffer_append_char(&text, '\n');
    launch_append_size(&text, args, "block");
    bool has = text_stable_hash(TEXT_HASH_SEED, buffer_span(&text)) == wanted->launch_hash;
    args->failed |= text.failed;
    buffer_release(&text);
    return has;
}

/* A program is called "module(id)", and an op may give either part or both. */
static bool ran_in_program(span program, const arg_list *args)
{
    span id = span_after_last(program, '(');
    span module = span_take_until(&program, '(');
    char own_id[32] = "";
    if (program.size > 0 && args_find(args, "program_id") != NULL) {
        snprintf(own_id, sizeof own_id, "%" PRIu64 ")", (uint64_t)args_int(args, "program_id", 0));
    }
    return own_id[0] != '\0' ? span_is(id, own_id)
                             : is_or_any(args_text(args, "hlo_module"), module);
}

bool xla_op_read_name(span *out, const host_trace *trace, const track *line, uint32_t index,
                      arg_list *args)
{
    args_read(args, trace, line, index);
    span instruction = args_text(args, "hlo_op");
    *out = instruction.size == 0 || op_name_is_command_buffer(instruction)
               ? op_name_instruction(event_name(trace, line, index))
               : span_after_last(instruction, ':');
    return instruction.size > 0 || args_find(args, "hlo_category") != NULL;
}

bool torch_op_append_name(buffer *out, const host_trace *trace, const track *line, uint32_t index,
                          arg_list *args)
{
    span name = event_name(trace, line, index);
    uint32_t parent = line->parent[index];
    /* An op may call its own variant that takes the output as an argument. */
    if (event_kind_of(trace, line, index)->role != ROLE_OP || !torch_op_has_cost(name) ||
        (parent != NO_INDEX && line->kind[parent] == line->kind[index])) {
        return false;
    }
    args_read(args, trace, line, index);
    span shapes = args_text(args, "Input Dims");
    while (span_ends_with(shapes, "]") || span_ends_with(shapes, "[") ||
           span_ends_with(shapes, ",") || span_ends_with(shapes, " ")) {
        shapes.size--;
    }
    buffer_printf(out, "%.*s %.*s]]", SPAN_PRINT(name), SPAN_PRINT(shapes));
    return shapes.size > 0;
}

static bool has_torch_cost(const event_identity *wanted, const host_trace *trace, const track *line,
                           uint32_t index, arg_list *args)
{
    buffer name = {0};
    bool has = torch_op_append_name(&name, trace, line, index, args) &&
               has_name(wanted, buffer_span(&name));
    args->failed |= name.failed;
    buffer_release(&name);
    return has;
}

static bool has_cost(const event_identity *wanted, const host_trace *trace, const track *line,
                     uint32_t index, arg_list *args)
{
    if (trace->facts.framework == FRAMEWORK_PYTORCH && track_is_thread(line)) {
        return has_torch_cost(wanted, trace, line, index, args);
    }
    bool is_xla_op = (line->marks[index] & MARK_XLA_OP) != 0 &&
                     event_role_of(trace, line, index) != ROLE_BOOKKEEPING;
    span instruction;
    return (track_is_thread(line) || track_is_stream(line)) &&
           (is_xla_op || is_device_work(trace, line, index)) &&
           xla_op_read_name(&instruction, trace, line, index, args) &&
           has_name(wanted, instruction) &&
           (wanted->program.size == 0 || ran_in_program(wanted->program, args));
}

static bool has_call(const event_identity *wanted, const host_trace *trace, const track *line,
                     uint32_t index)
{
    if (!(track_is_thread(line) || track_is_stream(line)) ||
        event_role_of(trace, line, index) == ROLE_BOOKKEEPING) {
        return false;
    }
    uint64_t hash = TEXT_HASH_SEED;
    for (uint32_t at = line->parent[index]; wanted->callers_hash != 0 && at != NO_INDEX;
         at = line->parent[at]) {
        if (event_role_of(trace, line, at) != ROLE_BOOKKEEPING) {
            hash = text_stable_hash(text_stable_hash(hash, SPAN("\n")),
                                    call_name(trace, event_kind_of(trace, line, at)));
        }
    }
    return wanted->callers_hash == 0 || hash == wanted->callers_hash;
}

bool identity_has_event(const event_identity *wanted, const host_trace *trace, const track *line,
                        uint32_t index, arg_list *args)
{
    switch (wanted->table) {
    case IDENTITY_OP:
        return has_op(wanted, trace, line, index, args);
    case IDENTITY_KERNEL:
        return is_device_work(trace, line, index) &&
               (wanted->launch_hash == 0 || has_launch(wanted, trace, line, index, args));
    case IDENTITY_COST:
        return has_cost(wanted, trace, line, index, args);
    case IDENTITY_CALL:
        return has_call(wanted, trace, line, index);
    default:
        return true;
    }
}
