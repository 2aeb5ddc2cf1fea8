#include "record/reader_permit.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static int reader_pid;

static void name_reader(void)
{
    int saved_errno = errno;
    (void)prctl(PR_SET_PTRACER, (unsigned long)reader_pid, 0, 0, 0);
    errno = saved_errno;
}

void reader_permit_grant(int pid)
{
    if (pid > 0 && (reader_pid != 0 || pthread_atfork(NULL, NULL, name_reader) == 0)) {
        reader_pid = pid;
        name_reader();
    }
}

/* A launcher may carry the variable to another machine, where the number is a stranger's. */
static bool is_ancestor(int64_t wanted)
{
    buffer text = {0};
    long pid = getppid();
    while (pid > 1 && pid != wanted) {
        const char *line = strstr(file_read_text(&text, "/proc/%ld/status", pid), "\nPPid:");
        pid = line == NULL ? 0 : strtol(line + strlen("\nPPid:"), NULL, 10);
    }
    buffer_release(&text);
    return pid == wanted;
}

void reader_permit_grant_to_run(void)
{
    int64_t pid = 0;
    if (reader_pid == 0 && text_to_int(span_of(getenv("STEPSCOPE_RUN_PID")), &pid) &&
        is_ancestor(pid)) {
        reader_permit_grant((int)pid);
    }
}
