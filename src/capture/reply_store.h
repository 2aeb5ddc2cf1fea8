/* Turns a node's reply into files of a staging folder. Nothing in a reply is trusted. Blocks on the
 * disk. */
#pragma once

#include "capture/spool.h"
#include "capture/staging.h"

/* The folder of the staging folder in which a stock TensorFlow worker is told to write. */
#define STOCK_FOLDER ".stock"

typedef struct node_reply {
    int file;               /* The file that holds it. */
    const char *stock_name; /* NULL if the node is one of our agents. */
    const char *session_id;
} node_reply;

/* Appends a report for each worker in the reply. A file that cannot be saved fails its worker. */
stepscope_status reply_store(const capture_staging *staging, const node_reply *reply,
                             worker_reports *out, stepscope_error *error);

/* Saves one of our own replies as a whole capture. `result` brings its request and start. */
void reply_save_as_capture(const spool *reply, const char *logdir, capture_result *result);

/* Keeps letters, digits and "._-", and no leading dot, so that the name is safe as a file's. */
void worker_name_clean(char *name);
