#include "settings.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char USAGE[] =
    "Usage: mnist [OPTION...]\n"
    "Trains on Fashion-MNIST, and saves the model in $AIP_MODEL_DIR if that is set.\n\n"
    "  --data DIR               a folder of files in MNIST's format\n"
    "  --epochs N               passes over the data (default 3, or as many as --steps takes)\n"
    "  --steps N                stop after N training steps\n"
    "  --checkpoint-every N     save the model every N steps\n\n"
    "Faults to find:\n"
    "  --slow-input-ms MS       wait for each batch\n"
    "  --slow-rank R --slow-ms MS   make one replica's forward pass longer\n"
    "  --slow-checkpoint-ms MS  make each checkpoint longer\n"
    "  --slow-network-ms MS     make each exchange of gradients longer\n";

static _Noreturn void wrong_usage(void)
{
    fputs(USAGE, stderr);
    exit(2);
}

static double parse_number(const char *name, const char *text)
{
    char *end = NULL;
    double number = strtod(text, &end);
    if (text[0] < '0' || text[0] > '9' || *end != '\0' || number > 1e15) {
        fprintf(stderr, "mnist: --%s needs a number, not '%s'\n", name, text);
        wrong_usage();
    }
    return number;
}

settings settings_parse(int count, char **arguments)
{
    settings out = {.data = "/usr/share/datasets/fashion-mnist",
                    .model_dir = getenv("AIP_MODEL_DIR")};
    double *const numbers[] = {
        &out.epochs,    &out.steps,   &out.checkpoint_every,   &out.slow_input_ms,
        &out.slow_rank, &out.slow_ms, &out.slow_checkpoint_ms, &out.slow_network_ms};
    static const struct option OPTIONS[] = {
        {"epochs", required_argument, NULL, 'n'},
        {"steps", required_argument, NULL, 'n'},
        {"checkpoint-every", required_argument, NULL, 'n'},
        {"slow-input-ms", required_argument, NULL, 'n'},
        {"slow-rank", required_argument, NULL, 'n'},
        {"slow-ms", required_argument, NULL, 'n'},
        {"slow-checkpoint-ms", required_argument, NULL, 'n'},
        {"slow-network-ms", required_argument, NULL, 'n'},
        {"data", required_argument, NULL, 'd'},
        {"help", no_argument, NULL, 'h'},
        {NULL, 0, NULL, 0},
    };
    for (int kind, index = 0; (kind = getopt_long(count, arguments, "h", OPTIONS, &index)) != -1;) {
        if (kind == 'n') {
            *numbers[index] = parse_number(OPTIONS[index].name, optarg);
        } else if (kind == 'd') {
            out.data = optarg;
        } else if (kind == 'h') {
            fputs(USAGE, stdout);
            exit(0);
        } else {
            wrong_usage();
        }
    }
    if (optind < count) {
        wrong_usage();
    }
    if (out.epochs == 0) {
        out.epochs = out.steps > 0 ? out.steps : 3;
    }
    if (out.model_dir != NULL && out.model_dir[0] == '\0') {
        out.model_dir = NULL;
    }
    return out;
}
