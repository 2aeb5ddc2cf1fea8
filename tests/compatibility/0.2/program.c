/* Uses what 0.2 added to the C interface. Every later release must build and run it unchanged,
 * with or without a GPU. */
#include <stepscope.h>

#include <stddef.h>
#include <stdio.h>

/* Programs that are already built have this place in them. */
typedef char option_keeps_its_place[offsetof(stepscope_options, gpu_kernels) == 48 ? 1 : -1];

int main(void)
{
    stepscope_options options = {.struct_size = sizeof options, .gpu_kernels = 1};
    stepscope_error error;
    if (stepscope_init(&options, &error) != STEPSCOPE_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    for (int64_t number = 0; number < 5; number++) {
        STEPSCOPE_STEP("train", number);
    }
    stepscope_shutdown();
    return 0;
}
