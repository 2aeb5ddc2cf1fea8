#include "store/tensorboard_upload.h"

#include "base/log.h"

#include <stdlib.h>

#define MAX_BLOB_BYTES (UINT64_C(10) << 30)

static stepscope_status send_blob(const char *folder, const char *blob_folder, const char *name,
                                  json_t *blobs, stepscope_error *error)
{
    char *from = store_join(folder, span_of(name));
    char *to = store_join(blob_folder, span_of(name));
    /* A blob that differs was sent while its file was still being written. */
    stepscope_status status = from == NULL || to == NULL
                                  ? error_no_memory(error)
                                  : store_put(from, to, FILE_REPLACE_EXISTING, error);
    if (status == STEPSCOPE_OK &&
        json_array_append_new(blobs, json_pack("{s:s}", "id", name)) != 0) {
        status = error_no_memory(error);
    }
    free(from);
    free(to);
    return status;
}

static stepscope_status send_files(const tensorboard_experiment *experiment,
                                   const tensorboard_upload *upload, const vertex_name *series,
                                   const store_listing *files, stepscope_error *error)
{
    char *blob_folder = experiment_blob_folder(experiment, series);
    json_t *blobs = json_array();
    stepscope_status status =
        blob_folder == NULL || blobs == NULL ? error_no_memory(error) : STEPSCOPE_OK;
    for (size_t i = 0; i < files->count && status == STEPSCOPE_OK; i++) {
        const store_entry *file = &files->items[i];
        if (file->facts.size > MAX_BLOB_BYTES) {
            log_line("%s/%s is left out: TensorBoard takes no file over 10 GiB", upload->folder,
                     file->name);
            continue;
        }
        if (upload->on_file != NULL) {
            upload->on_file(file, i, files->count);
        }
        status = send_blob(upload->folder, blob_folder, file->name, blobs, error);
    }
    /* A point replaces the one before it, so it always lists every file. */
    if (status == STEPSCOPE_OK) {
        status = experiment_write_blobs(series, blobs, upload->time_unix_ns, error);
    }
    json_decref(blobs);
    free(blob_folder);
    return status;
}

stepscope_status tensorboard_upload_capture(const tensorboard_experiment *experiment,
                                            const tensorboard_upload *upload,
                                            stepscope_error *error)
{
    char *run =
        upload->run.size > 0 ? strndup(upload->run.data, upload->run.size) : strdup("profile");
    store_listing files = {0};
    vertex_name series;
    stepscope_status status = run == NULL
                                  ? error_no_memory(error)
                                  : store_list(upload->folder, (store_scope){0}, &files, error);
    if (status == STEPSCOPE_OK) {
        status = experiment_open_series(experiment, run, upload->session, &series, error);
    }
    if (status == STEPSCOPE_OK) {
        status = send_files(experiment, upload, &series, &files, error);
    }
    store_listing_release(&files);
    free(run);
    return status;
}
