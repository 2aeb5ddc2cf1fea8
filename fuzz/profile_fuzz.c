/* The input is an XSpace, a Chrome trace or an old binary trace, plain or gzipped. */
#include "../tests/support/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Starting threads would take longer than reading the input. */
    setenv("STEPSCOPE_THREADS", "1", 0);
    (void)exercise_file((span){size == 0 ? "" : (const char *)data, size}, NULL);
    return 0;
}
