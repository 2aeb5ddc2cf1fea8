/* Profiles in a Vertex AI TensorBoard.
 *
 * A TensorBoard holds experiments, an experiment holds runs, and a run holds a time series for each
 * capture. The capture's files, which the API calls blobs, go to the TensorBoard's own bucket, and
 * the series only lists their names. Every call is safe to repeat. */
#pragma once

#include "cloud/vertex.h"

typedef struct tensorboard_experiment {
    vertex_name name;
    char blob_prefix[512]; /* <bucket>[/<folder>] */
} tensorboard_experiment;

/* Creates the experiment unless it exists. */
stepscope_status experiment_open(const char *tensorboard, const char *id,
                                 tensorboard_experiment *out, stepscope_error *error);

/* Creates the run and the capture's series unless they exist. */
stepscope_status experiment_open_series(const tensorboard_experiment *experiment, const char *run,
                                        const char *session, vertex_name *series,
                                        stepscope_error *error);

/* The gs:// folder of the series' blobs, for the caller to free; or NULL. */
char *experiment_blob_folder(const tensorboard_experiment *experiment, const vertex_name *series);

/* Replaces the series' list with `blobs`, an array of {"id": <file name>}. */
stepscope_status experiment_write_blobs(const vertex_name *series, json_t *blobs,
                                        int64_t time_unix_ns, stepscope_error *error);
