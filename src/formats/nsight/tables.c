#include "formats/nsight/tables.h"

#include "base/array.h"
#include "formats/nsight/range_name.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

enum { DEVICE_ID = ROW_REST, STREAM_ID };
enum { RANGE_TYPE = ROW_REST, RANGE_ENDER, RANGE_ROW };
enum { NVTX_MARK = 34, NVTXT_MARK = 65 };

static void write_us(json_writer *json, const char *key, uint64_t ns)
{
    char text[32];
    bool is_negative = (int64_t)ns < 0;
    ns = is_negative ? -ns : ns;
    snprintf(text, sizeof text, "%s%" PRIu64 ".%03" PRIu64, is_negative ? "-" : "", ns / 1000,
             ns % 1000);
    json_write_raw(json, key, span_of(text));
}

static void write_head(json_writer *json, const char *phase, const char *category, span name,
                       int64_t time_ns)
{
    json_write_text(json, "ph", phase);
    json_write_text(json, "cat", category);
    json_write_span(json, "name", name);
    write_us(json, "ts", (uint64_t)time_ns);
}

/* One with no end was open when the recording stopped. */
static void write_span(json_writer *json, sqlite3_stmt *row, const char *category, span name)
{
    int64_t start_ns = sqlite3_column_int64(row, ROW_START);
    bool has_end = sqlite3_column_type(row, ROW_END) != SQLITE_NULL;
    write_head(json, has_end ? "X" : "B", category, name, start_ns);
    if (has_end) {
        write_us(json, "dur", (uint64_t)sqlite3_column_int64(row, ROW_END) - (uint64_t)start_ns);
    }
}

void nsight_write_owner(json_writer *json, int64_t owner)
{
    enum { MASK = (1 << NSIGHT_ID_BITS) - 1, MAX_DEVICES = 64 };
    int64_t pid = (owner >> NSIGHT_ID_BITS) & MASK;
    /* Devices are numbered like processes, and a container's processes have small ids. */
    json_write_int(json, "pid", pid < MAX_DEVICES ? pid + MASK + 1 : pid);
    json_write_int(json, "tid", owner & MASK);
}

/* The columns from `first` on, by their names. Only our own SQL gives text, which is an array. */
static void write_args(json_writer *json, sqlite3_stmt *row, int first)
{
    json_begin_object(json, "args");
    for (int i = first; i < sqlite3_column_count(row); i++) {
        const char *key = span_of(sqlite3_column_name(row, i)).data;
        if (sqlite3_column_type(row, i) == SQLITE_INTEGER) {
            json_write_int(json, key, sqlite3_column_int64(row, i));
        } else if (strcmp(key, "grid") == 0 || strcmp(key, "block") == 0) {
            json_write_raw(json, key, nsight_text(row, i));
        }
    }
    json_end_object(json);
}

static void write_device_work(json_writer *json, sqlite3_stmt *row, const char *category)
{
    write_span(json, row, category, nsight_text(row, ROW_NAME));
    json_write_int(json, "pid", sqlite3_column_int64(row, DEVICE_ID));
    json_write_int(json, "tid", sqlite3_column_int64(row, STREAM_ID));
    write_args(json, row, DEVICE_ID);
}

static void write_kernel(json_writer *json, sqlite3_stmt *row)
{
    write_device_work(json, row, "kernel");
}

static void write_copy(json_writer *json, sqlite3_stmt *row)
{
    write_device_work(json, row, "gpu_memcpy");
}

static void write_memset(json_writer *json, sqlite3_stmt *row)
{
    write_device_work(json, row, "gpu_memset");
}

/* CUPTI's names end in a version, as in "cudaLaunchKernel_v7000". */
static void write_call(json_writer *json, sqlite3_stmt *row)
{
    span name = nsight_text(row, ROW_NAME);
    span version = span_after_last(name, '_');
    if (version.size < name.size && version.size > 3 && version.data[0] == 'v' &&
        isdigit((unsigned char)version.data[1])) {
        name.size -= version.size + 1;
    }
    write_span(json, row, span_starts_with(name, "cuda") ? "cuda_runtime" : "cuda_driver", name);
    nsight_write_owner(json, sqlite3_column_int64(row, ROW_OWNER));
    write_args(json, row, ROW_REST);
}

static void write_range_across_threads(json_writer *json, sqlite3_stmt *row, span name)
{
    for (int column = ROW_START; column <= ROW_END; column++) {
        write_head(json, column == ROW_START ? "b" : "e", "nvtx", name,
                   sqlite3_column_int64(row, column));
        json_write_int(json, "id", sqlite3_column_int64(row, RANGE_ROW));
        nsight_write_owner(json, sqlite3_column_int64(row, ROW_OWNER));
        if (column == ROW_START) {
            json_end_object(json);
            json_begin_object(json, NULL);
        }
    }
}

static void write_range(json_writer *json, sqlite3_stmt *row)
{
    span text = nsight_text(row, ROW_NAME);
    int64_t owner = sqlite3_column_int64(row, ROW_OWNER);
    int type = sqlite3_column_int(row, RANGE_TYPE);
    if (sqlite3_column_int64(row, RANGE_ENDER) != owner) {
        write_range_across_threads(json, row, text);
        return;
    }
    range_name range = {0};
    if (type == NVTX_MARK || type == NVTXT_MARK) {
        write_head(json, "i", "nvtx", text, sqlite3_column_int64(row, ROW_START));
    } else {
        range = range_name_parse(text);
        write_span(json, row, range.is_op ? "cpu_op" : "nvtx", range.name);
    }
    nsight_write_owner(json, owner);
    json_begin_object(json, "args");
    if (range.has_number) {
        json_write_int(json, range.is_step ? "step_num" : "index", range.number);
    }
    if (range.shapes.size > 0) {
        json_write_raw(json, "Input Dims", range.shapes);
    }
    json_end_object(json);
}

#define DEVICE_WORK(name)                                                                          \
    "SELECT start, end, globalPid, " name ", deviceId AS device, streamId AS stream, "             \
    "correlationId AS correlation"
#define MEMORY(column)                                                                             \
    "CASE " column " WHEN 0 THEN 'Pageable' WHEN 1 THEN 'Pinned' WHEN 2 THEN 'Device' "            \
    "WHEN 3 THEN 'Array' WHEN 4 THEN 'Managed' WHEN 5 THEN 'Device' WHEN 6 THEN 'Managed' "        \
    "ELSE 'Unknown' END"
#define DIRECTION                                                                                  \
    "CASE WHEN copyKind IN (1, 3, 11) THEN 'HtoD' WHEN copyKind IN (2, 4, 12) THEN 'DtoH' "        \
    "WHEN copyKind IN (5, 6, 7, 8, 13) THEN 'DtoD' WHEN copyKind = 9 THEN 'HtoH' "                 \
    "WHEN copyKind = 10 THEN 'PtoP' ELSE 'Unknown' END"

/* clang-format off */
const nsight_table NSIGHT_TABLES[] = {
    {"CUPTI_ACTIVITY_KIND_RUNTIME",
     "SELECT start, end, globalTid, value, correlationId AS correlation "
     "FROM CUPTI_ACTIVITY_KIND_RUNTIME LEFT JOIN StringIds ON id = nameId",
     write_call, true},
    {"CUPTI_ACTIVITY_KIND_KERNEL",
     DEVICE_WORK("value") ", printf('[%d, %d, %d]', gridX, gridY, gridZ) AS grid, "
     "printf('[%d, %d, %d]', blockX, blockY, blockZ) AS block, "
     "registersPerThread AS \"registers per thread\", "
     "staticSharedMemory + dynamicSharedMemory AS \"shared memory\" "
     "FROM CUPTI_ACTIVITY_KIND_KERNEL LEFT JOIN StringIds ON id = demangledName",
     write_kernel, true},
    {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
     DEVICE_WORK("'CUDA graph ' || graphId") " FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
     write_kernel, true,
     "each CUDA graph counts as one kernel, and as compute; "
     "`nsys profile --cuda-graph-trace=node` records what is in them"},
    {"CUPTI_ACTIVITY_KIND_MEMCPY",
     DEVICE_WORK("printf('Memcpy %s (%s -> %s)', " DIRECTION ", " MEMORY("srcKind") ", "
                 MEMORY("dstKind") ")") ", bytes FROM CUPTI_ACTIVITY_KIND_MEMCPY",
     write_copy, true},
    {"CUPTI_ACTIVITY_KIND_MEMSET",
     DEVICE_WORK("'Memset'") ", bytes FROM CUPTI_ACTIVITY_KIND_MEMSET",
     write_memset, true},
    {"NVTX_EVENTS",
     "SELECT start, end, globalTid, coalesce(text, value, '(unnamed)'), eventType, "
     "coalesce(endGlobalTid, globalTid), NVTX_EVENTS.rowid "
     "FROM NVTX_EVENTS LEFT JOIN StringIds ON id = textId "
     "WHERE eventType IN (34, 59, 60, 65, 70, 71)",
     write_range},
    {NULL},
};
/* clang-format on */
