#include "agent/sources/framework_files.h"

#include "base/temporary.h"
#include "base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { MAX_FOLDER_DEPTH = 8, FULL_BELOW_BYTES = 1 << 20, TAIL_BYTES = 4096 };

typedef struct found_file {
    int descriptor;
    uint64_t size; /* 0 if there is none. */
} found_file;

static void find_files(const char *folder, int depth, found_file found[WORKER_FILE_COUNT])
{
    DIR *listing = depth > MAX_FOLDER_DEPTH ? NULL : opendir(folder);
    for (struct dirent *entry = NULL; listing != NULL && (entry = readdir(listing)) != NULL;) {
        char *path = entry->d_name[0] == '.' ? NULL : text_format("%s/%s", folder, entry->d_name);
        struct stat facts;
        if (path != NULL && lstat(path, &facts) == 0 && S_ISDIR(facts.st_mode)) {
            find_files(path, depth + 1, found);
        }
        for (worker_file kind = 0; kind < WORKER_STACKS && path != NULL; kind++) {
            if (found[kind].size == 0 &&
                span_ends_with(span_of(path), WORKER_FILE_SUFFIXES[kind]) &&
                stat(path, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_size > 0) {
                int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
                found[kind] = (found_file){descriptor, descriptor < 0 ? 0 : facts.st_size};
            }
        }
        free(path);
    }
    if (listing != NULL) {
        closedir(listing);
    }
}

static bool is_disk_full(const char *folder)
{
    struct statvfs disk;
    return statvfs(folder, &disk) == 0 && disk.f_bavail * disk.f_frsize < FULL_BELOW_BYTES;
}

/* Kineto only logs a failed write. A trace that is cut may end in a brace by chance. */
static bool is_cut_short(found_file trace, const char *folder)
{
    char bytes[TAIL_BYTES];
    size_t wanted = MIN_OF(trace.size, sizeof bytes);
    ssize_t size = pread(trace.descriptor, bytes, wanted, (off_t)(trace.size - wanted));
    span tail = {bytes, size < 0 ? 0 : (size_t)size};
    while (tail.size > 0 && isspace((unsigned char)tail.data[tail.size - 1])) {
        tail.size--;
    }
    return (!span_ends_with(tail, "}") && !span_ends_with(tail, "]")) ||
           (is_disk_full(folder) && !span_contains(tail, "\"traceName\""));
}

static void note_loss(window *capture, const char *framework, const char *folder, const char *what)
{
    capture->report.has_lost_ops = true;
    window_note(capture, "%s's profiler %s: %s %s (TMPDIR moves that)", framework, what,
                is_disk_full(folder) ? "there is no space left in" : "it may have lacked space in",
                temporary_root());
}

static void take_xspace(framework_files *self, window *capture, const char *framework,
                        found_file file)
{
    stepscope_error error;
    if (mapped_file_of(&self->xspace_file, file.descriptor, &error) == STEPSCOPE_OK &&
        framework_xspace_scan(self->xspace_file.bytes, &self->xspace, &error) == STEPSCOPE_OK) {
        capture->xspace.framework = &self->xspace;
    } else {
        capture->report.has_lost_ops = true;
        window_note(capture, "%s wrote a damaged file: %s", framework, error.message);
    }
}

bool framework_files_take(framework_files *self, window *capture, const char *framework,
                          const char *folder, bool expected)
{
    found_file found[WORKER_FILE_COUNT] = {0};
    find_files(folder, 0, found);
    bool has_trace = false;
    for (worker_file kind = 0; kind < WORKER_FILE_COUNT; kind++) {
        if (found[kind].size == 0) {
            continue;
        }
        if (kind == WORKER_XSPACE) {
            take_xspace(self, capture, framework, found[kind]);
        } else if (kind == WORKER_TORCH_TRACE && expected && is_cut_short(found[kind], folder)) {
            note_loss(capture, framework, folder, "wrote only a part of its trace");
        } else {
            reply_file marks = window_begin_file(capture, kind);
            spool_append_file(capture->reply, found[kind].descriptor, found[kind].size);
            profile_reply_end_file(capture->reply, marks);
            has_trace = true;
        }
        close(found[kind].descriptor);
    }
    bool has_any = has_trace || capture->xspace.framework != NULL;
    if (expected && !has_any && !capture->report.has_lost_ops) {
        note_loss(capture, framework, folder, "wrote no trace");
    }
    return has_any;
}

void framework_files_release(framework_files *self)
{
    mapped_file_release(&self->xspace_file);
}
