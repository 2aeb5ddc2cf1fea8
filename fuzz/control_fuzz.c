/* A message from a trainer. */
#include "base/array.h"
#include "ring/control.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static control_message received;
    static control_message copy;
    size = MIN_OF(size, sizeof received.bytes);
    memcpy(received.bytes, data, size);
    control_seal(&received, size);
    control_begin(&copy, control_is(&received, "hello") ? "welcome" : "here");
    control_add_int(&copy, "id", control_get_int(&received, "id", 0));
    for (const char *field = NULL; (field = control_next(&received, field)) != NULL;) {
        control_add(&copy, "once", field);
        control_add(&copy, "twice", field);
    }
    if (copy.size > sizeof copy.bytes || copy.bytes[copy.size - 1] != '\0' ||
        control_get_int(&copy, "id", 1) != control_get_int(&received, "id", 0)) {
        abort();
    }
    return 0;
}
