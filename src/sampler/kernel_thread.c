#include "sampler/kernel_thread.h"

#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* 3.10 keeps only the C library's record of a thread. The id is at the same place in each of them,
 * and the oldest thread's is the process's. */
static int id_in_pthread(remote_process *from, uint64_t pthread, uint64_t oldest, int own_pid)
{
    int32_t words[256];
    int32_t id = 0;
    bool is_read = remote_read(from, oldest, words, sizeof words);
    for (size_t i = 0; is_read && i < ARRAY_COUNT(words); i++) {
        if (words[i] == own_pid) {
            return remote_read(from, pthread + i * sizeof id, &id, sizeof id) ? id : 0;
        }
    }
    return 0;
}

/* The last id on the line NSpid is that of the thread's own namespace. 0 if it does not exist. */
static int own_id_of(int pid, int id)
{
    buffer text = {0};
    const char *status = file_read_text(&text, "/proc/%d/task/%d/status", pid, id);
    const char *line = strstr(status, "\nNSpid:");
    span rest = span_of(line == NULL ? "" : line + 1);
    span last = span_after_last(span_take_until(&rest, '\n'), '\t');
    int own = status[0] == '\0' ? 0 : line == NULL ? id : (int)strtol(last.data, NULL, 10);
    buffer_release(&text);
    return own;
}

static int id_in_our_namespace(int pid, int own_id)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *tasks = opendir(path);
    int found = 0;
    for (struct dirent *entry; tasks != NULL && found == 0 && (entry = readdir(tasks)) != NULL;) {
        int id = (int)strtol(entry->d_name, NULL, 10);
        found = id > 0 && own_id_of(pid, id) == own_id ? id : 0;
    }
    if (tasks != NULL) {
        closedir(tasks);
    }
    return found;
}

int kernel_thread_find(remote_process *from, const python_thread *thread,
                       const python_thread *oldest)
{
    int own_pid = own_id_of(from->pid, from->pid);
    int id = thread->id != 0 ? thread->id
                             : id_in_pthread(from, thread->pthread, oldest->pthread, own_pid);
    id = id <= 0                         ? 0
         : own_pid != from->pid          ? id_in_our_namespace(from->pid, id)
         : own_id_of(from->pid, id) != 0 ? id
                                         : 0;
    /* After a fork, some releases keep the id that the thread had in the parent. */
    return id == 0 && thread == oldest ? from->pid : id;
}

/* The file `syscall` says "running", or the call's number and its arguments. */
static thread_state state_by_call(const char *text, uint64_t gil)
{
    if (text[0] == 'r') {
        return THREAD_IN_NATIVE;
    }
    char *rest = NULL;
    if (strtol(text, &rest, 10) != SYS_futex) {
        return THREAD_ASLEEP;
    }
    return strtoull(rest, NULL, 16) - gil < GIL_BYTES ? THREAD_ON_GIL : THREAD_ON_LOCK;
}

/* The file `stat` cannot tell a sleep from a lock, and a wait on a lock is blamed for less. */
static thread_state state_by_letter(const char *after_name)
{
    return span_starts_with(span_of(after_name), ") R")   ? THREAD_IN_NATIVE
           : span_starts_with(span_of(after_name), ") D") ? THREAD_ASLEEP
                                                          : THREAD_ON_LOCK;
}

thread_state kernel_thread_state(kernel_thread *self, uint64_t gil)
{
    /* gVisor has only the second. */
    static const char *const FILES[] = {"syscall", "stat"};
    char text[128];
    for (size_t i = 0; i < ARRAY_COUNT(FILES) && self->file <= 0; i++) {
        snprintf(text, sizeof text, "/proc/%d/task/%d/%s", self->pid, self->id, FILES[i]);
        self->file = open(text, O_RDONLY | O_CLOEXEC);
    }
    ssize_t size = self->file > 0 ? pread(self->file, text, sizeof text - 1, 0) : 0;
    if (size <= 0) {
        return THREAD_STATE_COUNT;
    }
    text[size] = '\0';
    const char *after_name = strrchr(text, ')');
    return after_name != NULL ? state_by_letter(after_name) : state_by_call(text, gil);
}

void kernel_thread_rest(kernel_thread *self)
{
    if (self->file > 0) {
        close(self->file);
    }
    self->file = 0;
}
