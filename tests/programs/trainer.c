/* A stand-in for a training loop, which does what files in its working folder tell it to.
 *
 *     trainer [STEPS [STEP_MS]]     0 steps runs until the file "finish" appears
 *
 * It writes "<rank>.pid" once it has joined. "<rank>.<order>" is obeyed once: stall (for a second,
 * in its input), crash, fail (with status 7), bail (the same, with no exit handlers), quit (so with
 * status 0), threads (many short-lived ones), burst (of
 * scopes) or scribble. These last while the file does: hang, and dawdle and evaluate (with every
 * step). */
#include <stepscope.h>

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *rank;

static bool is_ordered(const char *order, bool consumes)
{
    char path[64];
    snprintf(path, sizeof path, "%s.%s", rank, order);
    return consumes ? unlink(path) == 0 : access(path, F_OK) == 0;
}

static void wait_while_ordered(const char *order)
{
    while (is_ordered(order, false) && access("finish", F_OK) != 0) {
        usleep(5000);
    }
}

static void *work_briefly(void *unused)
{
    stepscope_name_thread("helper");
    STEPSCOPE_SCOPE("brief");
    return unused;
}

static void run_threads(void)
{
    for (int i = 0; i < 2000; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, work_briefly, NULL) == 0) {
            pthread_join(thread, NULL);
        }
    }
}

/* Overwrites the start of each part of the shared memory, as a wild pointer might. */
static void scribble(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    uint64_t noise = 88172645463325252U;
    for (char line[512]; maps != NULL && fgets(line, sizeof line, maps) != NULL;) {
        uint64_t *words =
            strstr(line, "memfd:stepscope") ? (uint64_t *)strtoull(line, NULL, 16) : NULL;
        for (size_t i = 0; words != NULL && i < 16384; i++) {
            noise ^= noise << 13;
            noise ^= noise >> 7;
            noise ^= noise << 17;
            words[i] = noise >> (noise & 63);
        }
    }
    if (maps != NULL) {
        fclose(maps);
    }
}

static void obey_orders(void)
{
    if (is_ordered("crash", true)) {
        abort();
    }
    if (is_ordered("quit", true)) {
        _exit(0);
    }
    if (is_ordered("fail", true)) {
        exit(7);
    }
    if (is_ordered("bail", true)) {
        _exit(7);
    }
    if (is_ordered("threads", true)) {
        run_threads();
    }
    if (is_ordered("scribble", true)) {
        scribble();
    }
    for (int i = is_ordered("burst", true) ? 200000 : 0; i > 0; i--) {
        STEPSCOPE_SCOPE("tiny");
    }
    if (is_ordered("dawdle", false)) {
        usleep(10000);
    }
    if (is_ordered("hang", false)) {
        STEPSCOPE_SCOPE("all_reduce");
        wait_while_ordered("hang");
    }
}

static void train(int64_t number, long step_us)
{
    STEPSCOPE_STEP("train", number);
    {
        STEPSCOPE_SCOPE_AS(input, STEPSCOPE_LEVEL_CRITICAL, "input");
        stepscope_set_int(&input, STEPSCOPE_NAME("batch"), 32);
        stepscope_set_double(&input, STEPSCOPE_NAME("fill"), 0.5);
        stepscope_set_text(&input, STEPSCOPE_NAME("file"), "a,b#c/part-00000-of-00128.tfrecord");
        usleep(is_ordered("stall", true) ? 1000000 : step_us / 10);
    }
    {
        STEPSCOPE_SCOPE("forward");
        STEPSCOPE_SCOPE_AT(STEPSCOPE_LEVEL_VERBOSE, "detail");
        stepscope_allocation(STEPSCOPE_NAME("heap"), &number, 4096);
        usleep(step_us - step_us / 10);
        stepscope_deallocation(STEPSCOPE_NAME("heap"), &number, 4096);
    }
    stepscope_counter(STEPSCOPE_NAME("loss"), 1.0 / (double)(number + 1));
    stepscope_instant(STEPSCOPE_NAME("logged"));
    obey_orders();
}

static void announce(void)
{
    char path[64];
    snprintf(path, sizeof path, "%s.pid", rank);
    FILE *file = fopen(path, "we");
    if (file != NULL) {
        fprintf(file, "%d\n", getpid());
        fclose(file);
    }
}

int main(int argc, char **argv)
{
    long steps = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    long step_us = argc > 2 ? strtol(argv[2], NULL, 10) * 1000 : 10000;
    rank = getenv("RANK") != NULL ? getenv("RANK") : "0";
    signal(SIGINT, SIG_DFL);
    stepscope_options options = {.struct_size = sizeof options, .plugin = getenv("TRAINER_PLUGIN")};
    stepscope_init(&options, NULL);
    announce();
    int64_t number = 0;
    for (; steps > 0 ? number < steps : access("finish", F_OK) != 0; number++) {
        train(number, step_us);
        for (int batch = 0; batch < 5 && is_ordered("evaluate", false); batch++) {
            STEPSCOPE_STEP("eval", batch);
        }
    }
    printf("trained %lld steps\n", (long long)number);
    return 0;
}
