/* The input is a file's name, a slash, and the file's first bytes. */
#include "store/file_kind.h"

#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    span contents = {size == 0 ? "" : (const char *)data, size};
    span name = span_take_until(&contents, '/');
    file_name_facts facts = file_kind_of_name(name);
    if (facts.host.size > name.size) {
        abort();
    }
    (void)file_kind_fits(facts.kind, contents);
    return 0;
}
