/* 784-128-10 with ReLU and dropout, trained by Adam on the cross-entropy of its logits. */
#pragma once

#include "dataset.h"

enum { HIDDEN = 128, BATCH_SIZE = 200 };

enum {
    HIDDEN_WEIGHTS = 0,
    HIDDEN_BIASES = HIDDEN_WEIGHTS + PIXELS * HIDDEN,
    OUTPUT_WEIGHTS = HIDDEN_BIASES + HIDDEN,
    OUTPUT_BIASES = OUTPUT_WEIGHTS + CLASSES * HIDDEN,
    PARAMETERS = OUTPUT_BIASES + CLASSES,
};

typedef struct batch {
    size_t size;
    float pixels[BATCH_SIZE][PIXELS];
    uint8_t labels[BATCH_SIZE];
    float hidden[BATCH_SIZE][HIDDEN];
    float probabilities[BATCH_SIZE][CLASSES];
} batch;

typedef struct model {
    float parameters[PARAMETERS];
    float gradients[PARAMETERS];
    float means[PARAMETERS]; /* Adam's running moments of the gradients. */
    float squares[PARAMETERS];
    int64_t updates;
    unsigned short dropout_seed[3];
} model;

typedef struct score {
    double loss; /* Summed over the batch. */
    size_t correct;
} score;

/* `net` starts zeroed. Every rank gets the same weights, and dropout of its own. */
void model_initialize(model *net, int rank);
score model_forward(model *net, batch *examples, bool training);
void model_backward(model *net, const batch *examples);
void model_update(model *net);

/* Writes the parameters, as floats in the order above, to <folder>/model.bin. */
bool model_save(const model *net, const char *folder);
