#include "history/database.h"

#include <math.h>
#include <sqlite3.h>
#include <stdlib.h>

enum { APPLICATION_ID = 0x53747073 }; /* "Stps" */

/* A number outside its kind's range is not ours, and would overflow a sum. */
typedef enum field_kind { NUMBER, AMOUNT, INSTANT, STEP, REAL, TEXT } field_kind;

#define MAX_AMOUNT (INT64_C(1) << 56)
#define FIRST_INSTANT (INT64_C(1) << 56)
#define LAST_INSTANT (INT64_C(1) << 62)

typedef struct field {
    const char *name;
    field_kind kind;
    size_t offset;
    size_t size;
} field;

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are members' names. */
#define NAMED(name, kind, type, member)                                                            \
    {                                                                                              \
        name, kind, offsetof(type, member), sizeof(((type *)NULL)->member)                         \
    }
#define IN_ROW(kind, member) NAMED(#member, kind, row, member)
#define OF(group, kind, member) NAMED(#member, kind, row, group.member)
#define OF_WORKER(group)                                                                           \
    NAMED("worker", AMOUNT, row, owner), NAMED("start_ns", INSTANT, row, group.time.start_ns),     \
        NAMED("end_ns", INSTANT, row, group.time.end_ns)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A row of any table. */
typedef struct row {
    int64_t owner; /* An index: of a worker, or of a frame's caller. */
    int64_t id;
    int64_t generation;
    int64_t start_ns;
    union {
        worker_facts worker;
        run_slice slice;
        run_stack stack;
        run_event event;
        run_fact fact;
        char frame[2048];
        struct {
            run_point point;
            char counter[RUN_NAME_CAPACITY];
        };
    };
} row;

typedef struct decoding {
    run_history *run;
    int64_t generation;
} decoding;

typedef struct schema_table {
    const char *name;
    bool (*take)(decoding *work, const row *read); /* False if it makes no sense. */
    field fields[20];
} schema_table;

static bool take_run(decoding *work, const row *read)
{
    work->generation = read->generation;
    work->run->start_ns = read->start_ns;
    return true;
}

static bool take_worker(decoding *work, const row *read)
{
    run_history *run = work->run;
    if ((size_t)read->owner != run->workers.count || read->worker.end >= END_COUNT) {
        return false;
    }
    run->failed |= !array_push(&run->workers, (run_worker){read->worker});
    return true;
}

static run_worker *owner_of(const decoding *work, const row *read, run_stretch time)
{
    return (size_t)read->owner < work->run->workers.count && time.start_ns != 0 &&
                   time.start_ns <= time.end_ns && stretch_ns(time) <= MAX_AMOUNT
               ? &work->run->workers.items[read->owner]
               : NULL;
}

static bool take_slice(decoding *work, const row *read)
{
    run_worker *owner = owner_of(work, read, read->slice.time);
    if (owner == NULL ||
        (owner->slices.count > 0 &&
         owner->slices.items[owner->slices.count - 1].time.end_ns > read->slice.time.start_ns)) {
        return false;
    }
    work->run->failed |= !array_push(&owner->slices, read->slice);
    return true;
}

static bool take_point(decoding *work, const row *read)
{
    run_worker *owner = owner_of(work, read, read->point.time);
    run_counter *series = owner == NULL ? NULL : run_counter_of(owner, span_of(read->counter));
    work->run->failed |= series != NULL && !array_push(&series->points, read->point);
    return owner != NULL && read->point.count > 0;
}

static bool take_frame(decoding *work, const row *read)
{
    stack_log *frames = &work->run->frames;
    if ((size_t)read->id != frames->nodes.count || read->owner < -1 || read->owner >= read->id) {
        return false;
    }
    stack_node node = {(uint32_t)read->owner, names_add(&frames->names, span_of(read->frame))};
    work->run->failed |= frames->names.failed || !array_push(&frames->nodes, node);
    return true;
}

static bool take_stack(decoding *work, const row *read)
{
    const run_stack *stack = &read->stack;
    run_worker *owner = owner_of(work, read, stack->time);
    if (owner == NULL || (size_t)stack->frame >= work->run->frames.nodes.count ||
        stack->role >= THREAD_ROLE_COUNT || stack->state >= THREAD_STATE_COUNT ||
        stack->part > RUN_PART_EVAL) {
        return false;
    }
    work->run->failed |= !array_push(&owner->stacks, *stack);
    return true;
}

static bool take_event(decoding *work, const row *read)
{
    work->run->failed |= !array_push(&work->run->events, read->event);
    return true;
}

static bool take_fact(decoding *work, const row *read)
{
    work->run->failed |= !array_push(&work->run->facts, read->fact);
    return true;
}

enum { RUN, WORKERS, STEPS, COUNTERS, FRAMES, STACKS, EVENTS, FACTS, TABLE_COUNT };

static const schema_table TABLES[TABLE_COUNT] = {
    [RUN] = {"run", take_run, {IN_ROW(AMOUNT, generation), IN_ROW(INSTANT, start_ns)}},
    [WORKERS] = {"workers",
                 take_worker,
                 {NAMED("worker", AMOUNT, row, owner), OF(worker, NUMBER, id),
                  OF(worker, TEXT, name), OF(worker, TEXT, host), OF(worker, NUMBER, pid),
                  OF(worker, TEXT, framework), OF(worker, AMOUNT, has_accelerator),
                  OF(worker, TEXT, step_name), OF(worker, INSTANT, start_ns),
                  OF(worker, INSTANT, seen_ns), NAMED("ending", AMOUNT, row, worker.end),
                  OF(worker, INSTANT, failed_ns), OF(worker, TEXT, message),
                  OF(worker, TEXT, function), OF(worker, TEXT, file), OF(worker, NUMBER, line)}},
    [STEPS] = {"steps",
               take_slice,
               {OF_WORKER(slice), OF(slice, AMOUNT, steps), OF(slice, STEP, first_step),
                OF(slice, STEP, last_step), OF(slice, AMOUNT, least_ns), OF(slice, AMOUNT, most_ns),
                OF(slice, STEP, most_step), OF(slice, AMOUNT, marked_ns),
                NAMED("input_ns", AMOUNT, row, slice.part_ns[PART_INPUT]),
                NAMED("compute_ns", AMOUNT, row, slice.part_ns[PART_COMPUTE]),
                NAMED("communication_ns", AMOUNT, row, slice.part_ns[PART_COMMUNICATION]),
                NAMED("compile_ns", AMOUNT, row, slice.part_ns[PART_COMPILE]),
                NAMED("checkpoint_ns", AMOUNT, row, slice.part_ns[PART_CHECKPOINT]),
                OF(slice, AMOUNT, eval_ns), OF(slice, AMOUNT, eval_steps),
                OF(slice, AMOUNT, stalled_ns), OF(slice, AMOUNT, profiler_ns)}},
    [COUNTERS] = {"counters",
                  take_point,
                  {OF_WORKER(point), NAMED("name", TEXT, row, counter), OF(point, AMOUNT, count),
                   OF(point, REAL, mean), OF(point, REAL, least), OF(point, REAL, most)}},
    [FRAMES] = {"frames",
                take_frame,
                {NAMED("frame", AMOUNT, row, id), NAMED("caller", NUMBER, row, owner),
                 NAMED("name", TEXT, row, frame)}},
    [STACKS] = {"stacks",
                take_stack,
                {OF_WORKER(stack), OF(stack, AMOUNT, frame), OF(stack, AMOUNT, role),
                 OF(stack, AMOUNT, state), OF(stack, AMOUNT, part), OF(stack, AMOUNT, samples),
                 OF(stack, AMOUNT, sampled_ns)}},
    [EVENTS] = {"events",
                take_event,
                {OF(event, INSTANT, time_ns), OF(event, TEXT, kind), OF(event, TEXT, worker),
                 OF(event, STEP, step), OF(event, TEXT, summary), OF(event, TEXT, capture)}},
    [FACTS] = {"facts",
               take_fact,
               {OF(fact, TEXT, host), OF(fact, TEXT, key), OF(fact, TEXT, value)}},
};

typedef enum listing_style { WITH_TYPES, AS_NAMES, AS_PARAMETERS } listing_style;

static void list_fields(buffer *sql, const schema_table *which, listing_style style)
{
    for (const field *each = which->fields; each->name != NULL; each++) {
        const char *type = each->kind == TEXT ? " TEXT" : each->kind == REAL ? " REAL" : " INTEGER";
        buffer_printf(sql, "%s%s%s", each == which->fields ? "" : ", ",
                      style == AS_PARAMETERS ? "?" : each->name, style == WITH_TYPES ? type : "");
    }
}

typedef struct encoding {
    sqlite3 *database;
    sqlite3_stmt *inserts[TABLE_COUNT];
    row next;
    bool failed;
} encoding;

static void create_tables(encoding *work)
{
    buffer sql = {0};
    buffer_printf(&sql,
                  "PRAGMA page_size = 1024; PRAGMA journal_mode = OFF; BEGIN;"
                  "PRAGMA application_id = %d; PRAGMA user_version = %d;",
                  APPLICATION_ID, RUN_FORMAT_VERSION);
    for (const schema_table *which = TABLES; which < TABLES + TABLE_COUNT; which++) {
        buffer_printf(&sql, "CREATE TABLE %s (", which->name);
        list_fields(&sql, which, WITH_TYPES);
        buffer_append_text(&sql, ");");
    }
    work->failed |= sqlite3_exec(work->database, buffer_text(&sql), NULL, NULL, NULL) != SQLITE_OK;
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        sql.size = 0;
        buffer_printf(&sql, "INSERT INTO %s VALUES (", TABLES[i].name);
        list_fields(&sql, &TABLES[i], AS_PARAMETERS);
        buffer_append_char(&sql, ')');
        work->failed |= sqlite3_prepare_v2(work->database, buffer_text(&sql), -1, &work->inserts[i],
                                           NULL) != SQLITE_OK;
    }
    work->failed |= sql.failed;
    buffer_release(&sql);
}

/* Adds `next` to a table. */
static void insert(encoding *work, size_t which)
{
    sqlite3_stmt *statement = work->inserts[which];
    int index = 1;
    for (const field *each = TABLES[which].fields; each->name != NULL; each++, index++) {
        const void *value = (const char *)&work->next + each->offset;
        if (each->kind == TEXT) {
            sqlite3_bind_text(statement, index, value, -1, SQLITE_STATIC);
        } else if (each->kind == REAL) {
            sqlite3_bind_double(statement, index, *(const double *)value);
        } else if (each->kind == STEP && *(const int64_t *)value == RUN_NO_STEP) {
            sqlite3_bind_null(statement, index);
        } else {
            sqlite3_bind_int64(statement, index, *(const int64_t *)value);
        }
    }
    work->failed |= sqlite3_step(statement) != SQLITE_DONE;
    sqlite3_reset(statement);
}

#define INSERT_ALL(work, which, member, rows)                                                      \
    for (size_t each_ = 0; each_ < (rows).count; each_++) {                                        \
        (work)->next.member = (rows).items[each_];                                                 \
        insert(work, which);                                                                       \
    }

static void insert_worker(encoding *work, const run_worker *worker)
{
    work->next.worker = worker->facts;
    insert(work, WORKERS);
    INSERT_ALL(work, STEPS, slice, worker->slices)
    INSERT_ALL(work, STACKS, stack, worker->stacks)
    for (size_t i = 0; i < worker->counters.count; i++) {
        memcpy(work->next.counter, worker->counters.items[i].name, sizeof work->next.counter);
        INSERT_ALL(work, COUNTERS, point, worker->counters.items[i].points)
    }
}

static void insert_all(encoding *work, const run_history *run)
{
    work->next.start_ns = run->start_ns;
    insert(work, RUN);
    for (size_t i = 0; i < run->workers.count; i++) {
        work->next.owner = (int64_t)i;
        insert_worker(work, &run->workers.items[i]);
    }
    for (size_t i = 0; i < run->frames.nodes.count; i++) {
        stack_node node = run->frames.nodes.items[i];
        work->next.id = (int64_t)i;
        work->next.owner = node.parent == NO_INDEX ? -1 : (int64_t)node.parent;
        text_copy(work->next.frame, sizeof work->next.frame,
                  names_get(&run->frames.names, node.name));
        insert(work, FRAMES);
    }
    INSERT_ALL(work, EVENTS, event, run->events)
    INSERT_ALL(work, FACTS, fact, run->facts)
}

static bool open_in_memory(sqlite3 **out)
{
    return sqlite3_open_v2(":memory:", out, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ==
           SQLITE_OK;
}

stepscope_status run_encode(const run_history *run, int64_t generation, buffer *out,
                            stepscope_error *error)
{
    encoding work = {.next.generation = generation};
    work.failed = !open_in_memory(&work.database);
    if (!work.failed) {
        create_tables(&work);
    }
    if (!work.failed) {
        insert_all(&work, run);
    }
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        sqlite3_finalize(work.inserts[i]);
    }
    sqlite3_int64 size = 0;
    unsigned char *bytes =
        work.failed || sqlite3_exec(work.database, "COMMIT", NULL, NULL, NULL) != SQLITE_OK
            ? NULL
            : sqlite3_serialize(work.database, "main", &size, 0);
    sqlite3_close(work.database);
    if (bytes == NULL) {
        return error_no_memory(error);
    }
    buffer_append(out, bytes, (size_t)size);
    sqlite3_free(bytes);
    return buffer_status(out, error);
}

static bool read_field(sqlite3_stmt *statement, int index, const field *which, void *out)
{
    if (which->kind == TEXT) {
        text_copy(out, which->size, span_of((const char *)sqlite3_column_text(statement, index)));
        return true;
    }
    if (which->kind == REAL) {
        return isfinite(*(double *)out = sqlite3_column_double(statement, index));
    }
    bool is_absent = which->kind == STEP && sqlite3_column_type(statement, index) == SQLITE_NULL;
    int64_t value = is_absent ? RUN_NO_STEP : sqlite3_column_int64(statement, index);
    *(int64_t *)out = value;
    return which->kind == AMOUNT ? value >= 0 && value <= MAX_AMOUNT
           : which->kind == INSTANT
               ? value == 0 || (value >= FIRST_INSTANT && value <= LAST_INSTANT)
               : true;
}

static stepscope_status read_table(sqlite3 *database, const schema_table *which, decoding *work,
                                   stepscope_error *error)
{
    buffer sql = {0};
    buffer_append_text(&sql, "SELECT ");
    list_fields(&sql, which, AS_NAMES);
    buffer_printf(&sql, " FROM %s", which->name);
    sqlite3_stmt *statement = NULL;
    int result = sqlite3_prepare_v2(database, buffer_text(&sql), -1, &statement, NULL);
    buffer_release(&sql);
    row read = {0};
    bool is_sound = true;
    while (statement != NULL && is_sound && !work->run->failed &&
           (result = sqlite3_step(statement)) == SQLITE_ROW) {
        for (int i = 0; which->fields[i].name != NULL; i++) {
            const field *each = &which->fields[i];
            is_sound &= read_field(statement, i, each, (char *)&read + each->offset);
        }
        is_sound = is_sound && which->take(work, &read);
    }
    stepscope_status status =
        work->run->failed ? error_no_memory(error)
        : !is_sound
            ? error_set(error, STEPSCOPE_BAD_DATA, "a row of \"%s\" makes no sense", which->name)
        : result != SQLITE_DONE
            ? error_set(error, STEPSCOPE_BAD_DATA, "%s", sqlite3_errmsg(database))
            : STEPSCOPE_OK;
    sqlite3_finalize(statement);
    return status;
}

static uint32_t header_number(span bytes, size_t offset)
{
    const unsigned char *at = (const unsigned char *)bytes.data + offset;
    return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

static stepscope_status check_header(span bytes, stepscope_error *error)
{
    enum { HEADER_BYTES = 100, VERSION_OFFSET = 60, APPLICATION_OFFSET = 68 };
    if (bytes.size < HEADER_BYTES || !span_starts_with(bytes, "SQLite format 3") ||
        header_number(bytes, APPLICATION_OFFSET) != APPLICATION_ID) {
        return error_set(error, STEPSCOPE_BAD_DATA, "it is not a run's history");
    }
    uint32_t version = header_number(bytes, VERSION_OFFSET);
    return version == RUN_FORMAT_VERSION
               ? STEPSCOPE_OK
               : error_set(error, STEPSCOPE_BAD_DATA,
                           "its format is version %u, and this release reads version %d", version,
                           RUN_FORMAT_VERSION);
}

stepscope_status run_decode(span bytes, run_history *out, int64_t *generation,
                            stepscope_error *error)
{
    *out = (run_history){0};
    TRY(check_header(bytes, error));
    sqlite3 *database = NULL;
    decoding work = {out};
    sqlite3_int64 size = (sqlite3_int64)bytes.size;
    /* A view in place of a table could yield rows without end. */
    bool is_open = open_in_memory(&database) &&
                   sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL) == SQLITE_OK &&
                   sqlite3_drop_modules(database, NULL) == SQLITE_OK &&
                   sqlite3_deserialize(database, "main", (unsigned char *)bytes.data, size, size,
                                       SQLITE_DESERIALIZE_READONLY) == SQLITE_OK;
    stepscope_status status = is_open ? STEPSCOPE_OK : error_no_memory(error);
    for (size_t i = 0; i < TABLE_COUNT && status == STEPSCOPE_OK; i++) {
        status = read_table(database, &TABLES[i], &work, error);
    }
    sqlite3_close(database);
    *generation = work.generation;
    return status;
}
