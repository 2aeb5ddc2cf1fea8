#include "agent/scratch.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>

char *scratch_make(const char *parent, stepscope_error *error)
{
    parent = parent != NULL ? parent : text_from_environment("TMPDIR");
    parent = parent != NULL && parent[0] == '/' ? parent : "/tmp";
    char *path = text_format("%s/stepscope-XXXXXX", parent);
    if (path == NULL || mkdtemp(path) == NULL) {
        (void)error_from_errno(error, "cannot make a temporary folder in %s", parent);
        free(path);
        return NULL;
    }
    return path;
}

void scratch_remove(char *path)
{
    if (path != NULL) {
        (void)file_remove_tree(path, NULL);
    }
    free(path);
}
