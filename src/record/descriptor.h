/* A descriptor of ours inside someone else's process. Programs close descriptors that they do not
 * know, and the number may then be one of their own files, which we must never touch. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct held_descriptor {
    int number;
    dev_t device;
    ino_t inode; /* 0 when none is held. */
} held_descriptor;

/* Takes over `number`, moving it off stdin, stdout and stderr. On false, errno says why. */
bool descriptor_hold(held_descriptor *held, int number);
bool descriptor_is_ours(const held_descriptor *held);
void descriptor_release(held_descriptor *held);
