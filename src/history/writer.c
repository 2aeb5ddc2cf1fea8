#include "history/writer.h"

#include "base/random.h"
#include "cloud/backoff.h"
#include "history/compact.h"
#include "history/database.h"
#include "store/session_name.h"
#include "store/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void run_writer_add(run_writer *self, const run_history *news)
{
    run_merge(&self->whole, news);
    run_compact(&self->whole);
    if (self->credit_bytes > 0) {
        run_merge(&self->recent, news);
    }
}

static stepscope_status choose_name(run_writer *self, stepscope_error *error)
{
    run_folders known;
    stepscope_status status = run_folders_of_logdir(self->logdir, &known, error);
    /* A bucket may let us write without letting us look. */
    status = status == STEPSCOPE_DENIED ? STEPSCOPE_OK : status;
    const run_folder *earlier =
        status == STEPSCOPE_OK ? run_folders_find(&known, &self->identity) : NULL;
    if (earlier != NULL) {
        text_copy(self->name, sizeof self->name, span_of(earlier->name));
    } else if (status == STEPSCOPE_OK) {
        char time[SESSION_NAME_CAPACITY];
        session_name_at(time,
                        self->identity.start_ns != 0 ? self->identity.start_ns : clock_unix_ns());
        snprintf(self->name, sizeof self->name, "%s-%s", time, self->identity.job);
    }
    run_folders_release(&known);
    return status;
}

static stepscope_status choose_stem(run_writer *self, stepscope_error *error)
{
    if (self->name[0] == '\0') {
        TRY(choose_name(self, error));
    }
    self->stem = text_format("%.*s/" RUN_FOLDER "/%s/%s-%08" PRIx32,
                             SPAN_PRINT(span_without_end_slashes(span_of(self->logdir))),
                             self->name, self->identity.launch, (uint32_t)random_unique_number());
    return self->stem == NULL ? error_no_memory(error) : STEPSCOPE_OK;
}

static stepscope_status put(run_writer *self, const run_history *run, const char *suffix,
                            int64_t generation, uint64_t *size, stepscope_error *error)
{
    buffer bytes = {0};
    char *path = text_format("%s%s", self->stem, suffix);
    stepscope_status status =
        path == NULL ? error_no_memory(error) : run_encode(run, generation, &bytes, error);
    if (status == STEPSCOPE_OK) {
        status = store_write(buffer_span(&bytes), path, FILE_REPLACE_EXISTING, error);
    }
    *size = bytes.size;
    buffer_release(&bytes);
    free(path);
    return status;
}

static stepscope_status write_whole(run_writer *self, bool is_last, stepscope_error *error)
{
    uint64_t size = 0;
    self->credit_bytes = 0;
    run_release(&self->recent);
    TRY(put(self, &self->whole, RUN_SUFFIX, ++self->generation, &size, error));
    self->credit_bytes = size;
    char *path =
        is_last && self->has_recent_file ? text_format("%s" RUN_RECENT_SUFFIX, self->stem) : NULL;
    if (path != NULL) {
        self->has_recent_file = store_remove(path, NULL) != STEPSCOPE_OK;
    }
    free(path);
    return STEPSCOPE_OK;
}

static stepscope_status replace_file(run_writer *self, bool is_last, stepscope_error *error)
{
    if (self->stem == NULL) {
        TRY(choose_stem(self, error));
    }
    if (is_last || self->credit_bytes == 0) {
        return write_whole(self, is_last, error);
    }
    uint64_t size = 0;
    self->has_recent_file = true;
    stepscope_status status =
        put(self, &self->recent, RUN_RECENT_SUFFIX, self->generation, &size, error);
    self->credit_bytes -=
        status == STEPSCOPE_OK ? MIN_OF(size, self->credit_bytes) : self->credit_bytes;
    return status;
}

static stepscope_status add_file(run_writer *self, bool is_last, stepscope_error *error)
{
    enum { SHARE_OF_AGE = 20 };
    int64_t now_ns = clock_monotonic_ns();
    if (!is_last && now_ns < self->next_addition_ns) {
        return STEPSCOPE_OK;
    }
    free(self->stem);
    self->stem = NULL;
    TRY(choose_stem(self, error));
    TRY(put(self, &self->whole, RUN_SUFFIX, 1, &(uint64_t){0}, error));
    run_release(&self->whole);
    self->next_addition_ns = now_ns + (now_ns - self->adding_since_ns) / SHARE_OF_AGE;
    return STEPSCOPE_OK;
}

stepscope_status run_writer_write(run_writer *self, bool is_last, stepscope_error *error)
{
    backoff_set_hurried(true);
    stepscope_status status =
        self->adding_since_ns == 0 ? replace_file(self, is_last, error) : STEPSCOPE_OK;
    if (status == STEPSCOPE_DENIED && store_is_remote(self->logdir)) {
        self->adding_since_ns = clock_monotonic_ns();
        self->credit_bytes = 0;
        run_release(&self->recent);
    }
    status = self->adding_since_ns == 0 ? status : add_file(self, is_last, error);
    backoff_set_hurried(false);
    return status;
}

void run_writer_release(run_writer *self)
{
    run_release(&self->whole);
    run_release(&self->recent);
    free(self->stem);
    self->stem = NULL;
}
