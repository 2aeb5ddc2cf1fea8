#include "cloud/shared_library.h"

#include <dlfcn.h>
#include <string.h>

stepscope_status shared_library_load(const char *const *files, const char *const *functions,
                                     void *table, stepscope_error *error)
{
    void *library = NULL;
    for (size_t i = 0; files[i] != NULL && library == NULL; i++) {
        library = dlopen(files[i], RTLD_NOW | RTLD_LOCAL);
    }
    if (library == NULL) {
        return error_set(
            error, STEPSCOPE_IO_ERROR,
            "a cloud service needs %s, which cannot be loaded (on Debian: apt-get install "
            "libcurl4 ca-certificates)",
            files[0]);
    }
    for (size_t i = 0; functions[i] != NULL; i++) {
        void *address = dlsym(library, functions[i]);
        if (address == NULL) {
            return error_set(error, STEPSCOPE_IO_ERROR, "%s lacks %s", files[0], functions[i]);
        }
        memcpy((char *)table + i * sizeof address, &address, sizeof address);
    }
    return STEPSCOPE_OK;
}
