/* Uses all of the C interface of 0.1. Every later release must build and run it unchanged, as C
 * and as C++. */
#include <stepscope.h>

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Programs that are already built have these sizes in them. */
typedef char scope_keeps_its_size[sizeof(stepscope_scope) == 24 ? 1 : -1];
typedef char error_keeps_its_size[sizeof(stepscope_error) == 1024 ? 1 : -1];
typedef char statuses_keep_their_numbers[STEPSCOPE_TOO_LARGE == 11 ? 1 : -1];

static void step(int64_t number)
{
    STEPSCOPE_STEP("train", number);
    {
        STEPSCOPE_SCOPE_AS(load, STEPSCOPE_LEVEL_CRITICAL, "input");
        stepscope_set_int(&load, STEPSCOPE_NAME("batch"), 32);
        stepscope_set_double(&load, STEPSCOPE_NAME("fill"), 0.5);
        stepscope_set_text(&load, stepscope_intern("file"), "part-0");
    }
    STEPSCOPE_SCOPE("forward");
    STEPSCOPE_SCOPE_AT(STEPSCOPE_LEVEL_INFO, "layer");
    STEPSCOPE_SCOPE_AT(STEPSCOPE_LEVEL_VERBOSE, "detail");
    stepscope_allocation(STEPSCOPE_NAME("heap"), &number, 64);
    usleep(2000);
    stepscope_deallocation(STEPSCOPE_NAME("heap"), &number, 64);
    stepscope_counter(STEPSCOPE_NAME("loss"), 0.25);
    stepscope_instant(STEPSCOPE_NAME("logged"));
}

static void evaluate(int64_t number)
{
    stepscope_scope whole;
    stepscope_scope part;
    stepscope_step_begin(&whole, stepscope_intern("eval"), number);
    stepscope_scope_begin(&part, stepscope_intern("skipped"), STEPSCOPE_LEVEL_CRITICAL);
    stepscope_scope_cancel(&part);
    stepscope_scope_end(&whole);
    STEPSCOPE_STEP_AS(test, "test", number);
    stepscope_set_int(&test, STEPSCOPE_NAME("batch"), 8);
}

int main(void)
{
    stepscope_options options;
    memset(&options, 0, sizeof options);
    options.struct_size = sizeof options;
    options.ring_bytes = 1 << 20;
    options.level = STEPSCOPE_LEVEL_INFO;
    options.plugin = "native";
    options.logdir = "chosen";
    options.program = NULL;
    stepscope_error error;
    stepscope_status status = stepscope_init(&options, &error);
    if (status != STEPSCOPE_OK) {
        fprintf(stderr, "%d: %s\n", (int)error.status, error.message);
        return 1;
    }
    stepscope_name_thread("main loop");
    printf("%s %s\n", STEPSCOPE_VERSION, stepscope_version());
    fflush(stdout);
    for (int64_t number = 0; access("finish", F_OK) != 0; number++) {
        step(number);
        evaluate(number);
    }
    stepscope_shutdown();
    return 0;
}
