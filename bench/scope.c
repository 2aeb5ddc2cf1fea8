/* Prints the nanoseconds that one scope costs, and its floor, a line for each round:
 * floor, recording, below the level, recording off. The argument is the number of threads. */
#include "base/clock.h"
#include "ring/ticks.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <stepscope.h>

enum { SCOPES = 2000000, ROUNDS = 15, MAX_THREADS = 8, FLOOR_SLOTS = 1 << 10 };

typedef enum workload { FLOOR, RECORDING, BELOW_LEVEL, OFF, WORKLOAD_COUNT } workload;

static pthread_barrier_t together;
static double results[MAX_THREADS][ROUNDS][WORKLOAD_COUNT];

/* Two clock reads and a store, to memory that never leaves the first cache. */
static void run_floor(tick_source source)
{
    static _Thread_local volatile uint64_t slots[FLOOR_SLOTS][2];
    for (size_t i = 0; i < SCOPES; i++) {
        uint64_t start = ticks_read(source);
        uint64_t end = ticks_read(source);
        slots[i % FLOOR_SLOTS][0] = start;
        slots[i % FLOOR_SLOTS][1] = end;
    }
    (void)slots[0][0];
}

static void run_scopes(int level)
{
    for (size_t i = 0; i < SCOPES; i++) {
        STEPSCOPE_SCOPE_AT(level, "scope");
    }
}

static double cost_of(workload work, tick_source source)
{
    pthread_barrier_wait(&together);
    int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (work == FLOOR) {
        run_floor(source);
    } else {
        run_scopes(work == BELOW_LEVEL ? STEPSCOPE_LEVEL_VERBOSE : STEPSCOPE_LEVEL_CRITICAL);
    }
    return (double)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / SCOPES;
}

static void *measure(void *own_results)
{
    double(*rounds)[WORKLOAD_COUNT] = own_results;
    tick_source source = ticks_best_source();
    for (size_t round = 0; round < ROUNDS; round++) {
        rounds[round][OFF] = cost_of(OFF, source);
    }
    pthread_barrier_wait(&together);
    if (stepscope_init(NULL, NULL) != STEPSCOPE_OK) {
        exit(EXIT_FAILURE);
    }
    for (size_t round = 0; round < ROUNDS; round++) {
        for (workload work = FLOOR; work < OFF; work++) {
            rounds[round][work] = cost_of(work, source);
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    if (count < 1 || count > MAX_THREADS) {
        return EXIT_FAILURE;
    }
    pthread_barrier_init(&together, NULL, (unsigned)count);
    pthread_t threads[MAX_THREADS];
    for (long i = 0; i < count; i++) {
        pthread_create(&threads[i], NULL, measure, results[i]);
    }
    for (long i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        for (size_t round = 0; round < ROUNDS; round++) {
            const double *ns = results[i][round];
            printf("%f %f %f %f\n", ns[FLOOR], ns[RECORDING], ns[BELOW_LEVEL], ns[OFF]);
        }
    }
    return EXIT_SUCCESS;
}
