#include "base/mapped_file.h"
#include "base/array.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* A descriptor follows its file through a rename or a removal. A capture may have more files than
 * a process may have descriptors, so the rest are looked up by their paths. */
enum { MAX_KEPT_DESCRIPTORS = 256 };

/* The handler may walk the list at any moment, so a watch is used again and never freed. */
typedef struct file_watch {
    _Atomic uintptr_t begin; /* 0 while it is unused. */
    _Atomic size_t size;
    atomic_bool has_lost_pages;
    struct file_watch *next;
    struct file_watch *next_unused;
    char *path;
    int descriptor;
    file_owner owner;
    struct stat opened;
} file_watch;

static struct {
    pthread_mutex_t lock;
    file_watch *_Atomic all;
    file_watch *unused;
    size_t descriptor_count;
    uintptr_t page_size; /* 0 until the handler is installed. */
    struct sigaction earlier_action;
} watches = {PTHREAD_MUTEX_INITIALIZER};

static bool replace_by_zeros(file_watch *watch, uintptr_t address)
{
    uintptr_t begin = watch->begin;
    uintptr_t end = begin + watch->size;
    if (begin == 0 || address < begin || address >= end || watch->begin != begin) {
        return false;
    }
    uintptr_t page = address / watches.page_size * watches.page_size;
    watch->has_lost_pages = true;
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): on Linux it is a plain system call. */
    return mmap((void *)page, end - page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                0) != MAP_FAILED;
}

static void on_bus_error(int number, siginfo_t *details, void *context)
{
    (void)context;
    bool is_fault = details->si_code > 0;
    for (file_watch *watch = watches.all; watch != NULL && is_fault; watch = watch->next) {
        if (replace_by_zeros(watch, (uintptr_t)details->si_addr)) {
            return;
        }
    }
    /* Not ours. A fault comes again by itself. */
    sigaction(number, &watches.earlier_action, NULL);
    if (!is_fault) {
        raise(number);
    }
}

/* NULL without memory. Takes the descriptor if it keeps it, and sets it to -1. */
static file_watch *claim_watch(int *descriptor)
{
    pthread_mutex_lock(&watches.lock);
    if (watches.page_size == 0) {
        watches.page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
        struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
        sigaction(SIGBUS, &action, &watches.earlier_action);
    }
    file_watch *watch = watches.unused;
    if (watch != NULL) {
        watches.unused = watch->next_unused;
    } else if ((watch = calloc(1, sizeof *watch)) != NULL) {
        watch->next = watches.all;
        watches.all = watch;
    }
    if (watch != NULL) {
        struct rlimit allowed = {0};
        (void)getrlimit(RLIMIT_NOFILE, &allowed);
        bool keeps = watches.descriptor_count < MIN_OF(allowed.rlim_cur / 4, MAX_KEPT_DESCRIPTORS);
        watches.descriptor_count += keeps;
        watch->descriptor = keeps ? *descriptor : -1;
        *descriptor = keeps ? -1 : *descriptor;
    }
    pthread_mutex_unlock(&watches.lock);
    return watch;
}

static void return_watch(file_watch *watch)
{
    watch->begin = 0;
    free(watch->path);
    watch->path = NULL;
    if (watch->descriptor >= 0) {
        close(watch->descriptor);
    }
    pthread_mutex_lock(&watches.lock);
    watches.descriptor_count -= watch->descriptor >= 0;
    watch->next_unused = watches.unused;
    watches.unused = watch;
    pthread_mutex_unlock(&watches.lock);
}

static stepscope_status map(mapped_file *file, int descriptor, struct stat *facts,
                            stepscope_error *error)
{
    *file = (mapped_file){{"", 0}};
    if (fstat(descriptor, facts) != 0 || !S_ISREG(facts->st_mode)) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "not a regular file");
    }
    if (facts->st_size > 0) {
        void *data = mmap(NULL, (size_t)facts->st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        if (data == MAP_FAILED) {
            return error_from_errno(error, "cannot map it");
        }
        file->bytes = (span){data, (size_t)facts->st_size};
    }
    return STEPSCOPE_OK;
}

stepscope_status mapped_file_of(mapped_file *file, int descriptor, stepscope_error *error)
{
    struct stat facts;
    return map(file, descriptor, &facts, error);
}

/* On success the caller closes `*descriptor`. */
static stepscope_status open_and_map(mapped_file *file, const char *path, int *descriptor,
                                     struct stat *facts, stepscope_error *error)
{
    *file = (mapped_file){{"", 0}};
    /* Non-blocking, so that a FIFO is refused instead of awaited. */
    *descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (*descriptor < 0) {
        return error_from_errno(error, "%s", path);
    }
    stepscope_status status = map(file, *descriptor, facts, error);
    if (status != STEPSCOPE_OK) {
        close(*descriptor);
        return error_prefix(error, status, "%s", path);
    }
    return STEPSCOPE_OK;
}

stepscope_status mapped_file_open(mapped_file *file, const char *path, stepscope_error *error)
{
    int descriptor = -1;
    struct stat facts;
    TRY(open_and_map(file, path, &descriptor, &facts, error));
    close(descriptor);
    return STEPSCOPE_OK;
}

stepscope_status mapped_file_open_watched(mapped_file *file, const char *path, file_owner owner,
                                          stepscope_error *error)
{
    int descriptor = -1;
    struct stat facts;
    TRY(open_and_map(file, path, &descriptor, &facts, error));
    file_watch *watch = file->watch = claim_watch(&descriptor);
    if (descriptor >= 0) {
        close(descriptor);
    }
    if (watch == NULL || (watch->path = strdup(path)) == NULL) {
        mapped_file_release(file);
        return error_no_memory(error);
    }
    watch->owner = owner;
    watch->opened = facts;
    watch->has_lost_pages = false;
    watch->size = file->bytes.size;
    watch->begin = (uintptr_t)file->bytes.data;
    return STEPSCOPE_OK;
}

static bool is_same_time(struct timespec left, struct timespec right)
{
    return left.tv_sec == right.tv_sec && left.tv_nsec == right.tv_nsec;
}

bool mapped_file_has_changed(const mapped_file *file)
{
    const file_watch *watch = file->watch;
    if (watch == NULL || watch->has_lost_pages) {
        return watch != NULL;
    }
    const struct stat *then = &watch->opened;
    struct stat now;
    if ((watch->descriptor >= 0 ? fstat(watch->descriptor, &now) : stat(watch->path, &now)) != 0 ||
        now.st_ino != then->st_ino || now.st_dev != then->st_dev) {
        return watch->owner == FILE_OF_USER; /* There is no telling. */
    }
    /* A writer can set the time of modification back, but not that of the last change. */
    bool was_touched = watch->owner == FILE_OF_USER && now.st_nlink == then->st_nlink &&
                       !is_same_time(now.st_ctim, then->st_ctim);
    return was_touched || now.st_size != then->st_size || !is_same_time(now.st_mtim, then->st_mtim);
}

stepscope_status mapped_file_check(const mapped_file *file, stepscope_error *error)
{
    return mapped_file_has_changed(file) ? error_set(error, STEPSCOPE_IO_ERROR,
                                                     "%s: " FILE_CHANGED_MESSAGE, file->watch->path)
                                         : STEPSCOPE_OK;
}

void mapped_file_release(mapped_file *file)
{
    if (file->watch != NULL) {
        return_watch(file->watch);
    }
    if (file->bytes.size > 0) {
        munmap((void *)file->bytes.data, file->bytes.size);
    }
    *file = (mapped_file){0};
}
