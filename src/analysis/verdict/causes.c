#include "analysis/verdict/causes.h"

#include "analysis/verdict/compile.h"
#include "analysis/verdict/evaluation.h"
#include "analysis/verdict/failure.h"
#include "analysis/verdict/gpu_causes.h"
#include "analysis/verdict/locate.h"
#include "analysis/verdict/owner_causes.h"
#include "analysis/verdict/parts.h"
#include "analysis/verdict/python_overhead.h"
#include "analysis/verdict/ranks/communication.h"
#include "analysis/verdict/ranks/imbalance.h"
#include "analysis/verdict/ranks/straggler.h"
#include "analysis/verdict/slow_function.h"

#define SCRIPT_REMEDY                                                                              \
    "Run that code less often, make it faster, or move it to another thread or process."

#define LAUNCH_REMEDIES                                                                            \
    "Launch fewer and larger kernels: use larger batches, fuse kernels, or replay the step as a "  \
    "CUDA graph.",                                                                                 \
        "Put the whole step in a tf.function with jit_compile=True, raise steps_per_execution, "   \
        "or "                                                                                      \
        "use larger batches.",                                                                     \
        "Call fewer programs in each step: leave no op outside the jitted step, run several "      \
        "steps in "                                                                                \
        "one lax.scan, or use larger batches.",                                                    \
        "Use larger batches, a fused optimizer, torch.compile, or a CUDA graph of the whole step."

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
      "data."},
     locate_straggler},
    {"imbalance",
     BASIS_WAITS,
     stages_test,
     stages_evidence,
     {"Move layers from that stage to the others, or give each host several smaller stages."}},
    {"imbalance",
     BASIS_WAITS,
     uneven_test,
     uneven_evidence,
     {"Give every rank the same work in a step: group samples by length, pack sequences, or batch "
      "by a budget of tokens. Accumulating several batches for each exchange also evens them "
      "out."}},
    {"input",
     BASIS_WAITS,
     input_test,
     input_evidence,
     {"Prepare the next batches on other threads while the step runs, and cache decoded data.",
      "End the tf.data pipeline with prefetch(tf.data.AUTOTUNE), give map() and interleave() "
      "num_parallel_calls, and cache() what is costly. The input_pipeline tool shows the stages.",
      "Prefetch batches on a background thread (Grain or tf.data), and call jax.device_put on the "
      "next batch while this step runs.",
      "Raise the DataLoader's num_workers, set persistent_workers=True and pin_memory=True, and "
      "move costly transforms out of the dataset."},
     locate_input,
     OWNER_INPUT},
    {"checkpoint",
     BASIS_SCOPES,
     checkpoint_test,
     checkpoint_evidence,
     {"Copy the state and write it on another thread, or save less often.",
      "Save with tf.train.CheckpointOptions(enable_async=True), or less often (save_freq).",
      "Save with Orbax's AsyncCheckpointer, or less often.",
      "Save with torch.distributed.checkpoint.async_save, or less often."},
     locate_checkpoint,
     OWNER_CHECKPOINT},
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
     locate_compile,
     OWNER_COMPILE},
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
     {SCRIPT_REMEDY " The stacks tool has its lines."},
     .repeats = true},
    {"host",
     BASIS_WAITS,
     anomaly_mode_test,
     anomaly_mode_evidence,
     {"Remove torch.autograd.set_detect_anomaly(True) or detect_anomaly, which are for "
      "debugging."}},
    {"host",
     BASIS_WAITS,
     gil_test,
     gil_evidence,
     {"Move that thread's work to another process, or into a library that releases the GIL."}},
    /* After the functions, which take their time out of these two. */
    {"host",
     BASIS_WAITS,
     script_test,
     script_evidence,
     {SCRIPT_REMEDY},
     locate_owner,
     OWNER_SCRIPT},
    {"host", BASIS_OPS, dispatch_test, dispatch_evidence, {LAUNCH_REMEDIES}, .owner = OWNER_LAUNCH},
    {"host",
     BASIS_WAITS,
     owner_test,
     collector_evidence,
     {"Call gc.freeze() after setting up, or raise gc.set_threshold()."},
     locate_collector,
     OWNER_COLLECTOR},
    {"sync",
     BASIS_OPS,
     owner_test,
     sync_evidence,
     {"Keep results on the device, and read them together, once in many steps.",
      "Keep .numpy() and other reads of tensors out of the loop, or do them once in many steps.",
      "Do not fetch values (float(), print, np.asarray) or call block_until_ready in every step; "
      "collect them and fetch them together later.",
      "Keep .item(), .cpu(), .tolist() and tests of tensors out of the step: torch.stack the "
      "values, and read them once in many steps."},
     locate_owner,
     OWNER_SYNC},
    {"transfer",
     BASIS_OPS,
     owner_test,
     transfer_evidence,
     {"Copy from pinned memory, on a second stream, and send smaller types.",
      "End the tf.data pipeline with prefetch_to_device, and cast on the device, so that smaller "
      "types are sent.",
      "Call jax.device_put on the next batch while this step runs, and send smaller types.",
      "Set pin_memory=True, copy with non_blocking=True, and convert on the device, so that "
      "smaller types are sent."},
     locate_owner,
     OWNER_TRANSFER},
    {"allocator",
     BASIS_OPS,
     owner_test,
     allocator_evidence,
     {"Allocate once and reuse the memory, or use a memory pool.",
      "Turn memory growth off, so that TensorFlow allocates once.",
      "Leave XLA_PYTHON_CLIENT_PREALLOCATE on, and XLA_PYTHON_CLIENT_ALLOCATOR unset.",
      "Do not call torch.cuda.empty_cache() in the loop. If memory is nearly full, set "
      "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True or use smaller batches."},
     locate_owner,
     OWNER_ALLOCATOR},
    {"precision",
     BASIS_OPS,
     owner_test,
     precision_evidence,
     {"Compute matrix products in bfloat16, float16 or TF32.",
      "Call keras.mixed_precision.set_global_policy(\"mixed_bfloat16\"), and leave TF32 on.",
      "Compute in bfloat16, and do not set jax_default_matmul_precision to highest.",
      "Run the forward pass under torch.autocast(\"cuda\", torch.bfloat16), or at least call "
      "torch.set_float32_matmul_precision(\"high\")."},
     .owner = OWNER_FULL_PRECISION},
    {"kernels",
     BASIS_OPS,
     owner_test,
     misaligned_evidence,
     {"Pad that layer's sizes, such as the vocabulary, to a multiple of 8, or better of 64."},
     .owner = OWNER_MISALIGNED},
    {"kernels",
     BASIS_OPS,
     owner_test,
     layout_evidence,
     {"Keep images and weights in NHWC throughout.",
      "Use data_format=\"channels_last\" throughout.", NULL,
      "Convert the model and its inputs with .to(memory_format=torch.channels_last)."},
     .owner = OWNER_LAYOUT},
    {"kernels",
     BASIS_OPS,
     owner_test,
     attention_evidence,
     {"Use a fused attention kernel, such as FlashAttention or cuDNN's.", NULL,
      "Use jax.nn.dot_product_attention with implementation=\"cudnn\".",
      "Use torch.nn.functional.scaled_dot_product_attention, or attn_implementation=\"sdpa\" in "
      "Transformers."},
     .owner = OWNER_ATTENTION},
    /* From the GPU's counters. */
    {"precision", BASIS_SCOPES, idle_matrix_units_test, idle_matrix_units_evidence},
    {"host", BASIS_SCOPES, starved_test, starved_evidence, {LAUNCH_REMEDIES}},
    {"throttled",
     BASIS_SCOPES,
     throttled_test,
     throttled_evidence,
     {"Check that card's cooling and power supply, or move the job to another machine."}},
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
