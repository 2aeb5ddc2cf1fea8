/* Why each capture was taken, and what it was named, for the list of runs.
 *
 * The page asks for that list every few seconds, so each capture.json is read only once for each
 * stamp. Any thread may call. */
#pragma once

#include "model/names.h"
#include "store/logdir.h"
#include "wire/json_writer.h"

#include <pthread.h>

typedef struct run_label {
    name_id name;
    name_id trigger;
    name_id reason;
} run_label;

/* Start from `{PTHREAD_MUTEX_INITIALIZER}`. */
typedef struct run_labels {
    pthread_mutex_t lock;
    name_table texts;
    ARRAY_OF(run_label) known;
    id_map places;
} run_labels;

/* Writes the members "name", "trigger" and "reason". A file is read only while `*reads_left` is
 * above 0, and counts against it; otherwise nothing is written. */
void run_labels_write(run_labels *labels, json_writer *json, const logdir_capture *capture,
                      size_t *reads_left);
void run_labels_release(run_labels *labels);
