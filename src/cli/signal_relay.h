/* Passes signals on to a job's processes, unless they got them too.
 *
 * A signal does not say whether it was sent to one process, to its group, or to every process of
 * the job, as schedulers do. Passing all of them on would have the job hear the last two twice. So
 * a witness stands beside the job: a process that nobody means to signal, which reports each
 * signal that it gets. One that it also got from the same sender, at about the same time, went to
 * everyone. Any other is passed on, a moment late. */
#pragma once

#include "base/array.h"

#include <signal.h>
#include <stdint.h>
#include <sys/signalfd.h>

typedef struct heard_signal {
    struct signalfd_siginfo facts;
    int64_t heard_ns;
} heard_signal;

typedef ARRAY_OF(heard_signal) heard_signals;

typedef struct signal_relay {
    pid_t witness; /* 0 if there is none, and then every signal is passed on. */
    int reports;   /* Readable when signal_relay_flush() has work; -1 without a witness. */
    heard_signals own;
    heard_signals witnessed;
} signal_relay;

/* Every signal must be blocked. `command` is the job's part of this process's arguments. */
void signal_relay_start(signal_relay *self, char *const *command);
void signal_relay_stop(signal_relay *self);

void signal_relay_add(signal_relay *self, const struct signalfd_siginfo *facts);

/* Passes on what is due, to the children that are not 0. Returns the milliseconds until it should
 * be called again, or -1. */
int signal_relay_flush(signal_relay *self, const pid_t *children, size_t count);
