/* Trains a small network on one or more replicas, with its steps and scopes marked:
 *
 *     stepscope run --replicas 2 -- build/examples/mnist --epochs 100
 *     stepscope capture
 */
#include "model.h"
#include "replicas.h"
#include "settings.h"

#include <stepscope.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct trainer {
    settings chosen;
    replicas group;
    dataset training;
    dataset testing;
    size_t *order; /* Of the training examples, the same on every replica. */
    unsigned short order_seed[3];
    int64_t train_step;
    int64_t eval_step;
    model net;
    batch examples;
} trainer;

static void pause_ms(double milliseconds)
{
    long long nanoseconds = (long long)(milliseconds * 1e6);
    if (nanoseconds > 0) {
        nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL);
    }
}

static void shuffle(trainer *job)
{
    for (size_t i = 0; i < job->training.count; i++) {
        size_t other = (size_t)nrand48(job->order_seed) % (i + 1);
        job->order[i] = job->order[other];
        job->order[other] = i;
    }
}

static void read_batch(const dataset *data, const size_t *order, size_t first, batch *out)
{
    out->size = data->count - first < BATCH_SIZE ? data->count - first : BATCH_SIZE;
    for (size_t i = 0; i < out->size; i++) {
        size_t example = order == NULL ? first + i : order[first + i];
        out->labels[i] = data->labels[example];
        for (size_t pixel = 0; pixel < PIXELS; pixel++) {
            out->pixels[i][pixel] = (float)data->images[example * PIXELS + pixel] / 255;
        }
    }
}

static bool save(const trainer *job)
{
    STEPSCOPE_SCOPE("checkpoint");
    pause_ms(job->chosen.slow_checkpoint_ms);
    return job->group.rank != 0 || job->chosen.model_dir == NULL ||
           model_save(&job->net, job->chosen.model_dir);
}

static bool train_step(trainer *job, size_t first_example)
{
    STEPSCOPE_STEP("train", job->train_step);
    {
        STEPSCOPE_SCOPE("input");
        pause_ms(job->chosen.slow_input_ms);
        read_batch(&job->training, job->order, first_example, &job->examples);
    }
    {
        STEPSCOPE_SCOPE("forward");
        pause_ms(job->group.rank == (int)job->chosen.slow_rank ? job->chosen.slow_ms : 0);
        score result = model_forward(&job->net, &job->examples, true);
        stepscope_counter(STEPSCOPE_NAME("loss"), result.loss / (double)job->examples.size);
    }
    {
        STEPSCOPE_SCOPE("backward");
        model_backward(&job->net, &job->examples);
    }
    if (job->group.count > 1) {
        STEPSCOPE_SCOPE_AS(exchange, STEPSCOPE_LEVEL_CRITICAL, "all_reduce");
        stepscope_set_int(&exchange, STEPSCOPE_NAME("bytes"), sizeof job->net.gradients);
        pause_ms(job->chosen.slow_network_ms);
        if (!replicas_average(&job->group, job->net.gradients, PARAMETERS)) {
            fprintf(stderr, "mnist: rank %d: another replica has gone\n", job->group.rank);
            return false;
        }
    }
    {
        STEPSCOPE_SCOPE("optimizer");
        model_update(&job->net);
    }
    job->train_step++;
    int64_t every = (int64_t)job->chosen.checkpoint_every;
    return every == 0 || job->train_step % every != 0 || save(job);
}

static bool has_steps_left(const trainer *job)
{
    return job->chosen.steps == 0 || job->train_step < (int64_t)job->chosen.steps;
}

static bool train_epoch(trainer *job)
{
    shuffle(job);
    size_t stride = BATCH_SIZE * (size_t)job->group.count;
    size_t own = BATCH_SIZE * (size_t)job->group.rank;
    for (size_t first = 0; first + stride <= job->training.count && has_steps_left(job);
         first += stride) {
        if (!train_step(job, first + own)) {
            return false;
        }
    }
    return true;
}

static void evaluate(trainer *job, int64_t epoch)
{
    score total = {0};
    for (size_t first = 0; first < job->testing.count; first += BATCH_SIZE) {
        STEPSCOPE_STEP("eval", job->eval_step);
        {
            STEPSCOPE_SCOPE("input");
            read_batch(&job->testing, NULL, first, &job->examples);
        }
        STEPSCOPE_SCOPE("forward");
        score result = model_forward(&job->net, &job->examples, false);
        total.loss += result.loss;
        total.correct += result.correct;
        job->eval_step++;
    }
    double count = (double)job->testing.count;
    printf("rank %d: epoch %lld, step %lld: loss %.6f, accuracy %.2f%%\n", job->group.rank,
           (long long)epoch, (long long)job->train_step, total.loss / count,
           100 * (double)total.correct / count);
    fflush(stdout);
}

static bool prepare(trainer *job)
{
    if (!dataset_load(job->chosen.data, "train", &job->training) ||
        !dataset_load(job->chosen.data, "t10k", &job->testing) || !replicas_join(&job->group)) {
        return false;
    }
    if (job->training.count < BATCH_SIZE * (size_t)job->group.count) {
        fprintf(stderr, "mnist: each replica needs at least %d training images\n", BATCH_SIZE);
        return false;
    }
    job->order = calloc(job->training.count, sizeof *job->order);
    if (job->order == NULL) {
        perror("mnist");
        return false;
    }
    model_initialize(&job->net, job->group.rank);
    return true;
}

static bool train(trainer *job)
{
    for (int64_t epoch = 1; epoch <= (int64_t)job->chosen.epochs && has_steps_left(job); epoch++) {
        if (!train_epoch(job)) {
            return false;
        }
        evaluate(job, epoch);
    }
    return save(job);
}

int main(int count, char **arguments)
{
    static trainer job;
    job.chosen = settings_parse(count, arguments);
    stepscope_init(NULL, NULL);

    bool trained = prepare(&job) && train(&job);

    replicas_leave(&job.group);
    dataset_release(&job.training);
    dataset_release(&job.testing);
    free(job.order);
    return trained ? EXIT_SUCCESS : EXIT_FAILURE;
}
