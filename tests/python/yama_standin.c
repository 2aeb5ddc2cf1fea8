/* Preloaded, it stands in for Yama at scope 1, which a test cannot switch on. A process's memory
 * can be read by its ancestors, and by the one that it named with that one's descendants. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static int number_in(const char *path_format, int pid, const char *format)
{
    char path[64];
    snprintf(path, sizeof path, path_format, pid);
    FILE *file = fopen(path, "re");
    int number = 0;
    if (file != NULL) {
        number = fscanf(file, format, &number) == 1 ? number : 0;
        fclose(file);
    }
    return number;
}

static int descends(int pid, int ancestor)
{
    while (pid > 1 && pid != ancestor) {
        pid = number_in("/proc/%d/stat", pid, "%*d (%*[^)]) %*c %d");
    }
    return pid == ancestor;
}

int prctl(int option, ...)
{
    va_list list;
    va_start(list, option);
    unsigned long values[4];
    for (int i = 0; i < 4; i++) {
        values[i] = va_arg(list, unsigned long);
    }
    va_end(list);
    if (option != PR_SET_PTRACER) {
        return (int)syscall(SYS_prctl, option, values[0], values[1], values[2], values[3]);
    }
    char path[64];
    snprintf(path, sizeof path, "%d.ptracer", getpid());
    FILE *file = fopen(path, "we");
    fprintf(file, "%lu", values[0]);
    return fclose(file);
}

/* ESRCH would end the attempts, and EPERM would lead to /proc, which this does not guard. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                         const struct iovec *remote, unsigned long count, unsigned long flags)
{
    if (!descends(pid, getpid()) && !descends(getpid(), number_in("%d.ptracer", pid, "%d"))) {
        errno = EACCES;
        return -1;
    }
    return syscall(SYS_process_vm_readv, pid, local, local_count, remote, count, flags);
}
