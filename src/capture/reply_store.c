#include "capture/reply_store.h"

#include "base/file.h"
#include "base/text.h"
#include "capture/profiler_messages.h"
#include "wire/proto_reader.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A file whose structure is read through a mapping and whose data is copied in pieces, so that
 * memory does not grow with its size. */
typedef struct source_file {
    int descriptor; /* -1 if the bytes are in memory anyway. */
    mapped_file mapped;
} source_file;

void worker_name_clean(char *name)
{
    if (name[0] == '\0') {
        name[1] = '\0';
    }
    for (char *at = name; at == name || *at != '\0'; at++) {
        if (!isalnum((unsigned char)*at) && (at == name || (*at != '.' && *at != '-'))) {
            *at = '_';
        }
    }
}

/* The disk starts on each piece while the next is copied, which shortens the wait at the end. */
static stepscope_status write_through(int file, span bytes, stepscope_error *error)
{
    const size_t piece = 2 << 20;
    for (size_t done = 0; done < bytes.size; done += piece) {
        TRY(file_write_all(file, (span){bytes.data + done, MIN_OF(piece, bytes.size - done)},
                           error));
        (void)sync_file_range(file, (off_t)done, (off_t)piece, SYNC_FILE_RANGE_WRITE);
    }
    return STEPSCOPE_OK;
}

static stepscope_status copy_part(const source_file *source, span part, int file,
                                  stepscope_error *error)
{
    if (source->descriptor < 0) {
        return write_through(file, part, error);
    }
    char piece[64 << 10];
    for (size_t done = 0; done < part.size;) {
        ssize_t size = pread(source->descriptor, piece, MIN_OF(sizeof piece, part.size - done),
                             (off_t)(part.data - source->mapped.bytes.data + done));
        if (size <= 0) {
            return error_from_errno(error, "cannot read it back");
        }
        TRY(file_write_all(file, (span){piece, (size_t)size}, error));
        done += (size_t)size;
    }
    return STEPSCOPE_OK;
}

static stepscope_status save_file(const capture_staging *staging, const source_file *source,
                                  const char *worker, worker_file kind, span bytes,
                                  stepscope_error *error)
{
    if (kind == WORKER_XSPACE && proto_check_framing(bytes, error) != STEPSCOPE_OK) {
        return error_prefix(error, STEPSCOPE_BAD_DATA, "its XSpace is damaged");
    }
    file_name name = worker_file_name(worker, kind);
    int file = -1;
    TRY(capture_staging_create_file(staging, name.text, &file, error));
    return capture_staging_close_file(staging, name.text, file,
                                      copy_part(source, bytes, file, error), error);
}

/* Two workers may claim one name, as a restarted one and its predecessor do. */
static stepscope_status save_worker(const capture_staging *staging, const source_file *source,
                                    reply_worker *worker, stepscope_error *error)
{
    worker_report *report = &worker->report;
    char stem[CLUSTER_NAME_CAPACITY - 16];
    text_copy(stem, sizeof stem, span_of(report->name));
    bool is_first = true;
    for (worker_file kind = 0; kind < WORKER_FILE_COUNT; kind++) {
        span bytes = worker->files[kind];
        if (bytes.size == 0) {
            continue;
        }
        stepscope_status status = save_file(staging, source, report->name, kind, bytes, error);
        for (int twin = 2; is_first && status == STEPSCOPE_EXISTS; twin++) {
            snprintf(report->name, sizeof report->name, "%s-%d", stem, twin);
            status = save_file(staging, source, report->name, kind, bytes, error);
        }
        TRY(status);
        report->has_file[kind] = true;
        is_first = false;
    }
    return STEPSCOPE_OK;
}

static stepscope_status adopt_stock_file(const capture_staging *staging, const node_reply *reply,
                                         reply_worker *worker, stepscope_error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" STOCK_FOLDER "/%s/%s", staging->path, reply->session_id,
             worker_file_name(worker->report.name, WORKER_XSPACE).text);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0 && errno == ENOENT) {
        return error_set(error, STEPSCOPE_NOT_FOUND,
                         "TensorFlow's own server sends no data, and wrote to a disk that is not "
                         "shared with this machine: %s",
                         path);
    }
    if (descriptor < 0) {
        return error_from_errno(error, "%s", path);
    }
    source_file source = {descriptor};
    stepscope_status status = mapped_file_of(&source.mapped, descriptor, error);
    worker->files[WORKER_XSPACE] = source.mapped.bytes;
    status = status == STEPSCOPE_OK ? save_worker(staging, &source, worker, error) : status;
    mapped_file_release(&source.mapped);
    close(descriptor);
    return status;
}

static stepscope_status store_from(const capture_staging *staging, const node_reply *reply,
                                   const source_file *source, worker_reports *out,
                                   stepscope_error *error)
{
    reply_workers workers = {0};
    stepscope_status status =
        profile_reply_decode(source->mapped.bytes, reply->stock_name, &workers, error);
    for (size_t i = 0; i < workers.count && status == STEPSCOPE_OK; i++) {
        reply_worker *worker = &workers.items[i];
        worker_name_clean(worker->report.name);
        bool is_on_its_disk = !worker->report.has_counts && worker->report.status == WORKER_OK &&
                              worker->files[WORKER_XSPACE].size == 0;
        stepscope_error fault;
        if ((is_on_its_disk ? adopt_stock_file(staging, reply, worker, &fault)
                            : save_worker(staging, source, worker, &fault)) != STEPSCOPE_OK) {
            worker_report_set(&worker->report, WORKER_FAILED, "%s", fault.message);
        }
        status = array_push(out, worker->report) ? status : error_no_memory(error);
    }
    free(workers.items);
    return status;
}

stepscope_status reply_store(const capture_staging *staging, const node_reply *reply,
                             worker_reports *out, stepscope_error *error)
{
    source_file source = {reply->file};
    TRY(mapped_file_of(&source.mapped, reply->file, error));
    stepscope_status status = store_from(staging, reply, &source, out, error);
    mapped_file_release(&source.mapped);
    return status;
}

void reply_save_as_capture(const spool *reply, const char *logdir, capture_result *result)
{
    stepscope_error *error = &result->failure;
    capture_staging staging = {0};
    node_reply own = {.file = reply->file, .session_id = ""};
    source_file in_memory = {.descriptor = -1, .mapped.bytes = buffer_span(&reply->tail)};
    if (capture_staging_open(&staging, logdir, error) == STEPSCOPE_OK &&
        (reply->file > 0
             ? reply_store(&staging, &own, &result->workers, error)
             : store_from(&staging, &own, &in_memory, &result->workers, error)) == STEPSCOPE_OK) {
        capture_result_conclude(result);
        capture_result_name_first_failure(result);
    }
    if (error->status == STEPSCOPE_OK) {
        capture_staging_commit(&staging, result);
    }
    capture_staging_release(&staging);
}
