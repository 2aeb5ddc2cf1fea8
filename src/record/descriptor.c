#include "record/descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

bool descriptor_hold(held_descriptor *held, int number)
{
    if (number >= 0 && number <= STDERR_FILENO) {
        int moved = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(number);
        number = moved;
    }
    struct stat facts;
    if (number < 0 || fstat(number, &facts) != 0) {
        return false;
    }
    *held = (held_descriptor){number, facts.st_dev, facts.st_ino};
    return true;
}

bool descriptor_is_ours(const held_descriptor *held)
{
    struct stat facts;
    return held->inode != 0 && fstat(held->number, &facts) == 0 && facts.st_dev == held->device &&
           facts.st_ino == held->inode;
}

void descriptor_release(held_descriptor *held)
{
    if (descriptor_is_ours(held)) {
        close(held->number);
    }
    *held = (held_descriptor){0};
}
