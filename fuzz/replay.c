/* Stands in for libFuzzer in the tests: feeds a target each file named, and its shorter prefixes.
 */
#include "base/array.h"
#include "base/file.h"
#include "base/log.h"

#include <stdlib.h>

enum { MAX_SEED_BYTES = 16 << 20, PREFIXES = 64 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A copy of the exact size, so that the sanitizer sees a read past its end. */
static void feed(const char *bytes, size_t size)
{
    uint8_t *copy = malloc(MAX_OF(size, 1));
    if (copy == NULL) {
        abort();
    }
    memcpy(copy, bytes, size);
    LLVMFuzzerTestOneInput(copy, size);
    free(copy);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        buffer seed = {0};
        stepscope_error error;
        if (file_read(argv[i], MAX_SEED_BYTES, &seed, &error) != STEPSCOPE_OK) {
            log_line("%s", error.message);
            abort();
        }
        for (size_t part = 0; part <= PREFIXES; part++) {
            feed(buffer_text(&seed), seed.size * part / PREFIXES);
        }
        buffer_release(&seed);
    }
    return argc > 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
