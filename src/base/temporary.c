#include "base/temporary.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *absolute_or(const char *path, const char *fallback)
{
    return path != NULL && path[0] == '/' ? path : fallback;
}

const char *temporary_root(void)
{
    return absolute_or(getenv("TMPDIR"), "/tmp");
}

const char *temporary_root_on_disk(void)
{
    return absolute_or(getenv("TMPDIR"), "/var/tmp");
}

char *temporary_folder_make(const char *parent, stepscope_error *error)
{
    parent = absolute_or(parent, temporary_root());
    char *path = text_format("%s/stepscope-XXXXXX", parent);
    if (path == NULL || mkdtemp(path) == NULL) {
        (void)error_from_errno(error, "cannot make a temporary folder in %s", parent);
        free(path);
        return NULL;
    }
    return path;
}

void temporary_folder_remove(char *path)
{
    if (path != NULL) {
        (void)file_remove_tree(path, NULL);
    }
    free(path);
}

bool temporary_user_folder(const char *name, buffer *out)
{
    size_t first = out->size;
    buffer_printf(out, "%s/%s-%u", temporary_root(), name, geteuid());
    if (out->failed) {
        return false;
    }
    const char *path = buffer_text(out) + first;
    struct stat facts;
    (void)mkdir(path, 0700);
    return lstat(path, &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == geteuid();
}
