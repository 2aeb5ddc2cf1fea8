#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

stepscope_status mapped_file_of(mapped_file *file, int descriptor, stepscope_error *error)
{
    *file = (mapped_file){{"", 0}};
    struct stat facts;
    if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode)) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "not a regular file");
    }
    if (facts.st_size > 0) {
        void *data = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        if (data == MAP_FAILED) {
            return error_from_errno(error, "cannot map it");
        }
        file->bytes = (span){data, (size_t)facts.st_size};
    }
    return STEPSCOPE_OK;
}

stepscope_status mapped_file_open(mapped_file *file, const char *path, stepscope_error *error)
{
    *file = (mapped_file){{"", 0}};
    /* Non-blocking, so that a FIFO is refused instead of awaited. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return error_from_errno(error, "%s", path);
    }
    stepscope_status status = mapped_file_of(file, descriptor, error);
    close(descriptor);
    return status == STEPSCOPE_OK ? status : error_prefix(error, status, "%s", path);
}

void mapped_file_release(mapped_file *file)
{
    if (file->bytes.size > 0) {
        munmap((void *)file->bytes.data, file->bytes.size);
    }
    *file = (mapped_file){0};
}
