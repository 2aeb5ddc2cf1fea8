#include "query/event_table.h"

#include "query/event_order.h"

#include <stdlib.h>

enum { MAX_TERMS = 8, ROWS_AHEAD = 16 };

/* A plan is text with a letter for each column and a sign after it: the conditions, in the order of
 * their values, and then the columns to sort by. */
enum {
    FIRST_COLUMN = 'A',
    EQUAL = '=',
    AT_LEAST = '>',
    AT_MOST = '<',
    RISING = '+',
    FALLING = '-'
};

typedef struct event_table {
    sqlite3_vtab base;
    event_index *index;
    const event_view *view;
} event_table;

typedef struct bounds {
    double least;
    double most;
} bounds;

typedef struct text_condition {
    const event_column *column;
    buffer text;
} text_condition;

typedef struct event_cursor {
    sqlite3_vtab_cursor base;
    event_index *index;
    const event_view *view;
    bounds ids;
    bounds steps;
    bounds starts_us;
    text_condition texts[MAX_TERMS];
    size_t text_count;
    event_row row;
    uint32_t row_end; /* In the row's lane. */
    size_t next_lane;
    size_t lane_end;
    event_rows sorted;
    size_t sorted_next;
    bool is_sorted;
    bool has_ended;
} event_cursor;

static int table_connect(sqlite3 *database, void *context, int count, const char *const *words,
                         sqlite3_vtab **out, char **message)
{
    (void)count;
    (void)message;
    event_index *index = context;
    const event_view *view = EVENT_VIEWS;
    while (strcmp(view->name, words[0]) != 0) {
        view++;
    }
    sqlite3_str *text = sqlite3_str_new(database);
    for (const event_column *column = view->columns; column->name != NULL; column++) {
        sqlite3_str_appendf(text, "%s\"%w\" %s", column == view->columns ? "CREATE TABLE x(" : ", ",
                            column->name, column->type);
    }
    sqlite3_str_appendall(text, ")");
    char *schema = sqlite3_str_finish(text);
    int code = schema == NULL ? SQLITE_NOMEM : sqlite3_declare_vtab(database, schema);
    sqlite3_free(schema);
    event_table *made = code == SQLITE_OK ? calloc(1, sizeof *made) : NULL;
    if (made == NULL) {
        return code == SQLITE_OK ? SQLITE_NOMEM : code;
    }
    *made = (event_table){.index = index, .view = view};
    *out = &made->base;
    return SQLITE_OK;
}

static int table_disconnect(sqlite3_vtab *base)
{
    free(base);
    return SQLITE_OK;
}

/* 0 if the condition is of no use. */
static char sign_of(const event_column *column, sqlite3_index_info *info, int at)
{
    int op = info->aConstraint[at].op;
    if (column->search == SEARCH_NONE) {
        return 0;
    }
    if (column->search == SEARCH_TEXT) {
        bool is_exact = op == SQLITE_INDEX_CONSTRAINT_EQ &&
                        sqlite3_stricmp(sqlite3_vtab_collation(info, at), "BINARY") == 0;
        return is_exact ? EQUAL : 0;
    }
    return op == SQLITE_INDEX_CONSTRAINT_EQ                                       ? EQUAL
           : op == SQLITE_INDEX_CONSTRAINT_GE || op == SQLITE_INDEX_CONSTRAINT_GT ? AT_LEAST
           : op == SQLITE_INDEX_CONSTRAINT_LE || op == SQLITE_INDEX_CONSTRAINT_LT ? AT_MOST
                                                                                  : 0;
}

/* Roughly what a condition divides the events by. */
static double narrowing_of(const event_index *index, const event_column *column, char sign)
{
    return sign != EQUAL                   ? 4
           : column->search == SEARCH_TEXT ? 2
           : column->search == SEARCH_STEP ? (double)index->step_count + 2
                                           : (double)index->id_count + 2;
}

static bool can_sort(const event_view *view, const sqlite3_index_info *info)
{
    bool can = info->nOrderBy > 0 && info->nOrderBy <= MAX_TERMS;
    for (int i = 0; i < info->nOrderBy && can; i++) {
        int column = info->aOrderBy[i].iColumn;
        can = column >= 0 && view->columns[column].basis != OF_EVENT;
    }
    return can;
}

static int table_plan(sqlite3_vtab *base, sqlite3_index_info *info)
{
    const event_table *self = (event_table *)base;
    char plan[4 * MAX_TERMS + 1] = "";
    size_t size = 0;
    double rows = (double)self->index->id_count;
    bool is_one = false;
    for (int i = 0, used = 0; i < info->nConstraint && used < MAX_TERMS; i++) {
        int at = info->aConstraint[i].iColumn;
        const event_column *column = &self->view->columns[MAX_OF(at, 0)];
        char sign = info->aConstraint[i].usable && at >= 0 ? sign_of(column, info, i) : 0;
        if (sign != 0) {
            info->aConstraintUsage[i].argvIndex = ++used;
            plan[size++] = (char)(FIRST_COLUMN + at);
            plan[size++] = sign;
            rows /= narrowing_of(self->index, column, sign);
            is_one |= sign == EQUAL && column->search == SEARCH_ID;
        }
    }
    info->orderByConsumed = can_sort(self->view, info);
    for (int i = 0; i < info->nOrderBy && info->orderByConsumed; i++) {
        plan[size++] = (char)(FIRST_COLUMN + info->aOrderBy[i].iColumn);
        plan[size++] = info->aOrderBy[i].desc ? FALLING : RISING;
    }
    info->estimatedRows = (sqlite3_int64)rows + 1;
    info->estimatedCost = is_one ? 1 : rows + (double)self->index->lanes.count + 2;
    info->idxStr = sqlite3_mprintf("%s", plan);
    info->needToFreeIdxStr = 1;
    return info->idxStr == NULL ? SQLITE_NOMEM : SQLITE_OK;
}

static int cursor_open(sqlite3_vtab *base, sqlite3_vtab_cursor **out)
{
    const event_table *self = (event_table *)base;
    event_cursor *cursor = calloc(1, sizeof *cursor);
    if (cursor == NULL) {
        return SQLITE_NOMEM;
    }
    cursor->index = self->index;
    cursor->view = self->view;
    *out = &cursor->base;
    return SQLITE_OK;
}

static int cursor_close(sqlite3_vtab_cursor *base)
{
    event_cursor *cursor = (event_cursor *)base;
    for (size_t i = 0; i < MAX_TERMS; i++) {
        buffer_release(&cursor->texts[i].text);
    }
    column_release(&cursor->sorted);
    free(cursor);
    return SQLITE_OK;
}

/* The nearest whole number that is certain to lie beyond `value`, upward or downward. */
static int64_t beyond(double value, bool upward)
{
    double slack = fabs(value) * 1e-12;
    double moved = upward ? floor(value + slack) : ceil(value - slack);
    return isnan(moved) || fabs(moved) >= 0x1p62 ? (upward ? INT64_MAX : INT64_MIN)
                                                 : (int64_t)moved;
}

static bool is_bounded(bounds range)
{
    return range.least > -INFINITY || range.most < INFINITY;
}

static bool has_texts(event_cursor *cursor, lane *one, uint32_t at, bool of_lane)
{
    for (size_t i = 0; i < cursor->text_count; i++) {
        const text_condition *wanted = &cursor->texts[i];
        if ((wanted->column->basis == OF_LANE) == of_lane) {
            query_value value = wanted->column->read(cursor->index, one, at);
            if (value.type != VALUE_TEXT || !span_equal(value.text, buffer_span(&wanted->text))) {
                return false;
            }
        }
    }
    return true;
}

static index_range range_in(event_cursor *cursor, lane *one)
{
    const track *line = one->line;
    if (line->count == 0 || !cursor->view->has_track(line) || !has_texts(cursor, one, 0, true)) {
        return (index_range){0};
    }
    double first = fmax(ceil(cursor->ids.least) - (double)one->first_id, 0);
    double end = fmin(floor(cursor->ids.most) - (double)one->first_id + 1, line->count);
    if (is_bounded(cursor->starts_us)) {
        double shift_ps = (double)one->owner->host->shift_ps;
        double slack_ps = PS_PER_NS + fabs(shift_ps) * 1e-12;
        double least_ps = cursor->starts_us.least * PS_PER_US - shift_ps - slack_ps;
        double most_ps = cursor->starts_us.most * PS_PER_US - shift_ps + slack_ps;
        first = fmax(first, track_first_from(line, beyond(least_ps, false)));
        end = fmin(end, track_first_from(line, beyond(most_ps, true)));
    }
    if (is_bounded(cursor->steps) && first + 1 < end) {
        index_range of_steps = lane_range_of_steps(one, beyond(cursor->steps.least, false),
                                                   beyond(cursor->steps.most, true));
        first = fmax(first, of_steps.first);
        end = fmin(end, of_steps.end);
    }
    return first < end ? (index_range){(uint32_t)first, (uint32_t)end} : (index_range){0};
}

/* Moves to the first row at or after the current one that may be wanted. */
static bool seek(event_cursor *cursor)
{
    lane *lanes = cursor->index->lanes.items;
    for (;;) {
        for (; cursor->row.index < cursor->row_end; cursor->row.index++) {
            lane *one = &lanes[cursor->row.lane];
            cursor->index->read_count++;
            if ((cursor->view->has_event == NULL ||
                 cursor->view->has_event(one, cursor->row.index)) &&
                has_texts(cursor, one, cursor->row.index, false)) {
                return true;
            }
        }
        if (cursor->next_lane >= cursor->lane_end) {
            return false;
        }
        index_range range = range_in(cursor, &lanes[cursor->next_lane]);
        cursor->row = (event_row){(uint32_t)cursor->next_lane++, range.first};
        cursor->row_end = range.end;
    }
}

/* Sorted rows lie far apart, so a later one is asked of the memory meanwhile. */
static void take_sorted_row(event_cursor *cursor)
{
    size_t later = MIN_OF(cursor->sorted_next + ROWS_AHEAD, cursor->sorted.count - 1);
    event_row row = cursor->sorted.items[later];
    const lane *one = &cursor->index->lanes.items[row.lane];
    __builtin_prefetch(&one->line->kind[row.index]);
    __builtin_prefetch(&one->line->start_ps[row.index]);
    __builtin_prefetch(&one->line->duration_ps[row.index]);
    if (one->self_ps != NULL) {
        __builtin_prefetch(&one->self_ps[row.index]);
    }
    cursor->row = cursor->sorted.items[cursor->sorted_next++];
}

static int cursor_next(sqlite3_vtab_cursor *base)
{
    event_cursor *cursor = (event_cursor *)base;
    if (!cursor->is_sorted) {
        cursor->row.index++;
        cursor->has_ended = !seek(cursor);
    } else if (cursor->sorted_next < cursor->sorted.count) {
        take_sorted_row(cursor);
    } else {
        cursor->has_ended = true;
    }
    return SQLITE_OK;
}

/* A value of another type is left to SQLite, which has rules for comparing it. */
static bool add_condition(event_cursor *cursor, const event_column *column, char sign,
                          sqlite3_value *value)
{
    int type = sqlite3_value_type(value);
    cursor->lane_end = type == SQLITE_NULL ? 0 : cursor->lane_end;
    if (column->search == SEARCH_TEXT && type == SQLITE_TEXT) {
        text_condition *added = &cursor->texts[cursor->text_count++];
        const unsigned char *text = sqlite3_value_text(value);
        added->column = column;
        added->text.size = 0;
        buffer_append(&added->text, text, (size_t)sqlite3_value_bytes(value));
        return !added->text.failed;
    }
    if (column->search != SEARCH_TEXT && (type == SQLITE_INTEGER || type == SQLITE_FLOAT)) {
        bounds *range = column->search == SEARCH_ID     ? &cursor->ids
                        : column->search == SEARCH_STEP ? &cursor->steps
                                                        : &cursor->starts_us;
        double number = sqlite3_value_double(value);
        range->least = sign == AT_MOST ? range->least : fmax(range->least, number);
        range->most = sign == AT_LEAST ? range->most : fmin(range->most, number);
    }
    return true;
}

/* By the last column first, since each sort keeps the order of the one before. */
static int sort_rows(event_cursor *cursor, const char *order)
{
    cursor->sorted.count = cursor->sorted_next = 0;
    for (; seek(cursor); cursor->row.index++) {
        if (!column_push(&cursor->sorted, cursor->row)) {
            return SQLITE_NOMEM;
        }
    }
    for (size_t end = strlen(order); end > 0; end -= 2) {
        const event_column *column = &cursor->view->columns[order[end - 2] - FIRST_COLUMN];
        if (!event_rows_sort(cursor->index, &cursor->sorted, column, order[end - 1] == FALLING)) {
            return SQLITE_NOMEM;
        }
    }
    return cursor_next(&cursor->base);
}

static int cursor_start(sqlite3_vtab_cursor *base, int number, const char *plan, int count,
                        sqlite3_value **values)
{
    (void)number;
    event_cursor *cursor = (event_cursor *)base;
    cursor->ids = cursor->steps = cursor->starts_us = (bounds){-INFINITY, INFINITY};
    cursor->text_count = cursor->next_lane = cursor->row_end = 0;
    cursor->lane_end = cursor->index->lanes.count;
    cursor->has_ended = false;
    for (int i = 0; i < count; i++, plan += 2) {
        const event_column *column = &cursor->view->columns[plan[0] - FIRST_COLUMN];
        if (!add_condition(cursor, column, plan[1], values[i])) {
            return SQLITE_NOMEM;
        }
    }
    event_row only = {0};
    if (cursor->ids.least == cursor->ids.most) {
        bool exists = event_index_find(cursor->index, beyond(cursor->ids.least, false), &only);
        cursor->next_lane = only.lane;
        cursor->lane_end = exists ? MIN_OF(cursor->lane_end, only.lane + 1) : 0;
    } else if (event_index_is_late(cursor->index)) {
        /* One search may read every event while SQLite counts a single instruction. */
        return SQLITE_INTERRUPT;
    }
    cursor->is_sorted = plan[0] != '\0';
    if (cursor->is_sorted) {
        return sort_rows(cursor, plan);
    }
    cursor->has_ended = !seek(cursor);
    return SQLITE_OK;
}

static int cursor_has_ended(sqlite3_vtab_cursor *base)
{
    return ((event_cursor *)base)->has_ended;
}

static int cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    event_cursor *cursor = (event_cursor *)base;
    event_index *index = cursor->index;
    lane *one = &index->lanes.items[cursor->row.lane];
    value_return(context, cursor->view->columns[column].read(index, one, cursor->row.index));
    return index->scratch.failed || index->args.failed ? SQLITE_NOMEM : SQLITE_OK;
}

static int cursor_id(sqlite3_vtab_cursor *base, sqlite3_int64 *out)
{
    const event_cursor *cursor = (event_cursor *)base;
    *out = cursor->index->lanes.items[cursor->row.lane].first_id + cursor->row.index;
    return SQLITE_OK;
}

static void call_arg(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    event_index *index = sqlite3_user_data(context);
    const char *name = (const char *)sqlite3_value_text(values[1]);
    int type = sqlite3_value_type(values[0]);
    event_row row;
    if (type != SQLITE_INTEGER && type != SQLITE_NULL) {
        sqlite3_result_error(context, "arg() takes an event's id and a name: arg(id, 'bytes')", -1);
    } else if (type == SQLITE_INTEGER && name != NULL &&
               event_index_find(index, sqlite3_value_int64(values[0]), &row)) {
        value_return(context, event_arg_value(index, row, name));
    }
    if (index->args.failed) {
        sqlite3_result_error_nomem(context);
    }
}

int event_tables_add(sqlite3 *database, event_index *index)
{
    static const sqlite3_module MODULE = {
        .xConnect = table_connect,
        .xBestIndex = table_plan,
        .xDisconnect = table_disconnect,
        .xOpen = cursor_open,
        .xClose = cursor_close,
        .xFilter = cursor_start,
        .xNext = cursor_next,
        .xEof = cursor_has_ended,
        .xColumn = cursor_column,
        .xRowid = cursor_id,
    };
    int code = sqlite3_create_function(database, "arg", 2, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                                       index, call_arg, NULL, NULL);
    for (const event_view *view = EVENT_VIEWS; view->name != NULL && code == SQLITE_OK; view++) {
        code = sqlite3_create_module(database, view->name, &MODULE, index);
    }
    return code;
}
