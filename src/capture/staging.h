/* A capture that is being written. It lies in a hidden folder of the logdir, and moves whole to
 * plugins/profile/<session>, so no reader ever sees part of one. Below the logdir no link is
 * followed. All of this blocks on the disk. */
#pragma once

#include "capture/result.h"

typedef struct capture_staging {
    char *logdir; /* As given, so maybe a URL. */
    char *path;   /* Absolute. NULL unless open. */
    char name[48];
    int root;
    int folder;
    int sessions;
} capture_staging;

/* Fails if a capture could not be saved there. */
stepscope_status capture_staging_open(capture_staging *staging, const char *logdir,
                                      stepscope_error *error);

/* The same check, but it makes no folder and leaves nothing behind. */
stepscope_status capture_staging_probe(const char *logdir, stepscope_error *error);

/* A new file of the capture, to write and then pass to capture_staging_close_file(). */
stepscope_status capture_staging_create_file(const capture_staging *staging, const char *name,
                                             int *file, stepscope_error *error);

/* Makes the file durable, or removes it if that fails or `status` is a failure already. */
stepscope_status capture_staging_close_file(const capture_staging *staging, const char *name,
                                            int file, stepscope_status status,
                                            stepscope_error *error);

/* A file with no name, on the same disk. */
stepscope_status capture_staging_open_unnamed(const capture_staging *staging, int *file,
                                              stepscope_error *error);

/* Adds capture.json and publishes the folder, under the first free second from the capture's
 * start. Sets the result's session, folder and size, or its failure. */
void capture_staging_commit(capture_staging *staging, capture_result *result);

/* Removes whatever was not committed. Accepts a zeroed value. */
void capture_staging_release(capture_staging *staging);
