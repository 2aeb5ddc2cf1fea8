/* A capture that is being written. It lies in a hidden folder of the logdir, and moves whole to
 * plugins/profile/<session>, so no reader ever sees part of one. Below the logdir no link is
 * followed. All of this blocks on the disk. */
#pragma once

#include "capture/result.h"

typedef struct capture_draft {
    char *logdir; /* As given, so maybe gs://. */
    char *path;   /* Absolute. NULL unless open. */
    char name[48];
    int root;
    int folder;
    int sessions;
} capture_draft;

/* Fails if a capture could not be saved there. */
stepscope_status capture_draft_open(capture_draft *draft, const char *logdir,
                                    stepscope_error *error);

/* A new file of the capture, to write and then pass to capture_draft_close_file(). */
stepscope_status capture_draft_create_file(const capture_draft *draft, const char *name, int *file,
                                           stepscope_error *error);

/* Makes the file durable, or removes it if that fails or `status` is a failure already. */
stepscope_status capture_draft_close_file(const capture_draft *draft, const char *name, int file,
                                          stepscope_status status, stepscope_error *error);

/* A file with no name, on the same disk. */
stepscope_status capture_draft_open_spool(const capture_draft *draft, int *file,
                                          stepscope_error *error);

/* Adds capture.json and publishes the folder, under the first free second from the capture's
 * start. Sets the result's session, folder and size, or its failure. */
void capture_draft_commit(capture_draft *draft, capture_result *result);

/* Removes whatever was not committed. Accepts a zeroed value. */
void capture_draft_release(capture_draft *draft);
