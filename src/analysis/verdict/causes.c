#include "analysis/verdict/causes.h"

#include "analysis/verdict/communication.h"
#include "analysis/verdict/compile.h"
#include "analysis/verdict/evaluation.h"
#include "analysis/verdict/failure.h"
#include "analysis/verdict/locate.h"
#include "analysis/verdict/parts.h"
#include "analysis/verdict/slow_function.h"
#include "analysis/verdict/straggler.h"

#define HOST_REMEDIES                                                                              \
    {                                                                                              \
        "Do more work in each step, or move the host's own work off the training thread. Scopes "  \
        "around that work will show what it is.",                                                  \
            "Put the whole step in a tf.function (with jit_compile=True), raise "                  \
            "steps_per_execution, and keep callbacks and .numpy() out of the loop.",               \
            "Put the whole step under jax.jit, and do not fetch values (float(), print) in every " \
            "step.",                                                                               \
            "Use larger batches, fused optimizers, torch.compile or CUDA graphs, and do not call " \
            ".item() or .cpu() in every step."                                                     \
    }

const cause CAUSES[] = {
    {"crash",
     BASIS_TRIGGER,
     crash_test,
     crash_evidence,
     {"Read that worker's own output for the whole error. The timeline shows what it did last; its "
      "peers end only because it did."}},
    {"hang",
     BASIS_TRIGGER,
     hang_test,
     hang_evidence,
     {"Compare the workers' open scopes and their .stacks.txt files. Those in a collective are "
      "waiting for the one that is not."}},
    /* Before "input", which leaves a straggler's own wait out. */
    {"straggler",
     BASIS_WAITS,
     straggler_test,
     straggler_evidence,
     {"Look at that host: other load on it, throttling, a slow disk, or a larger share of the "
      "data. If the work is even, replace the machine."},
     locate_straggler},
    {"input",
     BASIS_WAITS,
     input_test,
     input_evidence,
     {"Prepare the next batches on other threads while the step runs, and cache decoded data.",
      "End the tf.data pipeline with prefetch(tf.data.AUTOTUNE), give map() and interleave() "
      "num_parallel_calls, and cache() what is costly. The input_pipeline tool names the slowest "
      "stage.",
      "Prefetch batches on a background thread (Grain or tf.data), and call jax.device_put on the "
      "next batch while this step runs.",
      "Raise the DataLoader's num_workers, set persistent_workers=True and pin_memory=True, and "
      "move costly transforms out of __getitem__."},
     locate_input},
    {"checkpoint",
     BASIS_SCOPES,
     checkpoint_test,
     checkpoint_evidence,
     {"Copy the state and write it on another thread, or save less often.",
      "Save with tf.train.CheckpointOptions(enable_async=True), or less often (save_freq).",
      "Save with Orbax's AsyncCheckpointer, or less often.",
      "Save with torch.distributed.checkpoint.async_save, or less often."},
     locate_checkpoint},
    {"communication",
     BASIS_WAITS,
     communication_test,
     communication_evidence,
     {"Send gradients while the backward pass still runs, accumulate several batches for each "
      "exchange, or send them in lower precision.",
      "Use CommunicationImplementation.NCCL with bytes_per_pack set, so that reductions overlap "
      "the backward pass, or a larger batch for each replica.",
      "Choose a sharding with fewer collectives, turn on XLA's latency-hiding scheduler, or use a "
      "larger batch for each device.",
      "Tune DDP's bucket_cap_mb, accumulate gradients under no_sync(), or register a compression "
      "hook such as bf16_compress_hook."}},
    {"compile",
     BASIS_SCOPES,
     compile_test,
     compile_evidence,
     {"Keep shapes and constants the same from step to step, and keep what was compiled.",
      "Pass tensors instead of Python values, give tf.function an input_signature or "
      "reduce_retracing=True, and batch with drop_remainder=True.",
      "Pad inputs to fixed shapes, keep changing values out of static_argnums, and call jax.jit "
      "once, outside the loop.",
      "Pad inputs to fixed shapes or pass dynamic=True to torch.compile."},
     locate_compile},
    {"evaluation",
     BASIS_SCOPES,
     evaluation_test,
     evaluation_evidence,
     {"Evaluate less often or on fewer batches, or let another job evaluate the checkpoints."},
     locate_evaluation},
    {"host",
     BASIS_WAITS,
     slow_function_test,
     slow_function_evidence,
     {"Run that code less often, make it faster, or move it to another thread or process. The "
      "stacks tool has its lines."}},
    {"host",
     BASIS_WAITS,
     gil_test,
     gil_evidence,
     {"Move that thread's work to another process, or into a library that releases the GIL."}},
    {"host", BASIS_OPS, starved_device_test, starved_device_evidence, HOST_REMEDIES},
    {"host",
     BASIS_WAITS,
     garbage_collection_test,
     garbage_collection_evidence,
     {"Call gc.freeze() after setting up, or raise gc.set_threshold()."}},
    {"host", BASIS_OPS, idle_framework_test, idle_framework_evidence, HOST_REMEDIES},
    {NULL},
};

const cause *cause_named(const char *name)
{
    for (const cause *which = CAUSES; which->name != NULL; which++) {
        if (strcmp(which->name, name) == 0) {
            return which;
        }
    }
    return NULL;
}

const char *cause_remedy(const cause *which, framework maker)
{
    return which->remedies[maker] != NULL ? which->remedies[maker]
                                          : which->remedies[FRAMEWORK_UNKNOWN];
}
