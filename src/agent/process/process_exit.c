#include "agent/process/process_exit.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Headers before Linux 5.3 lack it. It is the same on every processor. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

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
    buffer text = {0};
    span rest = span_of(strrchr(file_read_text(&text, "/proc/%d/stat", pid), ')'));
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

process_end process_read_end(int pid, int watch)
{
    int64_t flags = 0;
    int64_t exit_status = 0;
    bool has_stat = read_stat(pid, &flags, &exit_status);
    /* Asked second, since /proc shows a status of 0 for a process that is reaped as it is read. */
    watch_facts facts = {.mask = FACTS_OF_EXIT};
    if (ioctl(watch, GET_WATCH_FACTS, &facts) == 0 && facts.mask & FACTS_OF_EXIT) {
        exit_status = facts.exit_status;
    } else if (!has_stat) {
        return (process_end){PROCESS_VANISHED};
    } else if (!(flags & FLAG_EXITING)) {
        return (process_end){PROCESS_ALIVE};
    }
    return WIFSIGNALED(exit_status) ? (process_end){PROCESS_SIGNALLED, WTERMSIG(exit_status)}
                                    : (process_end){PROCESS_EXITED, WEXITSTATUS(exit_status)};
}

bool process_is_stopped(int pid)
{
    /* Its first thread's file, since its own adds up every thread's times. */
    buffer text = {0};
    span rest = span_of(strrchr(file_read_text(&text, "/proc/%d/task/%d/stat", pid, pid), ')'));
    bool is_stopped = span_starts_with(rest, ") T") || span_starts_with(rest, ") t");
    buffer_release(&text);
    return is_stopped;
}

int64_t process_cpu_ns(int pid)
{
    clockid_t clock = 0;
    struct timespec used;
    if (pid <= 0 || clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0) {
        return -1;
    }
    return used.tv_sec * NS_PER_SECOND + used.tv_nsec;
}
