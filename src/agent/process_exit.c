#include "agent/process_exit.h"

#include "base/file.h"
#include "base/text.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The first version of the kernel's struct pidfd_info, which older headers lack. */
typedef struct watch_facts {
    uint64_t mask;
    uint64_t cgroup;
    uint32_t ids[11];
    int32_t exit_status;
} watch_facts;

#define GET_WATCH_FACTS _IOWR(0xff, 11, watch_facts)

enum { FACTS_OF_EXIT = 1 << 3 };
enum { STAT_FLAGS = 9, STAT_EXIT_STATUS = 52, FLAG_EXITING = 4 };

int process_watch(int pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

/* Works until the parent reaps the process, which `stepscope run` puts off for this reason. */
static bool read_stat(int pid, int64_t *flags, int64_t *exit_status)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    buffer text = {0};
    (void)file_read(path, 4096, &text, NULL);
    const char *name_end = strrchr(buffer_text(&text), ')');
    span rest = span_of(name_end);
    rest = span_take_until(&rest, '\n');
    bool has_status = false;
    for (int field = 2; rest.size > 0; field++) {
        span value = span_take_until(&rest, ' ');
        if (field == STAT_FLAGS) {
            text_to_int(value, flags);
        } else if (field == STAT_EXIT_STATUS) {
            has_status = text_to_int(value, exit_status);
        }
    }
    buffer_release(&text);
    return has_status;
}

process_fate process_read_fate(int pid, int watch, int *signal_number)
{
    int64_t flags = 0;
    int64_t exit_status = 0;
    bool has_stat = read_stat(pid, &flags, &exit_status);
    /* Asked second, since /proc shows a status of 0 for a process that is reaped as it is read. */
    watch_facts facts = {.mask = FACTS_OF_EXIT};
    if (ioctl(watch, GET_WATCH_FACTS, &facts) == 0 && facts.mask & FACTS_OF_EXIT) {
        exit_status = facts.exit_status;
    } else if (!has_stat) {
        return PROCESS_VANISHED;
    } else if (!(flags & FLAG_EXITING)) {
        return PROCESS_ALIVE;
    }
    *signal_number = WTERMSIG(exit_status);
    return WIFSIGNALED(exit_status) ? PROCESS_SIGNALLED : PROCESS_EXITED;
}
