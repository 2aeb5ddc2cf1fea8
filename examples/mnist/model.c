#include "model.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const float KEPT_SHARE = 0.8F;
static const float LEARNING_RATE = 0.001F;
static const float MEAN_DECAY = 0.9F;
static const float SQUARE_DECAY = 0.999F;
static const float EPSILON = 1e-7F;

static void add_scaled(float *restrict sum, const float *restrict row, float scale)
{
    for (size_t unit = 0; unit < HIDDEN; unit++) {
        sum[unit] += scale * row[unit];
    }
}

/* Glorot's uniform distribution. */
static void randomize(float *weights, size_t inputs, size_t outputs, unsigned short seed[3])
{
    double limit = sqrt(6.0 / (double)(inputs + outputs));
    for (size_t i = 0; i < inputs * outputs; i++) {
        weights[i] = (float)((2 * erand48(seed) - 1) * limit);
    }
}

void model_initialize(model *net, int rank)
{
    unsigned short seed[3] = {1, 2, 3};
    randomize(net->parameters + HIDDEN_WEIGHTS, PIXELS, HIDDEN, seed);
    randomize(net->parameters + OUTPUT_WEIGHTS, HIDDEN, CLASSES, seed);
    net->dropout_seed[2] = (unsigned short)(rank + 1);
}

static void compute_hidden(model *net, const float *pixels, bool training, float *hidden)
{
    memcpy(hidden, net->parameters + HIDDEN_BIASES, HIDDEN * sizeof *hidden);
    for (size_t pixel = 0; pixel < PIXELS; pixel++) {
        if (pixels[pixel] != 0) {
            add_scaled(hidden, net->parameters + HIDDEN_WEIGHTS + pixel * HIDDEN, pixels[pixel]);
        }
    }
    for (size_t unit = 0; unit < HIDDEN; unit++) {
        hidden[unit] = fmaxf(hidden[unit], 0);
        if (training && hidden[unit] > 0) {
            hidden[unit] = erand48(net->dropout_seed) < KEPT_SHARE ? hidden[unit] / KEPT_SHARE : 0;
        }
    }
}

/* Returns the likeliest label. */
static size_t compute_probabilities(const model *net, const float *hidden, float *probabilities)
{
    float logits[CLASSES];
    size_t best = 0;
    for (size_t label = 0; label < CLASSES; label++) {
        logits[label] = net->parameters[OUTPUT_BIASES + label];
        for (size_t unit = 0; unit < HIDDEN; unit++) {
            logits[label] += hidden[unit] * net->parameters[OUTPUT_WEIGHTS + label * HIDDEN + unit];
        }
        best = logits[label] > logits[best] ? label : best;
    }
    float total = 0;
    for (size_t label = 0; label < CLASSES; label++) {
        probabilities[label] = expf(logits[label] - logits[best]);
        total += probabilities[label];
    }
    for (size_t label = 0; label < CLASSES; label++) {
        probabilities[label] /= total;
    }
    return best;
}

score model_forward(model *net, batch *examples, bool training)
{
    score result = {0};
    for (size_t i = 0; i < examples->size; i++) {
        compute_hidden(net, examples->pixels[i], training, examples->hidden[i]);
        size_t guess = compute_probabilities(net, examples->hidden[i], examples->probabilities[i]);
        result.correct += guess == examples->labels[i];
        result.loss -= logf(fmaxf(examples->probabilities[i][examples->labels[i]], EPSILON));
    }
    return result;
}

static void add_gradients(model *net, const batch *examples, size_t i)
{
    float hidden_error[HIDDEN] = {0};
    for (size_t label = 0; label < CLASSES; label++) {
        float target = label == examples->labels[i] ? 1 : 0;
        float error = (examples->probabilities[i][label] - target) / (float)examples->size;
        net->gradients[OUTPUT_BIASES + label] += error;
        add_scaled(net->gradients + OUTPUT_WEIGHTS + label * HIDDEN, examples->hidden[i], error);
        add_scaled(hidden_error, net->parameters + OUTPUT_WEIGHTS + label * HIDDEN, error);
    }
    for (size_t unit = 0; unit < HIDDEN; unit++) {
        hidden_error[unit] = examples->hidden[i][unit] > 0 ? hidden_error[unit] / KEPT_SHARE : 0;
    }
    add_scaled(net->gradients + HIDDEN_BIASES, hidden_error, 1);
    for (size_t pixel = 0; pixel < PIXELS; pixel++) {
        float value = examples->pixels[i][pixel];
        if (value != 0) {
            add_scaled(net->gradients + HIDDEN_WEIGHTS + pixel * HIDDEN, hidden_error, value);
        }
    }
}

void model_backward(model *net, const batch *examples)
{
    memset(net->gradients, 0, sizeof net->gradients);
    for (size_t i = 0; i < examples->size; i++) {
        add_gradients(net, examples, i);
    }
}

void model_update(model *net)
{
    float updates = (float)++net->updates;
    float rate =
        LEARNING_RATE * sqrtf(1 - powf(SQUARE_DECAY, updates)) / (1 - powf(MEAN_DECAY, updates));
    for (size_t i = 0; i < PARAMETERS; i++) {
        float gradient = net->gradients[i];
        net->means[i] += (1 - MEAN_DECAY) * (gradient - net->means[i]);
        net->squares[i] += (1 - SQUARE_DECAY) * (gradient * gradient - net->squares[i]);
        net->parameters[i] -= rate * net->means[i] / (sqrtf(net->squares[i]) + EPSILON);
    }
}

/* Makes every folder above the file. One that cannot be made shows when the file is opened. */
static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

bool model_save(const model *net, const char *folder)
{
    char path[PATH_MAX];
    char partial_path[PATH_MAX];
    /* Vertex AI mounts every bucket under /gcs. */
    bool in_bucket = strncmp(folder, "gs://", strlen("gs://")) == 0;
    snprintf(path, sizeof path, "%s%s/model.bin", in_bucket ? "/gcs/" : "",
             in_bucket ? folder + strlen("gs://") : folder);
    snprintf(partial_path, sizeof partial_path, "%s.partial", path);
    make_folders(path);

    FILE *file = fopen(partial_path, "wb");
    bool saved = file != NULL && fwrite(net->parameters, sizeof net->parameters, 1, file) == 1;
    saved = (file == NULL || fclose(file) == 0) && saved && rename(partial_path, path) == 0;
    if (!saved) {
        fprintf(stderr, "mnist: cannot save %s: %s\n", path, strerror(errno));
    }
    return saved;
}
