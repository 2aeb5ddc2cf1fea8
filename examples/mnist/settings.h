#pragma once

/* See the usage text in settings.c. */
typedef struct settings {
    const char *data;
    const char *model_dir;
    double epochs;
    double steps;
    double checkpoint_every;
    double slow_input_ms;
    double slow_rank;
    double slow_ms;
    double slow_checkpoint_ms;
    double slow_network_ms;
} settings;

/* Exits after --help, and on wrong usage. */
settings settings_parse(int count, char **arguments);
