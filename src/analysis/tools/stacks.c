/* Where Python spends its time, by samples: the user's functions and lines, the libraries' own
 * functions, slow steps against typical ones, each host against the rest, and the tree of stacks.
 */
#include "analysis/common/stack_tally.h"
#include "analysis/tools/stack_flame.h"
#include "analysis/tools/tools.h"

/* A difference of less than this share of a step is taken for the samples' noise. */
#define LEAST_DIFFERENCE 0.02

static const char *const THREAD_NAMES[THREAD_ROLE_COUNT] = {"training", "other", "child"};

typedef struct stack_sums {
    stack_tally functions; /* Each is grouped by thread_role. */
    stack_tally lines;
    stack_tally libraries;
    stack_tally by_host; /* The training thread's functions, grouped by host. */
    double time_ps;
    double step_count;
    double slow_count;
    size_t host_count;
} stack_sums;

static void add_samples(stack_sums *sums, const host_summary *summary, const stack_total *samples,
                        uint32_t host)
{
    const stack_frame *frames = summary->frames.items;
    uint32_t role = samples->role;
    if ((frames[samples->frame].traits & (FRAME_USERS | FRAME_COMPREHENSION)) == 0) {
        tally_add_own(
            tally_row_of(&sums->libraries, tally_key_of_function(summary, samples->frame, role)),
            samples);
    }
    uint32_t own = stack_users_frame(frames, samples->frame);
    if (own == NO_INDEX) {
        return;
    }
    tally_key key = tally_key_of_line(summary, own, role);
    key.scope = summary_name(summary, samples->scope);
    tally_row *line = tally_row_of(&sums->lines, key);
    tally_add_own(line, samples);
    tally_row *function = tally_row_of(&sums->functions, tally_key_of_function(summary, own, role));
    tally_add_own(function, samples);
    function->hottest_line =
        line->own_ps > function->hottest_ps ? key.line : function->hottest_line;
    function->hottest_ps = fmax(function->hottest_ps, line->own_ps);
    if (role == THREAD_TRAINING) {
        tally_add_own(tally_row_of(&sums->by_host, tally_key_of_function(summary, own, host)),
                      samples);
    }
    for (uint32_t at = own; at != NO_INDEX; at = stack_users_frame(frames, frames[at].parent)) {
        tally_row *caller =
            tally_row_of(&sums->functions, tally_key_of_function(summary, at, role));
        tally_add_total(caller, samples, samples->time_ps);
        caller->hottest_line = caller->hottest_line == 0 ? frames[at].line : caller->hottest_line;
    }
}

#define CELL_MS_EACH(ps, count) CELL(ratio_of((ps) / (double)PS_PER_MS, count))

static cell_value line_cell(uint32_t line)
{
    return line > 0 ? CELL(line) : CELL_NONE;
}

static void add_functions(const stack_sums *sums, table_set *out)
{
    static const table_column COLUMNS[] = {{"function", UNIT_TEXT},
                                           {"ms_per_step", UNIT_MS},
                                           {"percent", UNIT_PERCENT},
                                           {"total_percent", UNIT_PERCENT},
                                           {"running_percent", UNIT_PERCENT},
                                           {"asleep_percent", UNIT_PERCENT},
                                           {"gil_wait_percent", UNIT_PERCENT},
                                           {"samples", UNIT_COUNT},
                                           {"thread", UNIT_TEXT},
                                           {"line", UNIT_ID},
                                           {"file", UNIT_TEXT},
                                           {NULL}};
    table *rows = table_set_add(out, "functions", "Your functions", COLUMNS);
    for (size_t i = 0; i < sums->functions.rows.count; i++) {
        const tally_row *row = &sums->functions.rows.items[i];
        const double *state_ps = row->state_ps;
        table_add(
            rows, CELL_SPAN(row->key.function), CELL_MS_EACH(row->own_ps, sums->step_count),
            CELL_PERCENT(row->own_ps, sums->time_ps), CELL_PERCENT(row->total_ps, sums->time_ps),
            CELL_PERCENT(state_ps[THREAD_IN_PYTHON] + state_ps[THREAD_IN_NATIVE], row->own_ps),
            CELL_PERCENT(state_ps[THREAD_ASLEEP] + state_ps[THREAD_ON_LOCK], row->own_ps),
            CELL_PERCENT(state_ps[THREAD_ON_GIL], row->own_ps), CELL(row->count),
            CELL_TEXT(THREAD_NAMES[row->key.group]), line_cell(row->hottest_line),
            CELL_SPAN(row->key.file));
    }
    table_sort(rows, "percent", true);
    table_sort(rows, "thread", true);
}

static void add_places(const stack_sums *sums, const stack_tally *places, table *rows)
{
    for (size_t i = 0; i < places->rows.count; i++) {
        const tally_row *row = &places->rows.items[i];
        table_add(rows, CELL_SPAN(row->key.function), CELL_MS_EACH(row->own_ps, sums->step_count),
                  CELL_PERCENT(row->own_ps, sums->time_ps), CELL(row->count),
                  CELL_TEXT(THREAD_NAMES[row->key.group]), CELL_SPAN(row->key.scope),
                  line_cell(row->key.line), CELL_SPAN(row->key.file));
    }
    table_sort(rows, "percent", true);
    table_sort(rows, "thread", true);
}

static void add_libraries(const stack_sums *sums, table_set *out)
{
    static const table_column COLUMNS[] = {{"function", UNIT_TEXT},
                                           {"ms_per_step", UNIT_MS},
                                           {"percent", UNIT_PERCENT},
                                           {"samples", UNIT_COUNT},
                                           {"thread", UNIT_TEXT},
                                           {"file", UNIT_TEXT},
                                           {NULL}};
    table *rows = table_set_add(out, "libraries", "Libraries' functions", COLUMNS);
    for (size_t i = 0; i < sums->libraries.rows.count; i++) {
        const tally_row *row = &sums->libraries.rows.items[i];
        table_add(rows, CELL_SPAN(row->key.function), CELL_MS_EACH(row->own_ps, sums->step_count),
                  CELL_PERCENT(row->own_ps, sums->time_ps), CELL(row->count),
                  CELL_TEXT(THREAD_NAMES[row->key.group]), CELL_SPAN(row->key.file));
    }
    table_sort(rows, "percent", true);
    table_sort(rows, "thread", true);
}

static void add_slow_steps(const stack_sums *sums, table_set *out)
{
    static const table_column COLUMNS[] = {{"function", UNIT_TEXT},
                                           {"extra_ms", UNIT_MS},
                                           {"slow_ms", UNIT_MS},
                                           {"typical_ms", UNIT_MS},
                                           {"line", UNIT_ID},
                                           {"file", UNIT_TEXT},
                                           {NULL}};
    table *rows = table_set_add(out, "slow", "Slow steps against typical ones", COLUMNS);
    for (size_t i = 0; i < sums->functions.rows.count && sums->slow_count > 0; i++) {
        const tally_row *row = &sums->functions.rows.items[i];
        double slow_ps = row->slow_ps / sums->slow_count;
        double typical_ps =
            ratio_of(row->own_ps - row->slow_ps, sums->step_count - sums->slow_count);
        if (row->key.group == THREAD_TRAINING &&
            slow_ps - typical_ps >= LEAST_DIFFERENCE * sums->time_ps / sums->step_count) {
            table_add(rows, CELL_SPAN(row->key.function), CELL_MS_EACH(slow_ps - typical_ps, 1),
                      CELL_MS_EACH(slow_ps, 1), CELL_MS_EACH(typical_ps, 1),
                      line_cell(row->hottest_line), CELL_SPAN(row->key.file));
        }
    }
    table_sort(rows, "extra_ms", true);
    if (sums->slow_count > 0) {
        table_set_note(out, "%.0f of %.0f steps are slow: they take 1.5 times the median or more.",
                       sums->slow_count, sums->step_count);
    }
}

static void add_hosts(const stack_sums *sums, const tool_input *input, table_set *out)
{
    static const table_column COLUMNS[] = {{"host", UNIT_TEXT},    {"function", UNIT_TEXT},
                                           {"extra_ms", UNIT_MS},  {"ms_per_step", UNIT_MS},
                                           {"others_ms", UNIT_MS}, {"line", UNIT_ID},
                                           {"file", UNIT_TEXT},    {NULL}};
    table *rows = table_set_add(out, "ranks", "One host against the rest", COLUMNS);
    for (size_t i = 0; i < sums->by_host.rows.count && sums->host_count > 1; i++) {
        const tally_row *row = &sums->by_host.rows.items[i];
        const host_view *view = &input->hosts.items[row->key.group];
        tally_key key = row->key;
        key.group = THREAD_TRAINING;
        const tally_row *all = tally_find(&sums->functions, key);
        double step_count = view->summary->stack_span.step_count;
        double own_ps = ratio_of(row->own_ps, step_count);
        double others_ps =
            all == NULL ? NAN : ratio_of(all->own_ps - row->own_ps, sums->step_count - step_count);
        if (all != NULL &&
            own_ps - others_ps >= LEAST_DIFFERENCE * sums->time_ps / sums->step_count) {
            table_add(rows, CELL_TEXT(view->name), CELL_SPAN(key.function),
                      CELL_MS_EACH(own_ps - others_ps, 1), CELL_MS_EACH(own_ps, 1),
                      CELL_MS_EACH(others_ps, 1), line_cell(all->hottest_line),
                      CELL_SPAN(key.file));
        }
    }
    table_sort(rows, "extra_ms", true);
}

void note_missing_stacks(const tool_input *input, table_set *out)
{
    const host_view *first = NULL;
    size_t count = 0;
    FOR_EACH_HOST(view, input)
    {
        if (summary_fact_value(view->summary, FACT_NO_STACKS).size > 0 && count++ == 0) {
            first = view;
        }
    }
    if (first != NULL) {
        table_set_note(out, "%s%s no Python stacks: %s.", first->name,
                       count == 1 ? " has" : " and others have",
                       summary_fact_value(first->summary, FACT_NO_STACKS).data);
    }
}

stepscope_status stacks_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    static const table_column LINE_COLUMNS[] = {
        {"function", UNIT_TEXT}, {"ms_per_step", UNIT_MS}, {"percent", UNIT_PERCENT},
        {"samples", UNIT_COUNT}, {"thread", UNIT_TEXT},    {"scope", UNIT_TEXT},
        {"line", UNIT_ID},       {"file", UNIT_TEXT},      {NULL}};
    stack_sums sums = {0};
    FOR_EACH_HOST(view, input)
    {
        const host_summary *summary = view->summary;
        for (size_t i = 0; i < summary->stacks.count; i++) {
            add_samples(&sums, summary, &summary->stacks.items[i],
                        (uint32_t)(view - input->hosts.items));
        }
        sums.time_ps += summary->stack_span.time_ps;
        sums.step_count += summary->stack_span.step_count;
        sums.slow_count += summary->stack_span.slow_count;
        sums.host_count += summary->stack_span.step_count > 0;
    }
    add_functions(&sums, out);
    add_places(&sums, &sums.lines, table_set_add(out, "lines", "Your lines", LINE_COLUMNS));
    add_libraries(&sums, out);
    add_slow_steps(&sums, out);
    add_hosts(&sums, input, out);
    add_stack_flame(input, out);
    note_missing_stacks(input, out);
    stack_tally *tallies[] = {&sums.functions, &sums.lines, &sums.libraries, &sums.by_host};
    for (size_t i = 0; i < ARRAY_COUNT(tallies); i++) {
        out->failed |= tallies[i]->failed;
        tally_release(tallies[i]);
    }
    return table_set_status(out, error);
}
