#include "store/publish.h"

#include "base/log.h"
#include "base/temporary.h"
#include "base/text.h"
#include "store/logdir.h"
#include "store/tensorboard_upload.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

/* The cache, or in a container without a usable home, a private temporary folder. */
static stepscope_status state_folder(const char *name, buffer *out, stepscope_error *error)
{
    size_t first = out->size;
    if (file_cache_folder(name, out, error) == STEPSCOPE_OK) {
        return STEPSCOPE_OK;
    }
    out->size = first;
    if (!temporary_user_folder("stepscope-state", out)) {
        return error_set(error, STEPSCOPE_DENIED,
                         "there is no folder to keep captures in: set STEPSCOPE_CACHE_DIR");
    }
    buffer_printf(out, "/%s", name);
    TRY(buffer_status(out, error));
    return file_make_folders(buffer_text(out) + first, error);
}

/* Appends a folder that belongs to this logdir alone, and that a later release finds again. */
static stepscope_status folder_for(const char *kind, const char *logdir, buffer *out,
                                   stepscope_error *error)
{
    TRY(store_check_path(logdir, error));
    span key = span_without_end_slashes(span_of(logdir));
    char name[64];
    snprintf(name, sizeof name, "%s/%016" PRIx64, kind, text_stable_hash(TEXT_HASH_SEED, key));
    return state_folder(name, out, error);
}

stepscope_status publish_local_logdir(const char *logdir, buffer *out, stepscope_error *error)
{
    if (store_is_remote(logdir)) {
        return folder_for("spool", logdir, out, error);
    }
    buffer_append_text(out, logdir);
    return buffer_status(out, error);
}

static bool names_a_tensorboard(void)
{
    return text_from_environment("AIP_TENSORBOARD_RESOURCE_NAME") != NULL &&
           text_from_environment("AIP_TENSORBOARD_API_URI") != NULL &&
           text_from_environment("CLOUD_ML_JOB_ID") != NULL;
}

bool publish_is_needed(const char *logdir)
{
    return store_is_remote(logdir) || names_a_tensorboard();
}

typedef struct publisher {
    const char *logdir;
    buffer
        state; /* The spool of a remote logdir; for a local one, receipts of what was uploaded. */
    tensorboard_experiment experiment; /* Opened on first use. */
    stepscope_error failure;           /* Of the capture in hand. */
} publisher;

static bool has_file(const store_listing *files, const store_entry *wanted)
{
    const store_entry *found = store_listing_find(files, wanted->name);
    return found != NULL && found->facts.size == wanted->facts.size;
}

static stepscope_status put_file(const char *from_folder, const char *to_folder, const char *name,
                                 stepscope_error *error)
{
    char *from = store_join(from_folder, span_of(name));
    char *to = store_join(to_folder, span_of(name));
    stepscope_status status = from == NULL || to == NULL
                                  ? error_no_memory(error)
                                  : store_put(from, to, FILE_KEEP_EXISTING, error);
    free(from);
    free(to);
    return status;
}

/* STEPSCOPE_EXISTS if `to` holds another capture; what an earlier try of ours left is kept.
 * Every capture has a manifest, so of two that race for one name, the first to write that wins. */
static stepscope_status put_folder(const char *from, const char *to, stepscope_error *error)
{
    store_listing ours = {0};
    store_listing there = {0};
    stepscope_status status = store_list(from, (store_scope){0}, &ours, error);
    if (status == STEPSCOPE_OK) {
        status = store_list(to, (store_scope){0}, &there, error);
    }
    for (size_t i = 0; i < there.count && status == STEPSCOPE_OK; i++) {
        if (!has_file(&ours, &there.items[i])) {
            status = error_set(error, STEPSCOPE_EXISTS, "%s holds another capture", to);
        }
    }
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < ours.count && status == STEPSCOPE_OK; i++) {
            const char *name = ours.items[i].name;
            bool goes_first = file_kind_of_name(span_of(name)).kind == KIND_MANIFEST ||
                              has_file(&there, &ours.items[i]);
            status = goes_first == (pass == 0) ? put_file(from, to, name, error) : status;
        }
    }
    store_listing_release(&ours);
    store_listing_release(&there);
    return status;
}

/* Google's uploader sees no name with a suffix, so a clash moves to the next free second. */
static stepscope_status send_to_bucket(publisher *self, const logdir_capture *capture,
                                       char session[SESSION_NAME_CAPACITY])
{
    enum { MAX_CLASHES = 600 };
    stepscope_status status = STEPSCOPE_OK;
    int clashes = 0;
    do {
        char relative[SESSION_NAME_CAPACITY + 32];
        snprintf(relative, sizeof relative, "plugins/profile/%s", session);
        char *to = store_join(self->logdir, span_of(relative));
        status = to == NULL ? error_no_memory(&self->failure)
                            : put_folder(capture->folder, to, &self->failure);
        free(to);
    } while (status == STEPSCOPE_EXISTS && ++clashes < MAX_CLASHES &&
             session_name_advance(session));
    if (status == STEPSCOPE_OK && clashes > 0) {
        log_line("%s has another capture called %s, so this one is %s there", self->logdir,
                 capture->run, session);
    }
    return status;
}

static stepscope_status send_to_tensorboard(publisher *self, const logdir_capture *capture,
                                            const char *session)
{
    if (self->experiment.name.text[0] == '\0') {
        tensorboard_experiment opened;
        TRY(experiment_open(text_from_environment("AIP_TENSORBOARD_RESOURCE_NAME"),
                            text_from_environment("CLOUD_ML_JOB_ID"), &opened, &self->failure));
        self->experiment = opened;
    }
    tensorboard_upload upload = {
        .folder = capture->folder, .session = session, .time_unix_ns = capture->time_unix_ns};
    return tensorboard_upload_capture(&self->experiment, &upload, &self->failure);
}

static stepscope_status free_spooled(publisher *self, const logdir_capture *capture)
{
    /* Renamed first: half a capture, left by a kill, would be sent again as a new one. */
    char *trash = store_join(buffer_text(&self->state), SPAN(".sent"));
    if (trash == NULL) {
        return error_no_memory(&self->failure);
    }
    (void)file_remove_tree(trash, NULL);
    stepscope_status status =
        rename(capture->folder, trash) == 0
            ? file_remove_tree(trash, &self->failure)
            : error_from_errno(&self->failure, "cannot free %s", capture->folder);
    free(trash);
    return status;
}

/* A file in the spool, since the sender may be another thread or process than the one that asks. */
static char *move_note_path(const char *spool, const char *session)
{
    return text_format("%s/.moved-%s", spool, session);
}

static void note_move(publisher *self, const char *from, const char *to)
{
    char *path = move_note_path(buffer_text(&self->state), from);
    if (path != NULL && strcmp(from, to) == 0) {
        unlink(path);
    } else if (path != NULL) {
        (void)file_write_whole(path, span_of(to), FILE_REPLACE_EXISTING, NULL);
    }
    free(path);
}

void publish_follow_move(const char *logdir, char session[SESSION_NAME_CAPACITY])
{
    buffer spool = {0};
    buffer moved = {0};
    char *path =
        store_is_remote(logdir) && folder_for("spool", logdir, &spool, NULL) == STEPSCOPE_OK
            ? move_note_path(buffer_text(&spool), session)
            : NULL;
    if (path != NULL && file_read(path, SESSION_NAME_CAPACITY, &moved, NULL) == STEPSCOPE_OK) {
        text_copy(session, SESSION_NAME_CAPACITY, buffer_span(&moved));
        unlink(path);
    }
    free(path);
    buffer_release(&spool);
    buffer_release(&moved);
}

static stepscope_status publish_spooled(publisher *self, const logdir_capture *capture)
{
    char session[SESSION_NAME_CAPACITY];
    text_copy(session, sizeof session, span_of(capture->run));
    TRY(send_to_bucket(self, capture, session));
    note_move(self, capture->run, session);
    if (names_a_tensorboard()) {
        stepscope_status status = send_to_tensorboard(self, capture, session);
        if (status != STEPSCOPE_OK) {
            return error_prefix(&self->failure, status, "it is in %s, but not in the TensorBoard",
                                self->logdir);
        }
    }
    return free_spooled(self, capture);
}

static stepscope_status publish_in_place(publisher *self, const logdir_capture *capture)
{
    uint64_t key = text_hash(capture->stamp, span_of(capture->run));
    key = text_hash(key, span_of(text_from_environment("AIP_TENSORBOARD_RESOURCE_NAME")));
    key = text_hash(key, span_of(text_from_environment("CLOUD_ML_JOB_ID")));
    char *receipt = text_format("%s/%016" PRIx64, buffer_text(&self->state), key);
    stepscope_status status = receipt == NULL ? error_no_memory(&self->failure) : STEPSCOPE_OK;
    if (status == STEPSCOPE_OK && access(receipt, F_OK) != 0) {
        status = send_to_tensorboard(self, capture, capture->run);
        if (status == STEPSCOPE_OK) {
            status = file_write_whole(receipt, SPAN(""), FILE_REPLACE_EXISTING, &self->failure);
        }
    }
    free(receipt);
    return status;
}

/* A capture that is refused does not hold up the others, but an outage ends the round. */
static stepscope_status publish_all(publisher *self, stepscope_error *error)
{
    bool spooled = store_is_remote(self->logdir);
    char *folder =
        store_join(spooled ? buffer_text(&self->state) : self->logdir, SPAN("plugins/profile"));
    logdir_listing captures = {0};
    stepscope_status status = folder == NULL
                                  ? error_no_memory(error)
                                  : logdir_list(folder, LOGDIR_FOLLOW_LINKS, &captures, error);
    status = status == STEPSCOPE_NOT_FOUND ? STEPSCOPE_OK : status;
    for (size_t i = captures.count; i > 0 && status != STEPSCOPE_UNAVAILABLE; i--) {
        const logdir_capture *capture = &captures.items[i - 1];
        if (!capture->is_session) {
            continue;
        }
        stepscope_status sent =
            spooled ? publish_spooled(self, capture) : publish_in_place(self, capture);
        if (sent != STEPSCOPE_OK) {
            status = error_set(error, sent, "%s (the capture is kept in %s)", self->failure.message,
                               capture->folder);
        }
    }
    logdir_listing_release(&captures);
    free(folder);
    return status;
}

stepscope_status publish_pending(const char *logdir, stepscope_error *error)
{
    if (!publish_is_needed(logdir)) {
        return STEPSCOPE_OK;
    }
    publisher self = {.logdir = logdir};
    stepscope_status status =
        folder_for(store_is_remote(logdir) ? "spool" : "uploaded", logdir, &self.state, error);
    /* Each call opens the folder anew, so the lock also holds between threads. */
    int lock = status == STEPSCOPE_OK ? open(buffer_text(&self.state), O_RDONLY | O_CLOEXEC) : -1;
    if (lock >= 0) {
        /* Where the file system has no locks, two senders only repeat each other's work. */
        while (flock(lock, LOCK_EX) != 0 && errno == EINTR) {
        }
        status = publish_all(&self, error);
        close(lock);
    } else if (status == STEPSCOPE_OK) {
        status = error_from_errno(error, "%s", buffer_text(&self.state));
    }
    buffer_release(&self.state);
    return status;
}
