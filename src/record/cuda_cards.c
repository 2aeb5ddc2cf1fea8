#include "record/cuda_cards.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { UUID_BYTES = 16, MOST_CARDS = 16 };

/* Each returns 0 on success. */
typedef struct cuda_driver {
    int (*count)(int *count);
    int (*device)(int *device, int number);
    int (*context_state)(int device, unsigned *flags, int *is_active);
    int (*uuid)(unsigned char *uuid, int device);
} cuda_driver;

static bool find(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    memcpy(function, (const void *)&address, sizeof address);
    return address != NULL;
}

static void describe(const cuda_driver *driver, char *out)
{
    int count = 0;
    const char *first = out;
    for (int number = 0; driver->count(&count) == 0 && number < count && number < MOST_CARDS;
         number++) {
        int device = 0;
        unsigned flags = 0;
        int is_active = 0;
        unsigned char uuid[UUID_BYTES];
        if (driver->device(&device, number) != 0 ||
            driver->context_state(device, &flags, &is_active) != 0 || !is_active ||
            driver->uuid(uuid, device) != 0) {
            continue;
        }
        out += snprintf(out, 16, "%s%d=", out == first ? "" : ",", number);
        for (int i = 0; i < UUID_BYTES; i++) {
            bool has_dash = i == 4 || i == 6 || i == 8 || i == 10;
            out += snprintf(out, 4, "%s%02x", has_dash ? "-" : "", uuid[i]);
        }
    }
}

void cuda_cards_describe(char out[CUDA_CARDS_TEXT_BYTES])
{
    out[0] = '\0';
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    cuda_driver driver;
    /* Only the second version tells MIG instances apart. */
    if (library != NULL && find(library, "cuDeviceGetCount", (void *)&driver.count) &&
        find(library, "cuDeviceGet", (void *)&driver.device) &&
        find(library, "cuDevicePrimaryCtxGetState", (void *)&driver.context_state) &&
        (find(library, "cuDeviceGetUuid_v2", (void *)&driver.uuid) ||
         find(library, "cuDeviceGetUuid", (void *)&driver.uuid))) {
        describe(&driver, out);
    }
    if (library != NULL) {
        dlclose(library);
    }
    (void)dlerror(); /* The program must not find our failure there. */
}
