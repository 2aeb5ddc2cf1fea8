/* Where temporary files go: in TMPDIR if that is absolute, else in /tmp. A relative one would mean
 * a different place to the trainer and the agent, whose working folders differ. */
#pragma once

#include "base/buffer.h"

const char *temporary_root(void);
/* For data that is moved out of memory: /var/tmp in place of /tmp, which may itself be memory. */
const char *temporary_root_on_disk(void);

/* Makes a new folder that only this user can enter, in `parent` if that is absolute, else in
 * temporary_root(). Returns its path, or NULL. */
char *temporary_folder_make(const char *parent, stepscope_error *error);
/* Removes the folder with all below it, and frees `path`, which may be NULL. */
void temporary_folder_remove(char *path);

/* Appends the path of this user's folder called `name`, which every process of theirs finds again,
 * and makes it if need be. False if that fails, or if another user got there first. */
bool temporary_user_folder(const char *name, buffer *out);
