#include "query/query.h"

#include "base/clock.h"
#include "base/text.h"
#include "query/catalog.h"
#include "query/event_columns.h"
#include "query/event_table.h"
#include "query/scratch_files.h"

#include <strings.h>

#define NO_SUCH_TABLE "no such table: "
#define ONLY_SELECT "a query can only read: it must be one SELECT"

enum { INSTRUCTIONS_PER_CHECK = 1000, MAX_TABLES = 256 };

typedef struct querying {
    query_limits limits;
    event_index index;
    catalog tables;
    sqlite3 *database;
    sqlite3_stmt *statement;
    bool reads_events;
} querying;

static int authorize(void *context, int action, const char *first, const char *second,
                     const char *database, const char *trigger)
{
    (void)database;
    (void)trigger;
    querying *work = context;
    switch (action) {
    case SQLITE_READ:
        for (const event_view *view = EVENT_VIEWS; view->name != NULL; view++) {
            work->reads_events |= strcasecmp(view->name, first) == 0;
        }
        return SQLITE_OK;
    case SQLITE_SELECT:
    case SQLITE_RECURSIVE:
        return SQLITE_OK;
    case SQLITE_FUNCTION:
        /* These two would run code that the query chooses. */
        return strcasecmp(second, "load_extension") == 0 ||
                       strcasecmp(second, "fts3_tokenizer") == 0
                   ? SQLITE_DENY
                   : SQLITE_OK;
    case SQLITE_UPDATE:
        /* SQLite asks this while it declares a virtual table, and then writes nothing. */
        return strcmp(first, "sqlite_master") == 0 ? SQLITE_OK : SQLITE_DENY;
    default:
        return SQLITE_DENY;
    }
}

static int is_late(void *index)
{
    return event_index_is_late(index);
}

static bool open_database(querying *work)
{
    static const char *KEPT_MODULES[] = {"json_each", "json_tree", NULL};
    if (sqlite3_open_v2(":memory:", &work->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        scratch_files_name()) != SQLITE_OK) {
        return false;
    }
    sqlite3 *database = work->tables.database = work->database;
    if (work->limits.memory_bytes > 0) {
        (void)sqlite3_hard_heap_limit64(work->limits.memory_bytes);
    }
    if (work->limits.value_bytes > 0) {
        (void)sqlite3_limit(database, SQLITE_LIMIT_LENGTH, work->limits.value_bytes);
    }
    if (work->limits.time_ns > 0) {
        work->index.deadline_ns = clock_monotonic_ns() + work->limits.time_ns;
        sqlite3_progress_handler(database, INSTRUCTIONS_PER_CHECK, is_late, &work->index);
    }
    (void)sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
    /* Without the second, a misspelt "column" in double quotes is quietly taken for text. */
    return sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL) == SQLITE_OK &&
           sqlite3_db_config(database, SQLITE_DBCONFIG_DQS_DML, 0, NULL) == SQLITE_OK &&
           sqlite3_exec(database, "PRAGMA temp_store = FILE", NULL, NULL, NULL) == SQLITE_OK &&
           sqlite3_drop_modules(database, KEPT_MODULES) == SQLITE_OK &&
           event_tables_add(database, &work->index) == SQLITE_OK &&
           sqlite3_set_authorizer(database, authorize, work) == SQLITE_OK;
}

static stepscope_status explain(const querying *work, int code, stepscope_error *error)
{
    const char *message = sqlite3_errmsg(work->database);
    if (code == SQLITE_NOMEM) {
        return error_set(error, STEPSCOPE_NO_MEMORY,
                         "the query needs too much memory; narrow it, or add a LIMIT");
    }
    if (code == SQLITE_INTERRUPT) {
        return error_set(error, STEPSCOPE_TIMED_OUT, "the query was stopped at its limit of %g s",
                         (double)work->limits.time_ns / 1e9);
    }
    if (code == SQLITE_AUTH || strstr(message, "may not be modified") != NULL) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, ONLY_SELECT);
    }
    const char *hint = strstr(message, "no such column") == NULL
                           ? ""
                           : " (text goes in 'single quotes', and SELECT * FROM tables lists the "
                             "columns)";
    return error_set(error, STEPSCOPE_BAD_ARGUMENT, "%s%s", message, hint);
}

static stepscope_status prepare(querying *work, const char *sql, stepscope_error *error)
{
    const char *rest = NULL;
    int code = SQLITE_OK;
    for (size_t added = 0;
         (code = sqlite3_prepare_v2(work->database, sql, -1, &work->statement, &rest)) != SQLITE_OK;
         added++) {
        const char *message = sqlite3_errmsg(work->database);
        if (event_index_is_late(&work->index)) {
            return explain(work, SQLITE_INTERRUPT, error);
        }
        if (!span_starts_with(span_of(message), NO_SUCH_TABLE) || added == MAX_TABLES) {
            return explain(work, code, error);
        }
        char name[128];
        text_copy(name, sizeof name, span_of(message + strlen(NO_SUCH_TABLE)));
        TRY(catalog_add(&work->tables, name, error));
    }
    if (work->statement == NULL) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "the query is empty");
    }
    sqlite3_stmt *second = NULL;
    code = sqlite3_prepare_v2(work->database, rest, -1, &second, NULL);
    sqlite3_finalize(second);
    return code != SQLITE_OK || second != NULL || !sqlite3_stmt_readonly(work->statement) ||
                   sqlite3_column_count(work->statement) == 0
               ? error_set(error, STEPSCOPE_BAD_ARGUMENT, ONLY_SELECT)
               : STEPSCOPE_OK;
}

static query_value value_in(sqlite3_stmt *statement, int column)
{
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL:
        return NO_VALUE;
    case SQLITE_INTEGER:
        return value_of_whole(sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT:
        return value_of_real(sqlite3_column_double(statement, column));
    default: {
        const char *text = sqlite3_column_blob(statement, column);
        size_t size = text == NULL ? 0 : (size_t)sqlite3_column_bytes(statement, column);
        return (query_value){VALUE_TEXT, .text = {text, size}};
    }
    }
}

static bool is_full(const query_result *out, query_limits limits)
{
    /* JSON repeats the columns' names in every row. */
    size_t bytes = out->texts.count + out->cells.count * sizeof(result_cell) +
                   out->row_count * out->columns.bytes.count;
    return (limits.rows > 0 && out->row_count >= limits.rows) ||
           (limits.result_bytes > 0 && bytes >= limits.result_bytes);
}

static stepscope_status fetch(querying *work, query_result *out, stepscope_error *error)
{
    int count = sqlite3_column_count(work->statement);
    for (int i = 0; i < count; i++) {
        result_add_column(out, span_of(sqlite3_column_name(work->statement, i)));
    }
    int code = SQLITE_DONE;
    while (!out->failed && (code = sqlite3_step(work->statement)) == SQLITE_ROW &&
           !is_full(out, work->limits)) {
        for (int i = 0; i < count; i++) {
            result_add_value(out, value_in(work->statement, i));
        }
        out->row_count++;
    }
    out->is_cut = code == SQLITE_ROW;
    if (out->is_cut) {
        (void)names_format(&out->notes, "These are the first %zu rows, and there are more.",
                           out->row_count);
    }
    const table_set *own = &work->tables.own;
    for (size_t i = 0; i < own->notes.count; i++) {
        (void)names_add(&out->notes, names_get(&own->texts, own->notes.items[i]));
    }
    out->events_read = work->index.read_count;
    code = out->failed || out->notes.failed ? SQLITE_NOMEM : code;
    return code == SQLITE_DONE || code == SQLITE_ROW ? STEPSCOPE_OK : explain(work, code, error);
}

stepscope_status query_run(const profile *capture, const char *sql, query_limits limits,
                           query_result *out, stepscope_error *error)
{
    *out = (query_result){0};
    querying work = {limits, .tables = {.capture = capture}};
    stepscope_status status = event_index_make(&work.index, capture) && open_database(&work)
                                  ? prepare(&work, sql, error)
                                  : error_no_memory(error);
    if (status == STEPSCOPE_OK && work.reads_events && work.index.lanes.count == 0) {
        status = error_set(error, STEPSCOPE_NOT_FOUND,
                           "%s has no events, which takes a capture; the tools' tables can be read",
                           capture->path);
    }
    status = status == STEPSCOPE_OK ? fetch(&work, out, error) : status;
    sqlite3_finalize(work.statement);
    sqlite3_close(work.database);
    catalog_release(&work.tables);
    event_index_release(&work.index);
    return status;
}
