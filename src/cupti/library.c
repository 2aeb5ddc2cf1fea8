#include "cupti/library.h"

#include "base/array.h"
#include "base/text.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>

static const int MAJOR_VERSIONS[] = {13, 12};

static void *open_file(const char *folder, const char *name, int major, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s.so.%d", folder, name, major);
    return dlopen(path, RTLD_LAZY | flags);
}

/* A toolkit and NVIDIA's wheels each have their own place for it. */
static void *open_beside_runtime(int major)
{
    static const char *const PLACES[] = {"", "../extras/CUPTI/lib64/",
                                         "../../../extras/CUPTI/lib64/", "../../cuda_cupti/lib/"};
    void *runtime = open_file("", "libcudart", major, RTLD_NOLOAD);
    const struct link_map *loaded = NULL;
    if (runtime == NULL || dlinfo(runtime, RTLD_DI_LINKMAP, (void *)&loaded) != 0) {
        return NULL;
    }
    const char *slash = strrchr(loaded->l_name, '/');
    void *library = NULL;
    for (size_t i = 0; i < ARRAY_COUNT(PLACES) && slash != NULL && library == NULL; i++) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%.*s/%s", (int)(slash - loaded->l_name), loaded->l_name,
                 PLACES[i]);
        library = open_file(folder, "libcupti", major, 0);
    }
    return library != NULL ? library : open_file("", "libcupti", major, 0);
}

/* Two copies in one process fail each other, so the one that it has comes first. */
static void *open_cupti(void)
{
    static const char *const FOLDERS[] = {"", "/usr/local/cuda/lib64/",
                                          "/usr/local/cuda/extras/CUPTI/lib64/"};
    const size_t count = ARRAY_COUNT(MAJOR_VERSIONS);
    void *library = NULL;
    for (size_t i = 0; i < count && library == NULL; i++) {
        library = open_file("", "libcupti", MAJOR_VERSIONS[i], RTLD_NOLOAD);
    }
    for (size_t i = 0; i < count && library == NULL; i++) {
        library = open_beside_runtime(MAJOR_VERSIONS[i]);
    }
    for (size_t i = 0; i < count * ARRAY_COUNT(FOLDERS) && library == NULL; i++) {
        library = open_file(FOLDERS[i / count], "libcupti", MAJOR_VERSIONS[i % count], 0);
    }
    return library;
}

static stepscope_status find(void *library, const char *name, void *function,
                             stepscope_error *error)
{
    void *address = dlsym(library, name);
    memcpy(function, (const void *)&address, sizeof address);
    return address != NULL ? STEPSCOPE_OK
                           : error_set(error, STEPSCOPE_UNAVAILABLE, "CUPTI lacks %s", name);
}

#define FIND(member, symbol, ...) TRY(find(library, #symbol, (void *)&api->member, error));

static stepscope_status find_functions(void *library, cupti_api *api, stepscope_error *error)
{
    CUPTI_API_FUNCTIONS(FIND)
    return STEPSCOPE_OK;
}

stepscope_status cupti_load(cupti_api *api, stepscope_error *error)
{
    /* Nsight Systems and Nsight Compute bring their own. */
    if (text_from_environment("CUDA_INJECTION64_PATH") != NULL ||
        text_from_environment("NV_COMPUTE_PROFILER_PERFWORKS_DIR") != NULL) {
        return error_set(error, STEPSCOPE_BUSY, "the job runs under another profiler of CUDA");
    }
    const char *chosen = text_from_environment("STEPSCOPE_CUPTI");
    void *library = chosen != NULL ? dlopen(chosen, RTLD_LAZY) : open_cupti();
    if (library == NULL) {
        return chosen != NULL
                   ? error_set(error, STEPSCOPE_NOT_FOUND, "STEPSCOPE_CUPTI: %s", dlerror())
                   : error_set(error, STEPSCOPE_NOT_FOUND,
                               "libcupti.so.13 or .12 was not found (STEPSCOPE_CUPTI can name it)");
    }
    TRY(find_functions(library, api, error));
    uint32_t version = 0;
    TRY(cupti_check(api, api->get_version(&version), "tell its version", error));
    return version >= CUPTI_API_OLDEST_VERSION && version < CUPTI_API_UNKNOWN_VERSION
               ? STEPSCOPE_OK
               : error_set(error, STEPSCOPE_UNAVAILABLE,
                           "CUPTI's version %u is not one of CUDA 12 or 13", version);
}

stepscope_status cupti_check(const cupti_api *api, int result, const char *action,
                             stepscope_error *error)
{
    const char *text = NULL;
    if (result == CUPTI_API_OK) {
        return STEPSCOPE_OK;
    }
    api->describe(result, &text);
    return error_set(error, STEPSCOPE_UNAVAILABLE, "CUPTI cannot %s: %s (%d)", action,
                     text == NULL ? "error" : text, result);
}
