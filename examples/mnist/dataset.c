#include "dataset.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

enum { UNSIGNED_BYTES = 0x800, MAX_EXAMPLES = INT_MAX / PIXELS };

static uint32_t read_number(gzFile file)
{
    uint32_t number = 0;
    return gzread(file, &number, sizeof number) == sizeof number ? ntohl(number) : 0;
}

/* The header is a type, then the size of each dimension. The first counts the examples. */
static uint8_t *read_examples(gzFile file, uint32_t dimensions, size_t *count)
{
    bool valid = read_number(file) == UNSIGNED_BYTES + dimensions;
    *count = read_number(file);
    size_t size = *count;
    for (uint32_t i = 1; i < dimensions; i++) {
        valid = valid && read_number(file) == IMAGE_SIDE;
        size *= IMAGE_SIDE;
    }
    uint8_t *bytes = valid && size > 0 && *count <= MAX_EXAMPLES ? malloc(size) : NULL;
    if (bytes != NULL && gzread(file, bytes, (unsigned)size) != (int)size) {
        free(bytes);
        return NULL;
    }
    return bytes;
}

static uint8_t *load_file(const char *folder, const char *part, const char *kind,
                          uint32_t dimensions, size_t *count)
{
    static const char *const ENDINGS[] = {"", ".gz"};
    char path[PATH_MAX];
    gzFile file = NULL;
    for (size_t i = 0; file == NULL && i < sizeof ENDINGS / sizeof ENDINGS[0]; i++) {
        snprintf(path, sizeof path, "%s/%s-%s-idx%u-ubyte%s", folder, part, kind, dimensions,
                 ENDINGS[i]);
        file = gzopen(path, "rb");
    }
    if (file == NULL) {
        fprintf(stderr, "mnist: cannot open %s: install dataset-fashion-mnist, or give --data\n",
                path);
        return NULL;
    }
    uint8_t *bytes = read_examples(file, dimensions, count);
    gzclose(file);
    if (bytes == NULL) {
        fprintf(stderr, "mnist: %s is cut short, or not in MNIST's format\n", path);
    }
    return bytes;
}

bool dataset_load(const char *folder, const char *part, dataset *out)
{
    size_t label_count = 0;
    out->images = load_file(folder, part, "images", 3, &out->count);
    out->labels = out->images == NULL ? NULL : load_file(folder, part, "labels", 1, &label_count);
    if (out->labels == NULL) {
        return false;
    }
    bool valid = label_count == out->count;
    for (size_t i = 0; valid && i < label_count; i++) {
        valid = out->labels[i] < CLASSES;
    }
    if (!valid) {
        fprintf(stderr, "mnist: %s: each %s image needs a label from 0 to 9\n", folder, part);
    }
    return valid;
}

void dataset_release(dataset *data)
{
    free(data->images);
    free(data->labels);
}
