/* Each line of the input is one variable of an environment. */
#include "cluster/cluster.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    buffer text = {0};
    buffer_append(&text, data, size);
    buffer_append_char(&text, '\0');
    const char *environment[64] = {0};
    char *rest = text.failed ? NULL : text.data;
    for (size_t i = 0; rest != NULL && i + 1 < ARRAY_COUNT(environment); i++) {
        environment[i] = strsep(&rest, "\n");
    }
    cluster place;
    if (cluster_read(environment, &place, NULL) == STEPSCOPE_OK) {
        bool guarded = address_host_is_loopback(place.bind_host) || place.token != NULL ||
                       memmem(data, size, "CLOUD_ML_JOB_ID=", strlen("CLOUD_ML_JOB_ID=")) != NULL;
        if (!guarded || place.rank < 0 || place.rank >= place.world_size ||
            place.is_chief != (place.chief.port == 0)) {
            abort();
        }
    }
    cluster_release(&place);
    buffer_release(&text);
    return 0;
}
