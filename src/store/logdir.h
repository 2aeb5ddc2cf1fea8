/* Finds the captures below a folder, in any store.
 *
 *     <logdir>/plugins/profile/<session>/          the run "<session>"
 *     <logdir>/train/plugins/profile/<session>/    "train/<session>"
 *     <logdir>/torch/, with trace files in it      "torch"; the logdir itself is "."
 *
 * PyTorch writes one file for each worker and cycle into one folder. Where there are several
 * cycles, each is a capture: "torch@1", "torch@2". See rank_cycles.h.
 * Stray files and dot-folders are ignored. */
#pragma once

#include "store/file_kind.h"
#include "store/store.h"

typedef struct logdir_file {
    char *path;       /* For store_fetch(). */
    const char *name; /* The last part of `path`. */
    char *host;       /* May be empty. */
    file_kind kind;
    const char *tool; /* See file_name_facts. */
    store_facts facts;
} logdir_file;

typedef struct logdir_capture {
    char *run;
    char *folder;
    bool is_session;      /* A folder in plugins/profile, which belongs to this capture alone. */
    bool is_one_file;     /* The user named it, so its folder was not listed. */
    int64_t time_unix_ns; /* From the session's name if that is a time, else the newest file's. */
    uint64_t size;
    uint64_t stamp;              /* Changes when any file does, or comes or goes. */
    ARRAY_OF(logdir_file) files; /* Sorted by name. A session may have none. */
} logdir_capture;

typedef ARRAY_OF(logdir_capture) logdir_listing;

typedef enum logdir_links {
    LOGDIR_FOLLOW_LINKS, /* For the user's own commands. */
    LOGDIR_STAY_INSIDE,  /* For a server: lists only what logdir_open_run() accepts. */
} logdir_links;

/* Newest first. Release `out` in either case. */
stepscope_status logdir_list(const char *logdir, logdir_links links, logdir_listing *out,
                             stepscope_error *error);
void logdir_listing_release(logdir_listing *listing);

/* A user's PATH: a file of any name, a capture's folder, or any folder above one, of which the
 * newest capture with a profile in it is taken. `choices`, if not NULL, gets how many there were.
 * On success release `out` with logdir_capture_release(). */
stepscope_status logdir_resolve(const char *path, logdir_capture *out, size_t *choices,
                                stepscope_error *error);

/* A run by a name that came with a request. STEPSCOPE_BAD_ARGUMENT for an absolute name or one
 * with "..", STEPSCOPE_DENIED for a link that leads out of the logdir, or STEPSCOPE_NOT_FOUND. */
stepscope_status logdir_open_run(const char *logdir, const char *run, logdir_capture *out,
                                 stepscope_error *error);

bool logdir_capture_has_profile(const logdir_capture *capture);
void logdir_capture_release(logdir_capture *capture);
