/* Writes the run's history as it goes.
 *
 * The loop only gathers what is new, in memory. Every two seconds, and at once when a trainer
 * joins or ends, that goes to a background thread, one batch at a time. The chief writes it to the
 * logdir. Other nodes send it to the chief, so they need no shared storage, and write it to their
 * own logdir only when the chief does not take it. */
#pragma once

#include "agent/job/saver.h"
#include "agent/process/trainer_list.h"
#include "history/writer.h"
#include "net/grpc_server.h"

#define RPC_HISTORY "/stepscope.Agent/History"

/* What other nodes have sent, still encoded. */
typedef struct journal_inbox {
    ARRAY_OF(buffer) messages;
    size_t bytes;
} journal_inbox;

/* While `is_busy`, only the batch's own work touches it. */
typedef struct journal_batch {
    run_history news;
    journal_inbox inbox;
    int described_pid;
    bool is_last;
    buffer message; /* For the chief. */
    stepscope_error failure;
    run_writer writer;
} journal_batch;

/* Set the first two, and zero the rest. */
typedef struct journal {
    trainer_list *trainers;
    saver *saver;
    bool is_on;
    run_history news;
    journal_inbox inbox;
    char run_name[64]; /* Once the chief has chosen it. */
    int64_t start_ns;
    int64_t batch_ns; /* When the latest batch began. */
    bool has_described_steps;
    bool is_busy;
    bool is_failing;
    bool has_warned;
    bool has_kept_back; /* News that could not go when it was due. */
    journal_batch batch;
    net_work work;
} journal;

/* False if memory runs out. */
bool journal_attach(journal *self, trainer *arrival);
void journal_poll(journal *self, bool has_trainers, int64_t now_ns);

/* Whether the agent should wait for it. It does not for a disk or a bucket that hangs. */
bool journal_holds_agent(journal *self, int64_t now_ns);

/* The chief's side. */
void journal_serve(journal *self, grpc_call *call);

/* Not while `is_busy`. */
void journal_release(journal *self);
