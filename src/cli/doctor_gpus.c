#include "cli/doctor_gpus.h"

#include "agent/sources/nvml_card.h"
#include "base/clock.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_MS = 10000, BETWEEN_READINGS_MS = 150 };

static void try_card(unsigned index, int out)
{
    nvml_card card;
    stepscope_error error;
    stepscope_status status = nvml_card_open_index(&card, index, &error);
    for (int i = 0; i < 2 && status == STEPSCOPE_OK; i++) {
        clock_sleep_ns(BETWEEN_READINGS_MS * NS_PER_MS * i);
        status = nvml_card_read(&card, &error);
    }
    if (status != STEPSCOPE_OK) {
        dprintf(out, "warning\tcard %u: %s\tsee what nvidia-smi says\n", index, error.message);
    } else if (card.values[GPU_ECC_ERRORS] > 0) {
        dprintf(out,
                "warning\tcard %u, %s, has had %.0f uncorrected memory errors\t"
                "have the card checked, or use another\n",
                index, card.name, card.values[GPU_ECC_ERRORS]);
    } else {
        dprintf(out, "ok\tcard %u, %s: %s\t\n", index, card.name,
                isnan(card.values[GPU_SM])
                    ? "memory, power and clocks, but not its units' activity (GPM, from Hopper on)"
                    : "memory, power, clocks and its units' activity");
    }
    nvml_card_close(&card);
}

static void try_all(int out)
{
    char version[96] = "";
    unsigned count = 0;
    stepscope_error error;
    stepscope_status status = nvml_describe_driver(version, sizeof version, &count, &error);
    if (status == STEPSCOPE_UNAVAILABLE) {
        dprintf(out, "ok\tno NVIDIA driver (%s), so no GPU counters\t\n", error.message);
    } else if (status != STEPSCOPE_OK) {
        dprintf(out, "warning\t%s, so no GPU counters\tsee what nvidia-smi says\n", error.message);
    } else {
        dprintf(out, "ok\tNVIDIA driver %s, with %u card(s)\t\n", version, count);
    }
    for (unsigned index = 0; status == STEPSCOPE_OK && index < count; index++) {
        try_card(index, out);
    }
}

void doctor_try_gpus(buffer *out)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return;
    }
    pid_t child = fork();
    if (child == 0) {
        /* One that is stuck in the driver cannot be killed, and must not hold our output open. */
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        try_all(ends[1]);
        _exit(0);
    }
    close(ends[1]);
    ssize_t size = 1;
    char chunk[4096];
    for (struct pollfd answer = {ends[0], POLLIN}; size > 0 && poll(&answer, 1, PATIENCE_MS) > 0;) {
        size = read(ends[0], chunk, sizeof chunk);
        buffer_append(out, chunk, size > 0 ? (size_t)size : 0);
    }
    close(ends[0]);
    int status = 0;
    if (child > 0 && size > 0) {
        kill(child, SIGKILL);
    } else if (child > 0) {
        (void)waitpid(child, &status, 0);
    }
    if (size > 0 || status != 0) {
        buffer_printf(out, "warning\tNVIDIA's driver %s\tsee what nvidia-smi says\n",
                      size > 0 ? "does not answer" : "crashed the process that asked it");
    }
}
