/* A worker whose steps only sleep, so that hundreds fit on one machine. The argument is the number
 * of scopes in a step. It runs until it is interrupted. */
#include <stdlib.h>
#include <stepscope.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    long scopes = argc > 1 ? strtol(argv[1], NULL, 10) : 10;
    if (stepscope_init(NULL, NULL) != STEPSCOPE_OK) {
        return EXIT_FAILURE;
    }
    for (int64_t step = 0;; step++) {
        STEPSCOPE_STEP("train", step);
        for (long i = 0; i < scopes; i++) {
            STEPSCOPE_SCOPE("forward");
        }
        usleep(50000);
    }
}
