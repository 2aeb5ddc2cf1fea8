/* An XLA program's memory over program order, by replaying the compiler's buffer assignment.
 * Only the default memory space is counted. */
#include "analysis/tools/programs.h"
#include "analysis/tools/tools.h"

#include <stdlib.h>

typedef struct buffer_state {
    uint32_t owner; /* The buffer whose bytes it uses: itself, unless it shares. */
    uint32_t users;
    size_t born;
    size_t died; /* SIZE_MAX while it lives. */
    bool is_lifelong;
    bool is_at_peak;
} buffer_state;

typedef struct replay {
    const hlo_module *module;
    buffer_state *buffers;
    double lifelong_bytes;
    double parameter_bytes;
    double assigned_bytes; /* All allocations, with the gaps between their buffers. */
    double peak_bytes;
    size_t peak_position;
} replay;

static uint32_t buffer_with_id(const hlo_module *module, int64_t id)
{
    return id_map_get(&module->buffer_by_id, (uint64_t)id);
}

static void add_allocations(replay *run)
{
    const hlo_module *module = run->module;
    for (size_t i = 0; i < module->allocations.count; i++) {
        const hlo_allocation *allocation = &module->allocations.items[i];
        double bytes = allocation->color == 0 ? (double)allocation->size : 0;
        run->assigned_bytes += bytes;
        if (allocation->lifelong_as == NULL) {
            continue;
        }
        run->lifelong_bytes += bytes;
        run->parameter_bytes += strcmp(allocation->lifelong_as, "parameter") == 0 ? bytes : 0;
        for (uint32_t j = 0; j < allocation->buffers.count; j++) {
            uint32_t index =
                buffer_with_id(module, module->ids.items[allocation->buffers.first + j]);
            if (index != NO_INDEX) {
                run->buffers[index].is_lifelong = true;
            }
        }
    }
}

static bool is_temporary(const replay *run, uint32_t index)
{
    return index != NO_INDEX && run->module->buffers.items[index].color == 0 &&
           !run->buffers[index].is_lifelong;
}

/* The trace with most events about temporaries of the default memory space, or NULL. */
static const hlo_heap_trace *choose_trace(const replay *run)
{
    const hlo_module *module = run->module;
    const hlo_heap_trace *best = NULL;
    size_t most = 0;
    for (size_t i = 0; i < module->heap_traces.count; i++) {
        const hlo_heap_trace *heap_trace = &module->heap_traces.items[i];
        size_t count = 0;
        for (uint32_t j = 0; j < heap_trace->event_count; j++) {
            count += is_temporary(
                run, buffer_with_id(
                         module, module->heap_events.items[heap_trace->first_event + j].buffer_id));
        }
        best = count > most ? heap_trace : best;
        most = MAX_OF(most, count);
    }
    return best;
}

/* Returns the change in bytes. */
static double apply_event(replay *run, const hlo_heap_event *event, size_t position)
{
    uint32_t index = buffer_with_id(run->module, event->buffer_id);
    if (!is_temporary(run, index)) {
        return 0;
    }
    uint32_t shared =
        event->action == HLO_SHARE ? buffer_with_id(run->module, event->shared_id) : NO_INDEX;
    if (shared != NO_INDEX) {
        run->buffers[index].owner = run->buffers[shared].owner;
    }
    buffer_state *owner = &run->buffers[run->buffers[index].owner];
    double bytes = (double)run->module->buffers.items[run->buffers[index].owner].size;
    if (event->action == HLO_FREE) {
        bool dies = owner->users > 0 && --owner->users == 0;
        owner->died = dies ? position : owner->died;
        return dies ? -bytes : 0;
    }
    owner->born = owner->died == 0 ? position : owner->born;
    owner->died = SIZE_MAX;
    return owner->users++ == 0 ? bytes : 0;
}

/* Replays the trace as far as `last`, adding to `timeline` if that is not NULL. */
static void replay_trace(replay *run, const hlo_heap_trace *heap_trace, size_t last,
                         table *timeline)
{
    static const char *const ACTIONS[] = {"allocate", "free", "share"};
    for (uint32_t i = 0; i < run->module->buffers.count; i++) {
        buffer_state *state = &run->buffers[i];
        *state = (buffer_state){
            .owner = i, .is_lifelong = state->is_lifelong, .is_at_peak = state->is_at_peak};
    }
    double bytes = run->lifelong_bytes;
    for (size_t i = 0; heap_trace != NULL && i < heap_trace->event_count && i <= last; i++) {
        const hlo_heap_event *event = &run->module->heap_events.items[heap_trace->first_event + i];
        double change = apply_event(run, event, i);
        bytes += change;
        if (bytes > run->peak_bytes) {
            run->peak_bytes = bytes;
            run->peak_position = i;
        }
        table_add(timeline, CELL(i), CELL_SPAN(event->instruction_name),
                  CELL_TEXT(event->action < ARRAY_COUNT(ACTIONS) ? ACTIONS[event->action] : ""),
                  CELL(change), CELL(bytes));
    }
}

typedef struct buffer_row {
    const hlo_buffer *buffer; /* May be NULL. */
    const char *kind;
    double bytes;
    double born;
    double died;
    bool is_at_peak;
} buffer_row;

static void add_buffer_row(table *rows, const hlo_module *module, buffer_row row)
{
    const hlo_instruction *maker =
        row.buffer == NULL ? NULL
        : row.buffer->instruction_name.size > 0
            ? hlo_instruction_named(module, row.buffer->instruction_name)
            : hlo_instruction_with_id(module, row.buffer->instruction_id);
    buffer shape = {0};
    if (maker != NULL) {
        hlo_append_shape(&shape, &maker->shape);
    }
    table_add(rows, CELL_SPAN(maker == NULL ? SPAN("") : maker->name),
              CELL_SPAN(buffer_span(&shape)), CELL_TEXT(row.kind), CELL(row.bytes),
              CELL_TEXT(row.is_at_peak ? "yes" : ""), CELL(row.born), CELL(row.died),
              CELL_SPAN(maker == NULL ? SPAN("") : maker->op_name));
    buffer_release(&shape);
}

/* An output's room holds smaller temporaries before it. NULL if there is none. */
static const hlo_buffer *largest_buffer(const hlo_module *module, const hlo_allocation *allocation)
{
    const hlo_buffer *largest = NULL;
    for (uint32_t i = 0; i < allocation->buffers.count; i++) {
        uint32_t index = buffer_with_id(module, module->ids.items[allocation->buffers.first + i]);
        if (index != NO_INDEX &&
            (largest == NULL || module->buffers.items[index].size >= largest->size)) {
            largest = &module->buffers.items[index];
        }
    }
    return largest;
}

static void add_details(replay *run, const hlo_heap_trace *heap_trace, table_set *out)
{
    static const table_column BUFFER_COLUMNS[] = {
        {"instruction", UNIT_TEXT}, {"shape", UNIT_TEXT},   {"kind", UNIT_TEXT},
        {"bytes", UNIT_BYTES},      {"at_peak", UNIT_TEXT}, {"allocated_at", UNIT_ID},
        {"freed_at", UNIT_ID},      {"op", UNIT_TEXT},      {NULL}};
    static const table_column TIMELINE_COLUMNS[] = {
        {"position", UNIT_ID},        {"instruction", UNIT_TEXT}, {"action", UNIT_TEXT},
        {"change_bytes", UNIT_BYTES}, {"bytes", UNIT_BYTES},      {NULL}};
    const hlo_module *module = run->module;
    replay_trace(run, heap_trace, run->peak_position, NULL);
    for (size_t i = 0; i < module->buffers.count; i++) {
        run->buffers[i].is_at_peak = run->buffers[i].users > 0;
    }
    table *rows = table_set_add(out, "buffers", "Buffers", BUFFER_COLUMNS);
    replay_trace(run, heap_trace, SIZE_MAX,
                 table_set_add(out, "timeline", "Use over program order", TIMELINE_COLUMNS));
    for (size_t i = 0; i < module->allocations.count; i++) {
        const hlo_allocation *allocation = &module->allocations.items[i];
        if (allocation->lifelong_as != NULL && allocation->color == 0) {
            add_buffer_row(rows, module,
                           (buffer_row){largest_buffer(module, allocation), allocation->lifelong_as,
                                        (double)allocation->size, NAN, NAN, true});
        }
    }
    for (size_t i = 0; i < module->buffers.count; i++) {
        const buffer_state *state = &run->buffers[i];
        if (state->died != 0) {
            add_buffer_row(rows, module,
                           (buffer_row){&module->buffers.items[i], "temporary",
                                        (double)module->buffers.items[i].size, (double)state->born,
                                        state->died == SIZE_MAX ? NAN : (double)state->died,
                                        state->is_at_peak});
        }
    }
    table_sort(rows, "bytes", true);
}

static stepscope_status add_program(const listed_program *listed, bool in_detail, table_set *out,
                                    stepscope_error *error)
{
    static const table_column COLUMNS[] = {{"program", UNIT_TEXT},
                                           {"peak_bytes", UNIT_BYTES},
                                           {"peak_position", UNIT_ID},
                                           {"parameter_bytes", UNIT_BYTES},
                                           {"lifelong_bytes", UNIT_BYTES},
                                           {"assigned_bytes", UNIT_BYTES},
                                           {NULL}};
    hlo_module module = {0};
    stepscope_status status = hlo_module_read(listed->trace, listed->stored, &module, error);
    replay run = {&module, calloc(module.buffers.count + 1, sizeof(buffer_state))};
    status = status == STEPSCOPE_OK && run.buffers == NULL ? error_no_memory(error) : status;
    table *rows = table_set_get(out, "programs", "Programs", COLUMNS);
    if (status == STEPSCOPE_OK && module.allocations.count == 0) {
        table_add(rows, CELL_SPAN(listed->name));
        table_set_note(out, "A program without figures was saved without its buffer assignment.");
    } else if (status == STEPSCOPE_OK) {
        add_allocations(&run);
        run.peak_bytes = run.lifelong_bytes;
        const hlo_heap_trace *heap_trace = choose_trace(&run);
        replay_trace(&run, heap_trace, SIZE_MAX, NULL);
        table_add(rows, CELL_SPAN(listed->name), CELL(run.peak_bytes),
                  CELL(heap_trace == NULL ? NAN : (double)run.peak_position),
                  CELL(run.parameter_bytes), CELL(run.lifelong_bytes), CELL(run.assigned_bytes));
        if (in_detail) {
            add_details(&run, heap_trace, out);
            table_set_note(out, "The buffers are those of %.*s; --program picks another.",
                           SPAN_PRINT(listed->name));
        }
    }
    free(run.buffers);
    hlo_module_release(&module);
    return status;
}

stepscope_status memory_viewer_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    program_list programs = {0};
    stepscope_status status = programs_list(input, &programs, error);
    for (size_t i = 0; i < programs.count && status == STEPSCOPE_OK; i++) {
        stepscope_error fault;
        stepscope_status result = add_program(&programs.items[i], i == 0, out, &fault);
        if (result != STEPSCOPE_OK) {
            table_set_note(out, "%s.", fault.message);
            out->failed |= result == STEPSCOPE_NO_MEMORY;
        }
    }
    free(programs.items);
    return status == STEPSCOPE_OK ? table_set_status(out, error) : status;
}
