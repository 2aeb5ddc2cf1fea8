#include "cli/python_site.h"

#include "base/array.h"
#include "base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* The package's folder, from the program's: in a wheel, in a build, and after `make install`. */
static const char *const PACKAGE_FOLDERS[] = {"..", "site/stepscope",
                                              "../lib/stepscope/site/stepscope"};

/* Appends the folder that holds only the start-up hook. NOT_FOUND where the program was built
 * without the Python package. */
static stepscope_status python_site_find(buffer *folder, stepscope_error *error)
{
    char program[PATH_MAX];
    if (realpath("/proc/self/exe", program) == NULL) {
        return error_from_errno(error, "/proc/self/exe");
    }
    const char *last_slash = strrchr(program, '/');
    for (size_t i = 0; i < ARRAY_COUNT(PACKAGE_FOLDERS); i++) {
        char *guess = text_format("%.*s/%s/_startup", (int)(last_slash - program), program,
                                  PACKAGE_FOLDERS[i]);
        if (guess == NULL) {
            return error_no_memory(error);
        }
        char resolved[PATH_MAX];
        bool found = realpath(guess, resolved) != NULL;
        free(guess);
        if (found) {
            buffer_append_text(folder, resolved);
            return buffer_status(folder, error);
        }
    }
    return error_set(error, STEPSCOPE_NOT_FOUND,
                     "this build has no Python package, so Python scripts are not profiled: "
                     "install python3-dev and build again");
}

stepscope_status python_site_expose(stepscope_error *error)
{
    buffer path = {0};
    stepscope_status status = python_site_find(&path, error);
    if (status == STEPSCOPE_OK && span_contains(buffer_span(&path), ":")) {
        status = error_set(error, STEPSCOPE_BAD_ARGUMENT,
                           "%s cannot go on PYTHONPATH, because of its ':'", buffer_text(&path));
    }
    const char *others = text_from_environment("PYTHONPATH");
    if (status == STEPSCOPE_OK && others != NULL) {
        buffer_printf(&path, ":%s", others);
        status = buffer_status(&path, error);
    }
    if (status == STEPSCOPE_OK && setenv("PYTHONPATH", buffer_text(&path), 1) != 0) {
        status = error_no_memory(error);
    }
    buffer_release(&path);
    return status;
}
