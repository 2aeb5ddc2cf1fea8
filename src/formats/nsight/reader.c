/* An export holds what CUPTI and NVTX recorded, as PyTorch's traces do. So its rows are written out
 * as such a trace, which takes the file's place as the source, and the Chrome reader does the rest.
 * Arguments are then decoded from plain text, with no database open.
 *
 * Each process that used a GPU is a rank, and only the rank that the builder asks for is written.
 */
#include "formats/nsight/reader.h"

#include "formats/chrome/args.h"
#include "formats/chrome/reader.h"
#include "formats/merged_ranks.h"
#include "formats/nsight/tables.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct conversion {
    host_builder *builder;
    sqlite3 *handle;
    int64_t ranks[MAX_MERGED_RANKS]; /* An owner without its thread. */
    size_t rank_count;
    ARRAY_OF(char) text;
    uint64_t limit;
    buffer pending; /* What `json` has written since the last flush. */
    json_writer json;
    uint64_t event_count;
} conversion;

static stepscope_status flush(conversion *work, stepscope_error *error)
{
    size_t size = work->text.count + work->pending.size;
    if (size > work->limit) {
        return error_set(error, STEPSCOPE_TOO_LARGE,
                         "its events take over %" PRIu64 " MiB; STEPSCOPE_MAX_INFLATED_MB raises "
                         "that limit",
                         work->limit >> 20);
    }
    if (work->pending.failed || !column_reserve(&work->text, size)) {
        return error_no_memory(error);
    }
    memcpy(work->text.items + work->text.count, work->pending.data, work->pending.size);
    work->text.count = size;
    work->pending.size = 0;
    return STEPSCOPE_OK;
}

static size_t rank_of(const conversion *work, int64_t owner)
{
    size_t rank = 0;
    while (rank < work->rank_count && work->ranks[rank] != owner >> NSIGHT_ID_BITS) {
        rank++;
    }
    return rank;
}

/* Other processes, such as data loaders, go with the first rank. Their calls into CUDA do not,
 * since each process numbers those from 1. */
static bool is_wanted(const conversion *work, int64_t owner, bool is_cuda)
{
    size_t rank = rank_of(work, owner);
    return rank < work->rank_count
               ? rank == work->builder->wanted_rank
               : work->builder->wanted_rank == 0 && (!is_cuda || work->rank_count == 0);
}

static void find_ranks(conversion *work)
{
    static const char *const QUERIES[] = {
        "SELECT DISTINCT globalPid FROM CUPTI_ACTIVITY_KIND_KERNEL ORDER BY 1",
        "SELECT DISTINCT globalPid FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE ORDER BY 1",
        "SELECT DISTINCT globalPid FROM CUPTI_ACTIVITY_KIND_MEMCPY ORDER BY 1"};
    for (size_t i = 0; i < ARRAY_COUNT(QUERIES); i++) {
        sqlite3_stmt *row = nsight_prepare(work->handle, QUERIES[i]);
        while (row != NULL && sqlite3_step(row) == SQLITE_ROW) {
            int64_t owner = sqlite3_column_int64(row, 0);
            if (rank_of(work, owner) == MAX_MERGED_RANKS) {
                host_warn_of_loss(work->builder, "only the first %d processes on GPUs are read",
                                  MAX_MERGED_RANKS);
                break;
            }
            if (rank_of(work, owner) == work->rank_count) {
                work->ranks[work->rank_count++] = owner >> NSIGHT_ID_BITS;
            }
        }
        sqlite3_finalize(row);
    }
    if (work->rank_count > 1 && work->builder->wanted_rank < work->rank_count) {
        char name[32];
        snprintf(name, sizeof name, "pid%" PRId64,
                 work->ranks[work->builder->wanted_rank] & ((1 << NSIGHT_ID_BITS) - 1));
        merged_ranks_note_split(work->builder, span_of(name), work->rank_count);
    }
}

static void write_members(conversion *work)
{
    sqlite3_stmt *row =
        nsight_prepare(work->handle, "SELECT utcEpochNs FROM TARGET_INFO_SESSION_START_TIME");
    if (row != NULL && sqlite3_step(row) == SQLITE_ROW) {
        json_write_int(&work->json, "baseTimeNanoseconds", sqlite3_column_int64(row, 0));
    }
    sqlite3_finalize(row);
    /* A process numbers the GPUs its own way, so a model is certain only if there is just one. */
    row = nsight_prepare(work->handle,
                         "SELECT DISTINCT deviceId, (SELECT min(name) FROM TARGET_INFO_GPU) "
                         "FROM CUPTI_ACTIVITY_KIND_KERNEL "
                         "WHERE (SELECT count(DISTINCT name) FROM TARGET_INFO_GPU) = 1 LIMIT 256");
    json_begin_array(&work->json, "deviceProperties");
    while (row != NULL && sqlite3_step(row) == SQLITE_ROW) {
        json_begin_object(&work->json, NULL);
        json_write_int(&work->json, "id", sqlite3_column_int64(row, 0));
        json_write_span(&work->json, "name", nsight_text(row, 1));
        json_end_object(&work->json);
    }
    json_end_array(&work->json);
    sqlite3_finalize(row);
}

static stepscope_status write_table(conversion *work, const nsight_table *table,
                                    stepscope_error *error)
{
    sqlite3_stmt *row = nsight_prepare(work->handle, table->sql);
    uint64_t count_before = work->event_count;
    stepscope_status status = STEPSCOPE_OK;
    int code = SQLITE_ERROR;
    while (row != NULL && status == STEPSCOPE_OK && (code = sqlite3_step(row)) == SQLITE_ROW) {
        if (is_wanted(work, sqlite3_column_int64(row, ROW_OWNER), table->is_cuda)) {
            json_begin_object(&work->json, NULL);
            table->write(&work->json, row);
            json_end_object(&work->json);
            work->event_count++;
            status = flush(work, error);
        }
    }
    if (status == STEPSCOPE_OK && sqlite3_errcode(work->handle) == SQLITE_NOMEM) {
        status = error_no_memory(error);
    } else if (status == STEPSCOPE_OK && code != SQLITE_DONE) {
        host_warn_of_loss(work->builder, "only %" PRIu64 " rows of %s could be read (%s)",
                          work->event_count - count_before, table->name,
                          sqlite3_errmsg(work->handle));
    }
    if (table->warning != NULL && work->event_count > count_before) {
        host_warn(work->builder, "%s", table->warning);
    }
    sqlite3_finalize(row);
    return status;
}

static stepscope_status write_names(conversion *work, const char *kind, const char *sql,
                                    stepscope_error *error)
{
    sqlite3_stmt *row = nsight_prepare(work->handle, sql);
    stepscope_status status = STEPSCOPE_OK;
    while (row != NULL && status == STEPSCOPE_OK && sqlite3_step(row) == SQLITE_ROW) {
        if (is_wanted(work, sqlite3_column_int64(row, 0), true)) {
            json_begin_object(&work->json, NULL);
            json_write_text(&work->json, "ph", "M");
            json_write_text(&work->json, "name", kind);
            nsight_write_owner(&work->json, sqlite3_column_int64(row, 0));
            json_begin_object(&work->json, "args");
            json_write_span(&work->json, "name", nsight_text(row, 1));
            json_end_object(&work->json);
            json_end_object(&work->json);
            status = flush(work, error);
        }
    }
    sqlite3_finalize(row);
    return status;
}

static stepscope_status convert(conversion *work, stepscope_error *error)
{
    if (!nsight_has_table(work->handle, "StringIds")) {
        return error_set(error, STEPSCOPE_BAD_DATA,
                         "the file is an SQLite database, but no export of Nsight Systems");
    }
    find_ranks(work);
    json_begin_object(&work->json, NULL);
    write_members(work);
    json_begin_array(&work->json, "traceEvents");
    for (const nsight_table *table = NSIGHT_TABLES; table->name != NULL; table++) {
        if (nsight_has_table(work->handle, table->name)) {
            TRY(write_table(work, table, error));
        }
    }
    if (work->event_count == 0) {
        return error_set(error, STEPSCOPE_BAD_DATA, "%s",
                         work->builder->trace->facts.is_partial
                             ? "the export is cut short or damaged, and no event can be read"
                             : "the export has no CUDA or NVTX events; record them with "
                               "`nsys profile --trace=cuda,nvtx`");
    }
    TRY(write_names(work, "process_name", "SELECT globalPid, name FROM PROCESSES", error));
    TRY(write_names(work, "thread_name",
                    "SELECT globalTid, value FROM ThreadNames JOIN StringIds ON id = nameId",
                    error));
    json_end_array(&work->json);
    json_end_object(&work->json);
    return flush(work, error);
}

static stepscope_status nsight_read(host_builder *builder, inflation *rest, stepscope_error *error)
{
    source *file = builder_source(builder);
    conversion work = {builder, .limit = inflation_limit(file->bytes.size)};
    work.json.out = &work.pending;
    nsight_database database;
    stepscope_status status = nsight_database_open(file->bytes, &database, error);
    work.handle = database.handle;
    status = status == STEPSCOPE_OK ? convert(&work, error) : status;
    nsight_database_close(&database);
    buffer_release(&work.pending);
    if (mapped_file_has_changed(&file->file)) {
        status = error_set(error, STEPSCOPE_IO_ERROR, FILE_CHANGED_MESSAGE);
    }
    if (status != STEPSCOPE_OK) {
        column_release(&work.text);
        return status;
    }
    load_progress *progress = builder->progress;
    load_progress_add(progress, file->bytes.size);
    source_release(file);
    *file = (source){
        &CHROME_READER.source, {work.text.items, work.text.count}, .storage = work.text.items};
    builder->progress = NULL;
    status = CHROME_READER.read(builder, rest, error);
    builder->progress = progress;
    return status;
}

static bool is_database(span bytes)
{
    return span_starts_with(bytes, "SQLite format 3");
}

/* The list of tables is at the start, unless the file has been vacuumed. */
static bool starts_export(span start)
{
    static const char *const MARKS[] = {"StringIds", "TARGET_INFO_", "CUPTI_ACTIVITY_",
                                        "NVTX_",     "ENUM_NSYS_",   NULL};
    return is_database(start) &&
           (span_contains_any(start, MARKS) || !span_contains(start, "CREATE TABLE"));
}

const format_reader NSIGHT_READER = {
    .source = {"nsight", chrome_read_args},
    .recognizes = is_database,
    .sniffs = starts_export,
    .read = nsight_read,
};
