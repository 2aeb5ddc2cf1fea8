/* Where histories lie, in any store.
 *
 *     <logdir>/history/<time>-<job>/<launch>-<agent>.sqlite
 *                                   <launch>-<agent>.recent.sqlite
 *
 * A run is a folder, and each agent that wrote to it has its own files, so none needs a lock. */
#pragma once

#include "history/run.h"

#define RUN_FOLDER "history"
#define RUN_SUFFIX ".sqlite"
#define RUN_RECENT_SUFFIX ".recent.sqlite"

/* `stepscope run` sets it to "<Unix ns>-<pid>". */
#define RUN_LAUNCH_VARIABLE "STEPSCOPE_LAUNCH"

/* What tells a restart from a new run. */
typedef struct run_identity {
    char job[16];     /* The same after a scheduler has started the job again. */
    char launch[16];  /* The same after a launcher has started its ranks again. */
    bool resumes_job; /* So an earlier run of this job is continued. */
    int64_t start_ns; /* Of `stepscope run`, or 0. */
} run_identity;

run_identity run_identity_read(void);

typedef struct run_folder {
    char *name; /* Its path below the folder that was listed. */
    char *path;
    int64_t modified_ns;
    uint64_t size;
    ARRAY_OF(char *) files; /* Their names, without those of recent rows. */
} run_folder;

typedef ARRAY_OF(run_folder) run_folders;

/* Those in or below `path`, the last written first. Release `out` in either case. */
stepscope_status run_folders_list(const char *path, run_folders *out, stepscope_error *error);

/* Likewise, but only the logdir's own, which is quicker. A missing logdir has none. */
stepscope_status run_folders_of_logdir(const char *logdir, run_folders *out,
                                       stepscope_error *error);

/* Deletes the history's own files, and then the folder if it is empty. */
stepscope_status run_folder_remove(const run_folder *folder, stepscope_error *error);
void run_folders_release(run_folders *folders);

/* The one that this launch has written to, or that it continues; or NULL. */
const run_folder *run_folders_find(const run_folders *folders, const run_identity *identity);

/* Joins the folder's files. One that is damaged is left out and named in `problems`, unless all
 * are. Release `out` in either case. */
stepscope_status run_folder_read(const run_folder *folder, run_history *out, buffer *problems,
                                 stepscope_error *error);
