/* Sends a capture to a Vertex AI TensorBoard, where Google's own uploader would put it. */
#pragma once

#include "cloud/experiment.h"
#include "store/store.h"

typedef struct tensorboard_upload {
    const char *folder; /* In any store. Every file in it is sent, whatever its suffix. */
    span run;           /* The TensorBoard run; empty for the logdir itself. */
    const char *session;
    int64_t time_unix_ns;
    void (*on_file)(const store_entry *file, size_t index, size_t count); /* May be NULL. */
} tensorboard_upload;

/* Blobs that are there already are not sent again. */
stepscope_status tensorboard_upload_capture(const tensorboard_experiment *experiment,
                                            const tensorboard_upload *upload,
                                            stepscope_error *error);
