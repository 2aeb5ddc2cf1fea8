/* Images and labels in MNIST's file format, plain or gzipped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { IMAGE_SIDE = 28, PIXELS = IMAGE_SIDE * IMAGE_SIDE, CLASSES = 10 };

typedef struct dataset {
    size_t count;
    uint8_t *images;
    uint8_t *labels;
} dataset;

/* `part` is "train" or "t10k". Says why on failure. Release `out` in either case. */
bool dataset_load(const char *folder, const char *part, dataset *out);
void dataset_release(dataset *data);
